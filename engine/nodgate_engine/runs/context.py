"""What templates and conditions can see."""

from collections.abc import Iterable, Mapping
from typing import Any

from nodgate_engine.expressions import Path
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.values import iso
from nodgate_engine.workflow.definition import Definition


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
