"""Moves a run as far as it can go, and ends it when it is over."""

from nodgate_engine.approvals.requests import Request
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError
from nodgate_engine.jobs import queue
from nodgate_engine.operations import cases, compensate
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import IN_DOUBT, LOOKUP_JOB, Operation, Outcome
from nodgate_engine.runs import answers, declines, operation_updates, progress, records
from nodgate_engine.runs.checkpoint import End, Ending, Status, Suspend
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.gates import UNANSWERED
from nodgate_engine.runs.operation_updates import update_operation
from nodgate_engine.runs.records import ADMIT_JOB, WAKE_JOB, Run
from nodgate_engine.runs.runner import Runner
from nodgate_engine.store import Tx
from nodgate_engine.workflow.steps import Remote

_URGENCY: tuple[Status, ...] = ("waiting_for_input", "waiting", "waiting_for_child")
_CANCELLED = Ending(status="cancelled", outcome="cancelled")


def advance_run(tx: Tx, setup: EngineConfig, run: Run, *changed: Request | Operation) -> None:
    """Call with the run locked, and with whatever was changed that it may be waiting for."""
    state, runner = run.checkpoint, Runner(tx, setup, run, changed)
    if run.finished_at is None:
        state.ending = state.ending or _overdue(runner) or (None if state.queued_until else _walk(runner))
        if state.ending and (ending := unwind(runner, state.ending)):
            _finish(tx, run, ending)
        else:
            run.status = _status(runner)
            declines.show_compensations(runner)
        _set_timer(tx, run, None if state.ending else runner.wake_at)
    progress.redraw(tx, run)
    records.save(tx, run, runner.finished_steps)


def cancel_run(tx: Tx, setup: EngineConfig, run: Run, by: object) -> None:
    if run.finished_at is None and run.checkpoint.ending is None:
        tx.audit("run.cancel_requested", run.id, actor=by)
        run.checkpoint.ending = _CANCELLED
        advance_run(tx, setup, run)


def _overdue(runner: Runner) -> Ending | None:
    queued_until, timeout = runner.checkpoint.queued_until, runner.definition.settings.timeout
    if queued_until and runner.is_due(queued_until):
        return Ending(status="skipped", outcome="cancelled")
    if timeout is not None and runner.is_due(runner.run.started_at + timeout):
        error = StepError("TimeoutError", "the run reached its `settings.timeout`").error
        return Ending(status="timed_out", outcome="expired" if runner.checkpoint.asking else "failed", error=error)
    return None


def _walk(runner: Runner) -> Ending | None:
    try:
        runner.resume()
    except Suspend:
        return None
    except End as end:
        if end.ending:
            return end.ending
    except ExpressionError as error:
        return Ending(status="failed", outcome="failed", error=StepError("ExpressionError", str(error)).error)
    except StepError as failure:
        unanswered = failure.error.get("details") == UNANSWERED
        return Ending(status="failed", outcome="expired" if unanswered else "failed", error=failure.error)
    return answers.ending(runner.definition, runner.checkpoint)


def _status(runner: Runner) -> Status:
    state = runner.checkpoint
    if state.queued_until:
        return "queued"
    if state.ending:
        return "waiting" if cases.any_open(runner.tx, runner.run.id) else "running"
    live = {step.status for step in state.live.values()} | ({"waiting_for_input"} if state.asking else set())
    return next((status for status in _URGENCY if status in live), "running")


def _set_timer(tx: Tx, run: Run, at: float | None) -> None:
    if at is not None and at != run.checkpoint.wake_at:
        queue.enqueue(tx, WAKE_JOB, run.id, at=at)
    elif at is None and run.checkpoint.wake_at is not None:
        queue.drop(tx, WAKE_JOB, run.id)
    run.checkpoint.wake_at = at


def _finish(tx: Tx, run: Run, ending: Ending) -> None:
    state = run.checkpoint
    run.status, run.outcome, run.error, run.finished_at = ending.status, ending.outcome, ending.error, tx.now
    state.cursor = {}
    error = ending.error and ending.error["type"]
    tx.audit("run.finished", run.id, status=run.status, outcome=run.outcome, error=error, not_undone=state.not_undone)
    if state.awaited_by:
        queue.enqueue(tx, LOOKUP_JOB, state.awaited_by)
    if run.concurrency_key:
        queue.enqueue(tx, ADMIT_JOB, run.concurrency_key)


def unwind(runner: Runner, ending: Ending) -> Ending | None:
    """The run's true ending, or None while something has yet to be settled."""
    state = runner.checkpoint
    # Nothing is compensated on a guess. With nothing to compensate, a case can outlive its run.
    if not runner.abandon(list(state.live), ending.status, mind_doubt=not ending.forced and state.compensations > 0):
        return None
    if ending.outcome == "succeeded" and not state.declines:
        return ending
    everything = operations.of_run(runner.tx, runner.run.id)
    unwanted = declines.writes_to_compensate(runner, ending, everything)
    undos = [(each, undoing) for each in everything if (undoing := each.plan.undoes) and undoing.operation in unwanted]
    if ending.forced:
        if not _drop(runner, everything):
            return None
    elif any(each.state not in compensate.SETTLED for each, _ in undos):
        # A parallel branch may have been left in doubt before there was anything to compensate.
        if not any(each.verdict_awaited and not each.plan.undoes for each in everything):
            for each in compensate.ready(undos):
                _begin_compensation(runner, each)
        return None
    _list_what_stands(runner, everything, None if ending.error and not ending.compensate else unwanted)
    undone = any(each.state == "succeeded" and not undoing.only_a_notice for each, undoing in undos)
    doubt = any(each.tries.in_doubt for each in everything) or operations.unknown_steps(everything)
    clean = all(each.state == "succeeded" for each, _ in undos) and not doubt
    if undone and clean and ending.compensate and ending.outcome in ("failed", "cancelled"):
        return ending.model_copy(update={"outcome": "compensated"})
    return ending


def _list_what_stands(runner: Runner, everything: list[Operation], among: set[str] | None) -> None:
    standing = [each for each in compensate.standing(everything) if among is None or each.id in among]
    names = [each.step for each in standing]
    for each in everything:
        if each.plan.child and each.receipt:
            names += [f"{each.step} > {step}" for step in each.receipt.get("notUndone", ())]
    runner.checkpoint.not_undone = list(dict.fromkeys(names))
    progress.note_not_undone(runner.checkpoint, {each.id for each in standing})


def _begin_compensation(runner: Runner, operation: Operation) -> None:
    problem = operation.plan.undoes.problem if operation.plan.undoes else ""
    step = runner.definition.by_name.get(operation.step)
    operation.tries.patient = not (isinstance(step, Remote) and step.compensate and step.compensate.retry)
    if problem:
        operation.outcome = Outcome(error={"type": "ValidationError", "message": problem})
    else:
        queue.enqueue(runner.tx, operations.SEND_JOB, operation.id, lane=operation.plan.call.lane)
    update_operation(runner.tx, runner.setup, runner.run, operation, "failed" if problem else "pending")
    if not problem:
        operation_updates.mark_unknown_if_restored(runner.tx, runner.setup, runner.run, operation)


def _drop(runner: Runner, everything: list[Operation]) -> bool:
    """An operator has ended the run: nothing more is sent. Only the cases of unknown outcomes stay open."""
    tx = runner.tx
    for each in everything:
        if each.state == "accepted" and each.plan.child:
            continue  # the child's end settles it
        if each.state in ("registered", "pending", "reconciling", "accepted"):
            operations.drop_jobs(tx, each)
            doubtful = each.tries.in_doubt or each.state in IN_DOUBT
            update_operation(tx, runner.setup, runner.run, each, "unknown" if doubtful else "cancelled")
        elif each.tries.has_case and each.state == "failed":
            update_operation(tx, runner.setup, runner.run, each, each.state, by="terminate")
    return not any(each.state == "sending" for each in everything)
