"""A run's story, told from the public API's record of it."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.sandbox.server import Json
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.records import Request, RunDetail

Tone = Literal["done", "waiting", "stopped", "doubtful", "undone"]

_SURFACES = {
    **{name: f"in {spec.label}" for name, spec in PLATFORMS.items()},
    "console": "in the console",
    "policy": "by the policy itself",
}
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
_MOST_NAMES = 10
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
    def __init__(self, say: Callable[[str], str], rules: Rules, detail: RunDetail) -> None:
        """`detail` has what the API leaves out: times, stages, and which writes had to be looked up."""
        self._say = say
        self._rules = rules
        self._requests = {request.id: request for request, _ in detail.requests}
        self._operations = {each.id: each for each in detail.operations}

    def events(self, execution: Json, cases: Sequence[Json] = ()) -> list[Event]:
        by = execution["executedByName"]
        started = self._event("done", "Started by {by}", "{workflow}", by=by, workflow=execution["workflowId"])
        # Work is mostly undone in reverse, and the API lists compensations as they were registered.
        due = [each for each in reversed(execution["compensations"]) if each["status"] not in _NOT_CALLED_FOR]
        return [
            started,
            *self._in_turn(execution["requests"], execution["operations"]),
            *self._of_operations(due, _COMPENSATIONS),
            *(self._event("stopped", "Not undone", "step {step}", step=step) for step in execution["notUndone"]),
            *map(self._of_case, cases),
            *self._ending(execution),
        ]

    def _event(self, tone: Tone, title: str, detail: str = "", /, **values: object) -> Event:
        return Event(tone, self._say(title).format_map(values), self._say(detail).format_map(values))

    def _in_turn(self, requests: Sequence[Json], operations: Sequence[Json]) -> Iterator[Event]:
        """Each request is followed by the calls that were made before the next."""
        asked_at = [self._requests[each["id"]].created_at for each in requests]
        batches: list[list[Json]] = [[] for _ in range(len(requests) + 1)]
        for each in operations:
            batches[bisect_right(asked_at, self._operations[each["id"]].created_at)].append(each)
        yield from self._of_operations(batches[0], _OPERATIONS)
        for request, batch in zip(requests, batches[1:], strict=True):
            yield from self._of_request(request)
            yield from self._of_operations(batch, _OPERATIONS)

    def _of_request(self, request: Json) -> Iterator[Event]:
        yield self._event("done", "Action frozen", "fingerprint {start}", start=request["fingerprint"][:12])
        for vote, name in zip(request["votes"], request["names"]["voters"], strict=True):
            where = _SURFACES.get(vote["via"], "")
            if "approved" not in request["form"].get("properties", {"approved": True}):
                yield self._event("done", "Answered by {by}", where, by=name)
            elif vote["approved"]:
                yield self._event("done", "Approved by {by}", where, by=name)
            else:
                yield self._event("stopped", "Rejected by {by}", where, by=name)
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
            notes = [self._approvers(self._requests[request["id"]])]
            if request["cards"]:
                notes.append(self._say("{posted} of {all} cards delivered").format_map(cards))
            notes += (f"{card['to']}: {card['problem']}" for card in request["cards"] if card["problem"])
            yield self._event("waiting", "Waiting for an approver", "{notes}", notes=" · ".join(notes))

    def _approvers(self, request: Request) -> str:
        """Those of the stage that it has reached."""
        policy = self._rules.policies[request.policy]
        stage = policy.all_stages[request.ballot.stage]
        entries = (*stage.approvers, *(policy.escalation if request.ballot.escalated else ()))
        rules = self._rules
        people = (person for entry in entries for person in rules.people_named_by(entry, policy.team))
        names = list(dict.fromkeys(rules.name_of(each.key) if each.listed else each.accounts[0] for each in people))
        listed = ", ".join(names[:_MOST_NAMES]) + ("…" if len(names) > _MOST_NAMES else "")
        return f"{stage.name}: {listed}" if stage.name else listed

    def _of_operations(self, operations: Sequence[Json], wording: dict[str, tuple[Tone, str]]) -> Iterator[Event]:
        """A report has an operation for each part. Those that fared alike share a line."""
        for (step, status), alike in groupby(operations, lambda each: (each["stepId"], each["status"])):
            parts = list(alike)
            tone, title = wording.get(status, ("waiting", "Sending"))
            if status == "succeeded" and any(self._operations[each["id"]].tries.looks for each in parts):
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
