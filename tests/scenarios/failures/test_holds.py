"""A no, a timeout or a parent's failure leaves no hold standing, and the run says what was withheld."""

import pytest

from tests.scenarios.console.kit import signed_in
from tests.scenarios.failures.kit import obeyed, rested, the_case, undo
from tests.support.flows import GATE, flow, post, written

HOLD = post("hold", extra=undo("hold"))
FAIL = "- {name: stop, type: workflow.fail, with: {message: Stopped}}"
CALL = "- {name: call, type: workflow.execute, with: {workflow-id: child}}"
PAY = post("pay", "{to: '{{ foreach.item }}'}")


def gate(name="second", extra=""):
    return f"- {{name: {name}, type: waitForApproval, timeout: 1h, with: {{message: And this?}}, {extra}}}"


def each(*steps, name="each"):
    return f"- {{name: {name}, type: foreach, foreach: [a, b], steps: [{', '.join(step[2:] for step in steps)}]}}"


async def answered(rig, source, *answers):
    """None lets the gate time out."""
    await rig.start(source, connectors={"other": {"unapproved_writes": False}})
    run = await rig.run()
    for answer in answers:
        await (rig.pass_time(3601) if answer is None else rig.answer(run, approved=answer))
    return await rested(rig, run)


def undone_by_a_no(request):
    return [(each["step"], each["conditional"]) for each in request["onDecline"] if each["undo"] == "undoing"]


@pytest.mark.parametrize(
    ("answer", "extra", "outcome"),
    [(False, "", "rejected"), (None, "", "expired"), (None, "on-failure: {continue: true}", "expired")],
)
async def test_a_no_or_a_timeout_at_a_second_gate_undoes_what_the_first_released(rig, answer, extra, outcome):
    execution = await answered(rig, flow(GATE, HOLD, gate(extra=extra), post("take")), True, answer)

    assert (execution["outcome"], execution["notUndone"], written(rig)) == (outcome, [], ["/hold", "/undo-hold"])
    assert "stopped and undone" in (await rig.slack_card()).visible_text


async def test_the_second_card_shows_what_a_no_undoes(lite):
    await lite.start(flow(GATE, HOLD, gate(), post("take")))
    run = await lite.run()
    execution = await lite.answer(run)
    page = await (await signed_in(lite, "bob")).get(f"/requests/{execution['requestId']}")
    in_wecom = "\n".join(each.visible_text for each in lite.wecom.inbox("Bob"))

    assert "Undoes" not in (await lite.slack_card()).visible_text
    for shown in ((await lite.slack_card(index=1)).visible_text, page.words):
        assert ("other › undo-hold" in shown, "Undoes an earlier step" in shown) == (True, True)
    assert "撤销此前的步骤" in in_wecom
    assert ((await lite.answer(run))["outcome"], written(lite)) == ("succeeded", ["/hold", "/take"])


async def test_what_has_no_undo_is_listed_and_what_the_no_itself_sent_stays(lite):
    regret = post("regret", extra=undo("regret") + ", if: 'steps.second.output.approved: false'")
    execution = await answered(lite, flow(GATE, post("mail"), HOLD, gate(), regret), True, False)

    assert (execution["outcome"], execution["notUndone"]) == ("rejected", ["mail"])
    assert written(lite) == ["/mail", "/hold", "/regret", "/undo-hold"]
    assert "not all undone" in (await lite.slack_card()).visible_text


async def test_a_hold_that_the_workflow_itself_releases_on_a_no_is_not_released_twice(lite):
    release = post("undo-hold", "null", "if: 'steps.second.output.approved: false'")
    execution = await answered(lite, flow(GATE, HOLD, gate(), release), True, False)

    assert (written(lite), execution["notUndone"]) == (["/hold", "/undo-hold"], [])
    assert len(execution["requests"][1]["onDecline"]) == 1


async def test_a_no_that_a_later_gate_overrules_undoes_nothing(lite):
    appeal = gate("appeal", "if: 'steps.second.output.approved: false'")
    execution = await answered(lite, flow(GATE, HOLD, gate(), appeal), True, False, True)

    assert (execution["outcome"], written(lite)) == ("succeeded", ["/hold"])
    assert [undone_by_a_no(each) for each in execution["requests"]] == [[], [("hold", True)], [("hold", False)]]


async def test_a_form_that_asks_why_does_not_turn_a_no_into_a_success(lite):
    why = "- {name: why, type: waitForInput, if: 'steps.second.output.approved: false', with: {message: Why?}}"
    execution = await answered(lite, flow(GATE, HOLD, gate(), why), True, False, True)

    assert (execution["outcome"], written(lite)) == ("rejected", ["/hold", "/undo-hold"])


@pytest.mark.parametrize(("answers", "outcome"), [((False, False), "rejected"), ((None, None), "expired")])
async def test_a_loop_in_which_every_gate_was_declined_is_no_success(rig, answers, outcome):
    loop = each(gate(extra="on-failure: {continue: true}"), PAY)
    execution = await answered(rig, flow(GATE, HOLD, loop), True, *answers)

    assert (execution["outcome"], written(rig)) == (outcome, ["/hold", "/undo-hold"])
    assert undone_by_a_no(execution["requests"][1]) == [("hold", True)]


@pytest.mark.parametrize(("answers", "left_out"), [((True, False), "b"), ((False, True), "a")])
async def test_where_only_some_were_declined_the_run_lists_what_was_withheld(rig, answers, left_out):
    execution = await answered(rig, flow(each(gate(), PAY)), *answers)

    (withheld,) = execution["withheld"]
    assert (execution["outcome"], written(rig)) == ("succeeded", ["/pay"])
    assert (withheld["stepId"], withheld["why"], f'"{left_out}"' in withheld["text"]) == ("pay", "rejected", True)
    assert "Asked for, and not sent" in (await (await signed_in(rig, "bob")).get(f"/runs/{execution['id']}")).words


async def test_a_no_in_one_iteration_undoes_that_iteration_s_hold_and_no_other(rig):
    hold = post("hold", extra="compensate: {with: {method: POST, path: '/undo/{{ foreach.item }}'}}")
    execution = await answered(rig, flow(each(gate("first"), hold, gate(), PAY)), True, True, True, False)

    assert (execution["outcome"], written(rig)) == ("succeeded", ["/hold", "/pay", "/hold", "/undo/b"])
    assert ["/undo/b" in each["where"] for each in execution["requests"][-1]["onDecline"]] == [True]


async def test_a_later_loop_that_is_all_declined_is_not_outweighed_by_an_earlier_one(lite):
    loops = each(gate("first"), HOLD), each(gate(), PAY, name="again")
    execution = await answered(lite, flow(*loops), True, True, False, False)

    assert (execution["outcome"], written(lite)) == ("rejected", ["/hold"] * 2 + ["/undo-hold"] * 2)


async def child_of(rig, execution):
    call = next(each for each in await rig.audit("run.started") if each["workflow"] == "child")
    assert call["run"] != execution["id"]
    return await rig.execution(call["run"])


@pytest.mark.parametrize("call", [CALL, CALL.replace("execute", "executeAsync")])
async def test_a_child_that_succeeded_is_compensated_in_its_turn_when_its_parent_fails(rig, call):
    rig.write_workflows(child=flow(HOLD))
    pause = "- {name: pause, type: wait, with: {duration: 10s}}"
    source = flow(GATE, post("a", extra=undo("a")), call, pause, post("b", extra=undo("b")), FAIL)
    execution = await answered(rig, source, True)

    assert written(rig) == ["/a", "/hold", "/b", "/undo-b", "/undo-hold", "/undo-a"]
    assert (execution["outcome"], execution["notUndone"]) == ("compensated", [])
    assert (await child_of(rig, execution))["outcome"] == "compensated"


async def test_a_no_reaches_a_grandchild_though_retention_has_passed_and_the_card_shows_it(lite):
    lite.write_workflows(child=flow(CALL.replace("child", "grandchild")), grandchild=flow(HOLD))
    await lite.start(flow(GATE, CALL, gate().replace("1h", "9d")), retention="1d")
    run = await lite.run()
    await lite.answer(run)
    await lite.pass_time(2 * 86400)
    assert undone_by_a_no((await lite.execution(run))["requests"][1]) == [("call > call > hold", False)]

    assert ((await lite.answer(run, approved=False))["outcome"], written(lite)) == ("rejected", ["/hold", "/undo-hold"])


@pytest.mark.parametrize("fails", ["parent", "child"])
async def test_the_parent_lists_what_its_child_could_not_undo(lite, fails):
    lite.write_workflows(child=flow(post("mail"), HOLD, *([FAIL] if fails == "child" else [])))
    execution = await answered(lite, flow(GATE, CALL, FAIL), True)

    assert (execution["notUndone"], written(lite)[-1]) == (["call > mail"], "/undo-hold")


async def test_a_parent_waits_for_its_child_s_compensation_and_is_not_called_compensated_without_it(lite):
    lite.other.answer("/undo-hold", 400)
    lite.write_workflows(child=flow(HOLD))
    execution = await answered(lite, flow(GATE, CALL, FAIL), True)
    assert execution["outcome"] is None

    await obeyed(lite, await the_case(lite), "skip", "ann", reason="It lapses by itself")
    execution = await lite.execution(execution["id"])
    assert (execution["outcome"], execution["notUndone"]) == ("failed", ["call", "call > hold"])


async def test_a_calling_step_s_own_compensation_stands_in_for_its_child_s(lite):
    lite.write_workflows(child=flow(HOLD))
    call = CALL[:-1] + ", " + undo("call", "connector-id: other") + "}"
    await answered(lite, flow(GATE, call, FAIL), True)

    assert written(lite) == ["/hold", "/undo-call"]


@pytest.mark.parametrize(("child", "undo"), [([HOLD], "compensated"), ([HOLD, post("mail")], "none")])
async def test_the_card_says_that_a_call_is_undone_only_if_all_of_its_child_s_writes_are(lite, child, undo):
    lite.write_workflows(child=flow(*child))
    await lite.start(flow(GATE, CALL))
    assert (await lite.settled(await lite.run()))["requests"][0]["actions"][0]["undo"] == undo
