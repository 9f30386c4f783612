"""Tells outside receivers what has happened in their own team.

An event is made from an audit entry, in the same transaction, and waits in the outbox until its receiver has taken it.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import structlog
from sqlalchemy import bindparam, delete, insert, select

from nodgate_engine.approvals import decide, ownership, requests
from nodgate_engine.approvals.actions import readable
from nodgate_engine.approvals.audit_details import amount_details
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request, Vote
from nodgate_engine.cards import Action
from nodgate_engine.errors import TryLater
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job, Lane
from nodgate_engine.jobs.worker import backoff
from nodgate_engine.operations import records as operations
from nodgate_engine.ports import Receiver
from nodgate_engine.store import Store, Tx, seals
from nodgate_engine.store.tables import outbox
from nodgate_engine.store.transaction import Entry
from nodgate_engine.values import dump_json, iso, new_id, parse_json

_log = structlog.get_logger()

EVENT_JOB = "event"
_GIVE_UP_AFTER = 72 * 3600.0
_LONGEST_WAIT = 600.0

_ADD = insert(outbox)
_LOAD = select(outbox).where(outbox.c.id == bindparam("id"))
_REMOVE = delete(outbox).where(outbox.c.id == bindparam("id"))

VERSION = 1


def publish(tx: Tx, rules: Rules, receivers: Mapping[str, Receiver]) -> None:
    """Queue an event for each receiver that wants one of the transaction's audit entries. Call it last."""
    for entry in tx.entries:
        interested = {name: each for name, each in receivers.items() if entry.kind in each.types}
        if not interested:
            continue
        event = _Event(tx, rules, entry)
        for name, receiver in interested.items():
            if rules.teams.of_receiver(name) != event.team:
                continue
            if receiver.policies is not None and event.policies.isdisjoint(receiver.policies):
                continue
            if event.body:
                _add_to_outbox(tx, name, entry, event.body)


def load(tx: Tx, rules: Rules, job: Job) -> dict[str, Any]:
    """The job's row in the outbox, with two findings.

    `altered`: it has been changed since it was sealed. `foreign`: its receiver or its run has gone to another team.
    """
    (row,) = tx.rows(_LOAD, id=job.subject)
    altered = not seals.covers(tx, row["seal"], _digest(row))
    team = rules.teams.of_receiver(row["receiver"])
    return row | {
        "altered": altered,
        "foreign": not altered and team != ownership.working_team(tx, rules, row["run_id"]),
    }


async def deliver(store: Store, receivers: Mapping[str, Receiver], job: Job, event: dict[str, Any]) -> None:
    """The job: send one event, and try again for three days if its receiver does not take it."""
    if event["altered"]:  # its receiver would take our signature for the gateway's word
        await store.write(lambda tx: _abandon(tx, job, event, "it was altered in the database"))
        return
    try:
        if event["receiver"] not in receivers:  # another replica may know it, or the edit may be undone
            raise TryLater("it is no longer under `receivers`")
        if event["foreign"]:
            raise TryLater("its receiver now belongs to another team")
        await receivers[event["receiver"]].send(job.subject, event["body"])
    except TryLater as error:
        problem = str(error)
        _log.warning("event.not_delivered", receiver=event["receiver"], id=job.subject, problem=problem)
        await store.write(lambda tx: _retry_or_abandon(tx, job, event, problem))
    else:
        await store.write(lambda tx: _remove(tx, job))


def discard_for_runs(tx: Tx, run_ids: Sequence[str]) -> None:
    """Remove these runs' events that have not been delivered."""
    for row in tx.rows(delete(outbox).where(outbox.c.run_id.in_(run_ids)).returning(outbox.c.id)):
        queue.drop(tx, EVENT_JOB, row["id"])


def seal_row(tx: Tx, row: dict[str, Any]) -> str:
    return seals.make(tx, _digest(row))


def _digest(row: dict[str, Any]) -> str:
    return seals.digest("event", row["id"], row["receiver"], row["body"])


def _add_to_outbox(tx: Tx, receiver: str, entry: Entry, body: str) -> None:
    event_id = new_id("evt")
    row = {"id": event_id, "receiver": receiver, "type": entry.kind, "run_id": entry.run_id, "body": body}
    tx.execute(_ADD, **row, created_at=tx.now, seal=seal_row(tx, row))
    queue.enqueue(tx, EVENT_JOB, event_id, lane=Lane(EVENT_JOB, receiver))


def _retry_or_abandon(tx: Tx, job: Job, event: dict[str, Any], problem: str) -> None:
    if tx.now < event["created_at"] + _GIVE_UP_AFTER:
        queue.release(tx, job, tx.now + backoff(job.attempts, _LONGEST_WAIT))
    else:
        _abandon(tx, job, event, problem)


def _abandon(tx: Tx, job: Job, event: dict[str, Any], problem: str) -> None:
    _remove(tx, job)
    names = {"event": job.subject, "type": event["type"], "receiver": event["receiver"]}
    tx.audit("event.abandoned", event["run_id"], **names, tries=job.attempts, problem=problem)


def _remove(tx: Tx, job: Job) -> None:
    queue.finish(tx, job)
    tx.execute(_REMOVE, id=job.subject)


class _Event:
    """One audit entry as outsiders see it. It reads the database only for what is asked of it.

    The shape of `body` is public: add to it, and never rename or remove.
    """

    def __init__(self, tx: Tx, rules: Rules, entry: Entry) -> None:
        self._tx = tx
        self._rules = rules
        self._type = entry.kind
        self._entry: dict[str, Any] = parse_json(entry.body)

    @cached_property
    def team(self) -> str:
        return ownership.working_team(self._tx, self._rules, self._entry["run"])

    @cached_property
    def policies(self) -> set[str]:
        if self._type.startswith("request."):
            return {self._request.policy}
        return {request.policy for request in requests.of_run(self._tx, self._entry["run"])}

    @cached_property
    def body(self) -> str | None:
        """None for a call that no approval had a part in."""
        data = self._data()
        if data is None:
            return None
        data = {"executionId": self._entry["run"], **self._rules.redact(data)}
        return dump_json({"type": self._type, "version": VERSION, "timestamp": self._entry["at"], "data": data})

    @cached_property
    def _request(self) -> Request:
        return requests.latest(self._tx, self._entry["request"])

    def _data(self) -> dict[str, Any] | None:
        entry = self._entry
        subject = self._type.partition(".")[0]
        if subject == "request":
            request = self._request
            asked = request.ballot.changes_requested
            return {
                "requestId": request.id,
                "fingerprint": request.fingerprint,
                "policy": request.policy,
                **amount_details(request),
                "status": request.state,
                "votes": [_vote(vote) for vote in request.ballot.votes],
                "changesRequested": asked and {"by": asked.name, "note": asked.note},
            } | (self._question() if self._type == "request.opened" else {})
        if subject == "operation":
            plan = operations.load(self._tx, entry["operation"]).plan
            data = {"operationId": entry["operation"], "stepId": entry["step"], "requestIds": plan.approvals}
            return data if plan.approvals else None
        if subject == "case":
            return {"caseId": entry["case"], "stepId": entry["step"], "why": entry.get("why")}
        return {"status": entry["status"], "outcome": entry["outcome"]}

    def _question(self) -> dict[str, Any]:
        request = self._request
        question = request.question
        return {
            "workflow": question.workflow,
            "requester": question.requester,
            "title": question.title,
            "message": question.evidence,
            "actions": [_action(action) for action in readable(request.intent, request.intent.actions)],
            "onDecline": [_action(action) for action in readable(request.intent, request.on_decline)],
            "files": [file.model_dump(exclude={"media_type"}) for file in question.files],
            "form": question.form,
            "revisable": question.revisable,
            "systems": decide.systems_that_may_answer(self._tx, self._rules, request),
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
