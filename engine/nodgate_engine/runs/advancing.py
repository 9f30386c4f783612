"""Moves a run as far as it can go, ends it when it is over, and keeps its cards in step."""

from nodgate_engine.approvals.requests import Request
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError
from nodgate_engine.operations import cases
from nodgate_engine.operations.records import LOOKUP_JOB, Operation
from nodgate_engine.runs import answers, declines, progress, records
from nodgate_engine.runs.asking import UNANSWERED
from nodgate_engine.runs.records import ADMIT_JOB, WAKE_JOB, Ending, Run, Status
from nodgate_engine.runs.runner import Runner
from nodgate_engine.runs.setup import Setup
from nodgate_engine.runs.signals import End, Suspend
from nodgate_engine.runs.unwinding import unwind
from nodgate_engine.store import Tx, queue

_URGENCY: tuple[Status, ...] = ("waiting_for_input", "waiting", "waiting_for_child")
_CANCELLED = Ending(status="cancelled", outcome="cancelled")


def advance(tx: Tx, setup: Setup, run: Run, *changed: Request | Operation) -> None:
    """Call with the run locked, and with whatever was changed that it may be waiting for."""
    state, runner = run.checkpoint, Runner(tx, setup, run, changed)
    if run.finished_at is None:
        state.ending = state.ending or _overdue(runner) or (None if state.queued_until else _walk(runner))
        if state.ending and (ending := unwind(runner, state.ending)):
            _finish(tx, run, ending)
        else:
            run.status = _status(runner)
            declines.show(runner)
        _set_timer(tx, run, None if state.ending else runner.wake_at)
    progress.redraw(tx, run)
    records.save(tx, run, runner.finished_steps)


def cancel(tx: Tx, setup: Setup, run: Run, by: object) -> None:
    if run.finished_at is None and run.checkpoint.ending is None:
        tx.audit("run.cancel_requested", run.id, actor=by)
        run.checkpoint.ending = _CANCELLED
        advance(tx, setup, run)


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
