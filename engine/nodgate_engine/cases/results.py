"""The values that a write's compensation reads from its reply, when an operator has to give them."""

from collections.abc import Mapping, Sequence
from typing import Any

from nodgate_engine.errors import Invalid
from nodgate_engine.expressions import Path, lookup
from nodgate_engine.operations import compensations, outcomes
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs.records import Run


def write_of(operation: Operation, everything: Sequence[Operation]) -> Operation:
    """The write that a case is about: its operation, or the one that this compensates."""
    undoing = operation.plan.undoes
    return next(each for each in everything if each.id == undoing.operation) if undoing else operation


def needed(run: Run, write: Operation, everything: Sequence[Operation]) -> dict[str, Path]:
    """What the write's compensation lacks, or would if the write were found to have been applied."""
    undo = next((each for each in everything if each.id == compensations.id_for(write)), None)
    if run.finished_at is not None or (undo and undo.state not in ("registered", "failed")):
        return {}
    if write.state == "succeeded":
        return compensations.missing(write, write.outcome.response)
    settled = write.state in ("failed", "skipped", "cancelled", "withheld") and not write.tries.has_case
    return {} if settled else compensations.missing(write, outcomes.known_result(write))


def filled(output: Any, wanted: Mapping[str, Path], result: Any, fields: Mapping[str, Any]) -> Any:
    """The output with its gaps filled from either. What it holds already cannot be changed."""
    if strangers := fields.keys() - wanted.keys():
        raise Invalid(f"`{min(strangers)[:100]}` is not asked for; `fields` takes: {', '.join(wanted) or 'nothing'}")
    for name, path in wanted.items():
        value = fields.get(name, lookup({"data": result}, path))
        if value not in (None, ""):
            output = _with_value(output, path, value)
    return output


def refusal(lacking: Mapping[str, Path], advice: str = "") -> Invalid:
    names = ", ".join(f"`{name}`" for name in lacking)
    return Invalid(f"this write cannot be undone without {names} from its reply; fill that in{advice}")


def _with_value(holder: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    key = path[0]
    if isinstance(key, int):
        items = list(holder) if isinstance(holder, list) else []
        items += [None] * (max(key + 1, -key) - len(items))
        items[key] = _with_value(items[key], path[1:], value)
        return items
    known = holder if isinstance(holder, dict) else {}
    return known | {key: _with_value(known.get(key), path[1:], value)}
