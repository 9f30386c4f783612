"""A workflow that runs another. Starting the child is an operation, so it is shown and checked like any write."""

from nodgate_engine.errors import Invalid, NotFound, StepError
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.plan import ChildRun
from nodgate_engine.operations.records import Operation, Outcome, State
from nodgate_engine.runs import lineage, records, start
from nodgate_engine.runs.advance import cancel_run
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.start import StartRun
from nodgate_engine.store import Tx
from nodgate_engine.values import iso
from nodgate_engine.workflow.steps import MAX_RUN_DEPTH


def launch(tx: Tx, setup: EngineConfig, parent: Run, operation: Operation, child: ChildRun) -> State:
    above = lineage.parent_record(parent, operation)
    order = StartRun(
        child.workflow_id,
        child.inputs,
        parent.started_by,
        parent.checkpoint.requesters,
        trigger="workflow-step",
        parent=above,
        awaited_by=operation.id if child.awaited else None,
    )
    try:
        if above["depth"] > MAX_RUN_DEPTH or child.workflow_id == parent.workflow_id:
            raise Invalid(f"a workflow cannot run itself, and runs nest at most {MAX_RUN_DEPTH} deep")
        run_id = start.start_run(tx, setup, order)
    except (Invalid, NotFound) as refusal:
        operation.outcome = Outcome(error=StepError("ValidationError", str(refusal)).error)
        return "failed"
    started = {"workflowId": child.workflow_id, "executionId": run_id, "awaited": child.awaited}
    operation.receipt = started | {"status": "pending", "startedAt": iso(tx.now)}
    operation.outcome = Outcome(response=None if child.awaited else operation.receipt)
    return "accepted" if child.awaited else "succeeded"


def undo(tx: Tx, setup: EngineConfig, parent: Run, operation: Operation, child_id: str) -> State:
    """Cancel a child whose parent has not succeeded. One that had ended well is taken up again, to compensate."""
    child = records.lock(tx, child_id)
    state = child.checkpoint
    if state.ending and not state.ending.compensate and not state.ending.forced:
        child.finished_at = child.outcome = child.error = state.ending = None
    state.awaited_by, operation.receipt = operation.id, {"executionId": child.id}
    records.save(tx, child)
    cancel_run(tx, setup, child, {"principal": parent.id, "via": "parent"})
    return outcome(tx, operation) or "accepted"


def outcome(tx: Tx, operation: Operation) -> State | None:
    """A child that was rejected has not done its work, so the step fails."""
    receipt = operation.receipt or {}
    child = records.load(tx, receipt["executionId"])
    if child.finished_at is None:
        return _hold_up(tx, operation, child)
    operation.tries.retry_until, ending = None, child.checkpoint.ending
    if child.outcome == "succeeded" and not operation.plan.undoes:
        operation.outcome = Outcome(response=child.checkpoint.outputs or {})
        return "succeeded"
    message = f"workflow `{child.workflow_id}` ended as {child.outcome}"
    details = {"executionId": child.id, "outcome": child.outcome, "error": child.error}
    operation.outcome = Outcome(error=StepError("ChildWorkflowError", message, details).error)
    unknown = operations.unknown_steps(operations.of_run(tx, child.id))
    if ending and not ending.compensate and not operation.plan.undoes:  # an admin skipped a step, and said to go on
        operation.receipt = receipt | {"unknown": unknown}
        return "skipped"
    operation.receipt = receipt | {"notUndone": child.checkpoint.not_undone, "unknown": unknown}
    if not operation.plan.undoes:
        return "failed"
    if child.outcome != "compensated" and (child.checkpoint.not_undone or unknown or child.pruned_at):
        return "skipped"
    operation.outcome = Outcome(response=details)
    return "succeeded"


def _hold_up(tx: Tx, operation: Operation, child: Run) -> State | None:
    """Pass on that a call of the child's is being retried, or no longer is. None if that has not changed."""
    calls = (each for each in operations.of_run(tx, child.id) if each.state in operations.UNDER_WAY)
    retried = next((each for each in calls if each.tries.retry_until), None)
    until = retried.tries.retry_until if retried else None
    if until == operation.tries.retry_until:
        return None
    operation.tries.retry_until, operation.outcome = until, Outcome(error=retried.outcome.error if retried else None)
    return "accepted"
