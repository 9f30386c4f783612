"""Promises 1, 2 and 4: nothing runs unapproved, what runs is what was shown, and a request is consumed once."""

import pytest
from sqlalchemy import select

from nodgate_engine.approvals import requests
from nodgate_engine.errors import Conflict
from nodgate_engine.store import tables
from nodgate_engine.values import fingerprint
from tests.support.flows import GATE, GATED_WRITE, flow, post, written
from tests.support.rig import output_of, steps_of

HOUR = 3600
ON_NO = 'if: "steps.review.output.response.approved: false"'


async def test_nothing_runs_unapproved_after_a_rejection(rig):
    await rig.start(GATED_WRITE)
    execution = await rig.answer(await rig.run(), approved=False)

    assert (execution["status"], execution["outcome"]) == ("completed", "rejected")
    assert steps_of(execution) == [("review", "completed"), ("act", "withheld")]
    assert written(rig) == []


@pytest.mark.parametrize(("kind", "hours"), [("waitForApproval", 24), ("waitForInput", 72)])
async def test_nothing_runs_unapproved_after_the_default_timeout_even_across_a_restart(rig, kind, hours):
    await rig.start(flow(f"- {{name: review, type: {kind}}}", post("act")))
    run = await rig.run()
    await rig.pass_time(hours * HOUR - 60)
    assert (await rig.execution(run))["status"] == "waiting_for_input"

    await rig.start()
    await rig.pass_time(61)

    execution = await rig.execution(run)
    assert (execution["status"], execution["outcome"]) == ("failed", "expired")
    assert execution["error"]["type"] == "TimeoutError"
    assert (await rig.resume(run)).status == 409
    assert written(rig) == []


async def test_nothing_runs_unapproved_when_a_global_continue_swallows_the_timeout(rig):
    steps = (GATE, post("act"), post("tell", extra='if: "steps.review.error: *"'))
    await rig.start(flow(*steps, top="settings: {on-failure: {continue: true}}"))
    run = await rig.run()
    await rig.pass_time(25 * HOUR)

    assert written(rig) == ["/tell"]
    assert (await rig.execution(run))["outcome"] == "expired"


@pytest.mark.parametrize(
    "broken",
    [
        '- {name: review, type: waitForApproval, if: "${{ 1 }}", on-failure: {continue: true}}',
        """- {name: outer, type: if, condition: true, on-failure: {continue: true}, steps: [
             {name: boom, type: console, if: "${{ 1 }}"}, {name: review, type: waitForApproval}]}""",
    ],
)
async def test_nothing_runs_unapproved_when_an_error_keeps_the_gate_from_asking(rig, broken):
    await rig.start(flow(broken, post("act")))
    execution = await rig.settled(await rig.run())

    assert steps_of(execution)[-1] == ("act", "withheld")
    assert (execution["outcome"], written(rig)) == ("failed", [])


async def test_nothing_runs_unapproved_when_the_only_approver_is_the_requester(rig):
    await rig.start(GATED_WRITE, policies={"default": {"approvers": ["bob"]}})
    execution = await rig.settled(await rig.run(key="bob"))

    assert (execution["outcome"], execution["error"]["type"]) == ("failed", "PolicyError")
    assert written(rig) == []


async def test_after_a_no_only_steps_under_a_condition_on_the_decision_run_and_the_card_said_so(lite):
    branch = f"""- {{name: route, type: if, condition: "steps.review.output.approved: true",
        steps: [{post("yes")[2:]}], else: [{post("no")[2:]}]}}"""
    nested = (
        f"- {{name: wrap, type: if, condition: true, steps: [{post('inner', extra=ON_NO)[2:]}, {post('bare')[2:]}]}}"
    )
    by_name = post("by_name", extra='if: "steps.review.output.respondedBy: *"')
    await lite.start(flow(GATE, branch, nested, by_name, post("other_if", extra='if: "not inputs.x: 1"')))

    execution = await lite.answer(await lite.run(), approved=False)

    assert written(lite) == ["/no", "/inner"]
    (request,) = execution["requests"]
    assert [action["step"] for action in request["onDecline"]] == ["no", "inner"]
    assert [action["step"] for action in request["actions"]] == ["yes", "bare", "by_name", "other_if"]


async def test_a_gates_fallback_runs_after_a_timeout_and_the_steps_after_it_do_not(lite):
    gate = f"- {{name: review, type: waitForApproval, on-failure: {{continue: true, fallback: [{post('page')[2:]}]}}}}"
    await lite.start(flow(gate, post("act")))
    await lite.run()
    await lite.pass_time(25 * HOUR)

    assert written(lite) == ["/page"]


async def test_a_gate_whose_if_is_false_asks_nobody(lite):
    await lite.start(flow('- {name: review, type: waitForApproval, if: "inputs.amount > 100"}', post("act")))
    execution = await lite.settled(await lite.run(amount=5))

    assert (execution["requests"], written(lite)) == ([], ["/act"])


@pytest.mark.parametrize("answer", [{"approved": "true"}, {"approved": 1}, {"other": True}])
async def test_only_true_approves(lite, answer):
    await lite.start(GATED_WRITE)
    run = await lite.run()
    assert "Recorded as a rejection" in (await lite.resume(run, **answer)).body["message"]
    assert (await lite.settled(run))["outcome"] == "rejected"


async def test_a_form_is_validated_takes_defaults_and_cannot_overwrite_who_answered(lite):
    gate = """- {name: ask, type: waitForInput, with: {schema: {required: [days], properties: {
        days: {type: integer}, host: {type: string, default: "{{ inputs.host }}"}, respondedBy: {type: string}}}}}"""
    body = '"{{ steps.ask.output.days }} {{ steps.ask.output.response.host }} {{ steps.ask.output.respondedBy }}"'
    await lite.start(flow(gate, post("act", body)))
    run = await lite.run(host="db1")

    refusal = await lite.resume(run, days="many")
    assert (refusal.status, "`days`" in refusal.body["message"]) == (400, True)
    execution = await lite.answer(run, days=3, respondedBy="ann")

    assert lite.other.writes[0].body == b"3 db1 bob"
    assert output_of(execution, "ask")["respondedBy"] == "bob"


async def test_what_runs_is_what_was_shown_with_slots_for_what_did_not_exist(rig):
    second = post("second", '{id: "${{ steps.first.output.data.id }}", by: "{{ steps.review.output.respondedBy }}"}')
    await rig.start(flow(GATE, post("first", '{n: "${{ inputs.n }}"}'), second))
    rig.other.answer("/first", {"id": 7})

    execution = await rig.answer(await rig.run(n=3))

    (request,) = execution["requests"]
    shown = ["".join(action["text"].split()) for action in request["actions"]]
    assert shown == ['{"n":3}', '{"id":"⟦first.output.data.id⟧","by":"⟦approver⟧"}']
    assert [each.json for each in rig.other.writes] == [{"n": 3}, {"id": 7, "by": "bob"}]
    keys = [each.headers["Idempotency-Key"] for each in rig.other.writes]
    assert keys == [action["operationId"] for action in request["actions"]]
    stored = await rig.engine.store.read(lambda tx: requests.load(tx, request["id"]))
    assert request["fingerprint"] == fingerprint(stored.intent.model_dump())
    assert stored.intent.values["inputs"] == {"n": 3}


async def test_what_runs_is_what_was_shown_even_if_the_checkpoint_is_changed_underneath(rig):
    await rig.start(flow(GATE, post("act", '{n: "${{ inputs.n }}"}')))
    run = await rig.run(n=3)
    (row,) = await rig.rows(select(tables.runs))
    tampered = row["checkpoint"] | {"inputs": {"n": 3000}}
    await rig.engine.store.write(lambda tx: tx.execute(tables.runs.update(), checkpoint=tampered))

    execution = await rig.answer(run)

    assert written(rig) == []
    assert [request["status"] for request in execution["requests"]] == ["superseded", "pending"]
    assert "3000" in execution["requests"][1]["actions"][0]["text"]


async def test_what_runs_is_the_definition_that_the_run_started_with(rig):
    await rig.start(GATED_WRITE)
    run = await rig.run()
    await rig.start(flow(GATE, post("something_else")))

    await rig.answer(run)

    assert written(rig) == ["/act"]


async def test_nobody_is_asked_to_approve_a_write_that_could_never_be_sent(lite):
    step = '- {name: act, type: http, with: {method: POST, url: "http://127.0.0.1:1/x"}}'
    await lite.start(flow(GATE, step))
    execution = await lite.settled(await lite.run())

    assert "allowed_hosts" in execution["error"]["message"]
    assert execution["requests"] == []


async def test_a_card_that_was_never_posted_is_not_reported_as_posted(lite):
    lite.slack.channels["C0OPS"].member = False
    await lite.start(GATED_WRITE)
    run = await lite.run(amount=1)
    await lite.settle()

    await lite.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"amount": 2}})

    cards = [card for request in (await lite.settled(run))["requests"] for card in request["cards"]]
    assert [card["state"] for card in cards if card["to"] == "slack:C0OPS"] == ["failed"] * 2


async def test_a_request_is_consumed_once_by_its_conditional_update(rig):
    await rig.start(GATED_WRITE)
    run = await rig.run()
    (stale,) = await rig.engine.store.read(lambda tx: requests.of_run(tx, run))
    await rig.answer(run, approved=False)

    with pytest.raises(Conflict):
        await rig.engine.store.write(lambda tx: requests.save_if_unchanged(tx, stale, "approved"))


async def test_cancelling_a_waiting_run_closes_its_request(rig):
    await rig.start(GATED_WRITE)
    run = await rig.run()
    card = await rig.slack_card()
    await rig.call("POST", f"/api/workflows/executions/{run}/cancel")

    await rig.slack.tap("U0ANN", card, "approve", stale=True)

    execution = await rig.settled(run)
    assert (execution["outcome"], execution["requests"][0]["status"], written(rig)) == ("cancelled", "cancelled", [])


async def test_a_waiting_run_is_rows_only_and_each_change_has_its_audit_entry(rig):
    await rig.start(GATED_WRITE, policies={"default": {"notify": []}})
    run = await rig.run()
    await rig.settle()
    assert [(job["kind"], job["owner"]) for job in await rig.rows(select(tables.work))] == [("request", None)]

    await rig.answer(run)

    assert [entry["kind"] for entry in await rig.audit()] == [
        "run.started",
        "request.opened",
        "request.approved",
        "operation.recorded",
        "operation.sending",
        "operation.succeeded",
        "run.finished",
    ]
    assert await rig.rows(select(tables.work)) == []


async def test_a_finished_card_says_which_of_its_writes_were_never_sent(lite):
    lite.other.answer("/second", 422)
    await lite.start(flow(GATE, post("first"), post("second"), post("third", extra="effect: {irreversible: true}")))
    await lite.answer(await lite.run())

    lines = (await lite.slack_card()).visible_text.splitlines()

    first = lines.index("Sends to other › first · ⚠ Sent, and not undone")
    assert lines[first + 1] == "Sends to other › second · ❌ Failed"
    assert lines[first + 2 : first + 4] == ["Sends to other › third", "🚫 Not sent"]
