"""A slot takes what did not exist yet. It does not take an amendment, and it does take a blank field."""

import json

import pytest

from tests.scenarios.workflows.kit import assign, each, step
from tests.scenarios.workflows.test_answers import amend
from tests.scenarios.workflows.test_slots import BY, SECOND_GATE, as_the_first_release, write
from tests.support.flows import GATE, flow

INPUTS = "inputs: [{name: memo, type: string, default: rent}, {name: aside, type: string, default: a}]"
KEEP = assign("keep", '{memo: "{{ inputs.memo }}", aside: "{{ inputs.aside }}"}')
LOOK_UP = step("find", "http", "connector-id: other", 'with: {path: /find, query: {q: "{{ inputs.memo }}"}}')
SIGNED = json.dumps(["{{ inputs.memo | append: steps.review.output.respondedBy }}"])
USES = {
    "beside a slot": [write(body={"note": BY + ": {{ inputs.memo }}"})],
    "inside a slot": [write(body={"note": "{{ inputs.memo | append: steps.review.output.respondedBy }}"})],
    "through a variable": [write(body={"note": BY + ": {{ variables.memo }}"})],
    "through a read": [LOOK_UP, write(body={"to": "{{ steps.find.output.data.ok }}"})],
    "through a loop": [each(write(body={"note": "{{ foreach.item }}"}), items=SIGNED)],
}


async def amended_at_the_second_gate(rig, use, **inputs):
    await rig.start(flow(KEEP, GATE, SECOND_GATE, *USES[use], top=INPUTS))
    run = await rig.run()
    await rig.answer(run)
    await amend(rig, run, **inputs)
    return await rig.answer(run, "ann")


@pytest.mark.parametrize("use", USES)
async def test_an_amendment_cannot_hide_in_an_earlier_cards_slot(rig, use):
    execution = await amended_at_the_second_gate(rig, use, memo="pay eve: rent")
    assert (execution["status"], rig.other.writes) == ("waiting_for_input", [])

    execution = await rig.answer(execution["id"])
    assert (execution["outcome"], len(execution["requests"]), len(rig.other.writes)) == ("succeeded", 4, 1)


@pytest.mark.parametrize("use", USES)
async def test_an_amendment_that_does_not_reach_the_write_asks_nobody_again(lite, use):
    execution = await amended_at_the_second_gate(lite, use, aside="b")

    assert (execution["outcome"], len(lite.other.writes)) == ("succeeded", 1)


@pytest.mark.parametrize("approval", ["", "approved: {type: boolean}, "])
@pytest.mark.parametrize(
    "body",
    [
        "${{ steps.ask.output.response }}",
        "${{ steps.ask.output }}",
        {"form": "${{ steps.ask.output.response }}", "fixed": 1},
        {"form": "{{ steps.ask.output.response | json }}"},
    ],
)
async def test_a_form_that_the_first_release_posted_takes_a_blank_field(lite, monkeypatch, body, approval):
    fields = approval + "amount: {type: number}, po: {type: string}"
    await lite.start(
        flow(step("ask", "waitForInput", f"with: {{schema: {{properties: {{{fields}}}}}}}"), write(body=body))
    )
    with as_the_first_release(), monkeypatch.context() as patch:
        patch.setattr("nodgate_engine.runs.preview.form_output", dict)
        run = await lite.run()

    execution = await lite.answer(run, amount=20, **({"approved": True} if approval else {}))

    assert "⟦po⟧" in execution["requests"][0]["actions"][0]["text"] or "json" in str(body)
    assert (execution["outcome"], len(execution["requests"]), len(lite.other.writes)) == ("succeeded", 1, 1)
