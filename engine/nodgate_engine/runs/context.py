"""Where in a run a step is, and what its templates and conditions can see there."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from nodgate_engine.expressions import Path
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.values import iso
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import BaseStep

# Reading who answered, or their note, is not reading whether they agreed.
_AGREEMENT = (("output", "approved"), ("output", "response", "approved"))
# These tell an answer from none, but not a yes from a no.
_SILENCE = (("error",), ("output", "channel"))


def run_url(public_url: str, run_id: str) -> str:
    return f"{public_url}/console/runs/{run_id}"


def fixed_context(run: Run, definition: Definition, public_url: str) -> dict[str, Any]:
    """The names that no step changes."""
    page = run_url(public_url, run.id)
    action = {"name": definition.name, "arguments": run.checkpoint.inputs} if run.triggered_by == DIRECT else None
    return {
        "action": action,
        "consts": definition.consts,
        "metadata": run.checkpoint.metadata,
        "event": {"type": run.triggered_by},
        "parent": run.checkpoint.parent,
        "workflow": {"id": run.workflow_id, "name": definition.name, "enabled": True, "spaceId": "default"},
        "execution": {
            "id": run.id,
            "startedAt": iso(run.started_at),
            "url": page,
            "executedBy": run.started_by,
            "triggeredBy": run.triggered_by,
            "isTestRun": False,
        },
        # In Kibana these hold a token and decide. The second has a query because authors append `&field=value`.
        "context": {"hitl": {"externalFormLink": page, "externalQueryLink": f"{page}?from=link"}},
        "kibanaUrl": public_url,
    }


def excerpt(context: Mapping[str, Any], paths: Iterable[Path]) -> dict[str, Any]:
    """The part of a context in which these paths resolve as they do in the whole."""
    return _excerpt(context, [path for path in paths if path])


def _excerpt(holder: Mapping[str, Any], paths: list[Path]) -> dict[str, Any]:
    part = {}
    for key in sorted({str(path[0]) for path in paths} & holder.keys()):
        rests = [path[1:] for path in paths if str(path[0]) == key]
        value = holder[key]
        whole = not isinstance(value, dict) or not all(rests) or ("size",) in rests
        part[key] = value if whole else _excerpt(value, rests)
    return part


def overlaps(paths: Iterable[Path], others: Iterable[Path]) -> bool:
    """Whether reading one of `paths` can see something at one of `others`."""
    return any(path[: len(other)] == other[: len(path)] for other in others for path in paths)


@dataclass(frozen=True)
class Place:
    path: tuple[str | int, ...] = ()
    """The name and index of each loop iteration around the step."""
    names: dict[str, Any] = field(default_factory=dict)
    """What enclosing steps add to the context: `foreach`, `while`, `error`."""
    released: frozenset[str] = frozenset()
    """Gates whose decision an enclosing condition has read, or whose fallback this is."""
    failures: tuple[str, ...] = ()
    """The steps in whose fallbacks it is."""
    takes_defaults: bool = True
    """Whether `settings.on-failure` applies here."""
    maybe: bool = False
    """In a rehearsal: it is not known whether the run will come here."""
    repeated: bool = False
    """In a rehearsal: nor how often."""


def released_by(step: BaseStep, rejected: Collection[str]) -> frozenset[str]:
    """The gates whose decision the step's condition reads. One inside the step had not decided by then."""
    read = {
        str(path[1])
        for path in step.steering
        if len(path) > 2 and path[0] == "steps"
        for part in _AGREEMENT + (() if path[1] in rejected else _SILENCE)
        if path[2 : 2 + len(part)] == part
    }
    return frozenset(read and read - {member.name for member in step.family})


def released_within(step: BaseStep, rejected: Collection[str]) -> frozenset[str]:
    return frozenset().union(*(released_by(member, rejected) for member in step.family))
