"""Tells a run's story from the public API's record of it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from nodgate_bot.sandbox.server import Json

Tone = Literal["done", "waiting", "stopped", "doubtful", "undone"]

_SURFACES = {"slack": "in Slack", "wecom": "in WeCom"}
_OPERATIONS: dict[str, tuple[Tone, str]] = {
    "succeeded": ("done", "Sent"),
    "accepted": ("waiting", "Received, outcome awaited"),
    "reconciling": ("doubtful", "No clear reply, so asking what happened"),
    "unknown": ("doubtful", "Outcome unknown, so not sent again"),
    "failed": ("stopped", "Failed"),
    "withheld": ("stopped", "Withheld"),
    "cancelled": ("stopped", "Not sent"),
    "skipped": ("stopped", "Skipped by an operator"),
}
_COMPENSATIONS: dict[str, tuple[Tone, str]] = _OPERATIONS | {
    "succeeded": ("undone", "Undone"),
    "pending": ("waiting", "Undoing"),
    "sending": ("waiting", "Undoing"),
    "failed": ("stopped", "Could not be undone"),
}
_NOT_CALLED_FOR = ("registered", "cancelled")


@dataclass(frozen=True)
class Event:
    tone: Tone
    title: str
    detail: str = ""


def timeline(execution: Json, cases: Sequence[Json] = (), looked_up: Collection[str] = ()) -> list[Event]:
    """`looked_up` holds the ids of the operations whose outcome the other system was asked for."""
    started = Event("done", f"Started by {execution['executedBy']}", execution["workflowId"])
    decisions = [event for request in execution["requests"] for event in _request(request)]
    sends = [_operation(each, _OPERATIONS, each["id"] in looked_up) for each in execution["operations"]]
    # Work is mostly undone in reverse, and the API lists compensations as they were registered.
    due = [each for each in reversed(execution["compensations"]) if each["status"] not in _NOT_CALLED_FOR]
    undoings = [_operation(each, _COMPENSATIONS, each["id"] in looked_up) for each in due]
    kept = [Event("stopped", "Not undone", f"step {step}") for step in execution["notUndone"]]
    # A run has no times for its operations, so only reads are known to come before a gate.
    early = len(list(takewhile(lambda each: each["method"] == "GET", execution["operations"])))
    story = [started, *sends[:early], *decisions, *sends[early:], *undoings, *kept]
    return [*story, *map(_case, cases), *_ending(execution)]


def _request(request: Json) -> Iterator[Event]:
    yield Event("done", "Action frozen", f"fingerprint {request['fingerprint'][:12]}")
    for vote in request["votes"]:
        where = _SURFACES.get(vote["via"], f"via {vote['via']}")
        if "approved" not in request["form"].get("properties", {"approved": True}):
            yield Event("done", f"Answered by {vote['by']}", where)
        elif vote["approved"]:
            yield Event("done", f"Approved by {vote['by']}", where)
        else:
            yield Event("stopped", f"Rejected by {vote['by']}", where)
    if request["status"] == "pending":
        posted = sum(card["state"] == "posted" for card in request["cards"])
        yield Event("waiting", "Waiting for an approver", f"{posted} of {len(request['cards'])} cards delivered")
    elif request["status"] not in ("approved", "rejected"):
        yield Event("stopped", f"Request {request['status']}")


def _operation(operation: Json, wording: dict[str, tuple[Tone, str]], looked_up: bool) -> Event:
    tone, title = wording.get(operation["status"], ("waiting", "Sending"))
    if operation["status"] == "succeeded" and looked_up:
        title = f"{title}, and confirmed by a lookup"
    elif operation["status"] == "succeeded" and operation["method"] == "GET":
        title = "Read"
    return Event(tone, title, f"step {operation['stepId']} · attempts: {operation['tries']}")


def _case(case: Json) -> Event:
    return Event("doubtful", "A case is open for an operator", f"{case['errorClass']} · step {case['stepId']}")


def _ending(execution: Json) -> Iterator[Event]:
    if outcome := execution["outcome"]:
        problem = (execution["error"] or {}).get("message", "")
        outputs = " · ".join(f"{name}: {value}" for name, value in (execution["outputs"] or {}).items())
        yield Event("done" if outcome == "succeeded" else "stopped", f"Run {outcome}", problem or outputs)
