"""Moves an operation to a new state, with all that follows for its run, its case and its cards."""

from typing import Any

from nodgate_engine.jobs import queue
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

_PROBLEM = (
    "this run was restored from a backup, and the write may have been made since that was taken;"
    " if it was, `resolve` the case, and if not, `retry` it and give as the reason how you know"
)


def update_operation(tx: Tx, setup: EngineConfig, run: Run, operation: Operation, state: State, **details: Any) -> None:
    """Call with the run locked, and advance it afterwards."""
    plan, tries, checkpoint = operation.plan, operation.tries, run.checkpoint
    had_case, needs_case = tries.has_case, _needs_a_person(run, operation, state)
    tries.has_case = needs_case or (had_case and state in UNDER_WAY)
    if state == "reconciling" and tries.lands_by is None:  # after a restore, the original may only just have sent it
        tries.lands_by = tx.now + plan.timeout + outcomes.SLOWEST_WRITE
    operations.move(tx, operation, state, **details)
    checkpoint.early_reports.pop(operation.id, None)
    if state in ("reconciling", "accepted") and not plan.child:
        wait = plan.lookup.backoff.delay if plan.lookup else plan.outcome_timeout
        queue.enqueue(tx, LOOKUP_JOB, operation.id, lane=f"lookup {plan.call.lane}", at=tx.now + wait)
    if run.finished_at is not None:
        _correct_the_account(tx, run, operation)
    elif plan.is_write and not plan.undoes:
        _register_compensation(tx, setup, run, operation)
        checkpoint.skipped += [operation.step] if state == "skipped" else []
    if needs_case:
        cases.open_case(tx, operation, setup.rules.operator_addresses)
    elif had_case:
        cases.move(tx, operation, "working" if tries.has_case else "closed")
    progress.note(checkpoint, operation)
    if checkpoint.awaited_by and (tries.retry_until or tries.sent > 1 or had_case or needs_case):
        queue.enqueue(tx, LOOKUP_JOB, checkpoint.awaited_by)  # so that the parent's card can say what holds it up


def is_wanted(run: Run, operation: Operation) -> bool:
    """False for a write whose step was stopped while it was in doubt: it is settled, but never sent again."""
    if operation.plan.undoes:
        return run.finished_at is None
    return any(step.operation == operation.id for step in run.checkpoint.live.values())


def _register_compensation(tx: Tx, setup: EngineConfig, run: Run, operation: Operation) -> None:
    plan, state, undo_id = operation.plan, run.checkpoint, compensate.id_for(operation)
    if operation.evidence.disputed:  # it may have been believed a success before
        earlier = next((each for each in operations.of_run(tx, run.id) if each.id == undo_id), None)
        if earlier and earlier.state == "registered" and operation.state == "failed":
            operations.move(tx, earlier, "cancelled")
        if earlier:
            return
    if operation.state == "succeeded" and plan.handler:
        undo = compensate.plan_for(setup.connectors, operation, plan.handler, state.compensations + 1)
    elif operation.state in ("succeeded", "skipped") and _child_has_compensations(tx, setup, operation):
        undo = compensate.plan_for_child(operation, state.compensations + 1)
    else:
        return
    state.compensations += 1
    operations.record(tx, undo_id, operation.step, undo)


def _child_has_compensations(tx: Tx, setup: EngineConfig, operation: Operation) -> bool:
    if not (operation.plan.child and operation.receipt):
        return False
    child = records.load(tx, operation.receipt["executionId"])
    if child.finished_at is not None:
        return child.checkpoint.compensations > 0
    return _may_compensate(setup, records.definition_of(tx, child, setup.workflows), MAX_RUN_DEPTH)


def _may_compensate(setup: EngineConfig, definition: Definition, depth: int) -> bool:
    steps = definition.by_name.values()
    called = (setup.workflows.get(step.with_.workflow_id) for step in steps if isinstance(step, Child) and depth)
    return any(isinstance(step, Remote) and step.compensate for step in steps) or any(
        each and each.definition and _may_compensate(setup, each.definition, depth - 1) for each in called
    )


def _correct_the_account(tx: Tx, run: Run, operation: Operation) -> None:
    """A run that has ended compensates nothing more, so it can only keep its list of what stands true."""
    state, undoing = run.checkpoint, operation.plan.undoes
    if run.outcome == "succeeded" or not operation.plan.is_write or operation.state not in ("succeeded", "failed"):
        return
    everything = operations.of_run(tx, run.id)
    stands = any(each.step == operation.step for each in compensate.standing(everything))
    if not stands:
        state.not_undone = [step for step in state.not_undone if step != operation.step]
    elif not undoing and operation.step not in state.not_undone:
        state.not_undone.append(operation.step)


def _needs_a_person(run: Run, operation: Operation, state: State) -> bool:
    plan, tries, ending = operation.plan, operation.tries, run.checkpoint.ending
    if state == "unknown":  # even once the run has been stopped: that finds nothing out
        return plan.on_unknown != "move-on" or operation.evidence.disputed
    if ending and ending.forced:
        return False
    held = (plan.hold or tries.gave_up) and not ending and not tries.failure_accepted and is_wanted(run, operation)
    return state == "failed" and (plan.undoes is not None or held)


def mark_unknown_if_restored(tx: Tx, setup: EngineConfig, run: Run, operation: Operation) -> None:
    """Call for each write that could be sent next. Does nothing unless the run was restored."""
    if (restored := run.checkpoint.restored) is None or not operation.plan.is_write:
        return
    state, tries = _next_state(setup, run, restored, operation), operation.tries
    if operation.plan.by_caller:
        tries.sent = 1  # as good as claimed, so that its caller can report on it and cannot claim it
    tries.in_doubt, tries.restored_at_try = True, tries.sent
    operation.outcome = Outcome(error={"type": "ConnectorExecutionError", "message": _PROBLEM})
    if state != "pending":
        operations.drop_jobs(tx, operation)
    update_operation(tx, setup, run, operation, state, by="restore")


def _next_state(setup: EngineConfig, run: Run, restored: Restored, operation: Operation) -> State:
    plan = operation.plan
    needs_a_person = (
        plan.by_caller
        or plan.child
        or operation.state == "failed"  # it was held for one
        or len(plan.call.bodies) > 1  # a lookup would speak for one part only
        or run.checkpoint.epoch != restored.epoch  # its key is no longer the one that the original would have used
        or (plan.undoes and not restored.was_ending)  # the original may have finished well, and needed no undoing
    )
    if needs_a_person:
        return "unknown"
    terms = setup.connectors.terms(plan.call)
    return (
        "pending" if (terms and terms.idempotent) or plan.on_unknown == "resend" else outcomes.mark_unknown(operation)
    )
