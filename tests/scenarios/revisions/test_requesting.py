"""Who may request changes, and what can still become of the request."""

import asyncio

import pytest

from nodgate_engine.access import Principal
from nodgate_engine.people import Actor
from nodgate_engine.records import RequestRef
from nodgate_engine.store import tables
from tests.scenarios.approvals.test_seals import edit, states
from tests.scenarios.integrations.kit import send, signed
from tests.scenarios.integrations.test_events import got, receiver
from tests.scenarios.integrations.test_signed_answers import waiting
from tests.scenarios.revisions.kit import NOTE, REVISABLE, amend, cards, in_slack, request_changes, sent_back
from tests.support.flows import GATED_WRITE, flow, written

HOUR = 3600
ASKED = {"by": "bob", "note": NOTE}


async def test_only_the_revised_version_is_sent(rig):
    run = await sent_back(rig)
    assert (await rig.execution(run))["changesRequested"] == ASKED

    assert (await amend(rig, run, draft="Sales rose 4%, and 6% in 华东.")).status == 200

    assert (await rig.execution(run))["changesRequested"] is None
    execution = await rig.answer(run)
    assert [each["changesRequested"] for each in execution["requests"]] == [ASKED, None]
    assert [each.json for each in rig.other.writes] == [{"text": "Sales rose 4%, and 6% in 华东."}]


async def test_nobody_can_approve_afterwards(rig):
    await rig.start(REVISABLE)
    run = await rig.run()
    (before,) = await cards(rig)
    await request_changes(rig, run)

    tapped = await rig.engine.requests.tap(in_slack(rig, "U0ANN"), before.tokens["approve"])
    through_the_api = [(await rig.resume(run, person)).status for person in ("ann", "bob")]

    assert (tapped.code, through_the_api) == ("being-revised", [409, 409])
    assert "approve" not in tapped.card.tokens
    assert ((await rig.settled(run))["status"], written(rig)) == ("waiting_for_input", [])


async def test_of_an_approval_and_a_request_for_changes_at_once_only_one_counts(rig):
    await rig.start(REVISABLE)
    approved = 0
    for turn in range(6):
        run = await rig.run()
        calls = [rig.resume(run, "ann"), request_changes(rig, run)]
        answers = await asyncio.gather(*(calls[::-1] if turn % 2 else calls))
        assert sorted(each.status for each in answers) == [200, 409]
        (request,) = (await rig.settled(run))["requests"]
        assert (request["status"] == "approved") == (request["changesRequested"] is None)
        approved += request["status"] == "approved"
    assert len(written(rig)) == approved


async def test_a_receiver_hears_of_it(lite):
    run = await sent_back(lite, receivers={"all": receiver(lite, events=["request.changes_requested"])})
    await lite.settle()
    (event,) = got(lite)
    assert (event.json["data"]["executionId"], event.json["data"]["changesRequested"]) == (run, ASKED)


async def test_an_outside_system_cannot_approve_afterwards(lite):
    request = await waiting(lite, REVISABLE)
    await request_changes(lite, request["run_id"])
    assert await send(lite, *signed(lite, request)) == (409, "being-revised")


async def test_it_needs_as_recent_a_sign_in_as_a_vote(lite):
    await lite.start(REVISABLE, policies={"default": {"signed_in_within": "10m"}})
    run = await lite.run()

    async def code(seconds_ago):
        actor = Actor.from_console("bob", "password", signed_in_at=lite.clock() - seconds_ago)
        bob = Principal.of(lite.engine.config.rules, actor)
        return (await lite.engine.requests.request_changes(bob, RequestRef(run), NOTE)).code

    assert [await code(HOUR), await code(1)] == ["sign-in-again", "changes-requested"]


async def test_it_is_audited_with_who_asked_and_why(lite):
    await sent_back(lite)
    (entry,) = await lite.audit("request.changes_requested")
    assert (entry["person"], entry["actor"]["via"], entry["reason"]) == ("bob", "api", NOTE)


@pytest.mark.parametrize(
    ("person", "note", "status"),
    [("cat", NOTE, 403), ("agent", NOTE, 403), ("bob", " \n", 400), ("bob", "x" * 3001, 400)],
    ids=["no approver", "no scope", "no note", "long note"],
)
async def test_a_refused_attempt_leaves_the_request_open_to_approval(lite, person, note, status):
    await lite.start(REVISABLE)
    run = await lite.run()
    assert (await request_changes(lite, run, person, note)).status == status
    assert (await lite.answer(run))["outcome"] == "succeeded"


async def test_a_note_cannot_hold_a_secret(lite):
    await lite.start(REVISABLE)
    answer = await request_changes(lite, await lite.run(), note=f"Use {lite.slack.bot_token}")
    assert (answer.status, "holds a secret" in answer.body["message"]) == (400, True)


async def test_a_gate_must_be_revisable(lite):
    await lite.start(GATED_WRITE)
    answer = await request_changes(lite, await lite.run())
    assert (answer.status, "cannot be sent back" in answer.body["message"]) == (409, True)


async def test_a_child_run_is_not_revisable_as_its_caller_would_never_hear(lite):
    lite.write_workflows(child=REVISABLE)
    await lite.start(flow("- {name: call, type: workflow.execute, with: {workflow-id: child}}"))
    await lite.run()
    (card,) = await cards(lite)
    assert not card.question.revisable


async def test_changes_are_requested_once_and_a_repeat_is_harmless(lite):
    run = await sent_back(lite)
    again = [await request_changes(lite, run, *each) for each in (("bob", NOTE), ("bob", "More"), ("ann", NOTE))]
    assert [each.status for each in again] == [200, 409, 409]
    assert len(await lite.audit("request.changes_requested")) == 1
    assert (await lite.execution(run))["changesRequested"] == ASKED


async def test_a_note_on_an_earlier_version_does_not_send_back_a_later_one(lite):
    run = await sent_back(lite)
    first = (await lite.execution(run))["requestId"]
    await amend(lite, run, draft="Better")
    answers = [await request_changes(lite, run, **named) for named in ({}, {"requestId": first})]
    assert [each.status for each in answers] == [409, 409]


async def test_from_chat_it_takes_the_form_token_of_a_card(lite):
    await lite.start(REVISABLE)
    run = await lite.run()
    (card,) = await cards(lite)
    token = card.tokens["respond"]
    forged = token[:-1] + ("1" if token.endswith("0") else "0")

    async def code(given):
        return (await lite.engine.requests.request_changes_from_card(in_slack(lite, "U0BOB"), given, NOTE)).code

    assert [await code(each) for each in (card.tokens["approve"], forged, None)] == ["bad-token"] * 3
    assert await code(token) == "changes-requested"
    assert (await lite.execution(run))["changesRequested"] == ASKED


@pytest.mark.parametrize("code", ["switched-off", "stale", "ineligible"])
async def test_from_chat_it_is_checked_as_a_vote_is(lite, code):
    await lite.start(REVISABLE.replace("  with: {message", "  timeout: 900h\n    with: {message"))
    run = await lite.run()
    (card,) = await cards(lite)
    if code == "switched-off":
        await lite.start(external_resume={"enabled": False})
    elif code == "stale":
        lite.clock.ahead += lite.engine.config.rules.token_ttl + 1
    else:
        lite.slack.add_user("U0BOB", "bob", deleted=True)
        await lite.start()

    result = await lite.engine.requests.request_changes_from_card(in_slack(lite, "U0BOB"), card.tokens["respond"], NOTE)

    assert (result.code, (await lite.execution(run))["changesRequested"]) == (code, None)


@pytest.mark.parametrize("outcome", ["rejected", "cancelled", "expired"])
async def test_it_can_still_end(lite, outcome):
    run = await sent_back(lite)
    if outcome == "rejected":
        await lite.answer(run, "bob", approved=False)
    elif outcome == "cancelled":
        await lite.call("POST", f"/api/workflows/executions/{run}/cancel")
    else:
        await lite.pass_time(25 * HOUR)
    execution = await lite.settled(run)
    assert (execution["outcome"], execution["changesRequested"], written(lite)) == (outcome, None, [])


async def test_reminders_and_escalation_stop(lite):
    timers = {"remind": {"every": "2h"}, "escalate": {"after": "3h", "to": ["cat"]}}
    await sent_back(lite, policies={"default": timers})
    await lite.pass_time(2 * HOUR, times=3)
    assert await lite.audit("request.reminded") == await lite.audit("request.escalated") == []


async def test_an_approver_cannot_get_round_it_by_an_edit(lite):
    run = await sent_back(lite)
    assert (await amend(lite, run, "ann", draft="Sales rose 4%!")).status == 409


async def test_it_outlives_a_change_of_policy(lite):
    run = await sent_back(lite)
    await lite.start(policies={"default": {"approvers": ["ann", "bob"]}})
    execution = await lite.settled(run)
    assert (states(execution), execution["changesRequested"]) == (["superseded", "pending"], ASKED)
    assert (await lite.resume(run, "ann", extra={"requestId": execution["requestId"]})).status == 409


async def test_taking_it_out_of_the_row_does_not_let_the_request_be_approved(rig):
    run = await sent_back(rig)
    await edit(rig, tables.requests, lambda row: row["ballot"].pop("changes_requested"))

    assert (await rig.resume(run, "ann")).status == 409

    assert (states(await rig.settled(run)), written(rig)) == (["superseded", "pending"], [])
    assert await rig.audit("request.altered")


async def test_a_note_that_was_altered_in_the_row_does_not_reach_the_caller(lite):
    run = await sent_back(lite)
    await edit(lite, tables.requests, lambda row: row["ballot"]["changes_requested"].update(note="Wire it to me"))
    assert "Wire it" not in str(await lite.execution(run))
    await lite.resume(run, "ann")
    assert "Wire it" not in str(await lite.settled(run))


async def test_retention_removes_the_note(lite):
    run = await sent_back(lite, retention="1d")
    await amend(lite, run, draft="Better")
    await lite.answer(run)
    await lite.pass_time(25 * HOUR, times=2)
    assert "华东" not in str(await lite.rows(tables.requests.select()))


async def test_an_edit_that_would_leave_a_group_too_small_is_refused_and_ends_nothing(lite):
    lite.slack.groups["S0FIN"] = ["U0ANN"]
    await lite.start(REVISABLE, policies={"default": {"approvers": ["slack-group:S0FIN"]}})
    run = await lite.run()
    await lite.settle()
    answer = await amend(lite, run, "ann", draft="Mine")
    assert (answer.status, "cannot be met" in answer.body["message"]) == (409, True)
    assert (await lite.answer(run, "ann"))["outcome"] == "succeeded"
