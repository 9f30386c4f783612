"""Carries a changed input or read through the steps that have run, and finds the approvals that it outdates."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from nodgate_engine.cards import Change
from nodgate_engine.errors import Conflict, Invalid, StepError
from nodgate_engine.expressions import ExpressionError, Path, template_reads
from nodgate_engine.messages import message
from nodgate_engine.people import SCHEDULE
from nodgate_engine.runs import attachments, data_steps, lineage
from nodgate_engine.runs.checkpoint import Checkpoint, Grant
from nodgate_engine.runs.context import Place, overlaps
from nodgate_engine.runs.data_steps import compute
from nodgate_engine.runs.interpreter import LiveInterpreter
from nodgate_engine.runs.records import Run
from nodgate_engine.values import dump_json
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import BaseStep, DataSet, Foreach, Gate, If, Loop, Parallel, PureStep, Remote, Switch


def change_inputs(
    interpreter: LiveInterpreter, inputs: dict[str, Any], editors: Iterable[str], removed: Collection[str] = ()
) -> list[Change]:
    """Amend a run's inputs, and return what changed. Its editors count as requesters from then on."""
    checkpoint = interpreter.checkpoint
    if lineage.is_bound(interpreter.run):
        raise Conflict(
            message("this cannot be changed: the calling workflow's approvers gave these inputs; start that again")
        )
    before = checkpoint.inputs
    checkpoint.inputs = {name: value for name, value in before.items() if name not in removed}
    inputs = attachments.from_amendment(interpreter.tx, interpreter.run, interpreter.definition, inputs)
    after = checkpoint.inputs | inputs

    def in_words(name: str, values: dict[str, Any]) -> str:
        return attachments.in_words(interpreter.definition, name, values[name]) if name in values else ""

    changes = [
        Change(kind="value", name=name, before=in_words(name, before), after=in_words(name, after))
        for name in (*inputs, *sorted(before.keys() - after.keys()))
        if name not in before or name not in after or dump_json(before[name]) != dump_json(after[name])
    ]
    if not changes:
        raise Invalid(message("nothing was changed; give an input a new value"))
    checkpoint.inputs = interpreter.definition.checked_inputs(after)
    try:
        recompute(interpreter, [("inputs", change.name) for change in changes], Place(), writes_may_differ=False)
    except (Conflict, ExpressionError, StepError) as conflict:
        reason = conflict.args[0] if isinstance(conflict, Conflict) else str(conflict)
        raise Conflict(
            message("this cannot be changed: {reason}; cancel the run and start a new one", reason=reason)
        ) from None
    for grant in checkpoint.grants:
        grant.amended = tuple(dict.fromkeys([*grant.amended, *(change.name for change in changes)]))
    checkpoint.requesters = list(dict.fromkeys([*checkpoint.requesters, *editors]))
    return changes


def note_editor(checkpoint: Checkpoint, inputs: Iterable[str], editor: str | None) -> None:
    """Remember whose words these inputs now are. With no editor, they are the caller's own again."""
    for name in inputs:
        earlier = checkpoint.editors.pop(name, [])
        if editor:
            checkpoint.editors[name] = list(dict.fromkeys([*earlier, editor]))


def editors_of(checkpoint: Checkpoint) -> tuple[str, ...]:
    return tuple(dict.fromkeys(editor for editors in checkpoint.editors.values() for editor in editors))


def can_be_revised(run: Run) -> bool:
    """Whether anyone would hear of a request for changes. Nobody watches a scheduled run or a child run."""
    return run.started_by != SCHEDULE and run.checkpoint.parent is None


def is_spent(interpreter: LiveInterpreter, name: str) -> bool:
    """Whether a call has already been made with this input, so that no change of it could be accepted."""
    definition = interpreter.definition
    steps = interpreter.checkpoint.steps
    has_run = [step for step in definition.by_name.values() if "output" in steps.get(step.name, {})]
    derived: set[Path] = {("inputs", name)}
    for step in has_run:
        if isinstance(step, Remote) and overlaps(step.reads, derived):
            return True
        if isinstance(step, PureStep):
            derived.update(_outputs_depending_on(derived.copy(), step))
    return False


def changed_paths(at: Path, before: Any, after: Any) -> Iterator[Path]:
    """The narrowest paths at which two values differ, so that a step that read the rest is left alone."""
    if isinstance(before, dict) and isinstance(after, dict) and before.keys() == after.keys():
        for key in after:
            yield from changed_paths((*at, key), before[key], after[key])
    elif dump_json(before) != dump_json(after):
        yield at


def recompute(interpreter: LiveInterpreter, changed: Iterable[Path], place: Place, *, writes_may_differ: bool) -> None:
    """Work out again what data steps derived from these paths.

    Raises Conflict where the past would have been different: a call has used the old value, or a condition would
    have gone the other way. With `writes_may_differ`, a write that has used it is no conflict.
    """
    checkpoint = interpreter.checkpoint
    steps = interpreter.definition.by_name.values()
    stale = set(changed)
    under_way = {step_run.name for step_run in checkpoint.live.values()}
    # What a step gave in some earlier iteration cannot be worked out again from here.
    loops = [step for step in steps if isinstance(step, Loop | Parallel)]
    in_other_loops = {member.name for loop in loops if loop.name not in place.path for member in loop.family}

    for step in steps:
        if not overlaps(step.reads, stale):
            if isinstance(step, DataSet):  # the last step to set a variable still wins
                written = checkpoint.steps.get(step.name, {}).get("output", {})
                checkpoint.variables.update({key: written[key] for key in written if ("variables", key) in stale})
            continue
        if step.name in in_other_loops and _chose_in_each_iteration(checkpoint, step, stale):
            raise Conflict(message("the condition of step `{step}` has already used the old value", step=step.name))
        if _would_choose_otherwise(interpreter, step, place):
            raise Conflict(message("the condition of step `{step}` would have gone the other way", step=step.name))

        has_run = "output" in checkpoint.steps.get(step.name, {}) or (step in loops and step.name in under_way)
        if not has_run or isinstance(step, Gate | If | Switch):
            continue
        if isinstance(step, PureStep) and step.name not in in_other_loops and not _is_counter(step):
            data_steps.note_unreliable(interpreter, interpreter.routing, step, place)
            checkpoint.steps[step.name] = {"output": compute(interpreter, step, place)}
            stale.add(("steps", step.name))
            if isinstance(step, DataSet):
                stale.update(("variables", key) for key in step.with_)
        elif not (writes_may_differ and isinstance(step, Remote) and step.is_write):
            raise Conflict(message("step `{step}` has already used the old value", step=step.name))


def _chose_in_each_iteration(checkpoint: Checkpoint, step: BaseStep, stale: set[Path]) -> bool:
    """Whether its condition has been tested, and reads both a stale value and the iteration that it was in."""
    has_chosen = step.name in checkpoint.choices or step.name in checkpoint.guards
    return has_chosen and overlaps(step.steering, stale) and overlaps(step.steering, [("foreach",), ("while",)])


def _would_choose_otherwise(interpreter: LiveInterpreter, step: BaseStep, place: Place) -> bool:
    guards = interpreter.checkpoint.guards
    if step.guard is not None and step.name in guards and interpreter.test(step.guard, place) != guards[step.name]:
        return True
    choices = interpreter.checkpoint.choices
    return isinstance(step, If | Switch) and step.name in choices and interpreter.way(step, place) != choices[step.name]


def _is_counter(step: PureStep) -> bool:
    """A step that reads the variable that it sets cannot be worked out again: it would count twice."""
    return isinstance(step, DataSet) and overlaps(step.reads, [("variables", key) for key in step.with_])


def outdated_requests(definition: Definition, write: Remote, approvals: Iterable[Grant]) -> tuple[str, ...]:
    """The requests that were answered before a change to an input from which this write is made.

    Comparing the write with the card cannot tell that where the card had a slot, which fits anything.
    """
    amended = [grant for grant in approvals if grant.amended]
    if not amended:
        return ()
    reads = template_reads([write.connector_id, write.request])
    affected = (
        grant
        for grant in amended
        if overlaps(reads, derived_from(definition, [("inputs", name) for name in grant.amended]))
    )
    return tuple(grant.request_id for grant in affected if grant.request_id)


def derived_from(definition: Definition, sources: Iterable[Path]) -> set[Path]:
    """These paths, and those of all that steps derive from them."""
    paths = set(sources)
    while True:
        derived = {path for step in definition.by_name.values() for path in _outputs_depending_on(paths, step)}
        if derived <= paths:
            return paths
        paths |= derived


def _outputs_depending_on(paths: set[Path], step: BaseStep) -> Iterator[Path]:
    if isinstance(step, Gate):  # its answer is a person's own
        return
    if not overlaps(step.reads, paths):
        return
    if isinstance(step, DataSet):
        for key, value in step.with_.items():
            if overlaps(template_reads(value), paths):
                yield ("variables", key)
                yield ("steps", step.name, "output", key)
        return
    yield ("steps", step.name)
    if isinstance(step, Foreach | Parallel):
        yield ("foreach",)
