"""A run's steps as a tree, each with how far it got."""

from collections import defaultdict
from typing import NamedTuple

from nodgate_bot.words import Words
from nodgate_engine.operations.records import IN_DOUBT, Operation
from nodgate_engine.runs.checkpoint import StepRun
from nodgate_engine.runs.queries import RunDetail
from nodgate_engine.workflow.catalog import stored_definition
from nodgate_engine.workflow.steps.base import Steps

_TONES = {
    "completed": "good",
    "approved": "good",
    "failed": "bad",
    "timed_out": "bad",
    "rejected": "bad",
    "expired": "bad",
    "doubt": "warn",
    "undone": "warn",
    "undo-failed": "bad",
    "undoing": "busy",
    "retrying": "warn",
    "running": "busy",
    "pending": "busy",
    "waiting": "busy",
    "waiting_for_input": "busy",
    "waiting_for_child": "busy",
}
_UNDOING = {"succeeded": "undone", "failed": "undo-failed", "unknown": "undo-failed"}


class Node(NamedTuple):
    name: str
    type: str
    state: str
    tone: str
    times: int
    latest: StepRun | None
    request_id: str | None
    branches: list[tuple[str, list["Node"]]]


def draw(dossier: RunDetail, say: Words) -> list[Node]:
    turns: defaultdict[str, list[StepRun]] = defaultdict(list)
    for step_run in dossier.steps:
        turns[step_run.name].append(step_run)
    asked = {request.intent.step: request for request, _ in dossier.requests}
    writes = {each.step: each for each in dossier.operations if not each.plan.undoes}
    undoings = {each.plan.undoes.operation: each for each in dossier.operations if each.plan.undoes}

    def nodes(steps: Steps) -> list[Node]:
        drawn = []
        for step in steps:
            latest, request, write = next(reversed(turns[step.name]), None), asked.get(step.name), writes.get(step.name)
            if request and request.state in ("approved", "rejected", "expired"):
                state = str(request.state)
            else:
                state = _state(latest, write, undoings.get(write.id) if write else None)
            branches = [
                (" ".join(str(part) for part in at if part != "steps"), nodes(block))
                for at, block in step.blocks()
                if block
            ]
            facts = (say(f"node.{state}"), _TONES.get(state, "quiet"), len(turns[step.name]), latest)
            drawn.append(Node(step.name, step.type, *facts, request.id if request else None, branches))
        return drawn

    return nodes(stored_definition(dossier.source).steps)


def _state(latest: StepRun | None, write: Operation | None, undoing: Operation | None) -> str:
    if undoing and undoing.state not in ("registered", "cancelled", "skipped"):
        return _UNDOING.get(undoing.state, "undoing")
    if write and ((write.state in IN_DOUBT and not write.plan.child) or write.is_unknown):
        return "doubt"
    if write and write.state == "pending" and write.tries.retry_until:
        return "retrying"
    if write and write.state == "failed":
        return "failed"
    if write and write.state == "succeeded" and latest and latest.operation == write.id:
        return "completed"  # also if that was learnt only after the step had been stopped
    return "unreached" if latest is None else "withheld" if latest.withheld else latest.status
