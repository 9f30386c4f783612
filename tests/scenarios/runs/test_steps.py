"""Inputs, constants and the simple steps."""

import pytest

from tests.support.flows import flow
from tests.support.rig import output_of, steps_of, workflow

LIST_FORM = """inputs:
  - {name: env, type: choice, options: [dev, prod], required: true}
  - {name: tag, type: string, default: "{{ consts.prefix }}-1"}"""
SCHEMA_FORM = """inputs:
  required: [env]
  properties: {env: {enum: [dev, prod]}, tag: {type: string, default: "{{ consts.prefix }}-1"}}"""


@pytest.mark.parametrize("inputs", [LIST_FORM, SCHEMA_FORM])
async def test_both_forms_of_inputs_are_validated_and_defaults_are_rendered_but_callers_values_are_not(lite, inputs):
    say = '- {name: say, type: console, with: {message: "{{ inputs.env }} {{ inputs.tag }}"}}'
    await lite.start(flow(say, top=f"consts: {{prefix: rel}}\n{inputs}"))

    assert output_of(await lite.finished(await lite.run(env="dev")), "say") == "dev rel-1"
    injected = await lite.run(env="dev", tag="${{ consts.prefix }}")
    assert output_of(await lite.finished(injected), "say") == "dev ${{ consts.prefix }}"
    for bad in ({}, {"env": "qa"}):
        answer = await lite.call("POST", "/api/workflows/workflow/test/run", {"inputs": bad})
        assert (answer.status, "`env`" in answer.body["message"]) == (400, True)


async def test_variables_branches_guards_and_earlier_outputs(lite):
    await lite.start(
        workflow("""
        - {name: first, type: data.set, with: {n: "${{ inputs.n | plus: 1 }}", kept: a}}
        - {name: second, type: data.set, with: {n: "${{ variables.n | times: 10 }}"}}
        - {name: never, type: console, if: "variables.n < 5"}
        - name: size
          type: if
          condition: "variables.n > 100"
          steps: [{name: large, type: console}]
          else:
            - name: small
              type: console
              with: {message: "{{ variables.n }} {{ variables.kept }} {{ steps.first.output.n }}"}
        """)
    )
    execution = await lite.finished(await lite.run(n=1))

    assert [name for name, _ in steps_of(execution)] == ["first", "second", "size", "small"]
    assert output_of(execution, "small") == "20 a 2"


async def test_a_callers_text_is_never_read_as_a_condition(lite):
    await lite.start(flow('- {name: say, type: console, if: "${{ inputs.go }}"}'))
    execution = await lite.finished(await lite.run(go="inputs.go: *"))

    assert (execution["outcome"], execution["error"]["type"]) == ("failed", "ExpressionError")


async def test_a_disabled_workflow_does_not_start(lite):
    await lite.start(flow("- {name: say, type: console}", top="enabled: false"))
    answer = await lite.call("POST", "/api/workflows/workflow/test/run", {"inputs": {}})

    assert (answer.status, "enabled: true" in answer.body["message"]) == (400, True)
