"""Which approvals an amendment outdates. Comparing texts cannot tell where the card had a slot, which fits anything."""

from collections.abc import Iterable, Iterator, Sequence

from nodgate_engine.expressions import Path, template_reads
from nodgate_engine.runs.checkpoint import Grant
from nodgate_engine.runs.context import overlaps
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import BaseStep, DataSet, Foreach, Gate, Parallel, Remote


def outdated(definition: Definition, write: Remote, approvals: Iterable[Grant]) -> tuple[str, ...]:
    """The requests that were answered before a change to an input from which this write is made.

    Comparing the write with the card cannot tell that where the card had a slot, which fits anything.
    """
    amended = [grant for grant in approvals if grant.amended]
    if not amended:
        return ()
    reads = template_reads([write.connector_id, write.request])
    affected = (grant for grant in amended if overlaps(reads, _derived_from(definition, grant.amended)))
    return tuple(grant.request_id for grant in affected if grant.request_id)


def _derived_from(definition: Definition, inputs: Sequence[str]) -> set[Path]:
    """The paths of these inputs, and of all that steps derive from them."""
    paths: set[Path] = {("inputs", name) for name in inputs}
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
