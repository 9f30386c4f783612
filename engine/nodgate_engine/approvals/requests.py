"""A request for approval, with its votes and actions. Whoever changes one holds its run's lock."""

from typing import Any

from pydantic import Field
from sqlalchemy import bindparam, insert, select, update

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.cards import Action, Change, Progress, Question, RequestState
from nodgate_engine.errors import Conflict, NotFound
from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, seals
from nodgate_engine.store.tables import requests
from nodgate_engine.values import Changing, Record, iso

ACTED_ON = ("pending", "approved", "rejected")
"""The states on whose word something may be sent, and in which the seal is therefore checked."""

_INSERT = insert(requests)
_LOAD = select(requests).where(requests.c.id == bindparam("id"))
_OF_RUN = select(requests).where(requests.c.run_id == bindparam("run_id")).order_by(requests.c.version)
_THIS = requests.c.id == bindparam("_id")
_UPDATE = update(requests).where(_THIS)


class Intent(Record):
    """Everything that an approval covers. The fingerprint is the digest of this."""

    run: str
    step: str
    step_run: str
    state_version: int
    definition_hash: str
    policy: str
    policy_hash: str
    question_hash: str
    covered_steps: tuple[str, ...]
    values: dict[str, Any]
    watched: dict[str, Any]
    actions: tuple[Action, ...]
    on_decline: tuple[Action, ...]


class Vote(Record):
    actor: Actor
    who: str
    name: str
    seat: str
    """Whose vote this is: the voter's own, or that of the person who delegated to them."""
    basis: str
    """The policy's entry that gave the right to vote."""
    stage: int
    approved: bool
    answer: dict[str, Any]
    note: str
    nonce: str | None
    at: float


class Ballot(Changing):
    """The part of a request that moves while it is open."""

    requesters: list[str]
    also_notify: dict[str, str | None] = Field(default_factory=dict)
    """Addresses that the gate adds to the policy's, each with its own message if it has one."""
    votes: list[Vote] = Field(default_factory=list)
    stage: int = 0
    stage_began_at: float
    asked: bool = False
    escalated: bool = False
    reminded_at: float | None = None
    edited: bool = False
    changes: list[Change] = Field(default_factory=list)
    """Why it was superseded."""
    problem: str = ""
    """Why it could not be put to anyone."""
    undoes: list[Action] = Field(default_factory=list)
    """The compensations that a no would send. They need no approval, so they are no part of the intent."""


class Request(Changing):
    id: str
    run_id: str
    version: int
    """Counts the requests of one run, from 1."""
    state: RequestState
    policy: str
    fingerprint: str
    intent: Intent
    question: Question
    ballot: Ballot
    progress: Progress | None = None
    created_at: float
    expires_at: float
    closed_at: float | None = None
    seal: str | None = None
    altered: bool = False
    """Its row is not as the gateway left it. Worked out as it is read, and never stored."""

    @property
    def on_decline(self) -> tuple[Action, ...]:
        return (*self.intent.on_decline, *self.ballot.undoes)


_IN_STATE = _UPDATE.where(requests.c.state == bindparam("_state"), requests.c.version == bindparam("_version"))
_WHILE_OPEN = _IN_STATE.where(requests.c.expires_at > bindparam("_now"))


def add(tx: Tx, request: Request) -> None:
    frozen = seals.digest(request.intent, request.question)
    request.seal = seals.make(tx, _decision(request), _answers(request), frozen)
    tx.execute(_INSERT, **{name: value for name, value in vars(request).items() if name != "altered"})
    tx.saved[request.id] = request


def from_row(tx: Tx, row: dict[str, Any]) -> Request:
    request = Request.model_validate(row)
    if request.state in ACTED_ON:
        request.altered = not seals.covers(tx, request.seal, *_digests(request, row))
    return request


def seal_row(tx: Tx, row: dict[str, Any]) -> str:
    return seals.make(tx, *_digests(Request.model_validate(row), row))


def can_be_proved(tx: Tx, request: Request) -> bool:
    """Whether all that a proof says of it is as it was sealed. Retention leaves that much."""
    return seals.digests_in(tx, request.seal)[:1] == [_decision(request)]


def load(tx: Tx, request_id: str) -> Request:
    if row := tx.row(_LOAD, id=request_id):
        return from_row(tx, row)
    raise NotFound(f"there is no request {request_id}")


def latest(tx: Tx, request_id: str) -> Request:
    """`load`, without reading back what this transaction wrote. The result is not for changing."""
    return tx.saved.get(request_id) or load(tx, request_id)


def of_run(tx: Tx, run_id: str) -> list[Request]:
    return [from_row(tx, row) for row in tx.rows(_OF_RUN, run_id=run_id)]


def save_if_unchanged(tx: Tx, request: Request, state: RequestState, *, voting: bool = False) -> None:
    """The conditional update that consumes a request: it must be as it was read and, for a vote, unexpired."""
    expected = {"_id": request.id, "_state": request.state, "_version": request.version}
    closed_at = request.closed_at or (None if state == "pending" else tx.now)
    after = request.model_copy(update={"state": state, "closed_at": closed_at})
    frozen = (request.seal or "").rpartition(".")[2]
    # Sealing an altered request would make it ours.
    seal = None if request.altered else seals.make(tx, _decision(after), _answers(after), frozen)
    values = {"state": state, "ballot": request.ballot, "closed_at": closed_at, "seal": seal}
    if voting:
        changed = tx.changes(_WHILE_OPEN, **expected | {"_state": "pending", "_now": tx.now}, **values)
    else:
        changed = tx.changes(_IN_STATE, **expected, **values)
    if changed != 1:
        raise Conflict("this request has already been answered, or has expired")
    request.state, request.closed_at, request.seal = state, closed_at, seal
    tx.saved[request.id] = request


def save_progress(tx: Tx, request_id: str, progress: Progress) -> None:
    tx.execute(_UPDATE, _id=request_id, progress=progress)
    tx.saved.pop(request_id, None)


def _digests(request: Request, row: dict[str, Any]) -> tuple[str, str, str]:
    # As stored rather than as read, so that a later release may give these records new fields.
    return _decision(request), _answers(request), seals.digest(row["intent"], row["question"])


def _decision(request: Request) -> str:
    """Fields are named one by one: seals are stored, so this must give the same digest in every release."""
    ballot, intent = request.ballot, request.intent
    votes = [
        (
            (vote.actor.principal, vote.actor.via, vote.actor.credential, vote.actor.signed_in_with),
            vote.actor.asserted and (vote.actor.asserted.system, vote.actor.asserted.account),
            (vote.who, vote.name, vote.seat, vote.basis, vote.stage, vote.approved, float(vote.at)),
        )
        for vote in ballot.votes
    ]
    return seals.digest(
        ("request", request.id, request.run_id, request.state, request.fingerprint),
        (request.policy, intent.policy_hash, [action.operation_id for action in intent.actions]),
        (float(request.expires_at), request.closed_at and float(request.closed_at)),
        (ballot.requesters, ballot.stage, ballot.escalated, votes),
    )


def _answers(request: Request) -> str:
    return seals.digest([(vote.answer, vote.note) for vote in request.ballot.votes])


def audit_details(request: Request) -> dict[str, Any]:
    intent = request.intent
    return {
        "request": request.id,
        "step": intent.step,
        "fingerprint": request.fingerprint,
        "policy": request.policy,
        "expires_at": iso(request.expires_at),
    }


def vote_audit_details(rules: Rules, request: Request, vote: Vote) -> dict[str, Any]:
    intent = request.intent
    return audit_details(request) | {
        "definition_hash": intent.definition_hash,
        "policy_hash": intent.policy_hash,
        "state_version": intent.state_version,
        "actions": [
            {
                "operation": each.operation_id,
                "summary": each.summary,
                "method": each.method,
                "where": each.where,
            }
            for each in intent.actions
        ],
        "actor": vote.actor,
        "person": vote.name,
        "roles": rules.identify(vote.who).roles,
        "entitled_as": vote.basis,
        "on_behalf_of": None if vote.seat == vote.who else vote.seat,
        "stage": vote.stage,
        "decision": "approve" if vote.approved else "reject",
        "reason": vote.note,
    }
