"""A request for approval, and the rows that store it. Whoever changes one holds its run's lock.

A `Request` is one row of `requests`, with its rows of `votes` and `actions`. One seal covers them all, so a
request comes back `altered` if anyone has added, changed or deleted one of those rows.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from decimal import Decimal
from operator import not_
from typing import Any

from pydantic import Field
from sqlalchemy import bindparam, delete, func, insert, select, update

from nodgate_engine import long_work
from nodgate_engine.approvals import participants, stored_actions
from nodgate_engine.approvals.amount_settings import AmountFormat, written
from nodgate_engine.cards import Action, BudgetLeft, Change, Progress, Question, RequestState
from nodgate_engine.errors import Conflict, NotFound
from nodgate_engine.messages import message
from nodgate_engine.passages import Passage
from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, long_texts, seals
from nodgate_engine.store.tables import actions, excerpts, request_progress, requests, votes
from nodgate_engine.store.transaction import one_of
from nodgate_engine.values import MutableRecord, Record

ACTED_ON = ("pending", "approved", "rejected")
"""The states in which a request can lead to a write, and in which its seal is therefore checked."""

Row = dict[str, Any]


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
    """What the covered steps read."""
    watched: dict[str, Any]
    """The facts that are read again before each write, by path."""
    file_digests: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """Of the question's files. They outlast retention, for the proof."""
    amount: str | None = Field(default=None, exclude_if=not_)
    """What the policy's `amount` gave, as an exact decimal."""
    amount_format: AmountFormat | None = Field(default=None, exclude_if=not_)
    # These two stay last. They are stored apart, and the seal needs them put back in the same place.
    actions: tuple[Action, ...]
    """The writes that a yes sends."""
    on_decline: tuple[Action, ...]
    """The writes that a no sends."""

    def without_actions(self) -> Row:
        """As plain values, less the new fields that are unset. The run's values may be large, so are not copied."""
        own = {"values": self.values, "watched": self.watched}
        emptied = self.model_copy(update={name: {} for name in own})
        return emptied.model_dump(exclude={"actions", "on_decline"}) | own


class Vote(Record):
    actor: Actor
    who: str
    """The key of the person who voted."""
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
    """Of the token that was tapped, so that a repeated tap is recognised."""
    at: float


class ChangeRequest(Record):
    """A reviewer's request for changes. It is no vote: they can still reject."""

    actor: Actor
    who: str
    """The key of the reviewer."""
    name: str
    seat: str
    """As in a vote: their own key, or that of the person who delegated to them."""
    note: str
    at: float


class Ballot(MutableRecord):
    """The part of a request that changes while it is open."""

    requesters: list[str]
    also_notify: dict[str, str | tuple[Passage, ...] | None] = Field(default_factory=dict)
    """Addresses that the gate adds to the policy's, each with its own message if it has one."""
    votes: list[Vote] = Field(default_factory=list)
    stage: int = 0
    stage_began_at: float
    asked: bool = False
    """Whether the cards of the present stage have been queued."""
    escalated: bool = False
    reminded_at: float | None = None
    edited: bool = False
    changes_requested: ChangeRequest | None = Field(default=None, exclude_if=not_)
    """Once this is set, the request can never be approved."""
    changes: list[Change] = Field(default_factory=list)
    """Why it was superseded."""
    problem: str = ""
    """Why it could not be put to anyone."""
    undoes: list[Action] = Field(default_factory=list)
    """The compensations that a no would send. They need no approval, so they are no part of the intent."""
    has_share: bool = Field(default=False, exclude_if=not_)
    """It counts against its caller's budgets."""
    budget: BudgetLeft | None = Field(default=None, exclude_if=not_)
    """As it stood once this request had taken its share."""
    past_auto_budget: BudgetLeft | None = Field(default=None, exclude_if=not_)
    """Set if the policy would otherwise have approved it by itself."""
    limited_delegates: list[str] = Field(default_factory=list, exclude_if=not_)
    """The keys of those who were last asked only in the place of someone whose limit it is above."""

    def begin_next_stage(self, now: float) -> None:
        self.stage += 1
        self.stage_began_at = now
        self.asked = False
        self.escalated = False
        self.reminded_at = None


class Request(MutableRecord):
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
    """Its rows are not as the gateway left them. Worked out as it is read, and never stored."""

    @property
    def amount(self) -> Decimal | None:
        return None if self.intent.amount is None else Decimal(self.intent.amount)

    @property
    def amount_text(self) -> str:
        """The amount as its approvers read it. Empty if it has none."""
        return "" if self.amount is None else written(self.amount, self.intent.amount_format)

    @property
    def on_decline(self) -> tuple[Action, ...]:
        """All that a no would send."""
        return (*self.intent.on_decline, *self.ballot.undoes)

    @property
    def awaited_changes(self) -> ChangeRequest | None:
        """What its caller has been asked to change, for as long as it still can."""
        return self.ballot.changes_requested if self.state == "pending" and not self.altered else None


# Reading


_SELECT = select(
    requests,
    *stored_actions.columns(),
    select(func.count()).where(votes.c.request_id == requests.c.id).scalar_subquery().label("vote_count"),
)
_BY_ID = _SELECT.where(requests.c.id == bindparam("id"))
_BY_IDS = {on_postgres: _SELECT.where(one_of(requests.c.id, "ids", on_postgres)) for on_postgres in (False, True)}
_BY_RUN = _SELECT.where(requests.c.run_id == bindparam("run_id")).order_by(requests.c.version)
_VOTES = {
    on_postgres: select(votes).where(one_of(votes.c.request_id, "ids", on_postgres)).order_by(votes.c.position)
    for on_postgres in (False, True)
}
_VOTES_OF_RUN = select(votes).join(requests).where(requests.c.run_id == bindparam("run_id")).order_by(votes.c.position)
_ARCHIVED_PROGRESS = select(request_progress).where(request_progress.c.request_id == bindparam("id"))


def load(tx: Tx, request_id: str) -> Request:
    for row in _assemble(tx, tx.rows(_BY_ID, id=request_id)):
        return _from_row(tx, row)
    raise NotFound(message("there is no request {request}", request=request_id))


def read_ahead(tx: Tx, request_id: str) -> None:
    """For `load`."""
    tx.read_ahead(_BY_ID, id=request_id)


def latest(tx: Tx, request_id: str) -> Request:
    """`load`, without reading back what this transaction wrote. The result is not for changing."""
    return tx.saved.get(request_id) or load(tx, request_id)


def load_many(tx: Tx, request_ids: Collection[str]) -> dict[str, Request]:
    """Those of these requests that exist, by id."""
    rows = tx.rows(_BY_IDS[tx.on_postgres], ids=tx.listed(sorted(request_ids)))
    return {row["id"]: _from_row(tx, row) for row in _assemble(tx, rows)}


def read_ahead_many(tx: Tx, request_ids: Collection[str]) -> None:
    """For `load_many`."""
    if tx.on_postgres:
        tx.read_ahead(_BY_IDS[True], ids=sorted(request_ids))
        tx.read_ahead(_VOTES[True], ids=sorted(request_ids))


def read_ahead_of_run(tx: Tx, run_id: str) -> None:
    """For `of_run`."""
    tx.read_ahead(_BY_RUN, run_id=run_id)
    tx.read_ahead(_VOTES_OF_RUN, run_id=run_id)


def of_run(tx: Tx, run_id: str) -> list[Request]:
    """A run's requests, oldest first."""
    return [_from_row(tx, row) for row in _assemble(tx, tx.rows(_BY_RUN, run_id=run_id), all_of_run=run_id)]


def vote_rows(tx: Tx, request_ids: Sequence[str]) -> dict[str, list[Row]]:
    """Each request's votes as they are stored, in the order in which they were cast."""
    return _by_request(tx.rows(_VOTES[tx.on_postgres], ids=tx.listed(list(request_ids))) if request_ids else [])


def _by_request(cast_votes: list[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for row in cast_votes:
        found[row["request_id"]].append(row)
    return found


def _assemble(tx: Tx, rows: list[Row], *, all_of_run: str = "") -> list[Row]:
    """Put each request's votes, actions and progress in their places, so that a row has the shape of a `Request`."""
    has_votes = any(row["vote_count"] for row in rows)
    if has_votes and all_of_run:
        votes_by_request = _by_request(tx.rows(_VOTES_OF_RUN, run_id=all_of_run))
    else:
        votes_by_request = vote_rows(tx, sorted(row["id"] for row in rows) if has_votes else [])
    stored_actions.put_in_place(tx, rows)
    for row in rows:
        # Without the run's lock, a vote may have come since the request's row was read. That row's seal lacks it.
        row["ballot"]["votes"] = votes_by_request[row["id"]][: row["vote_count"]]
        if row["progress"] and row["progress"].get("archived"):
            archived = tx.rows(_ARCHIVED_PROGRESS, id=row["id"])
            steps = {each["operation_id"]: (each["step"], each["state"]) for each in archived}
            row["progress"]["steps"] = steps | row["progress"]["steps"]
    return rows


def _from_row(tx: Tx, row: Row) -> Request:
    request = Request.model_validate(row)
    if request.state in ACTED_ON:
        decision, answers, frozen = _digests(request, row)
        sealed = seals.digests_in(tx, request.seal)
        if sealed != [decision, answers, frozen]:
            request.altered = sealed != [decision, _answers_digest_of_schema_0002(request), frozen]
    return request


# Writing

_STORED_IF_SET = {name for name, field in Ballot.model_fields.items() if field.exclude_if}
_ADD = insert(requests)
_ADD_ACTION = insert(actions)
_ADD_VOTE = insert(votes)
_UPDATE = update(requests).where(requests.c.id == bindparam("_id"))
_IN_STATE = _UPDATE.where(requests.c.state == bindparam("_state"), requests.c.version == bindparam("_version"))
_UNEXPIRED = _IN_STATE.where(requests.c.expires_at > bindparam("_now"))
_DELETE_PARTS = [delete(table).where(table.c.request_id == bindparam("id")) for table in (votes, actions, excerpts)]


def add(tx: Tx, request: Request) -> None:
    """Store a new request, which has no votes yet."""
    stored_intent = request.intent.without_actions()
    new = _action_rows(tx, request, request.intent, stored_intent)
    request.seal = seals.make(tx, _decision_digest(request), _answers_digest(request.ballot), new.frozen_digest)
    row = {name: value for name, value in vars(request).items() if name in requests.c}
    amount = request.intent.amount
    row |= {"amount": amount, "amount_order": amount and float(amount)}  # only to search by, as no seal covers them
    row["intent"] = long_texts.pack(tx, request.run_id, stored_intent)
    row["question"] = long_texts.pack(tx, request.run_id, request.question)
    row["ballot"] = long_texts.pack(tx, request.run_id, _stored_ballot(request.ballot))
    tx.execute(_ADD, **row)
    stored_actions.add(tx, request.run_id, new)
    participants.add(tx, request.id, "requester", request.ballot.requesters)
    tx.saved[request.id] = request


def save_if_unchanged(tx: Tx, request: Request, state: RequestState, vote: Vote | None = None) -> None:
    """Save the request in this state, with a new vote if there is one. This is what consumes a request once.

    Raises Conflict unless it is still in the state in which it was read and, for a vote, open and unexpired.
    """
    all_votes = [*request.ballot.votes, vote] if vote else request.ballot.votes
    ballot = request.ballot.model_copy(update={"votes": all_votes})
    closed_at = request.closed_at or (None if state == "pending" else tx.now)
    seal = _seal_again(tx, request.model_copy(update={"state": state, "closed_at": closed_at, "ballot": ballot}))

    this = {"_id": request.id, "_version": request.version}
    stored_ballot = long_texts.pack(tx, request.run_id, _stored_ballot(ballot))
    values = {"state": state, "ballot": stored_ballot, "closed_at": closed_at, "seal": seal}
    if vote:
        changed = tx.changes(_UNEXPIRED, **this, _state="pending", _now=tx.now, **values)
    else:
        changed = tx.changes(_IN_STATE, **this, _state=request.state, **values)
    if changed != 1:
        raise Conflict(message("this request has already been answered, or has expired"))
    if vote:
        tx.execute(_ADD_VOTE, request_id=request.id, position=len(request.ballot.votes), **vars(vote))

    request.ballot.votes = all_votes
    request.state = state
    request.closed_at = closed_at
    request.seal = seal
    tx.saved[request.id] = request


def save_progress(tx: Tx, request_id: str, progress: Progress) -> None:
    tx.execute(_UPDATE, _id=request_id, progress=progress)
    tx.saved.pop(request_id, None)


def prune(tx: Tx, request: Request, placeholder: str) -> None:
    """Remove a finished request's payloads, and leave what its proof and the statistics rest on."""

    def blanked(text: str) -> str:
        return placeholder if text else ""

    def pruned(writes: Sequence[Action]) -> tuple[Action, ...]:
        kept = {"step", "operation_id", "connector", "target", "method", "undo"}
        made = (Action(**each.model_dump(include=kept), where=placeholder) for each in long_work.paced(writes))
        return tuple(made)

    def pruned_writes() -> dict[str, Any]:
        return {"actions": pruned(request.intent.actions), "on_decline": pruned(request.intent.on_decline)}

    writes = long_work.result(lambda: ("actions pruned", request.intent), pruned_writes)
    intent = request.intent.model_copy(update={"values": {"inputs": {}}, "watched": {}, **writes})
    ballot = request.ballot.model_copy(update={"also_notify": {}, "changes": [], "undoes": []})
    if ballot.changes_requested:
        ballot.changes_requested = ballot.changes_requested.model_copy(update={"note": placeholder})
    progress = request.progress and request.progress.model_copy(update={"problem": blanked(request.progress.problem)})
    stored_intent = intent.without_actions()
    tx.execute(
        _UPDATE,
        _id=request.id,
        intent=stored_intent,
        question=request.question.without_content(placeholder),
        ballot=_stored_ballot(ballot),
        progress=progress,
    )
    for statement in _DELETE_PARTS:
        tx.execute(statement, id=request.id)
    new = _action_rows(tx, request, intent, stored_intent)
    tx.execute_many(_ADD_ACTION, new.rows)  # whole, as the run's long texts go
    for position, vote in enumerate(ballot.votes):
        kept = vars(vote) | {"answer": {}, "note": blanked(vote.note)}
        tx.execute(_ADD_VOTE, request_id=request.id, position=position, **kept)


def _action_rows(tx: Tx, request: Request, intent: Intent, stored_intent: Row) -> stored_actions.NewRows:
    writes = {"actions": intent.actions, "on_decline": intent.on_decline}
    return stored_actions.new_rows(tx, request.id, stored_intent, writes, request.question)


def _stored_ballot(ballot: Ballot) -> Row:
    fields = vars(ballot).items()
    return {name: value for name, value in fields if name != "votes" and (value or name not in _STORED_IF_SET)}


# Seals. A request's has three digests: of the decision, of the answers, and of what was frozen. Seals are stored,
# so the digests name their fields one by one, and must come out the same in every release.


def can_be_proved(tx: Tx, request: Request) -> bool:
    """Whether all that a proof says of it is as it was sealed. Retention leaves that much."""
    return seals.digests_in(tx, request.seal)[:1] == [_decision_digest(request)]


def has_sealed_ballot(tx: Tx, request: Request) -> bool:
    """For a state in which `altered` is not worked out: whether the gateway put it there, with these answers."""
    return seals.digests_in(tx, request.seal)[:2] == [_decision_digest(request), _answers_digest(request.ballot)]


def seal_row(tx: Tx, row: Row) -> str:
    """A seal for the request of this row as it is now stored, which is taken on trust."""
    (whole,) = _assemble(tx, tx.rows(_BY_ID, id=row["id"]))
    return seals.make(tx, *_digests(Request.model_validate(whole), whole))


def votes_digest(cast_votes: Sequence[Vote]) -> str:
    """Covers every field of every vote."""
    facts = [
        (
            _vote_facts(vote),
            (vote.answer, vote.note, vote.nonce),
            (vote.actor.signed_in_at, vote.actor.asserted and vote.actor.asserted.external_id),
        )
        for vote in cast_votes
    ]
    return seals.digest(facts)


def _seal_again(tx: Tx, request: Request) -> str | None:
    if request.altered:  # sealing it would make the forgery ours
        return None
    frozen = (request.seal or "").rpartition(".")[2]
    return seals.make(tx, _decision_digest(request), _answers_digest(request.ballot), frozen)


def _digests(request: Request, row: Row) -> tuple[str, str, str]:
    # As stored rather than as read, so that a later release may give these records new fields.
    frozen = row.get("frozen_digest") or seals.digest(row["intent"], row["question"])
    return _decision_digest(request), _answers_digest(request.ballot), frozen


def _answers_digest(ballot: Ballot) -> str:
    of_votes = votes_digest(ballot.votes)
    asked = ballot.changes_requested
    if asked is None:
        return of_votes
    return seals.digest(of_votes, (asked.actor.principal, asked.who, asked.name, asked.seat, asked.note, asked.at))


def _decision_digest(request: Request) -> str:
    ballot = request.ballot
    intent = request.intent
    return seals.digest(
        ("request", request.id, request.run_id, request.state, request.fingerprint),
        (request.policy, intent.policy_hash, [action.operation_id for action in intent.actions]),
        (float(request.expires_at), request.closed_at and float(request.closed_at)),
        (ballot.requesters, ballot.stage, ballot.escalated, [_vote_facts(vote) for vote in ballot.votes]),
        *(["changes requested"] if ballot.changes_requested else []),
        *intent.file_digests,
        *([("amount", intent.amount)] if intent.amount else []),
    )


def _vote_facts(vote: Vote) -> tuple[Any, ...]:
    actor = vote.actor
    return (
        (actor.principal, actor.via, actor.credential, actor.signed_in_with),
        actor.asserted and (actor.asserted.system, actor.asserted.account),
        (vote.who, vote.name, vote.seat, vote.basis, vote.stage, vote.approved, float(vote.at)),
    )


def _answers_digest_of_schema_0002(request: Request) -> str:
    return seals.digest([(vote.answer, vote.note) for vote in request.ballot.votes])
