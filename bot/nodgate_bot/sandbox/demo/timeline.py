"""A run's story, told from the public API's record of it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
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
_UNANSWERED = {"expired": "Request expired", "superseded": "Request replaced", "cancelled": "Request withdrawn"}
_ENDINGS = {
    "succeeded": "Run succeeded",
    "rejected": "Run rejected",
    "expired": "Run expired",
    "failed": "Run failed",
    "compensated": "Run compensated",
}


@dataclass(frozen=True)
class Event:
    """One line of the timeline."""

    tone: Tone
    title: str
    detail: str = ""


class Timeline:
    def __init__(self, say: Callable[[str], str], looked_up: Collection[str] = ()) -> None:
        """`looked_up` holds the ids of the operations whose outcome the other system was asked for."""
        self._say = say
        self._looked_up = looked_up

    def events(self, execution: Json, cases: Sequence[Json] = ()) -> list[Event]:
        started = self._event(
            "done", "Started by {by}", "{workflow}", by=execution["executedBy"], workflow=execution["workflowId"]
        )
        decisions = [event for request in execution["requests"] for event in self._of_request(request)]
        # A run has no times for its operations, so only reads are known to come before a gate.
        operations = execution["operations"]
        reads = list(takewhile(lambda each: each["method"] == "GET", operations))
        # Work is mostly undone in reverse, and the API lists compensations as they were registered.
        due = [each for each in reversed(execution["compensations"]) if each["status"] not in _NOT_CALLED_FOR]
        return [
            started,
            *self._of_operations(reads, _OPERATIONS),
            *decisions,
            *self._of_operations(operations[len(reads) :], _OPERATIONS),
            *self._of_operations(due, _COMPENSATIONS),
            *(self._event("stopped", "Not undone", "step {step}", step=step) for step in execution["notUndone"]),
            *map(self._of_case, cases),
            *self._ending(execution),
        ]

    def _event(self, tone: Tone, title: str, detail: str = "", /, **values: object) -> Event:
        return Event(tone, self._say(title).format_map(values), self._say(detail).format_map(values))

    def _of_request(self, request: Json) -> Iterator[Event]:
        yield self._event("done", "Action frozen", "fingerprint {start}", start=request["fingerprint"][:12])
        for vote in request["votes"]:
            where = _SURFACES.get(vote["via"], "in the console")
            if "approved" not in request["form"].get("properties", {"approved": True}):
                yield self._event("done", "Answered by {by}", where, by=vote["by"])
            elif vote["approved"]:
                yield self._event("done", "Approved by {by}", where, by=vote["by"])
            else:
                yield self._event("stopped", "Rejected by {by}", where, by=vote["by"])
        if changes := request["changesRequested"]:
            tone: Tone = "waiting" if request["status"] == "pending" else "undone"
            yield self._event(tone, "{by} asked for changes", "{note}", **changes)
        if changes and request["status"] == "superseded":
            yield self._event("done", "The agent revised it")
        elif request["status"] in _UNANSWERED:
            yield self._event("stopped", _UNANSWERED[request["status"]])
        elif request["status"] == "pending" and not changes:
            cards = {
                "posted": sum(card["state"] == "posted" for card in request["cards"]),
                "all": len(request["cards"]),
            }
            yield self._event("waiting", "Waiting for an approver", "{posted} of {all} cards delivered", **cards)

    def _of_operations(self, operations: Sequence[Json], wording: dict[str, tuple[Tone, str]]) -> Iterator[Event]:
        """A report has an operation for each part. Those that fared alike share a line."""
        for (step, status), alike in groupby(operations, lambda each: (each["stepId"], each["status"])):
            parts = list(alike)
            tone, title = wording.get(status, ("waiting", "Sending"))
            if status == "succeeded" and any(each["id"] in self._looked_up for each in parts):
                title = "Sent, and confirmed by a lookup"
            elif status == "succeeded" and parts[0]["method"] == "GET":
                title = "Read"
            detail = "step {step} · {parts} parts" if len(parts) > 1 else "step {step} · attempts: {tries}"
            yield self._event(tone, title, detail, step=step, parts=len(parts), tries=parts[0]["tries"])

    def _of_case(self, case: Json) -> Event:
        return self._event("doubtful", "A case is open for an operator", "{errorClass} · step {stepId}", **case)

    def _ending(self, execution: Json) -> Iterator[Event]:
        outcome = execution["outcome"]
        if outcome:
            problem = (execution["error"] or {}).get("message", "")
            outputs = " · ".join(f"{name}: {value}" for name, value in (execution["outputs"] or {}).items())
            title = self._say(_ENDINGS.get(outcome, "Run ended"))
            yield Event("done" if outcome == "succeeded" else "stopped", title, problem or outputs)
