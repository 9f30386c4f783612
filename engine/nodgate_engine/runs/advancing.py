"""Moves a run as far as it can go, ends it when it is over, and keeps its cards in step."""

from nodgate_engine.approvals import deliveries, lifecycle, requests
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Progress, Result
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import records
from nodgate_engine.runs.records import Checkpoint, Ending, Run, Status
from nodgate_engine.runs.runner import Runner
from nodgate_engine.runs.setup import Setup
from nodgate_engine.runs.walker import End, Suspend
from nodgate_engine.store import Tx, queue

_URGENCY: tuple[Status, ...] = ("waiting_for_input", "waiting", "waiting_for_child")


def advance(tx: Tx, setup: Setup, run: Run, *changed: Request | Operation) -> None:
    """Call with the run locked, and with whatever was changed that it may be waiting for."""
    state = run.checkpoint
    shown = dict(state.cards)
    runner = Runner(tx, setup, run, changed)
    for operation in changed:
        if isinstance(operation, Operation):
            _note_effect(state, operation)
    if run.finished_at is None:
        state.ending = state.ending or _walk(runner)
        if state.ending and _wind_down(runner, state.ending):
            _finish(tx, run, state.ending)
        else:
            live = {step.status for step in state.live.values()} | ({"waiting_for_input"} if state.asking else set())
            run.status = next((status for status in _URGENCY if status in live), "running")
    for request_id, progress in state.cards.items():
        progress = state.cards[request_id] = _with_result(run, request_id, progress)
        if progress != shown.get(request_id, Progress()):
            requests.save_progress(tx, request_id, progress)
            deliveries.redraw(tx, request_id)
    records.save(tx, run, runner.finished_steps)


def _walk(runner: Runner) -> Ending | None:
    try:
        runner.resume()
    except Suspend:
        return None
    except End as end:
        return end.ending
    except ExpressionError as error:
        return Ending(status="failed", outcome="failed", error=StepError("ExpressionError", str(error)).error)
    except StepError as failure:
        unanswered = failure.error["type"] == "TimeoutError" and _last_verdict(runner.checkpoint) == "expired"
        return Ending(status="failed", outcome="expired" if unanswered else "failed", error=failure.error)
    match _last_verdict(runner.checkpoint):
        case "rejected" | "expired" | "failed" as verdict:
            return Ending(status="completed", outcome=verdict)
        case _:
            return Ending(status="completed", outcome="succeeded")


def _last_verdict(state: Checkpoint) -> str:
    return state.grants[-1].verdict if state.grants else "approved"


def _wind_down(runner: Runner, ending: Ending) -> bool:
    """Stop what has not been sent. False while something is in the air, whose fate must be recorded first."""
    tx, state = runner.tx, runner.checkpoint
    if state.asking:
        request = runner.request(state.asking.request_id)
        if request.state == "pending":
            lifecycle.close(tx, runner.setup.rules, request, "cancelled")
        state.asking = None
    for record in list(state.live.values()):
        operation = runner.operation(record.operation) if record.operation else None
        if operation and operation.state == "sending":
            continue
        if operation and operation.state == "pending":
            operations.move(tx, operation, "unknown" if operation.tries.in_doubt else "cancelled")
            queue.drop(tx, operations.SEND_JOB, operation.id)
            _note_effect(state, operation)
        done = operation is not None and operation.state == "succeeded"
        closed = runner.close_step(record.position, "completed" if done else _cut_short(ending))
        closed.output = operation.outcome.response if operation else None
    return not state.live


def _cut_short(ending: Ending) -> Status:
    return ending.status if ending.status in ("completed", "failed") else "cancelled"


def _finish(tx: Tx, run: Run, ending: Ending) -> None:
    run.status, run.outcome, run.error, run.finished_at = ending.status, ending.outcome, ending.error, tx.now
    run.checkpoint.cursor = {}
    error = ending.error and ending.error["type"]
    tx.audit("run.finished", run.id, status=run.status, outcome=run.outcome, error=error)


def _note_effect(state: Checkpoint, operation: Operation) -> None:
    if operation.state in ("pending", "sending", "withheld"):
        return
    for request_id in operation.plan.approvals:
        if progress := state.cards.get(request_id):
            steps = progress.steps | {operation.id: (operation.step, operation.state)}
            problem = (operation.outcome.error or {}).get("message", "") if operation.state != "succeeded" else ""
            state.cards[request_id] = Progress(result=progress.result, steps=steps, problem=problem or progress.problem)


def _with_result(run: Run, request_id: str, progress: Progress) -> Progress:
    states = {state for _, state in progress.steps.values()}
    in_scope = any(grant.request_id == request_id for grant in run.checkpoint.grants)
    result: Result = "succeeded" if "succeeded" in states else "nothing-sent"
    if "unknown" in states:
        result = "unknown"
    elif in_scope and run.finished_at is None:
        result = "running" if run.status == "running" else "waiting"
    elif run.outcome == "compensated" or (in_scope and run.outcome in ("failed", "cancelled")):
        result = "compensated" if run.outcome == "compensated" else "failed" if run.outcome == "failed" else "cancelled"
    elif "failed" in states:
        result = "failed"
    problem = progress.problem or (run.error or {}).get("message", "")
    return Progress(result=result, steps=progress.steps, problem="" if result == "succeeded" else problem)
