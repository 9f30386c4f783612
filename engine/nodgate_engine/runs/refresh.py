"""Carries a changed input or a changed read through the steps that have already run."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from nodgate_engine.cards import Change
from nodgate_engine.errors import Conflict, Invalid, StepError
from nodgate_engine.expressions import ExpressionError, Path
from nodgate_engine.messages import message
from nodgate_engine.runs import amendments, lineage, unreliable_values
from nodgate_engine.runs.context import Place, overlaps
from nodgate_engine.runs.data_steps import compute
from nodgate_engine.runs.interpreter import Interpreter
from nodgate_engine.values import as_text, dump_json
from nodgate_engine.workflow.steps import BaseStep, DataSet, Gate, If, Loop, Parallel, Pure, Remote, Switch

if TYPE_CHECKING:
    from nodgate_engine.runs.runner import Runner


def change_inputs(interpreter: "Runner", inputs: dict[str, Any], editors: Iterable[str]) -> list[Change]:
    """Whoever changes what is asked for counts as a requester from then on."""
    state = interpreter.checkpoint
    if lineage.is_bound(interpreter.run):
        raise Conflict(
            message("this cannot be changed: the calling workflow's approvers gave these inputs; start that again")
        )
    changes = [
        Change(kind="value", name=name, before=as_text(state.inputs.get(name)), after=as_text(value))
        for name, value in inputs.items()
        if name not in state.inputs or dump_json(state.inputs[name]) != dump_json(value)
    ]
    if not changes:
        raise Invalid(message("nothing was changed; give an input a new value"))
    state.inputs = interpreter.definition.checked_inputs(state.inputs | inputs)
    place = Place()
    try:
        recompute(interpreter, [("inputs", change.name) for change in changes], place, writes_may_differ=False)
    except (Conflict, ExpressionError, StepError) as conflict:
        reason = conflict.args[0] if isinstance(conflict, Conflict) else str(conflict)
        raise Conflict(
            message("this cannot be changed: {reason}; cancel the run and start a new one", reason=reason)
        ) from None
    amendments.note(state, [change.name for change in changes])
    state.requesters = list(dict.fromkeys([*state.requesters, *editors]))
    return changes


def changed_paths(at: Path, before: Any, after: Any) -> Iterator[Path]:
    """The narrowest paths at which two values differ, so that a step that read the rest is left alone."""
    if isinstance(before, dict) and isinstance(after, dict) and before.keys() == after.keys():
        for key in after:
            yield from changed_paths((*at, key), before[key], after[key])
    elif dump_json(before) != dump_json(after):
        yield at


def recompute(interpreter: "Runner", changed: Iterable[Path], place: Place, *, writes_may_differ: bool) -> None:
    """Work derived values out again. Raises Conflict where the past would have been different."""
    state, stale = interpreter.checkpoint, set(changed)
    under_way = {record.name for record in state.live.values()}
    # What a step gave in some earlier iteration cannot be worked out again from here.
    loops = [step for step in interpreter.definition.by_name.values() if isinstance(step, Loop | Parallel)]
    looped = {member.name for loop in loops if loop.name not in place.path for member in loop.family}
    for step in interpreter.definition.by_name.values():
        if not overlaps(step.reads, stale):
            if isinstance(step, DataSet):  # the latest write still wins
                written = state.steps.get(step.name, {}).get("output", {})
                state.variables.update({key: value for key, value in written.items() if ("variables", key) in stale})
            continue
        if step.name in looped and _chose_by_iteration(interpreter, step, stale):
            raise Conflict(message("the condition of step `{step}` has already used the old value", step=step.name))
        _check_choices(interpreter, step, place)
        has_run = "output" in state.steps.get(step.name, {}) or (step in loops and step.name in under_way)
        if not has_run or isinstance(step, Gate | If | Switch):
            continue
        if isinstance(step, Pure) and step.name not in looped and not _counts(step):
            unreliable_values.note_unreliable(interpreter, interpreter.setup.rules, step, place)
            state.steps[step.name] = {"output": compute(interpreter, step, place)}
            stale.add(("steps", step.name))
            stale.update(("variables", key) for key in (step.with_ if isinstance(step, DataSet) else ()))
        elif not (writes_may_differ and isinstance(step, Remote) and step.is_write):
            raise Conflict(message("step `{step}` has already used the old value", step=step.name))


def _chose_by_iteration(interpreter: Interpreter, step: BaseStep, stale: set[Path]) -> bool:
    chose = not interpreter.checkpoint.choices.keys().isdisjoint((step.name, f"if {step.name}"))
    return chose and overlaps(step.steering, stale) and overlaps(step.steering, [("foreach",), ("while",)])


def _check_choices(interpreter: Interpreter, step: BaseStep, place: Place) -> None:
    choices, guard = interpreter.checkpoint.choices, f"if {step.name}"
    differs = step.guard is not None and guard in choices and interpreter.test(step.guard, place) != choices[guard]
    if differs or (
        isinstance(step, If | Switch) and step.name in choices and interpreter.way(step, place) != choices[step.name]
    ):
        raise Conflict(message("the condition of step `{step}` would have gone the other way", step=step.name))


def _counts(step: Pure) -> bool:
    """A counter cannot be worked out a second time: it would count twice."""
    return isinstance(step, DataSet) and overlaps(step.reads, [("variables", key) for key in step.with_])
