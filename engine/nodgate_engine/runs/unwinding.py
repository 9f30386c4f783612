"""Brings a run that is ending to rest: waits for what is in the air, then compensates."""

from nodgate_engine.operations import compensations
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import IN_DOUBT, Operation, Outcome
from nodgate_engine.runs import declines, progress, restored
from nodgate_engine.runs.concluding import conclude
from nodgate_engine.runs.records import Ending
from nodgate_engine.runs.runner import Runner
from nodgate_engine.store import queue
from nodgate_engine.workflow.steps import Remote


def unwind(runner: Runner, ending: Ending) -> Ending | None:
    """The run's true ending, or None while something has yet to be settled."""
    state = runner.checkpoint
    # Nothing is compensated on a guess. With nothing to compensate, a case can outlive its run.
    if not runner.abandon(list(state.live), ending.status, mind_doubt=not ending.forced and state.compensations > 0):
        return None
    if ending.outcome == "succeeded" and not state.declines:
        return ending
    everything = operations.of_run(runner.tx, runner.run.id)
    unwanted = declines.to_take_back(runner, ending, everything)
    undos = [(each, undoing) for each in everything if (undoing := each.plan.undoes) and undoing.operation in unwanted]
    if ending.forced:
        if not _drop(runner, everything):
            return None
    elif any(each.state not in compensations.SETTLED for each, _ in undos):
        # A parallel branch may have been left in doubt before there was anything to compensate.
        if not any(each.verdict_awaited and not each.plan.undoes for each in everything):
            for each in compensations.ready(undos):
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
    standing = [each for each in compensations.standing(everything) if among is None or each.id in among]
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
    conclude(runner.tx, runner.setup, runner.run, operation, "failed" if problem else "pending")
    if not problem:
        restored.doubt(runner.tx, runner.setup, runner.run, operation)


def _drop(runner: Runner, everything: list[Operation]) -> bool:
    """An operator has ended the run: nothing more is sent. Only the cases of unknown outcomes stay open."""
    tx = runner.tx
    for each in everything:
        if each.state == "accepted" and each.plan.child:
            continue  # the child's end settles it
        if each.state in ("registered", "pending", "reconciling", "accepted"):
            operations.drop_jobs(tx, each)
            doubtful = each.tries.in_doubt or each.state in IN_DOUBT
            conclude(tx, runner.setup, runner.run, each, "unknown" if doubtful else "cancelled")
        elif each.tries.has_case and each.state == "failed":
            conclude(tx, runner.setup, runner.run, each, each.state, by="terminate")
    return not any(each.state == "sending" for each in everything)
