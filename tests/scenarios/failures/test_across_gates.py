"""Retries and compensations where a run has more than one gate, or a parent."""

import pytest

from tests.scenarios.failures.kit import open_cases, rested
from tests.scenarios.failures.test_holds import CALL, FAIL, HOLD, answered, each, gate, undone_by_a_no
from tests.scenarios.workflows.kit import HOUR, SHORT_LIVED, listed
from tests.scenarios.workflows.test_answers import FORM
from tests.support.flows import GATE, flow, post, written


@pytest.mark.parametrize("write", [post("act"), CALL])
async def test_a_form_that_has_grown_old_does_not_cut_short_the_retries_of_a_fresh_approval(rig, write):
    rig.other.answer("/act", *[503] * 8, 200)
    rig.write_workflows(child=flow(post("act")))
    await rig.start(flow(FORM, GATE, write), **SHORT_LIVED)
    run = await rig.run()
    await rig.answer(run, amount=1)
    await rig.pass_time(2 * HOUR)
    await rig.answer(run)

    assert ((await rested(rig, run))["outcome"], await open_cases(rig)) == ("succeeded", [])


@pytest.mark.parametrize(
    ("call", "shown", "sent"),
    [
        (CALL, [("test > hold", False)], ["/hold", "/undo-hold"]),
        (CALL.replace("child", "middle"), [("test > hold", False)], ["/hold", "/undo-hold"]),
        (CALL.replace("with:", "on-failure: {continue: true}, with:"), [("test > hold", True)], ["/hold"]),
        (CALL.replace("execute", "executeAsync"), [], ["/hold"]),
    ],
)
async def test_a_child_s_card_shows_what_a_no_undoes_in_its_parent(rig, call, shown, sent):
    rig.write_workflows(child=flow(gate(), post("take")), middle=flow(CALL))
    await rig.start(flow(GATE, HOLD, call))
    await rig.answer(await rig.run())
    (child,) = (await rig.call("GET", "/api/workflows/workflow/child/executions", key="monitor")).body["results"]

    execution = await rig.answer(child["id"], approved=False)

    assert (undone_by_a_no(execution["requests"][0]), written(rig)) == (shown, sent)


RELEASE = post("undo-hold", "null")
ON_NO = "if: 'steps.second.output.approved: false'"


@pytest.mark.parametrize(
    ("steps", "answer"),
    [
        ([gate(), post("undo-hold", "null", ON_NO), FAIL.replace("with:", f"{ON_NO}, with:")], False),
        ([gate(extra=f"on-failure: {{fallback: {listed(RELEASE)}}}")], None),
    ],
)
async def test_a_hold_that_the_workflow_releases_before_it_fails_is_not_released_twice(rig, steps, answer):
    execution = await answered(rig, flow(GATE, HOLD, *steps), True, answer)

    assert (execution["status"], execution["notUndone"], written(rig)) == ("failed", [], ["/hold", "/undo-hold"])


async def test_a_release_in_a_loop_answers_for_the_hold_of_its_own_iteration(lite):
    await answered(lite, flow(GATE, each(HOLD, gate(), post("undo-hold", "null", ON_NO))), True, True, False)

    assert written(lite) == ["/hold", "/hold", "/undo-hold"]
