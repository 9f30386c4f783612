"""A workflow that runs another. Starting the child is an operation, so it is shown and checked like any write."""

from nodgate_engine.errors import Invalid, NotFound, StepError
from nodgate_engine.operations.plans import ChildRun
from nodgate_engine.operations.records import Operation, Outcome, State
from nodgate_engine.runs import lineage, records, starting
from nodgate_engine.runs.planning import MAX_DEPTH
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.setup import Setup
from nodgate_engine.runs.starting import Order
from nodgate_engine.store import Tx
from nodgate_engine.values import iso


def launch(tx: Tx, setup: Setup, parent: Run, operation: Operation, child: ChildRun) -> State:
    above = lineage.parent_record(parent, operation)
    order = Order(
        child.workflow_id,
        child.inputs,
        parent.started_by,
        parent.checkpoint.requesters,
        trigger="workflow-step",
        parent=above,
        awaited_by=operation.id if child.awaited else None,
    )
    try:
        if above["depth"] > MAX_DEPTH or child.workflow_id == parent.workflow_id:
            raise Invalid(f"a workflow cannot run itself, and runs nest at most {MAX_DEPTH} deep")
        run_id = starting.start(tx, setup, order)
    except (Invalid, NotFound) as refusal:
        operation.outcome = Outcome(error=StepError("ValidationError", str(refusal)).error)
        return "failed"
    started = {"workflowId": child.workflow_id, "executionId": run_id, "awaited": child.awaited}
    operation.receipt = started | {"status": "pending", "startedAt": iso(tx.now)}
    operation.outcome = Outcome(response=None if child.awaited else operation.receipt)
    return "accepted" if child.awaited else "succeeded"


def outcome(tx: Tx, operation: Operation) -> State | None:
    """A child that was rejected has not done its work, so the step fails."""
    child = records.load(tx, (operation.receipt or {})["executionId"])
    if child.finished_at is None:
        return None
    if child.outcome == "succeeded":
        operation.outcome = Outcome(response=child.checkpoint.outputs or {})
        return "succeeded"
    message = f"workflow `{child.workflow_id}` ended as {child.outcome}"
    details = {"executionId": child.id, "outcome": child.outcome, "error": child.error}
    operation.outcome = Outcome(error=StepError("ChildWorkflowError", message, details).error)
    return "failed"
