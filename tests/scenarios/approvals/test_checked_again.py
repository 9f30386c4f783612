"""Promise 7: authority is checked again before acting. And promise 2: any change makes a new request."""

from dataclasses import replace

import pytest

from nodgate_bot.config import load_config
from nodgate_engine.operations import send
from tests.support.flows import GATE, GATED_WRITE, PAYMENT, flow, post, written
from tests.support.rig import workflow


async def pause(rig):
    await rig.engine.store.write(lambda tx: send.pause_writes(tx, None, ""))


async def lift(rig):
    await rig.engine.store.write(lambda tx: send.resume_writes(tx, None, ""))


async def approved_but_not_sent(rig, source=GATED_WRITE, **config):
    await rig.start(source, **config)
    await pause(rig)
    run = await rig.run()
    await rig.slack.tap("U0ANN", await rig.slack_card(), "approve")
    await rig.settle()
    return run


async def reasons_asked_again(rig, run):
    await lift(rig)
    execution = await rig.settled(run)
    assert written(rig) == []
    assert [request["status"] for request in execution["requests"]] == ["superseded", "pending"]
    return [(change["kind"], change["name"]) for change in execution["requests"][1]["changes"]]


async def amend(rig, run, key="agent", **inputs):
    return await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": inputs}, key=key)


async def test_authority_of_a_voter_deactivated_before_the_write_no_longer_counts(rig):
    run = await approved_but_not_sent(rig)
    rig.slack.users["U0ANN"].deleted = True
    await rig.pass_time(31)

    assert await reasons_asked_again(rig, run) == [("voter", "ann")]
    await rig.slack.tap("U0BOB", await rig.slack_card(index=1), "approve")
    assert ((await rig.settled(run))["outcome"], written(rig)) == ("succeeded", ["/act"])


async def test_authority_of_a_voter_who_has_left_the_group_no_longer_counts(rig):
    rig.slack.groups["S0FIN"] = ["U0ANN", "U0BOB"]
    policies = {"default": {"approvers": ["slack-group:S0FIN"]}}
    run = await approved_but_not_sent(rig, policies=policies, directory={"max_age": "0s"})
    rig.slack.groups["S0FIN"] = ["U0BOB"]

    assert await reasons_asked_again(rig, run) == [("voter", "ann")]


async def test_authority_of_a_revoked_api_key_no_longer_counts(rig):
    await rig.start(GATED_WRITE)
    await pause(rig)
    run = await rig.run()
    await rig.answer(run, "bob")
    await rig.start(api_keys={"bob": None})

    assert await reasons_asked_again(rig, run) == [("voter", "bob")]


async def test_authority_lapses_with_the_approvals_age(rig):
    run = await approved_but_not_sent(rig, policies={"default": {"valid_for": "2h"}})
    await rig.pass_time(2 * 3600 + 1)

    assert await reasons_asked_again(rig, run) == [("age", "")]


async def test_authority_lapses_when_the_policy_changes(rig):
    run = await approved_but_not_sent(rig)
    await rig.start(policies={"default": {"quorum": 2}})

    assert await reasons_asked_again(rig, run) == [("policy", "default")]


async def test_authority_outlives_a_change_to_where_cards_go(lite):
    run = await approved_but_not_sent(lite)
    await lite.start(policies={"default": {"notify": ["slack:approvers"]}})
    await lift(lite)

    assert (await lite.settled(run))["outcome"] == "succeeded"


@pytest.mark.parametrize("moved_before_the_tap", [True, False])
async def test_authority_lapses_when_the_connector_points_elsewhere(rig, moved_before_the_tap):
    await rig.start(GATED_WRITE)
    await pause(rig)
    run = await rig.run()
    if not moved_before_the_tap:
        await rig.answer(run)
    await rig.start(connectors={"other": {"url": f"{rig.other.url}/elsewhere"}})
    if moved_before_the_tap:
        await rig.answer(run)

    assert await reasons_asked_again(rig, run) == [("target", "other")]
    await rig.answer(run)
    assert written(rig) == ["/elsewhere/act"]


async def test_a_tap_under_a_changed_policy_decides_nothing_and_asks_again_at_once(lite):
    await lite.start(GATED_WRITE)
    run = await lite.run()
    card = await lite.slack_card()
    # As on a replica with a newer configuration, whose timer has not seen this request yet.
    rules = load_config(lite.write_config(policies={"default": {"quorum": 2}})).rules
    lite.engine.adopt(replace(lite.engine.config, rules=rules))

    await lite.slack.tap("U0ANN", card, "approve")

    assert await reasons_asked_again(lite, run) == [("policy", "default")]
    assert (await lite.execution(run))["requests"][0]["votes"] == []


async def test_authority_is_checked_before_each_write_and_a_no_then_ends_the_run_inside_its_branch(lite):
    second = post("second", extra="on-failure: {retry: {max-attempts: 1, delay: 3h}}")
    branch = f"""- {{name: go, type: if, condition: "steps.review.output.approved: true",
        steps: [{post("first")[2:]}, {second[2:]}]}}"""
    await lite.start(flow(GATE, branch), policies={"default": {"valid_for": "2h"}})
    lite.other.answer("/second", 503, 200)
    run = await lite.run()
    await lite.answer(run)
    await lite.pass_time(3 * 3600)

    again = (await lite.execution(run))["requests"][1]
    assert [action["step"] for action in again["actions"]] == ["second"]
    assert (await lite.answer(run, approved=False))["outcome"] == "rejected"
    assert written(lite) == ["/first", "/second"]


async def test_a_watched_amount_that_changes_voids_the_card_and_the_write_carries_the_new_one(rig):
    rig.other.answer("/order", {"cents": 12000})
    await rig.start(PAYMENT)
    run = await rig.run()
    old = await rig.slack_card()
    rig.other.answer("/order", {"cents": 99000})

    await rig.slack.tap("U0ANN", old, "approve")

    assert await reasons_asked_again(rig, run) == [("value", "steps.load.output.data.cents")]
    new = await rig.slack_card(index=1)
    assert "Pay 990 euros?" in new.visible_text
    assert "12000 → 99000" in new.visible_text
    assert (old.buttons, "Replaced" in old.visible_text) == ({}, True)
    await rig.slack.tap("U0BOB", old, "approve", stale=True)
    assert (await rig.settled(run))["status"] == "waiting_for_input"

    await rig.slack.tap("U0BOB", new, "approve")
    assert (await rig.settled(run))["outcome"] == "succeeded"
    assert [each.json for each in rig.other.writes] == [{"cents": 99000, "euros": 990, "memo": "rent"}]


async def test_a_watched_fact_that_cannot_be_read_holds_the_write_until_it_can(lite):
    lite.other.answer("/order", {"cents": 1}, 503)
    await lite.start(PAYMENT)
    run = await lite.run()
    await lite.answer(run)
    await lite.pass_time(5)
    assert written(lite) == []

    lite.other.answer("/order", {"cents": 1, "unwatched": "differs"})
    await lite.pass_time(60)

    assert written(lite) == ["/pay"]


async def test_an_amendment_gives_a_new_fingerprint_voids_votes_and_retires_the_cards(rig):
    rig.other.answer("/order", {"cents": 100})
    await rig.start(PAYMENT, policies={"default": {"quorum": 2}})
    run = await rig.run()
    await rig.answer(run, "ann")
    card = await rig.slack_card()

    assert (await amend(rig, run, memo="deposit")).status == 200

    old, new = (await rig.settled(run))["requests"]
    assert (old["status"], card.buttons, new["votes"]) == ("superseded", {}, [])
    assert old["fingerprint"] != new["fingerprint"]
    assert new["changes"] == [{"kind": "value", "name": "memo", "before": "rent", "after": "deposit"}]
    for unseen in ({}, {"requestId": old["id"]}, {"stepExecutionId": old["stepExecutionId"]}):
        assert (await rig.resume(run, "bob", extra=unseen)).status == 409
    assert (await rig.answer(run, "bob"))["status"] == "waiting_for_input"
    await rig.answer(run, "ann")
    assert [each.json["memo"] for each in rig.other.writes] == ["deposit"]


async def test_an_approver_edits_only_what_the_gate_offers_and_then_counts_as_a_requester(lite):
    lite.other.answer("/order", {"cents": 100})
    await lite.start(PAYMENT)
    run = await lite.run()
    await lite.settle()

    assert (await amend(lite, run, "bob", account="mine")).status == 403
    assert (await amend(lite, run, "cat", memo="not an approver")).status == 403
    assert (await amend(lite, run, "bob", memo=5)).status == 400
    assert (await amend(lite, run, "bob", memo="deposit")).status == 200

    request = (await lite.execution(run))["requestId"]
    assert (await lite.resume(run, "bob", extra={"requestId": request})).status == 403
    assert (await lite.answer(run, "ann"))["outcome"] == "succeeded"


async def test_an_edit_that_would_leave_nobody_to_approve_is_refused_and_the_request_lives_on(lite):
    lite.other.answer("/order", {"cents": 100})
    await lite.start(PAYMENT, policies={"default": {"approvers": ["bob"]}})
    run = await lite.run()
    await lite.settle()

    refusal = await amend(lite, run, "bob", memo="deposit")

    assert (refusal.status, "cannot be met" in refusal.body["message"]) == (409, True)
    assert (await lite.answer(run, "bob"))["outcome"] == "succeeded"


@pytest.mark.parametrize(
    "earlier",
    [
        '- {name: finance, type: waitForApproval, if: "inputs.amount > 100"}',
        '- {name: finance, type: http, connector-id: other, with: {path: "/limit/{{ inputs.amount }}"}}',
    ],
)
async def test_an_amendment_cannot_rewrite_what_earlier_steps_did(lite, earlier):
    await lite.start(flow(earlier, GATE, post("act")))
    run = await lite.run(amount=5)
    await lite.settle()

    refusal = await amend(lite, run, amount=5000)

    assert (refusal.status, "`finance`" in refusal.body["message"]) == (409, True)


async def test_an_amendment_is_routed_afresh_and_reaches_derived_values(lite):
    source = workflow("""
        - {name: double, type: data.set, with: {total: "${{ inputs.amount | times: 2 }}"}}
        - {name: review, type: waitForApproval, with: {message: "Pay {{ variables.total }}?"}}
    """)
    routing = [{"when": "variables.total > 10000", "policy": "large"}]
    await lite.start(source, policies={"large": {"approvers": ["cat"]}}, routing=routing)
    run = await lite.run(amount=5)

    await amend(lite, run, amount=6000)

    request = (await lite.execution(run))["requests"][1]
    assert (request["title"], request["policy"]) == ("Pay 12000?", "large")


async def test_open_requests_go_to_the_new_approvers_as_soon_as_the_policy_changes(rig):
    await rig.start(GATED_WRITE, policies={"default": {"approvers": ["ann"]}})
    run = await rig.run()
    await rig.start(policies={"default": {"approvers": ["cat"]}})

    await rig.wecom.tap("Cat", await rig.wecom_card("Cat"), 0)

    assert (await rig.settled(run))["outcome"] == "succeeded"


LOAD = "- {name: load, type: http, connector-id: other, with: {path: /order}}"
WATCHING = "- {name: NAME, type: waitForApproval, with: {watch: [steps.load.output.data.cents]}}"


async def test_every_gate_that_watches_a_changed_fact_asks_again(lite):
    lite.other.answer("/order", {"cents": 1}, {"cents": 999})
    await lite.start(flow(LOAD, WATCHING.replace("NAME", "first"), WATCHING.replace("NAME", "second"), post("act")))
    run = await lite.run()
    for _ in range(4):
        assert written(lite) == []
        execution = await lite.answer(run)

    assert [request["stepId"] for request in execution["requests"]] == ["first", "second", "first", "second"]
    assert written(lite) == ["/act"]


@pytest.mark.parametrize(("valid_for", "cents", "sent"), [("9h", 1, ["/act"]), ("1h", 1, []), ("9h", 2, [])])
async def test_authority_is_checked_again_before_a_child_workflows_write(lite, valid_for, cents, sent):
    lite.other.answer("/order", {"cents": 1})
    lite.write_workflows(child=flow("- {name: nap, type: wait, with: {duration: 3h}}", post("act")))
    launch = "- {name: launch, type: workflow.execute, with: {workflow-id: child}}"
    await lite.start(
        flow(LOAD, WATCHING.replace("NAME", "review"), launch), policies={"default": {"valid_for": valid_for}}
    )
    run = await lite.run()
    await lite.answer(run)
    lite.other.answer("/order", {"cents": cents})

    await lite.pass_time(3 * 3600)

    assert (written(lite), (await lite.execution(run))["outcome"]) == (sent, "succeeded" if sent else "failed")
    assert all("Nodgate-Proof" in write.headers for write in lite.other.writes)
