"""Moves a run to its workflow's present definition, if what the run has done so far means the same there."""

from nodgate_engine.errors import Conflict
from nodgate_engine.operations import compensate
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import planner, records
from nodgate_engine.runs.context import Place, excerpt
from nodgate_engine.runs.runner import Runner
from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import Gate, Loop, Parallel, Remote


def migrate_run(runner: Runner) -> None:
    tx, run = runner.tx, runner.run
    workflow = runner.setup.workflows.get(run.workflow_id)
    if workflow is None or workflow.definition is None:
        raise Conflict(f"workflow `{run.workflow_id}` does not load now; fix its file and restart first")
    if workflow.hash == run.definition_hash:
        raise Conflict("the run already uses the present definition; edit the file and restart first")
    reached = {step.name for step in records.steps_of(tx, run)}
    if problem := _incompatibility(runner.definition, workflow.definition, reached):
        raise Conflict(f"the run cannot move to the present definition: {problem}")
    if problems := schemas.problems(workflow.definition.input_schema, run.checkpoint.inputs):
        raise Conflict(f"the run's inputs do not fit the present definition: {schemas.describe(problems)}")
    tx.audit("run.migrated", run.id, before=run.definition_hash, after=workflow.hash)
    run.definition_hash = workflow.hash
    moved = Runner(tx, runner.setup, run)
    everything = {each.id: each for each in operations.of_run(tx, run.id)}
    for each in everything.values():
        if each.plan.is_write and not each.plan.undoes and each.state in ("succeeded", "unknown"):
            _adopt_handlers(moved, each, everything.get(compensate.id_for(each)))
    _add_compensations(moved, everything)


def _incompatibility(old: Definition, new: Definition, reached: set[str]) -> str | None:
    """The run's position is a place in the file, so all up to there must keep its place."""
    before, after = list(old.located()), list(new.located())
    last = max((index for index, (_, step) in enumerate(before) if step.name in reached), default=-1)
    last += len(before[last][1].family) - 1 if before[last][1].has_steps else 0
    for index, (at, step) in enumerate(before[: last + 1]):
        now_at, now = after[index] if index < len(after) else ((), None)
        if now is None or (now_at, now.name, now.type) != (at, step.name, step.type):
            return f"step `{step.name}` has moved or gone, or a step was put before it"
        if isinstance(step, Gate) and isinstance(now, Gate) and (step.with_, step.guard) != (now.with_, now.guard):
            return f"gate `{step.name}` has changed"
    return None


def _adopt_handlers(runner: Runner, original: Operation, undo: Operation | None) -> None:
    """The usual reason to migrate is a wrong `reconcile` or `compensate`."""
    step = runner.definition.by_name[original.step]
    if not isinstance(step, Remote):
        return
    context = runner.context(Place())
    changed = planner.followups(step, _overlay(context, original.plan.facts))
    facts = _overlay(excerpt(context, planner.followup_reads(step)), original.plan.facts)
    original.plan = original.plan.model_copy(update=changed | {"facts": facts})
    operations.save_plan(runner.tx, original)
    handler, connectors = original.plan.handler, runner.setup.connectors
    if undo and undo.plan.undoes and handler:
        plan = compensate.plan_for(connectors, original, handler, undo.plan.undoes.rank)
        # One that may have been applied keeps its call, and so its meaning under its key; it gains only the lookup.
        kept = undo.plan.model_copy(update={"lookup": plan.lookup, "facts": plan.facts})
        fresh = plan.model_copy(update={"definition_hash": runner.run.definition_hash})
        undo.plan = fresh if undo.state in ("registered", "failed") else kept
        undo.altered |= original.altered  # or it would be sealed as ours
        operations.save_plan(runner.tx, undo)


def _add_compensations(runner: Runner, everything: dict[str, Operation]) -> None:
    """For writes that succeeded before their step had one. In a loop, the values of their iteration are gone."""
    steps, state = runner.definition.by_name.values(), runner.checkpoint
    repeated = {member.name for step in steps if isinstance(step, Loop | Parallel) for member in step.family}
    made = [each for each in everything.values() if each.state == "succeeded" and not each.plan.undoes]
    for rank, write in enumerate(made, state.compensations + 1):  # all are ranked anew, to keep them in order
        undo, handler = everything.get(compensate.id_for(write)), write.plan.handler
        if undo and undo.plan.undoes:
            undo.plan = undo.plan.model_copy(update={"undoes": undo.plan.undoes.model_copy(update={"rank": rank})})
            operations.save_plan(runner.tx, undo)
        elif handler and write.step not in repeated:
            plan = compensate.plan_for(runner.setup.connectors, write, handler, rank)
            operations.record(runner.tx, compensate.id_for(write), write.step, plan)
        else:
            continue
        state.compensations = rank


def _overlay(base: dict[str, object], top: dict[str, object]) -> dict[str, object]:
    merged = dict(base)
    for key, value in top.items():
        under = merged.get(key)
        merged[key] = _overlay(under, value) if isinstance(under, dict) and isinstance(value, dict) else value
    return merged
