"""Carries a changed input or a changed read through the steps that have already run."""

from collections.abc import Iterable

from nodgate_engine.errors import Conflict
from nodgate_engine.expressions import Path
from nodgate_engine.runs.context import overlaps
from nodgate_engine.runs.scope import Place
from nodgate_engine.runs.walker import Walker
from nodgate_engine.workflow.steps import BaseStep, Console, DataSet, Gate, Http, If


def refresh(walker: Walker, changed: Iterable[Path], place: Place, *, writes_may_differ: bool) -> None:
    """Work derived values out again. Raises Conflict where the past would have been different."""
    state, stale = walker.checkpoint, set(changed)
    for step in walker.definition.by_name.values():
        if not overlaps(step.reads, stale):
            continue
        _check_choices(walker, step, place)
        if "output" not in state.steps.get(step.name, {}) or isinstance(step, Gate | If):
            continue
        if isinstance(step, Console | DataSet) and not _sets_again(step):
            state.steps[step.name] = {"output": walker.compute(step, place)}
            stale.add(("steps", step.name))
            stale.update(("variables", key) for key in (step.with_ if isinstance(step, DataSet) else ()))
        elif not (writes_may_differ and isinstance(step, Http) and step.is_write):
            raise Conflict(f"step `{step.name}` has already used the old value")


def _check_choices(walker: Walker, step: BaseStep, place: Place) -> None:
    choices = walker.checkpoint.choices
    tests = [(f"if {step.name}", step.guard), (step.name, step.condition if isinstance(step, If) else None)]
    for key, condition in tests:
        if key in choices and condition is not None and walker.test(condition, place) != choices[key]:
            raise Conflict(f"the condition of step `{step.name}` would have gone the other way")


def _sets_again(step: Console | DataSet) -> bool:
    """A counter cannot be worked out a second time: it would count twice."""
    return isinstance(step, DataSet) and overlaps(step.reads, [("variables", key) for key in step.with_])
