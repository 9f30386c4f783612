"""Moves an operation to a new state, with all that follows from it in the same transaction."""

from typing import Any

from nodgate_engine.cards import Progress
from nodgate_engine.operations import cases, compensations
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import LOOKUP_JOB, UNDER_WAY, Operation, State
from nodgate_engine.runs.records import Checkpoint, Run
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Tx, queue


def conclude(tx: Tx, setup: Setup, run: Run, operation: Operation, state: State, **details: Any) -> None:
    """Call with the run locked, and advance it afterwards."""
    plan, tries = operation.plan, operation.tries
    had_case, needs_case = tries.has_case, _needs_a_person(run, operation, state)
    tries.has_case = needs_case or (had_case and state in UNDER_WAY)
    operations.move(tx, operation, state, **details)
    if state in ("reconciling", "accepted") and not plan.child:
        wait = plan.lookup.backoff.delay if plan.lookup else plan.outcome_timeout
        queue.enqueue(tx, LOOKUP_JOB, operation.id, lane=f"lookup {plan.call.lane}", at=tx.now + wait)
    if state == "succeeded" and run.finished_at is not None:
        _note_late_success(run, operation)
    elif state == "succeeded" and plan.handler:
        run.checkpoint.compensations += 1
        undo = compensations.plan_for(setup.connectors, operation, plan.handler, run.checkpoint.compensations)
        operations.record(tx, compensations.id_for(operation), operation.step, undo)
    if needs_case:
        cases.hand_over(tx, operation, setup.rules.operator_addresses)
    elif had_case:
        cases.move(tx, operation, "working" if tries.has_case else "closed")
    _show(run.checkpoint, operation)


def is_wanted(run: Run, operation: Operation) -> bool:
    """False for a write whose step was stopped while it was in doubt: it is settled, but never sent again."""
    if operation.plan.undoes:
        return run.finished_at is None
    return any(step.operation == operation.id for step in run.checkpoint.live.values())


def _note_late_success(run: Run, operation: Operation) -> None:
    """A run that has ended compensates nothing more, so it can only keep its account true."""
    state, undoing = run.checkpoint, operation.plan.undoes
    if not undoing and run.outcome != "succeeded" and operation.step not in state.not_undone:
        state.not_undone.append(operation.step)


def _needs_a_person(run: Run, operation: Operation, state: State) -> bool:
    plan, ending = operation.plan, run.checkpoint.ending
    if ending and ending.forced:
        return False
    if state == "unknown":
        return plan.on_unknown != "move-on"
    held = plan.hold and not ending and not operation.tries.conceded
    return state == "failed" and (plan.undoes is not None or held)


def _show(state: Checkpoint, operation: Operation) -> None:
    """Note it for the cards of the approvals that cover it."""
    undoing = operation.plan.undoes
    shown: str | None = None if operation.state in ("pending", "sending") else operation.state
    if undoing:
        done = "corrected" if undoing.only_a_notice else "undone"
        shown = done if shown == "succeeded" else "undo-failed" if shown in ("failed", "unknown") else "succeeded"
    elif operation.state == "failed" and operation.tries.has_case:
        shown = "held"
    problem = "" if operation.state == "succeeded" else (operation.outcome.error or {}).get("message", "")
    for request_id in operation.plan.approvals:
        if progress := state.cards.get(request_id):
            key = undoing.operation if undoing else operation.id
            steps = {each: value for each, value in progress.steps.items() if each != key}
            if shown and shown != "withheld":
                steps[key] = (operation.step, shown)
            state.cards_to_save.add(request_id)
            state.cards[request_id] = Progress(result=progress.result, steps=steps, problem=problem or progress.problem)
