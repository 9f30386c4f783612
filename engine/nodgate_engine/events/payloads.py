"""What each event says. This shape is public: add to it, and never rename or remove."""

from functools import cached_property
from typing import Any, Literal, get_args

from nodgate_engine.approvals import outside, requests
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request, Vote
from nodgate_engine.approvals.shown_actions import readable
from nodgate_engine.cards import Action
from nodgate_engine.operations import records as operations
from nodgate_engine.store import Tx
from nodgate_engine.store.transaction import Entry
from nodgate_engine.values import dump_json, iso, parse_json

VERSION = 1
# Each is also the kind of the audit entry from which it is made.
EventType = Literal[
    "request.opened",
    "request.voted",
    "request.approved",
    "request.rejected",
    "request.expired",
    "request.superseded",
    "request.cancelled",
    "operation.succeeded",
    "operation.failed",
    "operation.unknown",
    "operation.withheld",
    "run.finished",
    "case.opened",
    "case.closed",
]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)


class Event:
    """One audit entry as outsiders see it. It reads the database only for what is asked of it."""

    def __init__(self, tx: Tx, rules: Rules, entry: Entry) -> None:
        self._tx, self._rules, self._type = tx, rules, entry.kind
        self._said: dict[str, Any] = parse_json(entry.body)

    @cached_property
    def policies(self) -> set[str]:
        if self._type.startswith("request."):
            return {self._request.policy}
        return {request.policy for request in requests.of_run(self._tx, self._said["run"])}

    @cached_property
    def body(self) -> str | None:
        """None for a call that no approval had a part in."""
        if (data := self._data()) is None:
            return None
        data = {"executionId": self._said["run"], **self._rules.redact(data)}
        return dump_json({"type": self._type, "version": VERSION, "timestamp": self._said["at"], "data": data})

    @cached_property
    def _request(self) -> Request:
        return requests.load(self._tx, self._said["request"])

    def _data(self) -> dict[str, Any] | None:
        said, subject = self._said, self._type.partition(".")[0]
        if subject == "request":
            request = self._request
            return {
                "requestId": request.id,
                "fingerprint": request.fingerprint,
                "policy": request.policy,
                "status": request.state,
                "votes": [_vote(vote) for vote in request.ballot.votes],
            } | (self._question() if self._type == "request.opened" else {})
        if subject == "operation":
            plan = operations.load(self._tx, said["operation"]).plan
            data = {"operationId": said["operation"], "stepId": said["step"], "requestIds": plan.approvals}
            return data if plan.approvals else None
        if subject == "case":
            return {"caseId": said["case"], "stepId": said["step"], "why": said.get("why")}
        return {"status": said["status"], "outcome": said["outcome"]}

    def _question(self) -> dict[str, Any]:
        request, question = self._request, self._request.question
        return {
            "workflow": question.workflow,
            "requester": question.requester,
            "title": question.title,
            "message": question.evidence,
            "actions": [_action(action) for action in readable(request.intent, request.intent.actions)],
            "onDecline": [_action(action) for action in readable(request.intent, request.on_decline)],
            "form": question.form,
            "systems": outside.systems_for(self._tx, self._rules, request),
            "expiresAt": iso(request.expires_at),
            "url": f"{self._rules.console_url}/requests/{request.id}",
        }


def _vote(vote: Vote) -> dict[str, Any]:
    return {
        "by": vote.name,
        "approved": vote.approved,
        "note": vote.note,
        "via": vote.actor.via,
        "system": vote.actor.asserted.system if vote.actor.asserted else None,
        "at": iso(vote.at),
    }


def _action(action: Action) -> dict[str, Any]:
    return {
        "step": action.step,
        "summary": action.summary,
        "method": action.method,
        "where": action.where,
        "headers": action.headers,
        "text": action.text,
        "mentions": action.mentions,
        "cost": action.cost,
        "undo": action.undo,
        "conditional": action.conditional,
        "repeated": action.repeated,
    }
