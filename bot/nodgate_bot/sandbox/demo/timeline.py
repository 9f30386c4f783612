"""Tells a run's story from the public API's record of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..wire import Json

Tone = Literal["done", "waiting", "stopped", "doubtful"]

_SURFACES = {"slack": "in Slack", "wecom": "in WeCom"}
_OPERATIONS: dict[str, tuple[Tone, str]] = {
    "succeeded": ("done", "Sent"),
    "accepted": ("waiting", "Received, outcome awaited"),
    "unknown": ("doubtful", "Outcome unknown, so not sent again"),
    "failed": ("stopped", "Failed"),
    "withheld": ("stopped", "Withheld"),
    "cancelled": ("stopped", "Not sent"),
}


@dataclass(frozen=True)
class Event:
    tone: Tone
    title: str
    detail: str = ""


def timeline(execution: Json) -> list[Event]:
    started = Event("done", f"Started by {execution['executedBy']}", execution["workflowId"])
    decisions = [event for request in execution["requests"] for event in _request(request)]
    return [started, *decisions, *map(_operation, execution["operations"]), *_ending(execution)]


def _request(request: Json) -> Iterator[Event]:
    yield Event("done", "Action frozen", f"fingerprint {request['fingerprint'][:12]}")
    for vote in request["votes"]:
        where = _SURFACES.get(vote["via"], f"via {vote['via']}")
        if vote["approved"]:
            yield Event("done", f"Approved by {vote['by']}", where)
        else:
            yield Event("stopped", f"Rejected by {vote['by']}", where)
    if request["status"] == "pending":
        posted = sum(card["state"] == "posted" for card in request["cards"])
        yield Event("waiting", "Waiting for an approver", f"{posted} of {len(request['cards'])} cards delivered")
    elif request["status"] not in ("approved", "rejected"):
        yield Event("stopped", f"Request {request['status']}")


def _operation(operation: Json) -> Event:
    tone, title = _OPERATIONS.get(operation["status"], ("waiting", "Sending"))
    return Event(tone, title, f"step {operation['stepId']} · attempts: {operation['tries']}")


def _ending(execution: Json) -> Iterator[Event]:
    if outcome := execution["outcome"]:
        problem = (execution["error"] or {}).get("message", "")
        yield Event("done" if outcome == "succeeded" else "stopped", f"Run {outcome}", problem)
