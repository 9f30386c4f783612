"""Which approvals an amendment outdates. Comparing texts cannot tell where the card had a slot, which fits anything."""

from collections.abc import Iterable, Iterator, Sequence

from nodgate_engine.expressions import Path, template_reads
from nodgate_engine.runs.checkpoint import Checkpoint, Grant
from nodgate_engine.runs.context import overlaps
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import BaseStep, DataSet, Foreach, Gate, Parallel, Remote


def note(state: Checkpoint, inputs: Sequence[str]) -> None:
    for grant in state.grants:
        grant.amended = tuple(dict.fromkeys([*grant.amended, *inputs]))


def outdated(definition: Definition, write: Remote, approvals: Iterable[Grant]) -> tuple[str, ...]:
    """The requests that were answered before a change to an input from which this write is made."""
    amended = [grant for grant in approvals if grant.amended]
    reads = template_reads([write.connector_id, write.request]) if amended else ()
    return tuple(
        grant.request_id for grant in amended if grant.request_id and overlaps(reads, _made_from(definition, grant))
    )


def _made_from(definition: Definition, grant: Grant) -> set[Path]:
    changed: set[Path] = {("inputs", name) for name in grant.amended}
    while more := {path for step in definition.by_name.values() for path in _given(step, changed)} - changed:
        changed |= more
    return changed


def _given(step: BaseStep, changed: set[Path]) -> Iterator[Path]:
    """What a step gives that depends on these. A gate's answer is a person's own."""
    if isinstance(step, Gate) or not overlaps(step.reads, changed):
        return
    if isinstance(step, DataSet):
        for key in (key for key, value in step.with_.items() if overlaps(template_reads(value), changed)):
            yield from (("variables", key), ("steps", step.name, "output", key))
        return
    yield ("steps", step.name)
    if isinstance(step, Foreach | Parallel):
        yield ("foreach",)
