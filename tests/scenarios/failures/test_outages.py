"""An approval outlives an outage of its receiver, and a write is sent again only once it cannot land twice."""

import pytest

from tests.scenarios.backup.kit import back_up, pause, restore
from tests.scenarios.failures.kit import give, obeyed, open_cases, reconcile, rested, the_case, undo
from tests.support.flows import GATE, GATED_WRITE, PAYMENT, flow, post, written
from tests.support.receiver import LOSE_REPLY

HOUR, DAY = 3600, 86400
FAIL = "- {name: stop, type: workflow.fail, with: {message: Stopped}}"
READ = "- {name: look, type: http, connector-id: other, with: {path: /look}}"


async def approved(rig, source=GATED_WRITE, **config):
    """The run and its card, a few minutes after the approval: long past the first five retries."""
    await rig.start(source, **config)
    run, card = await rig.run(), await rig.slack_card()
    await rig.answer(run)
    await rig.settle(100)
    return run, card


async def test_a_write_is_retried_for_hours_at_most_five_minutes_apart_and_its_card_says_so(rig):
    rig.other.answer("/act", 503)
    run, card = await approved(rig)
    await rig.start()
    await rig.pass_time(HOUR, times=5)
    assert ((await rig.execution(run))["outcome"], await open_cases(rig)) == (None, [])
    assert all(
        words in card.visible_text for words in ("still trying", "Not applied yet", "Trying until", "(code 503)")
    )

    rig.other.answer("/act", 200)
    await rig.pass_time(300)
    assert (await rig.execution(run))["outcome"] == "succeeded"
    assert len({each.headers["Idempotency-Key"] for each in rig.other.writes}) == 1
    assert "trying" not in card.visible_text.lower()


async def test_after_a_day_it_is_a_case_that_an_operator_can_still_send(rig):
    rig.other.answer("/act", 503)
    _, card = await approved(rig)
    await rig.pass_time(DAY - HOUR)
    assert await open_cases(rig) == []
    await rig.pass_time(HOUR)
    case = await the_case(rig)
    assert (case["errorClass"], "waiting for an operator" in card.visible_text) == ("failed", True)
    assert case["id"] in rig.slack.messages("U0BOB")[-1].visible_text

    sent = len(written(rig))
    assert (await obeyed(rig, case, "retry"))["outcome"] is None
    assert ((await the_case(rig))["status"], len(written(rig))) == ("open", sent + 6)
    rig.other.answer("/act", 200)
    assert (await obeyed(rig, case, "retry"))["outcome"] == "succeeded"


async def test_retries_end_in_a_case_with_the_approval_and_a_retry_then_asks_again(lite):
    lite.other.answer("/act", 503)
    await approved(lite, policies={"default": {"valid_for": "1h"}})
    sent = len(written(lite))
    lite.other.answer("/act", 200)
    await lite.pass_time(HOUR)

    execution = await obeyed(lite, await the_case(lite), "retry")
    assert (execution["status"], len(written(lite))) == ("waiting_for_input", sent)


async def test_a_compensation_is_retried_for_a_day_too(rig):
    rig.other.answer("/undo-a", 503)
    _, card = await approved(rig, flow(GATE, post("a", extra=undo("a")), FAIL))
    await rig.pass_time(HOUR)
    assert (await open_cases(rig), "still trying to undo" in card.visible_text) == ([], True)
    await rig.pass_time(DAY)
    case = await the_case(rig)
    rig.other.answer("/undo-a", 200)

    assert (case["errorClass"], (await obeyed(rig, case, "retry"))["outcome"]) == ("compensation-failed", "compensated")


@pytest.mark.parametrize("reply", [503, 502])
async def test_a_read_after_the_approval_does_not_discard_it_either(lite, reply):
    lite.other.answer("/look", reply)
    run, card = await approved(lite, flow(GATE, READ, post("act")))
    assert "still trying" in card.visible_text
    lite.other.answer("/look", 200)

    assert ((await rested(lite, run))["outcome"], written(lite)) == ("succeeded", ["/act"])


async def test_nor_does_a_watched_read_that_is_down(lite):
    lite.other.answer("/order", {"cents": 1}, 503)
    _, card = await approved(lite, PAYMENT)
    await lite.pass_time(300, times=20)
    assert "still trying" in card.visible_text
    await lite.pass_time(DAY)
    case = await the_case(lite)
    lite.other.answer("/order", {"cents": 1})

    assert ((await obeyed(lite, case, "retry"))["outcome"], written(lite)) == ("succeeded", ["/pay"])


async def test_a_parent_s_card_says_that_its_child_is_still_trying(lite):
    lite.other.answer("/act", 503)
    lite.write_workflows(child=flow(post("act")))
    run, card = await approved(lite, flow(GATE, "- {name: call, type: workflow.execute, with: {workflow-id: child}}"))
    assert "Trying until" in card.visible_text
    lite.other.answer("/act", 200)

    assert ((await rested(lite, run))["outcome"], "Trying until" in card.visible_text) == ("succeeded", False)


async def test_a_proxy_s_502_is_waited_out_where_a_repeat_is_harmless(lite):
    lite.other.answer("/act", 502)
    run, card = await approved(lite, connectors={"other": {"idempotent": True}})
    assert (await open_cases(lite), "Outcome unknown, trying again" in card.visible_text) == ([], True)
    lite.other.answer("/act", 200)

    assert (await rested(lite, run))["outcome"] == "succeeded"


async def test_an_author_s_fallback_is_not_kept_waiting(lite):
    lite.other.answer("/act", 503)
    await approved(lite, flow(GATE, post("act", extra=f"on-failure: {{fallback: [{post('other')[2:]}]}}")))

    assert written(lite) == ["/act"] * 6 + ["/other"]


@pytest.mark.parametrize("path", ["/act", "/undo-act"])
async def test_after_a_502_an_operator_resends_on_their_recorded_word(rig, path):
    rig.other.answer(path, 502, 200)
    await approved(rig, flow(GATE, post("act", extra=undo("act")), FAIL))
    case = await the_case(rig)
    assert ("retry" in case["commands"], case["retryNeedsReason"]) == (True, True)
    assert ((await give(rig, case, "retry", reason=" ")).status, written(rig).count(path)) == (400, 1)

    execution = await obeyed(rig, case, "retry", reason="The proxy's log says: no upstream")
    keys = [each.headers["Idempotency-Key"] for each in rig.other.writes if each.path == path]
    assert (execution["outcome"], keys) == ("compensated", [case["operation"]["id"]] * 2)
    (entry,) = await rig.audit("case.command")
    assert (entry["actor"]["principal"], "no upstream" in entry["reason"]) == ("bob", True)


async def test_nobody_s_word_outweighs_a_receipt(lite):
    lite.other.answer("/act", 202)
    await approved(lite)
    await lite.pass_time(HOUR)

    assert (await give(lite, await the_case(lite), "retry", reason="Sure of it")).status == 409


@pytest.mark.parametrize(("lands", "sent"), [(True, 1), (False, 2)])
async def test_absent_is_believed_only_once_the_write_can_no_longer_be_on_its_way(rig, lands, sent):
    rig.other.answer("/act", LOSE_REPLY, 200)
    rig.other.answer("/status", 404)
    await rig.start(flow(GATE, post("act", extra="timeout: 5m, " + reconcile())))
    run = await rig.run()
    await rig.answer(run)
    await rig.pass_time(100, times=3)
    assert (written(rig), len(rig.other.received) > 3) == (["/act"], True)

    rig.other.answer("/status", {"state": "done"} if lands else 404)
    assert ((await rested(rig, run))["outcome"], len(written(rig))) == ("succeeded", sent)


async def test_nor_is_it_believed_at_once_after_a_restore(lite):
    lite.other.answer("/status", 404)
    await lite.start(flow(post("act", extra="timeout: 5m, " + reconcile())))
    await pause(lite)
    run = await lite.run()
    await restore(lite, await back_up(lite))
    await lite.pass_time(20, times=3)

    assert [each["status"] for each in (await lite.execution(run))["operations"]] == ["reconciling"]


async def test_a_write_that_is_found_absent_again_and_again_is_not_dropped(lite):
    lite.other.answer("/act", *[502] * 7, 200)
    lite.other.answer("/status", 404)
    run, _ = await approved(lite, flow(GATE, post("act", extra="timeout: 10s, " + reconcile())))

    assert ((await rested(lite, run))["outcome"], len(written(lite))) == ("succeeded", 8)
