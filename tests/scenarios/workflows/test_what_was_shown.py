"""Promise 2 among loops, branches and child workflows, and asking again in the middle of them."""

import json

import pytest

from tests.scenarios.workflows.kit import (
    CONTINUE,
    HOUR,
    ITEM,
    SEND_ITEM,
    SHORT_LIVED,
    around,
    assign,
    each,
    items_sent,
    listed,
    pause,
    read,
    step,
)
from tests.support.flows import GATE, flow, post, written

COUNT = assign("count", '{n: "${{ variables.n | plus: 1 }}"}')
SEND_COUNT = post("act", '{item: "${{ variables.n }}"}')
CALL = step("call", "workflow.execute", "with: {workflow-id: child, inputs: {item: a}}")
CHILD = flow(pause("1h"), post("act", '{item: "{{ inputs.item }}"}'))
MEMO = "inputs: [{name: memo, type: string, default: old}]"


def items_shown(request):
    return [json.loads(action["text"])["item"] for action in request["actions"]]


async def amend(rig, run, **inputs):
    await rig.settle()
    return await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": inputs})


@pytest.mark.parametrize(
    "covered",
    [
        each(SEND_ITEM),
        post("act", ITEM, "foreach: [a, b, c]"),
        each(SEND_ITEM, kind="parallel"),
        each(SEND_ITEM, kind="parallel", keys="branch-timeout: 1h"),
        each(post("act", ITEM, CONTINUE), kind="parallel"),
        each(assign("own", '{n: "{{ foreach.item }}"}'), read("look"), SEND_COUNT, kind="parallel"),
        step("pick", "switch", "expression: x", f"cases: [{{match: x, steps: {listed(each(SEND_ITEM))}}}]"),
    ],
)
async def test_one_card_shows_each_write_of_a_container_and_just_those_are_sent(lite, covered):
    await lite.start(flow(GATE, covered))
    execution = await lite.answer(await lite.run())

    (request,) = execution["requests"]
    assert items_shown(request) == sorted(items_sent(lite)) == ["a", "b", "c"]
    assert {action["operationId"] for action in request["actions"]} == {
        write.headers["Idempotency-Key"] for write in lite.other.writes
    }


@pytest.mark.parametrize(
    ("covered", "sent"),
    [
        (around("again", "while", 'condition: "variables.n < 2"', COUNT, SEND_COUNT), [1, 2]),
        (each(SEND_ITEM, items='"{{ steps.first.output.data }}"'), ["x", "y"]),
        (
            each(read("look"), step("skip", "loop.continue", 'if: "steps.look.output.status: 201"'), COUNT, SEND_COUNT),
            [1],
        ),
        (each(read("flaky"), COUNT, SEND_COUNT, keys="iteration-on-failure: {continue: true}"), [1]),
    ],
)
async def test_a_loop_whose_course_is_not_known_yet_does_not_ask_again(lite, covered, sent):
    lite.other.answer("/first", ["x", "y"])
    lite.other.answer("/look", 201, 200, 201)
    lite.other.answer("/flaky", 404, 200, 404)
    await lite.start(flow(GATE, read("first"), covered))
    execution = await lite.answer(await lite.run())

    assert (execution["outcome"], len(execution["requests"]), items_sent(lite)) == ("succeeded", 1, sent)


@pytest.mark.parametrize(("approved", "sent"), [(True, ["a", "b"]), (False, ["a"])])
async def test_an_approval_that_lapses_mid_loop_asks_for_what_is_left(rig, approved, sent):
    loop = each(SEND_ITEM, pause("2h"), items="[a, b]", keys='if: "steps.review.output.approved: true"')
    await rig.start(flow(GATE, loop), **SHORT_LIVED)
    run = await rig.run()
    await rig.answer(run)
    await rig.start()
    await rig.pass_time(2 * HOUR)
    await rig.answer(run, "ann", approved=approved)
    await rig.pass_time(2 * HOUR)

    execution = await rig.execution(run)
    assert [items_shown(request) for request in execution["requests"]] == [["a", "b"], ["b"]]
    assert (execution["status"], items_sent(rig)) == ("completed", sent)


async def test_an_approval_that_lapses_for_every_branch_asks_once(rig):
    await rig.start(flow(GATE, pause("2h"), each(SEND_ITEM, kind="parallel")), **SHORT_LIVED)
    run = await rig.run()
    await rig.answer(run)
    await rig.pass_time(2 * HOUR)
    assert written(rig) == []
    execution = await rig.answer(run)

    _, again = execution["requests"]
    assert items_shown(again) == sorted(items_sent(rig)) == ["a", "b", "c"]


async def test_an_input_can_be_amended_in_a_loop_until_a_write_has_used_it(lite):
    await lite.start(flow(each(GATE, post("act", '{item: "{{ foreach.item }} {{ inputs.memo }}"}')), top=MEMO))
    run = await lite.run()

    assert (await amend(lite, run, memo="new")).status == 200
    await lite.answer(run)
    assert (await amend(lite, run, memo="newer")).status == 409
    await lite.answer(run)
    assert items_sent(lite) == ["a new", "b new"]


async def test_an_amendment_is_refused_if_a_condition_on_the_item_has_used_the_input(lite):
    await lite.start(flow(each(post("extra", extra='if: "inputs.memo: new and foreach.item: a"'), GATE), top=MEMO))

    assert (await amend(lite, await lite.run(), memo="new")).status == 409


async def test_the_latest_write_to_a_variable_still_wins_after_an_amendment(lite):
    sets = assign("early", '{n: "{{ inputs.memo }}"}'), assign("late", "{n: fixed}")
    await lite.start(flow(*sets, GATE, SEND_COUNT, top=MEMO))
    run = await lite.run()
    await amend(lite, run, memo="new")
    await lite.answer(run)

    assert items_sent(lite) == ["fixed"]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("moved", [False, True])
async def test_a_child_sends_what_its_ancestors_card_showed_or_nothing(lite, nested, moved):
    lite.write_workflows(child=CHILD, middle=flow(CALL))
    await lite.start(flow(GATE, step("outer", "workflow.execute", "with: {workflow-id: middle}") if nested else CALL))
    run = await lite.run()
    await lite.answer(run)
    if moved:
        await lite.start(connectors={"other": {"url": f"{lite.other.url}/elsewhere"}})
    await lite.pass_time(HOUR)

    execution = await lite.execution(run)
    (request,) = execution["requests"]
    assert request["actions"][-1]["step"] == "outer > " * nested + "call > act"
    assert (execution["outcome"], items_sent(lite)) == (("failed", []) if moved else ("succeeded", ["a"]))


async def test_a_child_edited_after_the_card_was_drawn_is_asked_for_again(lite):
    lite.write_workflows(child=CHILD)
    await lite.start(flow(GATE, CALL))
    run = await lite.run()
    lite.write_workflows(child=flow(post("different")))
    await lite.start()
    execution = await lite.answer(run)

    assert (execution["status"], written(lite)) == ("waiting_for_input", [])
    await lite.answer(run)
    assert written(lite) == ["/different"]
