"""Promise 1 among loops and failure handling: nothing walks past a gate."""

import pytest

from tests.scenarios.workflows.kit import CONTINUE, HOUR, SEND_ITEM, around, each, items_sent, listed, step
from tests.support.flows import GATE, flow, post, written

BOOM = step("boom", "console", 'if: "${{ 1 }}"')
ON_NO = 'if: "steps.review.output.approved: false"'


async def test_a_gate_in_a_loop_asks_once_per_iteration_across_restarts(rig):
    await rig.start(flow(each(GATE, SEND_ITEM)))
    run = await rig.run()
    first = (await rig.settled(run))["requestId"]
    await rig.answer(run)

    assert (await rig.resume(run)).status == 409
    assert (await rig.resume(run, extra={"requestId": first})).status == 409
    await rig.start()
    await rig.answer(run, approved=False)
    await rig.start()
    execution = await rig.answer(run)

    assert (execution["status"], items_sent(rig)) == ("completed", ["a", "c"])
    assert [len(request["actions"]) for request in execution["requests"]] == [1, 1, 1]


async def test_an_answer_never_reaches_an_iteration_that_did_not_ask(lite):
    gate = step("review", "waitForApproval", 'if: "foreach.index: 0"')
    await lite.start(flow(each(gate, post("act", extra='if: "steps.review.output.approved: true"'))))
    await lite.answer(await lite.run())

    assert written(lite) == ["/act"]


@pytest.mark.parametrize(
    "keys",
    [
        "iteration-on-failure: {continue: true}",
        "iteration-timeout: 1h, iteration-on-failure: {continue: true}",
        f"iteration-on-failure: {{continue: true, fallback: {listed(post('instead'))}}}",
    ],
)
async def test_an_unanswered_iteration_sends_nothing_and_the_next_one_asks(lite, keys):
    await lite.start(flow(each(GATE, SEND_ITEM, items="[a, b]", keys=keys)))
    run = await lite.run()
    await lite.pass_time(25 * HOUR)
    execution = await lite.answer(run)

    assert (execution["status"], written(lite), items_sent(lite)) == ("completed", ["/act"], ["b"])


@pytest.mark.parametrize(("control", "sent"), [("loop.break", []), ("loop.continue", ["b"])])
async def test_a_no_can_steer_the_loop(lite, control, sent):
    await lite.start(flow(each(GATE, step("leave", control, ON_NO), SEND_ITEM, items="[a, b]")))
    run = await lite.run()
    execution = await lite.answer(run, approved=False)
    if sent:
        execution = await lite.answer(run)

    assert (execution["status"], items_sent(lite)) == ("completed", sent)


async def test_a_no_before_a_loop_outlasts_its_iterations(lite):
    await lite.start(flow(GATE, each(step("skip", "loop.continue", ON_NO), SEND_ITEM), post("after")))
    execution = await lite.answer(await lite.run(), approved=False)

    assert (execution["outcome"], written(lite)) == ("rejected", [])


async def test_a_gate_cut_off_by_its_containers_timeout_reads_as_a_no(lite):
    route = around(
        "route", "if", f'condition: "steps.review.output.approved: false", else: {listed(post("act"))}', post("tell")
    )
    await lite.start(flow(around("box", "if", f"condition: true, timeout: 1h, {CONTINUE}", GATE), route, post("bare")))
    run = await lite.run()
    await lite.pass_time(2 * HOUR)

    assert ((await lite.resume(run)).status, written(lite)) == (409, ["/tell"])


async def test_a_gate_in_a_fallback_that_broke_still_withholds(lite):
    risky = step(
        "risky", "console", 'if: "${{ 1 }}"', f"on-failure: {{continue: true, fallback: {listed(BOOM, GATE)}}}"
    )
    await lite.start(flow(around("box", "if", f"condition: true, {CONTINUE}", risky), post("act")))

    assert ((await lite.settled(await lite.run()))["outcome"], written(lite)) == ("failed", [])


async def test_a_condition_tested_before_the_gate_asked_releases_nothing(lite):
    await lite.start(
        flow(around("box", "if", 'condition: "not steps.review.output.approved: true"', GATE, post("act")))
    )
    await lite.answer(await lite.run(), approved=False)

    assert written(lite) == []


@pytest.mark.parametrize("condition", ["not steps.review.error: *", "not steps.review.output.channel: timeout"])
async def test_asking_only_whether_somebody_answered_does_not_get_past_a_no(lite, condition):
    await lite.start(flow(GATE, post("act", extra=f'if: "{condition}"')))
    await lite.answer(await lite.run(), approved=False)

    assert written(lite) == []


async def test_a_gate_cannot_carry_foreach_as_it_would_cover_nothing(lite):
    await lite.start(flow(step("review", "waitForApproval", "foreach: [a]"), post("act")))
    answer = await lite.call("POST", "/api/workflows/workflow/test/run", {"inputs": {}})

    assert (answer.status, "foreach" in answer.body["message"]) == (400, True)
