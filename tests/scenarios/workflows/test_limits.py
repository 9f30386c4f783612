"""Work without an end is refused, and other runs get their turn meanwhile."""

import pytest

from nodgate_engine.runs import runner
from tests.scenarios.workflows.kit import around, assign, each, step
from tests.support.flows import GATE, flow

SKIPPED = step("never", "console", "if: false")


def endless(name, *steps, keys=""):
    return around(name, "while", f"condition: true{keys}", *steps)


async def test_an_endless_loop_fails_at_its_limit(lite):
    await lite.start(flow(endless("spin", SKIPPED)))

    assert "2,000 iterations" in (await lite.finished(await lite.run()))["error"]["message"]


async def test_nested_endless_loops_end_at_the_runs_limit_and_let_another_run_by(lite, monkeypatch):
    monkeypatch.setattr(runner, "MOST_STEP_RUNS", 10_000)
    lenient = ", max-iterations: 2000"
    lite.write_workflows(quick=flow(assign("only", "{n: 1}")))
    await lite.start(flow(endless("outer", endless("inner", SKIPPED, keys=lenient), keys=lenient)))
    spinning = await lite.run()
    quick = await lite.finished(await lite.run("quick"))

    execution = await lite.finished(spinning)
    assert "10,000 steps" in execution["error"]["message"]
    assert quick["finishedAt"] < execution["finishedAt"]


async def test_a_gate_before_more_steps_than_can_be_previewed_asks_nobody(lite):
    many = '"{{ inputs.many }}"'
    await lite.start(flow(GATE, each(each(SKIPPED, items=many, name="inner"), items=many)))
    execution = await lite.finished(await lite.run(many=list(range(200))))

    assert ("20,000" in execution["error"]["message"], execution["requests"]) == (True, [])


@pytest.mark.parametrize(
    "values",
    [
        '{x: "{% for a in (1..9999) %}{% for b in (1..9999) %}{% endfor %}{% endfor %}"}',
        '{x: "a{{ variables.x }}{{ variables.x }}"}',
        '{x: ["${{ variables.x }}", "${{ variables.x }}", "{{ inputs.padding }}"]}',
        '{x: ["${{ variables.x }}"]}',
    ],
)
async def test_a_runaway_template_or_value_fails_its_step(lite, values):
    await lite.start(flow(endless("spin", assign("grow", values))))
    error = (await lite.finished(await lite.run(padding="x" * 10_000)))["error"]

    assert "`grow`" in error["message"]


async def test_a_step_that_computes_for_too_long_fails_its_run_and_does_not_blame_the_database(rig):
    fields = "{fields: {kinds: '${{ inputs.values | uniq | size }}'}}"
    step = f"- {{name: count, type: data.map, items: '${{{{ inputs.values }}}}', with: {fields}}}"
    await rig.start(flow(step, top="inputs: [{name: values, type: array}]"))

    run = await rig.run(values=list(range(20_000)))

    assert "took more than 5 s" in (await rig.execution(run))["error"]["message"]
