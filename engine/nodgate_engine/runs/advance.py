"""Moves a run as far as it can go. A run that is ending waits for what is under way, compensates, and finishes."""

from nodgate_engine.approvals.requests import Request
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError
from nodgate_engine.jobs import queue
from nodgate_engine.operations import cases, compensate
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import IN_DOUBT, LOOKUP_JOB, UNDER_WAY, Operation, Outcome
from nodgate_engine.runs import declines, operation_updates, records, spending
from nodgate_engine.runs.checkpoint import BlockFrame, CompensationOrder, Ending, Status
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.gates import UNANSWERED
from nodgate_engine.runs.interpreter import End, Suspend
from nodgate_engine.runs.operation_updates import mark_unknown_if_restored, update_operation
from nodgate_engine.runs.records import ADMIT_JOB, WAKE_JOB, Run
from nodgate_engine.runs.runner import Runner
from nodgate_engine.store import Tx
from nodgate_engine.workflow.steps import Remote

_MOST_URGENT_FIRST: tuple[Status, ...] = ("waiting_for_input", "waiting", "waiting_for_child")
_CANCELLED = Ending(status="cancelled", outcome="cancelled")


def advance_run(tx: Tx, config: EngineConfig, run: Run, *changed: Request | Operation) -> None:
    """Call with the run locked, and with whatever was changed that it may be waiting for. Saves the run."""
    for operation in advance_without_queueing(tx, config, run, *changed):
        operations.queue_send(tx, operation)


def advance_without_queueing(tx: Tx, config: EngineConfig, run: Run, *changed: Request | Operation) -> list[Operation]:
    """`advance_run`, but the calls that its steps recorded are returned. The caller must begin or queue each."""
    checkpoint = run.checkpoint
    runner = Runner(tx, config, run, changed)
    if run.finished_at is None:
        if checkpoint.ending is None:
            checkpoint.ending = _overdue(runner)
        if checkpoint.ending is None and not checkpoint.queued_until:
            checkpoint.ending = _run_steps(runner)
        final = _wind_up(runner, checkpoint.ending) if checkpoint.ending else None
        if final:
            _finish(tx, run, final)
            spending.give_back_unspent(tx, config.rules, run)
        else:
            run.status = _status(runner)
            declines.show_compensations(runner)
        _set_timer(tx, run, None if checkpoint.ending else runner.wake_at)
    operation_updates.update_cards(tx, run)
    records.save(tx, run, runner.finished_steps)
    return [each for each in runner.recorded if each.state == "pending" and not each.plan.by_caller]


def cancel_run(tx: Tx, config: EngineConfig, run: Run, by: object) -> None:
    if run.finished_at is None and run.checkpoint.ending is None:
        tx.audit("run.cancel_requested", run.id, actor=by)
        run.checkpoint.ending = _CANCELLED
        advance_run(tx, config, run)


def _overdue(runner: Runner) -> Ending | None:
    """The ending of a run that has been queued, or has run, for too long."""
    queued_until = runner.checkpoint.queued_until
    if queued_until and runner.is_due(queued_until):
        return Ending(status="skipped", outcome="cancelled")
    timeout = runner.definition.settings.timeout
    if timeout is not None and runner.is_due(runner.run.started_at + timeout):
        error = StepError("TimeoutError", "the run reached its `settings.timeout`").error
        return Ending(status="timed_out", outcome="expired" if runner.checkpoint.asking else "failed", error=error)
    return None


def _run_steps(runner: Runner) -> Ending | None:
    """None if the run has to wait."""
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
    return declines.ending_from_answers(runner.definition, runner.checkpoint)


def _status(runner: Runner) -> Status:
    checkpoint = runner.checkpoint
    if checkpoint.queued_until:
        return "queued"
    if checkpoint.ending:
        return "waiting" if cases.any_open(runner.tx, runner.run.id) else "running"
    if checkpoint.asking:
        return "waiting_for_input"
    of_steps = {step.status for step in checkpoint.live.values()}
    return next((status for status in _MOST_URGENT_FIRST if status in of_steps), "running")


def _set_timer(tx: Tx, run: Run, at: float | None) -> None:
    if at == run.checkpoint.wake_at:
        return
    if at is None:
        queue.drop(tx, WAKE_JOB, run.id)
    else:
        queue.enqueue(tx, WAKE_JOB, run.id, at=at)
    run.checkpoint.wake_at = at


def _finish(tx: Tx, run: Run, ending: Ending) -> None:
    checkpoint = run.checkpoint
    run.status = ending.status
    run.outcome = ending.outcome
    run.error = ending.error
    run.finished_at = tx.now
    checkpoint.cursor = BlockFrame()
    error = ending.error and ending.error["type"]
    not_undone = checkpoint.not_undone
    tx.audit("run.finished", run.id, status=run.status, outcome=run.outcome, error=error, not_undone=not_undone)
    if checkpoint.awaited_by:
        queue.enqueue(tx, LOOKUP_JOB, checkpoint.awaited_by)
    if run.concurrency_key:
        queue.enqueue(tx, ADMIT_JOB, run.concurrency_key)


def _wind_up(runner: Runner, ending: Ending) -> Ending | None:
    """Stop the steps under way, and compensate. Returns the final ending, or None while something is unsettled."""
    checkpoint = runner.checkpoint
    # Nothing is compensated on a guess. With nothing to compensate, a case can outlive its run.
    await_verdicts = not ending.forced and checkpoint.compensations > 0
    if not runner.stop_steps(list(checkpoint.live), ending.status, await_verdicts=await_verdicts):
        return None
    if ending.outcome == "succeeded" and not checkpoint.declines:
        return ending
    if not ending.forced and _compensate_in_known_order(runner):
        return None
    checkpoint.compensation_order = None

    everything = operations.of_run(runner.tx, runner.run.id)
    unwanted = declines.writes_to_compensate(runner, ending, everything)
    undos = [each for each in everything if each.plan.undoes and each.plan.undoes.operation in unwanted]
    if ending.forced:
        _stop_everything(runner, everything)
        if any(each.state == "sending" for each in everything):
            return None
    elif any(each.state not in compensate.SETTLED for each in undos):
        # A parallel branch may have been left in doubt before there was anything to compensate.
        if not any(each.verdict_awaited and not each.plan.undoes for each in everything):
            _begin_compensations(runner, undos)
        return None

    keeps_its_writes = ending.error and not ending.compensate
    _list_not_undone(runner, everything, among=None if keeps_its_writes else unwanted)
    if ending.compensate and ending.outcome in ("failed", "cancelled") and _is_cleanly_undone(everything, undos):
        return ending.model_copy(update={"outcome": "compensated"})
    return ending


def _begin_compensations(runner: Runner, undos: list[Operation]) -> None:
    in_order = compensate.fixed_order(undos)
    if in_order:
        runner.checkpoint.compensation_order = CompensationOrder(ids=[each.id for each in in_order])
    for each in compensate.ready(undos):
        _begin_compensation(runner, each)


def _compensate_in_known_order(runner: Runner) -> bool:
    """Go on to the next compensation without reading them all. False if all must be looked at again."""
    order = runner.checkpoint.compensation_order
    if order is None:
        return False
    current = runner.operation(order.current)
    if current.state in UNDER_WAY:
        return True
    if current.state != "succeeded" or order.at + 1 == len(order.ids):
        return False
    order.at += 1
    _begin_compensation(runner, runner.operation(order.current))
    return True


def _begin_compensation(runner: Runner, undo: Operation) -> None:
    tx = runner.tx
    step = runner.definition.by_name.get(undo.step)
    has_own_retry = isinstance(step, Remote) and step.compensate and step.compensate.retry
    undo.tries.patient = not has_own_retry
    if undo.plan.undoes and undo.plan.undoes.problem:
        undo.outcome = Outcome.of_problem(undo.plan.undoes.problem, "ValidationError")
        update_operation(tx, runner.config, runner.run, undo, "failed")
        return
    operations.queue_send(tx, undo)
    update_operation(tx, runner.config, runner.run, undo, "pending")
    mark_unknown_if_restored(tx, runner.config, runner.run, undo)


def _stop_everything(runner: Runner, everything: list[Operation]) -> None:
    """An operator has ended the run: nothing more is sent. Only the cases of unknown outcomes stay open."""
    tx = runner.tx
    for each in everything:
        if each.state == "accepted" and each.plan.child:
            continue  # the child's end settles it
        if each.state in ("registered", "pending", "reconciling", "accepted"):
            operations.drop_jobs(tx, each)
            in_doubt = each.tries.in_doubt or each.state in IN_DOUBT
            update_operation(tx, runner.config, runner.run, each, "unknown" if in_doubt else "cancelled")
        elif each.state == "failed" and each.tries.has_case:
            update_operation(tx, runner.config, runner.run, each, "failed", by="terminate")


def _list_not_undone(runner: Runner, everything: list[Operation], among: set[str] | None) -> None:
    """Note, for the run and its cards, the writes that still stand."""
    standing = [each for each in compensate.standing(everything) if among is None or each.id in among]
    names = [each.step for each in standing]
    for each in everything:
        if each.plan.child and each.receipt:
            names += [f"{each.step} > {step}" for step in each.receipt.get("notUndone", ())]
    runner.checkpoint.not_undone = list(dict.fromkeys(names))
    operation_updates.note_not_undone(runner.tx, runner.checkpoint, {each.id for each in standing})


def _is_cleanly_undone(everything: list[Operation], undos: list[Operation]) -> bool:
    """Every compensation succeeded, at least one was more than a notice, and nothing is in doubt."""
    if any(each.tries.in_doubt for each in everything) or operations.unknown_steps(everything):
        return False
    if any(each.state != "succeeded" for each in undos):
        return False
    return any(each.plan.undoes and not each.plan.undoes.only_a_notice for each in undos)
