"""Moves an operation to a new state, with all that follows for its run, its case and its cards."""

from typing import Any

from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Lane
from nodgate_engine.operations import cases, compensate, outcomes
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import LOOKUP_JOB, UNDER_WAY, Operation, Outcome, State
from nodgate_engine.runs import progress, records
from nodgate_engine.runs.checkpoint import Restored
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import MAX_RUN_DEPTH, Child, Remote

_RESTORED = (
    "this run was restored from a backup, and the write may have been made since that was taken;"
    " if it was, `resolve` the case, and if not, `retry` it and give as the reason how you know"
)


def update_operation(tx: Tx, setup: EngineConfig, run: Run, operation: Operation, state: State, **details: Any) -> None:
    """Call with the run locked, and advance it afterwards. `details` go in the audit entry."""
    plan = operation.plan
    tries = operation.tries
    checkpoint = run.checkpoint

    had_case = tries.has_case
    needs_case = _needs_an_operator(run, operation, state)
    tries.has_case = needs_case or (had_case and state in UNDER_WAY)
    if state == "reconciling" and tries.lands_by is None:  # after a restore, the original may only just have sent it
        tries.lands_by = tx.now + plan.timeout + outcomes.SLOWEST_WRITE
    operations.move(tx, operation, state, **details)

    checkpoint.early_reports.pop(operation.id, None)
    if checkpoint.compensation_order and checkpoint.compensation_order.current != operation.id:
        checkpoint.compensation_order = None  # this may change what is to be compensated, or when
    if state in ("reconciling", "accepted") and not plan.child:
        wait = plan.lookup.backoff.delay if plan.lookup else plan.outcome_timeout
        queue.enqueue(tx, LOOKUP_JOB, operation.id, lane=Lane(LOOKUP_JOB, plan.call.lane), at=tx.now + wait)
    if run.finished_at is not None:
        _correct_not_undone(tx, run, operation)
    elif plan.is_own_write:
        _register_compensation(tx, setup, run, operation)
        if state == "skipped":
            checkpoint.skipped.append(operation.step)

    if needs_case:
        cases.open_case(tx, operation, setup.rules.operator_addresses)
    elif had_case:
        cases.move(tx, operation, "working" if tries.has_case else "closed")
    progress.note_operation(tx, checkpoint, operation)
    has_had_trouble = tries.retry_until or tries.sent > 1 or had_case or needs_case
    if checkpoint.awaited_by and has_had_trouble:  # so that the parent's card can say what holds it up
        queue.enqueue(tx, LOOKUP_JOB, checkpoint.awaited_by)


def mark_unknown_if_restored(tx: Tx, setup: EngineConfig, run: Run, operation: Operation) -> None:
    """Call for each write that could be sent next.

    If the run came out of a backup, the original gateway may have gone on and sent that write already.
    """
    restored = run.checkpoint.restored
    if restored is None or not operation.plan.is_write:
        return
    state = _state_after_restore(setup, run, restored, operation)
    tries = operation.tries
    if operation.plan.by_caller:
        tries.sent = 1  # as good as claimed, so that its caller can report on it and cannot claim it
    tries.in_doubt = True
    tries.restored_at_try = tries.sent
    operation.outcome = Outcome.of_problem(_RESTORED)
    if state != "pending":
        operations.drop_jobs(tx, operation)
    update_operation(tx, setup, run, operation, state, by="restore")


def is_wanted(run: Run, operation: Operation) -> bool:
    """False for a write whose step was stopped while it was in doubt: it is settled, but never sent again."""
    if operation.plan.undoes:
        return run.finished_at is None
    return any(step.operation == operation.id for step in run.checkpoint.live.values())


def _needs_an_operator(run: Run, operation: Operation, state: State) -> bool:
    plan = operation.plan
    ending = run.checkpoint.ending
    if state == "unknown":  # even once the run has been stopped: that finds nothing out
        return plan.on_unknown != "move-on" or operation.evidence.disputed
    if state != "failed" or (ending and ending.forced):
        return False
    if plan.undoes:
        return True
    if ending or operation.tries.failure_accepted:
        return False
    return (plan.hold or operation.tries.gave_up) and is_wanted(run, operation)


def _register_compensation(tx: Tx, setup: EngineConfig, run: Run, write: Operation) -> None:
    """If the write has succeeded and can be undone, record how, in the same transaction."""
    undo_id = compensate.id_for(write)
    if write.evidence.disputed:  # it may have been believed a success before
        earlier = next((each for each in operations.of_run(tx, run.id) if each.id == undo_id), None)
        if earlier:
            if earlier.state == "registered" and write.state == "failed":
                operations.move(tx, earlier, "cancelled")
            return
    rank = run.checkpoint.compensations + 1
    if write.state == "succeeded" and write.plan.handler:
        plan = compensate.plan_for(setup.connectors, write, write.plan.handler, rank)
    elif write.state in ("succeeded", "skipped") and _child_has_compensations(tx, setup, write):
        plan = compensate.plan_for_child(write, rank)
    else:
        return
    run.checkpoint.compensations = rank
    operations.record(tx, undo_id, write.step, plan)


def _child_has_compensations(tx: Tx, setup: EngineConfig, operation: Operation) -> bool:
    if not (operation.plan.child and operation.receipt):
        return False
    child = records.load(tx, operation.receipt["executionId"])
    if child.finished_at is not None:
        return child.checkpoint.compensations > 0
    return _may_compensate(setup, records.definition_of(tx, child, setup.workflows), MAX_RUN_DEPTH)


def _may_compensate(setup: EngineConfig, definition: Definition, depth: int) -> bool:
    """Whether a step of this workflow, or of one that it calls, has a `compensate`."""
    steps = definition.by_name.values()
    if any(isinstance(step, Remote) and step.compensate for step in steps):
        return True
    if depth == 0:
        return False
    called = (setup.workflows.get(step.with_.workflow_id) for step in steps if isinstance(step, Child))
    return any(each and each.definition and _may_compensate(setup, each.definition, depth - 1) for each in called)


def _correct_not_undone(tx: Tx, run: Run, operation: Operation) -> None:
    """A run that has ended compensates nothing more, so it can only keep true its list of the writes that stand."""
    if run.outcome == "succeeded" or not operation.plan.is_write or operation.state not in ("succeeded", "failed"):
        return
    checkpoint = run.checkpoint
    standing = compensate.standing(operations.of_run(tx, run.id))
    if not any(each.step == operation.step for each in standing):
        checkpoint.not_undone = [step for step in checkpoint.not_undone if step != operation.step]
    elif not operation.plan.undoes and operation.step not in checkpoint.not_undone:
        checkpoint.not_undone.append(operation.step)


def _state_after_restore(setup: EngineConfig, run: Run, restored: Restored, operation: Operation) -> State:
    plan = operation.plan
    needs_an_operator = (
        plan.by_caller
        or plan.child
        or operation.state == "failed"  # it was held for one
        or plan.has_parts  # a lookup would speak for one part only
        or run.checkpoint.epoch != restored.epoch  # its key is no longer the one that the original would have used
        or (plan.undoes and not restored.was_ending)  # the original may have finished well, and needed no undoing
    )
    if needs_an_operator:
        return "unknown"
    if outcomes.is_safe_to_resend(setup.connectors, plan):
        return "pending"
    return outcomes.mark_unknown(operation)
