"""A backlog stays useful: few calls are refused, nothing dead is posted, and a decided card is not kept waiting."""

from sqlalchemy import select
from structlog.testing import capture_logs

from nodgate_engine.errors import TryLater
from nodgate_engine.jobs.chat_calls import CallerShare, ChatCalls
from nodgate_engine.jobs.lines import LineStatus
from nodgate_engine.jobs.queue import Job, Lane
from nodgate_engine.store import tables
from tests.scenarios.chat.kit import policy
from tests.scenarios.floods.kit import PAYMENT, cancel, flood, on_slack, on_wecom, subjects
from tests.scenarios.floods.test_other_callers import BURST, limited_slack, refusals
from tests.support.rig import eventually

CALLERS = ("agent", "ann", "cat")
PLACES = ["C0OPS", "U0ANN", "U0BOB", "U0CAT"]
BRIEF = PAYMENT.replace("3h", "20s").replace("Pay {{", "Pay brief-{{")


async def during_an_outage(rig):
    await limited_slack(rig)
    rig.slack.faults.add("chat.postMessage", "http", None, status=503)


def warnings_in(log):
    return [line for line in log if line["log_level"] == "warning"]


async def test_cards_that_fall_due_together_are_not_all_refused(lite):
    await during_an_outage(lite)
    for caller in CALLERS:
        await flood(lite, 3, key=caller)
    lite.slack.faults.clear()
    await lite.pass_time(5)

    assert len(lite.slack.messages("C0OPS")) == BURST
    assert len(refusals(lite)) == 1


async def test_an_outage_is_one_warning_however_many_cards_meet_it(lite):
    await during_an_outage(lite)
    with capture_logs() as log:
        await flood(lite, 5)
        await lite.pass_time(4, times=2)

    assert len(warnings_in(log)) == 1


async def test_a_card_that_expired_during_an_outage_is_not_posted(lite):
    lite.write_workflows(brief=BRIEF)
    await during_an_outage(lite)
    await flood(lite, 1, "brief")
    await flood(lite, 1)
    await lite.pass_time(21)
    lite.slack.faults.clear()
    await lite.pass_time(30)

    assert subjects(lite.slack.messages("C0OPS")) == ["agent-0"]


async def test_a_card_whose_time_is_up_as_its_turn_comes_is_not_posted(lite):
    lite.write_workflows(brief=BRIEF)
    await on_slack(lite)
    lite.slack.faults.add("chat.postMessage", "http", status=503)
    await flood(lite, 1, "brief")
    await lite.pass_time(60)  # so its next try and its timer fall due together

    assert lite.slack.messages("C0OPS") == []


async def test_a_slow_call_is_not_overtaken_by_the_next_turn(lite):
    await limited_slack(lite)
    await flood(lite, BURST + 2)
    slow = lite.slack.faults.add("chat.postMessage", "hold", applied=False)
    lite.clock.ahead += 1
    lite.engine.worker.wake()
    await slow.reached()
    lite.clock.ahead += 2
    await eventually(lambda: is_only_one_running(lite))
    slow.release()
    await lite.pass_time(1)

    assert subjects(lite.slack.messages("C0OPS"))[BURST:] == ["agent-3", "agent-4"]
    assert len(refusals(lite)) == 1


async def is_only_one_running(rig):
    rig.engine.worker.wake()
    jobs = await rig.rows(select(tables.work))
    return sum(bool(job["owner"]) or job["due_at"] <= rig.clock() for job in jobs) == 1


async def test_a_line_that_has_just_emptied_still_keeps_the_pace(lite):
    await limited_slack(lite)
    await flood(lite, BURST + 1)
    await lite.pass_time(1, times=2)
    await flood(lite, 3)
    await lite.pass_time(1, times=2)

    assert len(lite.slack.messages("C0OPS")) == BURST + 4
    assert len(refusals(lite)) == 1


async def test_a_long_card_s_thread_keeps_the_pace(lite):
    await limited_slack(lite)
    await flood(lite, BURST + 1)
    await lite.run("report", draft="Sales rose again. " * 1000)
    await lite.pass_time(1, times=10)

    card = lite.slack.messages("C0OPS")[-1]
    assert card.replies
    assert "approve" in card.buttons
    assert len(refusals(lite)) == 1


async def test_a_caller_whose_turn_is_refused_keeps_its_place(lite):
    await limited_slack(lite)
    await flood(lite, BURST + 3)
    await flood(lite, 2, key="cat")
    await lite.pass_time(1, times=2)
    lite.slack.faults.add("chat.postMessage", "http", status=429, retry_after=1)
    await lite.pass_time(1, times=3)

    assert subjects(lite.slack.messages("C0OPS"))[BURST:] == ["cat-0", "agent-3", "cat-1", "agent-4"]


async def test_an_open_question_goes_before_another_caller_s_card_that_is_answered(lite):
    await limited_slack(lite)
    await flood(lite, BURST + 2)
    (answered,) = await flood(lite, 1, key="cat")
    await lite.answer(answered, approved=False)
    await lite.pass_time(1, times=3)

    assert subjects(lite.slack.messages("C0OPS"))[BURST:] == ["agent-3", "agent-4", "cat-0"]


async def test_many_callers_expiries_leave_edits_for_a_decided_card(lite):
    lite.write_workflows(brief=BRIEF)
    await on_slack(lite, cards=30, **policy(notify=[f"slack:{place}" for place in PLACES]))
    for caller in CALLERS:
        await flood(lite, 5, "brief", key=caller)
    (decided,) = await flood(lite, 1)
    lite.slack.rate_limits = True
    await lite.pass_time(21)
    await lite.answer(decided, approved=False)

    assert not [place for place in PLACES if lite.slack.messages(place)[-1].buttons]
    assert refusals(lite) == []


async def test_more_decisions_than_there_are_edits_wait_without_being_refused(lite):
    await on_slack(lite, cards=30, **policy(notify=[f"slack:{place}" for place in PLACES]))
    runs = [run for caller in CALLERS for run in await flood(lite, 5, key=caller)]
    lite.slack.rate_limits = True
    for run in runs:
        await lite.answer(run, approved=False)
    await lite.pass_time(63)

    assert not [card for place in PLACES for card in lite.slack.messages(place) if card.buttons]
    assert refusals(lite) == []


async def test_changes_to_a_card_that_waits_become_one_edit(lite):
    await on_slack(lite, **policy(quorum=3))
    (run,) = await flood(lite, 1)
    lite.slack.faults.add("chat.update", "http", status=429, retry_after=30)
    await lite.answer(run, "ann")
    await lite.answer(run, "bob")
    await cancel(lite, [run])
    await lite.pass_time(31)

    assert [call.status for call in lite.slack.calls_to("chat.update")] == [429, 200]
    assert not lite.slack.messages("C0OPS")[0].buttons


async def test_a_card_that_is_up_without_its_buttons_does_not_wait_behind_every_vote(lite):
    lite.write_workflows(long=PAYMENT.replace("{{ inputs.who }}?\\nFor March", "this?\\n{{ inputs.who }}"))
    await on_slack(lite, cards=30)
    runs = await flood(lite, 3)
    lite.slack.faults.add("chat.update", "http", status=429, retry_after=30)
    for run in runs:
        await lite.answer(run, approved=False)
    await lite.run("long", who="A long draft, line by line.\n\n" * 600)
    await lite.pass_time(2, times=10)
    card = lite.slack.messages("C0OPS")[3]
    assert "approve" not in card.buttons

    await lite.pass_time(2, times=10)

    edited = [call.arguments["ts"] for call in lite.slack.calls_to("chat.update") if call.status == 200]
    assert (edited[0], len(edited), "approve" in card.buttons) == (card.ts, 4, True)


async def test_a_wecom_backlog_waits_as_a_whole_and_drops_what_has_expired(lite):
    lite.write_workflows(brief=BRIEF)
    await on_wecom(lite)
    lite.wecom.faults.add("message/send", "error", code=45009)
    with capture_logs() as log:
        await flood(lite, 3)
        await flood(lite, 1, "brief")
        await flood(lite, 2, key="bob")
        assert len(lite.wecom.calls_to("message/send")) == 1
        await lite.pass_time(63)

    assert subjects(lite.wecom.cards("Ann")) == ["bob-0", "agent-0", "bob-1", "agent-1", "agent-2"]
    assert len(lite.wecom.calls_to("message/send")) == 6
    assert len(warnings_in(log)) == 1


async def test_wecom_is_not_told_of_a_request_that_expired_during_an_outage(lite):
    lite.write_workflows(brief=BRIEF)
    await on_wecom(lite)
    lite.wecom.faults.add("message/send", "http", status=503)
    await flood(lite, 1, "brief")
    await lite.pass_time(60, times=2)

    assert len(lite.wecom.calls_to("message/send")) == 1


async def test_a_job_that_was_claimed_before_a_refusal_makes_no_call(lite):
    await on_wecom(lite)
    calls = ChatCalls(lite.engine.store, {"wecom": None}, lambda: 30)
    tries = []

    async def show(channel):
        tries.append(channel)
        raise TryLater("too fast", after=60)

    for subject in ("first", "second"):
        job = Job("card", subject, Lane("card"), 0, 1)
        share = CallerShare(calls, "agent", "wecom:Ann")
        outcome = await calls.attempt(job, LineStatus(), share, show, is_posted=False)

    assert len(tries) == 1
    assert outcome.wait.seconds == 60
