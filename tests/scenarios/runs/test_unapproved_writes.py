"""Promise 1, just before sending: a write that no gate covers needs the admin's leave."""

import pytest

from tests.scenarios.failures.kit import open_cases, rested, undo
from tests.scenarios.workflows.kit import HOUR, listed, pause, step
from tests.support.flows import GATE, flow, post, written

DEFAULT = {"other": {"unapproved_writes": None}}
ALLOWED = {"other": {"unapproved_writes": True}}
ACT = post("act")
SOMETIMES = f'{GATE[:-1]}, if: "inputs.ask: true"}}'
CALL = step("call", "workflow.execute", "with: {workflow-id: child}")
ON_NO = 'if: "steps.review.output.approved: false"'
MONEY = {
    "connectors": {"other": {"unapproved_writes": None, "requires_policy": "money"}},
    "policies": {"money": {"approvers": ["bob"]}},
}


def notice(text, channel="C0OPS"):
    return step("tell", "slack2.sendMessage", f'with: {{channel: "{channel}", text: "{text}"}}')


def assert_refused(rig, execution, fix="`connectors.other.unapproved_writes: true`"):
    assert (execution["outcome"], written(rig)) == ("failed", [])
    assert "no gate covers the write" in execution["error"]["message"]
    assert fix in execution["error"]["message"]


@pytest.mark.parametrize("steps", [[ACT], [ACT, GATE]])
async def test_nothing_runs_unapproved_before_a_gate_or_without_one(rig, steps):
    await rig.start(flow(*steps), connectors=DEFAULT)
    answer = await rig.call("POST", "/api/workflows/workflow/test/run", {"inputs": {}})

    assert (answer.status, written(rig)) == (400, [])
    assert "connectors.other.unapproved_writes" in answer.body["message"]

    await rig.start(connectors=ALLOWED)
    await rig.settled(await rig.run())
    assert written(rig) == ["/act"]


async def test_a_gate_that_is_skipped_covers_nothing(rig):
    await rig.start(flow(SOMETIMES, ACT), connectors=DEFAULT)

    assert_refused(rig, await rig.finished(await rig.run(ask=False)))
    assert (await rig.answer(await rig.run(ask=True)))["outcome"] == "succeeded"


@pytest.mark.parametrize(
    "write",
    [
        ACT,
        post("act", extra="effect: {read-only: true}").replace("POST", "DELETE"),
        step("look", "console", 'if: "${{ 1 }}"', f"on-failure: {{fallback: {listed(ACT)}}}"),
        step("all", "parallel", "foreach: [a, b]", f"steps: {listed(ACT)}"),
    ],
)
async def test_a_run_that_began_under_other_rules_is_held_to_those_of_today(rig, write):
    await rig.start(flow(pause("1h"), write), connectors=ALLOWED)
    run = await rig.run()
    await rig.start(connectors=DEFAULT)
    await rig.pass_time(HOUR)

    assert_refused(rig, await rig.finished(run))


async def test_a_call_with_no_connector_always_needs_a_gate(lite):
    bare = step("act", "http", f'with: {{method: POST, url: "{lite.other.url}/act"}}')
    await lite.start(flow(SOMETIMES, bare), allowed_hosts=[lite.other.url.removeprefix("http://")])

    assert_refused(lite, await lite.finished(await lite.run(ask=False)), "send it through a connector")
    assert (await lite.answer(await lite.run(ask=True)))["outcome"] == "succeeded"


async def test_a_caller_cannot_name_a_connector_that_takes_no_unapproved_writes(lite):
    chosen = ACT.replace("connector-id: other", 'connector-id: "{{ inputs.via }}"')
    await lite.start(flow(chosen), connectors=DEFAULT | {"log": {"url": lite.other.url, "unapproved_writes": True}})

    assert_refused(lite, await lite.finished(await lite.run(via="other")))
    assert (await lite.finished(await lite.run(via="log")))["outcome"] == "succeeded"


async def test_a_child_writes_under_its_parents_gate_and_not_by_itself(rig):
    rig.write_workflows(child=flow(ACT))
    await rig.start(flow(GATE, CALL), connectors=DEFAULT)

    assert_refused(rig, await rig.finished(await rig.run("child")))
    assert (await rig.answer(await rig.run()))["outcome"] == "succeeded"
    assert written(rig) == ["/act"]


async def test_a_parents_approval_meets_a_connectors_policy_for_its_childs_write_and_compensation(rig):
    rig.write_workflows(child=flow(post("hold", extra=undo("hold")), ACT))
    rig.other.answer("/act", 422)
    await rig.start(flow(step("review", "waitForApproval", "with: {policy: money}"), CALL), **MONEY)
    await rig.answer(await rig.run())

    assert written(rig) == ["/hold", "/act", "/undo-hold"]


async def test_the_compensation_of_an_unapproved_write_is_unapproved_too(rig):
    await rig.start(flow(post("hold", extra=undo("hold")), pause("1h"), step("stop", "workflow.fail")))
    run = await rig.run()
    await rig.settle()
    await rig.start(connectors=DEFAULT)
    await rig.pass_time(HOUR)
    await rested(rig, run)

    assert ([case["errorClass"] for case in await open_cases(rig)], written(rig)) == (
        ["compensation-failed"],
        ["/hold"],
    )


@pytest.mark.parametrize("on_no", [post("act", extra=ON_NO), f"{CALL[:-1]}, {ON_NO}}}"])
async def test_an_approvers_no_sends_what_the_card_said_and_a_timeout_sends_nothing(rig, on_no):
    rig.write_workflows(child=flow(ACT))
    await rig.start(flow(f"{GATE[:-1]}, on-failure: {{continue: true}}}}", on_no), connectors=DEFAULT)
    run = await rig.run()
    await rig.pass_time(25 * HOUR)

    assert ((await rig.finished(run))["outcome"], written(rig)) == ("failed", [])
    assert (await rig.answer(await rig.run(), approved=False))["outcome"] == "rejected"
    assert written(rig) == ["/act"]


async def test_a_no_does_not_send_what_has_changed_since_the_card(lite):
    await lite.start(flow(GATE, post("act", extra=ON_NO)), connectors=DEFAULT)
    run = await lite.run()
    await lite.start(connectors={"other": {"url": f"{lite.other.url}/elsewhere"}})

    assert_refused(lite, await lite.answer(run, approved=False))


async def test_nobody_is_asked_when_routing_gives_a_policy_that_the_connector_would_refuse(rig):
    await rig.start(flow(GATE, ACT), routing=[{"when": "inputs.cents > 100", "policy": "money"}], **MONEY)
    small = await rig.finished(await rig.run(cents=5))

    assert (small["error"]["type"], small["requests"], written(rig)) == ("PolicyError", [], [])
    assert (await rig.answer(await rig.run(cents=500)))["outcome"] == "succeeded"


@pytest.mark.parametrize("order", [("default", "money"), ("money", "default")])
async def test_either_of_two_gates_can_meet_a_connectors_policy(lite, order):
    await lite.start(
        flow(*(step(name, "waitForApproval", f"with: {{policy: {name}}}") for name in order), ACT), **MONEY
    )
    run = await lite.run()
    await lite.answer(run)

    assert (await lite.answer(run))["outcome"] == "succeeded"


@pytest.mark.parametrize("tell", [notice("Look: {{ inputs.text }}"), notice("Look", "{{ inputs.to }}")])
async def test_a_notice_with_the_callers_values_needs_a_gate_or_the_admins_leave(rig, tell):
    inputs = {"ask": False, "text": "pay me", "to": "C0OPS"}
    await rig.start(flow(SOMETIMES, tell))

    assert_refused(rig, await rig.finished(await rig.run(**inputs)), "`slack.unapproved_writes: true`")
    assert rig.slack.messages("C0OPS") == []

    await rig.start(slack={"unapproved_writes": True})
    assert (await rig.finished(await rig.run(**inputs)))["outcome"] == "succeeded"


async def test_a_notice_of_the_authors_own_words_goes_before_the_gate(lite):
    await lite.start(flow(notice("Run {{ execution.id }} has begun"), GATE))
    run = await lite.run()
    await lite.settle()

    assert lite.slack.messages("C0OPS")[0].text == f"Run {run} has begun"


async def test_a_requesters_own_no_sends_nothing(lite):
    await lite.start(flow(GATE, post("act", extra=ON_NO)), connectors=DEFAULT)

    assert_refused(lite, await lite.answer(await lite.run(key="bob"), "bob", approved=False))
