"""The audit entry of a request for changes has a seal of its own, so the note outlives an altered request."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, select

from nodgate_engine.approvals.audit_details import audit_details
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import ChangeRequest, Request
from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, seals
from nodgate_engine.store.tables import audit
from nodgate_engine.values import iso, parse_json

_REQUESTED = "request.changes_requested"
_ENDINGS = ("request.amended", "request.approved", "request.rejected", "request.expired", "request.cancelled")
_SEALED = ("run", "request", "at", "actor", "person", "on_behalf_of", "reason")
_LATEST = (
    select(audit.c.kind, audit.c.body)
    .where(audit.c.run_id == bindparam("run_id"), audit.c.kind.in_([_REQUESTED, *_ENDINGS]))
    .order_by(audit.c.seq.desc())
    .limit(1)
)


def add(tx: Tx, request: Request, asked: ChangeRequest, basis: str) -> None:
    details = audit_details(request) | {
        "actor": asked.actor,
        "person": asked.name,
        "entitled_as": basis,
        "on_behalf_of": None if asked.seat == asked.who else asked.seat,
        "stage": request.ballot.stage,
        "reason": asked.note,
    }
    seal = seals.make(tx, _digest(details | {"run": request.run_id, "at": iso(tx.now)}))
    tx.audit(_REQUESTED, request.run_id, **details, seal=seal)


def unanswered(tx: Tx, rules: Rules, run_id: str) -> ChangeRequest | None:
    """The request for changes on which the run waited as this transaction began. None if its entry is forged."""
    row = tx.row(_LATEST, run_id=run_id)
    entry = _genuine(tx, row["body"]) if row and row["kind"] == _REQUESTED else None
    if entry is None or entry["run"] != run_id:
        return None
    actor = Actor.model_validate(entry["actor"])
    who = rules.identify(actor.principal).key
    return ChangeRequest(
        actor=actor,
        who=who,
        name=entry["person"],
        seat=entry["on_behalf_of"] or who,
        note=entry["reason"],
        at=datetime.fromisoformat(entry["at"]).timestamp(),
    )


def _genuine(tx: Tx, body: str) -> dict[str, Any] | None:
    with suppress(ValueError, KeyError, TypeError):
        entry: dict[str, Any] = parse_json(body)
        if seals.covers(tx, str(entry["seal"]), _digest(entry)):
            return entry
    return None


def _digest(entry: dict[str, Any]) -> str:
    return seals.digest(_REQUESTED, [entry[name] for name in _SEALED])
