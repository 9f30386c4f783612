"""Brings a run that is ending to rest: waits for what is in the air, then compensates."""

from nodgate_engine.operations import compensations
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import IN_DOUBT, Operation, Outcome
from nodgate_engine.runs import restored
from nodgate_engine.runs.concluding import conclude
from nodgate_engine.runs.records import Ending
from nodgate_engine.runs.runner import Runner
from nodgate_engine.store import queue


def unwind(runner: Runner, ending: Ending) -> Ending | None:
    """The run's true ending, or None while something has yet to be settled."""
    state = runner.checkpoint
    # Nothing is compensated on a guess. With nothing to compensate, a case can outlive its run.
    if not runner.abandon(list(state.live), ending.status, mind_doubt=not ending.forced and state.compensations > 0):
        return None
    if ending.outcome == "succeeded" or not (ending.compensate or ending.forced):
        return ending
    everything = operations.of_run(runner.tx, runner.run.id)
    undos = [(each, each.plan.undoes) for each in everything if each.plan.undoes]
    if ending.forced:
        if not _drop(runner, everything):
            return None
    elif any(each.state not in compensations.SETTLED for each, _ in undos):
        # A parallel branch may have been left in doubt before there was anything to compensate.
        if not any(each.verdict_awaited and not each.plan.undoes for each in everything):
            for each in compensations.ready(undos):
                _begin_compensation(runner, each)
        return None
    undone = {undoing.operation for each, undoing in undos if each.state == "succeeded" and not undoing.only_a_notice}
    left = [each for each in everything if each.plan.is_write and not each.plan.undoes and each.id not in undone]
    standing = [each for each in left if each.state == "succeeded" or each.tries.part]
    state.not_undone = list(dict.fromkeys(each.step for each in standing))
    _show_not_undone(runner, standing)
    clean = all(each.state == "succeeded" for each, _ in undos) and not any(each.tries.in_doubt for each in left)
    if undone and clean and ending.outcome in ("failed", "cancelled"):
        return ending.model_copy(update={"outcome": "compensated"})
    return ending


def _begin_compensation(runner: Runner, operation: Operation) -> None:
    problem = operation.plan.undoes.problem if operation.plan.undoes else ""
    if problem:
        operation.outcome = Outcome(error={"type": "ValidationError", "message": problem})
    else:
        queue.enqueue(runner.tx, operations.SEND_JOB, operation.id, lane=operation.plan.call.lane)
    conclude(runner.tx, runner.setup, runner.run, operation, "failed" if problem else "pending")
    if not problem:
        restored.doubt(runner.tx, runner.setup, runner.run, operation)


def _drop(runner: Runner, everything: list[Operation]) -> bool:
    """An operator has ended the run: nothing more is sent, and its cases close as they stand."""
    tx = runner.tx
    for each in everything:
        if each.state in ("registered", "pending", "reconciling", "accepted"):
            operations.drop_jobs(tx, each)
            doubtful = each.tries.in_doubt or each.state in IN_DOUBT
            conclude(tx, runner.setup, runner.run, each, "unknown" if doubtful else "cancelled")
        elif each.tries.has_case and each.state != "sending":
            conclude(tx, runner.setup, runner.run, each, each.state, by="terminate")
    return not any(each.state == "sending" for each in everything)


def _show_not_undone(runner: Runner, standing: list[Operation]) -> None:
    cards, ids = runner.checkpoint.cards, {each.id for each in standing}
    for request_id, progress in cards.items():
        steps = {
            key: (step, "not-undone" if key in ids and shown in ("succeeded", "undo-failed") else shown)
            for key, (step, shown) in progress.steps.items()
        }
        if steps != progress.steps:
            cards[request_id] = progress.model_copy(update={"steps": steps})
            runner.checkpoint.cards_to_save.add(request_id)
