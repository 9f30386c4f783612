"""A workflow that runs another. Starting the child is an operation, so it is shown and checked like any write."""

from nodgate_engine.errors import Invalid, NotFound, StepError
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.plan import ChildRun, Compensation
from nodgate_engine.operations.records import Operation, Outcome, State
from nodgate_engine.runs import lineage, records, start
from nodgate_engine.runs.advance import cancel_run
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.start import StartRun
from nodgate_engine.store import Tx
from nodgate_engine.values import iso
from nodgate_engine.workflow.steps import MAX_RUN_DEPTH


def launch(tx: Tx, config: EngineConfig, parent: Run, operation: Operation, child: ChildRun) -> State:
    """Start the child, and return the state that the parent's operation moves to."""
    above = lineage.parent_record(parent, operation)
    wanted = StartRun(
        child.workflow_id,
        child.inputs,
        parent.started_by,
        parent.checkpoint.requesters,
        trigger="workflow-step",
        parent=above,
        awaited_by=operation.id if child.awaited else None,
    )
    try:
        if above.depth > MAX_RUN_DEPTH or child.workflow_id == parent.workflow_id:
            raise Invalid(f"a workflow cannot run itself, and runs nest at most {MAX_RUN_DEPTH} deep")
        run_id = start.start_run(tx, config, wanted)
    except (Invalid, NotFound) as refusal:
        operation.outcome = Outcome.of_problem(str(refusal), "ValidationError")
        return "failed"
    started = {"workflowId": child.workflow_id, "executionId": run_id, "awaited": child.awaited}
    operation.receipt = started | {"status": "pending", "startedAt": iso(tx.now)}
    operation.outcome = Outcome(response=None if child.awaited else operation.receipt)
    return "accepted" if child.awaited else "succeeded"


def undo(tx: Tx, config: EngineConfig, parent: Run, operation: Operation, compensation: Compensation) -> State:
    """Cancel a child whose parent has not succeeded. One that had ended well is taken up again, to compensate."""
    child = records.lock(tx, (compensation.result or {})["executionId"])
    checkpoint = child.checkpoint
    ending = checkpoint.ending
    if ending and not ending.compensate and not ending.forced:
        child.finished_at = None
        child.outcome = None
        child.error = None
        checkpoint.ending = None
        checkpoint.compensation_order = None
    checkpoint.awaited_by = operation.id
    operation.receipt = {"executionId": child.id}
    records.save(tx, child)
    cancel_run(tx, config, child, {"principal": parent.id, "via": "parent"})
    return outcome(tx, operation) or "accepted"


def outcome(tx: Tx, operation: Operation) -> State | None:
    """The state that the parent's operation moves to, given how its child stands. None if nothing has changed."""
    receipt = operation.receipt or {}
    child = records.load(tx, receipt["executionId"])
    if child.finished_at is None:
        return _pass_on_retries(tx, operation, child)
    operation.tries.retry_until = None
    is_undo = operation.plan.undoes is not None
    if child.outcome == "succeeded" and not is_undo:
        operation.outcome = Outcome(response=child.checkpoint.outputs or {})
        return "succeeded"

    # Even a child that was only rejected has not done its work.
    problem = f"workflow `{child.workflow_id}` ended as {child.outcome}"
    details = {"executionId": child.id, "outcome": child.outcome, "error": child.error}
    operation.outcome = Outcome(error=StepError("ChildWorkflowError", problem, details).error)
    unknown = operations.unknown_steps(operations.of_run(tx, child.id))
    ending = child.checkpoint.ending
    if ending and not ending.compensate and not is_undo:  # an admin skipped a step, and said to go on
        operation.receipt = receipt | {"unknown": unknown}
        return "skipped"
    operation.receipt = receipt | {"notUndone": child.checkpoint.not_undone, "unknown": unknown}
    if not is_undo:
        return "failed"
    if child.outcome != "compensated" and (child.checkpoint.not_undone or unknown or child.pruned_at):
        return "skipped"
    operation.outcome = Outcome(response=details)
    return "succeeded"


def _pass_on_retries(tx: Tx, operation: Operation, child: Run) -> State | None:
    """Pass on that a call of the child's is being retried, or no longer is. None if that has not changed."""
    calls = (each for each in operations.of_run(tx, child.id) if each.state in operations.UNDER_WAY)
    retried = next((each for each in calls if each.tries.retry_until), None)
    until = retried.tries.retry_until if retried else None
    if until == operation.tries.retry_until:
        return None
    operation.tries.retry_until = until
    operation.outcome = Outcome(error=retried.outcome.error if retried else None)
    return "accepted"
