"""A child workflow cannot be changed round its parent's approval, even where the parent's card had a slot."""

import pytest
from sqlalchemy import select

from nodgate_engine.runs import lineage
from nodgate_engine.store import tables
from tests.scenarios.failures.kit import give, rest, the_case, undo
from tests.scenarios.workflows.kit import read, step
from tests.support.flows import GATE, flow, post, written

INPUTS = "inputs: [{name: to, type: string}]"
OWN_GATE = step("own", "waitForApproval", "with: {editable: [to]}")
BODY = '{to: "{{ inputs.to }}"}'
# The address is read after the gate, so the parent's card has a slot for it.
CALL = step("call", "workflow.execute", 'with: {workflow-id: child, inputs: {to: "{{ steps.load.output.data.to }}"}}')


async def child_of(rig, *steps, parent=(GATE,), middle=False):
    rig.other.answer("/load", {"to": "supplier"})
    rig.write_workflows(child=flow(*steps, top=INPUTS), middle=flow(read("load"), CALL))
    rest_of_it = [step("outer", "workflow.execute", "with: {workflow-id: middle}")] if middle else [read("load"), CALL]
    await rig.start(flow(*parent, *rest_of_it))
    run = await rig.run()
    await (rig.answer(run, "ann") if parent else rig.settle())
    (row,) = await rig.rows(select(tables.runs.c.id).where(tables.runs.c.workflow_id == "child"))
    return row["id"]


async def amend(rig, run, key="agent"):
    return await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"to": "thief"}}, key=key)


def sent_to(rig):
    return [write.json["to"] for write in rig.other.writes if write.path == "/act"]


@pytest.mark.parametrize("middle", [False, True])
async def test_neither_the_caller_nor_an_approver_can_amend_a_child_under_an_approval(rig, middle):
    child = await child_of(rig, OWN_GATE, post("act", BODY), middle=middle)
    by_caller, by_approver = await amend(rig, child), await amend(rig, child, "bob")

    assert (by_caller.status, by_approver.status) == (409, 403)
    assert "calling workflow" in by_caller.body["message"]
    assert "Edit" not in (await rig.slack_card(index=1)).visible_text
    assert len((await rig.answer(child))["requests"]) == 1
    assert sent_to(rig) == ["supplier"]


async def test_a_child_with_no_approval_above_it_can_be_amended(lite):
    child = await child_of(lite, OWN_GATE, post("act", BODY), parent=())

    assert (await amend(lite, child, "bob")).status == 200
    await lite.answer(child, "ann")
    assert sent_to(lite) == ["thief"]


async def test_a_child_that_an_earlier_release_let_be_amended_sends_nothing(rig, monkeypatch):
    child = await child_of(rig, OWN_GATE, post("act", BODY))
    with monkeypatch.context() as earlier:
        earlier.setattr(lineage, "is_bound", lambda _: False)
        assert (await amend(rig, child)).status == 200

    assert ((await rig.answer(child))["error"]["type"], written(rig)) == ("ApprovalError", [])


async def test_an_operator_cannot_correct_a_child_under_an_approval(rig):
    rig.other.answer("/act", 422, 200)
    child = await child_of(rig, OWN_GATE, post("act", BODY, "on-failure: {correctable: [to]}"))
    await rig.answer(child)

    assert (await give(rig, await the_case(rig), "correct", inputs={"to": "thief"})).status == 409


@pytest.mark.parametrize(
    ("first", "last", "sent"),
    [(undo("first"), BODY, ["supplier"]), ("", "{to: thief}", [])],
    ids=["mended compensation", "other value in the slot"],
)
async def test_a_migrated_child_goes_on_only_if_its_steps_are_those_that_were_approved(rig, first, last, sent):
    rig.other.answer("/first", 500)
    await child_of(rig, post("first"), post("act", BODY))
    case = await the_case(rig)
    rig.write_workflows(child=flow(post("first", extra=first), post("act", last), top=INPUTS))
    await rig.start()

    assert (await give(rig, case, "migrate")).status == 200
    assert (await give(rig, case, "resolve", outcome="succeeded", evidence="Ticket 7")).status == 200
    await rest(rig)
    assert sent_to(rig) == sent
