"""The copies of a request's card: where each goes, and the card that each should show now."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import bindparam, exists, insert, select, text, update

from nodgate_engine.approvals import secrecy, tokens
from nodgate_engine.approvals.electorate import votes_needed
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request, Vote
from nodgate_engine.approvals.shown_actions import readable
from nodgate_engine.cards import Card, Choice, Progress, Purpose, ShownVote
from nodgate_engine.keys import SigningKey
from nodgate_engine.store import Tx, queue
from nodgate_engine.store.tables import deliveries, requests
from nodgate_engine.values import Changing, dump_json

CARD_JOB = "card"


class Delivery(Changing):
    id: str
    request_id: str
    address: str
    personal: bool
    """Sent to one account, whose tap alone it accepts."""
    purpose: Purpose
    state: Literal["queued", "posted", "failed"] = "queued"
    memo: dict[str, Any] = Field(default_factory=dict)
    problem: str | None = None
    created_at: float


_INSERT = insert(deliveries)
_LOAD = select(deliveries).where(deliveries.c.id == bindparam("id"))
_OF_REQUEST = select(deliveries).where(deliveries.c.request_id == bindparam("request_id"))
_SAVE = update(deliveries).where(deliveries.c.id == bindparam("_id"))
_ENQUEUE = (
    "INSERT INTO work (kind, subject, lane, due_at, attempts)"  # noqa: S608 - only constants are joined
    f" SELECT '{CARD_JOB}', id, address, :due_at, 0 FROM deliveries WHERE request_id "
)
_REDRAW = text(_ENQUEUE + "= :request_id" + queue.ON_CONFLICT)
_REDRAW_OPEN = text(_ENQUEUE + "IN (SELECT id FROM requests WHERE state = 'pending')" + queue.ON_CONFLICT)  # noqa: S608


def add(tx: Tx, request: Request, purpose: Purpose, places: Iterable[str], accounts: Iterable[str] = ()) -> None:
    addresses = dict.fromkeys(places, False) | dict.fromkeys(accounts, True)
    made = [
        Delivery(
            id=f"{request.id}-{secrets.token_hex(6)}",
            request_id=request.id,
            address=address,
            personal=personal,
            purpose=purpose,
            created_at=tx.now,
        )
        for address, personal in addresses.items()
    ]
    tx.execute_many(_INSERT, [vars(delivery) for delivery in made])
    for delivery in made:
        tx.saved[delivery.id] = delivery
        queue.offer(tx, CARD_JOB, delivery.id, lane=delivery.address)


def load(tx: Tx, delivery_id: str) -> Delivery | None:
    row = tx.row(_LOAD, id=delivery_id)
    return Delivery.model_validate(row) if row else None


def of_request(tx: Tx, request_id: str) -> list[Delivery]:
    return [Delivery.model_validate(row) for row in tx.rows(_OF_REQUEST, request_id=request_id)]


def save(tx: Tx, delivery: Delivery) -> None:
    tx.execute(_SAVE, _id=delivery.id, state=delivery.state, memo=delivery.memo, problem=delivery.problem)
    tx.saved[delivery.id] = delivery


def redraw(tx: Tx, request_id: str, *, after: float = 0.0) -> None:
    tx.execute(_REDRAW, request_id=request_id, due_at=tx.now + after)
    tx.work_due(tx.now + after)


def redraw_open(tx: Tx) -> None:
    if tx.changes(_REDRAW_OPEN, due_at=tx.now):
        tx.work_due(tx.now)


def retry_failed(tx: Tx) -> None:
    """A restart often follows a fix to the set-up, so open requests get another try at their lost cards."""
    is_open = exists().where(requests.c.id == deliveries.c.request_id, requests.c.state == "pending")
    lost = select(deliveries).where(deliveries.c.state == "failed", is_open)
    for row in tx.rows(lost):
        queue.enqueue(tx, CARD_JOB, row["id"], lane=row["address"])


def draw(rules: Rules, keys: Sequence[SigningKey], request: Request, delivery: Delivery | None, now: float) -> Card:
    """The card as our record has it. It gets fresh tokens if a tap on this copy could decide."""
    ballot, question = request.ballot, request.question
    policy = rules.policies.get(request.policy)
    current = policy if policy and policy.hash == request.intent.policy_hash else None
    minted: dict[Choice, str] = {}
    if delivery and request.state == "pending" and not request.altered and rules.chat_decides(request.policy):
        choices: tuple[Choice, ...] = ("approve", "reject", "respond") if question.is_approval else ("respond",)
        minted = {choice: tokens.mint(keys, request, delivery.id, choice, now) for choice in choices}
    if delivery and (message := ballot.also_notify.get(delivery.address)):
        question = question.model_copy(update={"evidence": message})
    card = Card(
        request_id=request.id,
        run_id=request.run_id,
        fingerprint=request.fingerprint,
        expires_at=request.expires_at,
        question=question,
        actions=readable(request.intent, request.intent.actions),
        on_decline=readable(request.intent, request.on_decline),
        state=request.state,
        stage=current.ladder[ballot.stage].name if current else "",
        needed=votes_needed(current, ballot, ballot.stage) if current else 1,
        votes=tuple(
            ShownVote(
                by=vote.name, approved=vote.approved, note=_note(request, vote), automatic=vote.actor.via == "policy"
            )
            for vote in ballot.votes
        ),
        last_vote_at={vote.actor.via: vote.at for vote in ballot.votes},
        progress=(request.progress or Progress()) if request.state == "approved" else None,
        problem=ballot.problem,
        purpose=delivery.purpose if delivery else "ask",
        link=f"{rules.console_url}/requests/{request.id}",
        tokens=minted,
    )
    return secrecy.masked(rules, card)


def _note(request: Request, vote: Vote) -> str:
    """Later approvers agree to the first one's values, so they must see them."""
    sets_terms = request.state == "pending" and vote is request.ballot.votes[0]
    terms = request.question.terms(vote.answer) if sets_terms else {}
    return "; ".join(filter(None, [*(f"{name} = {dump_json(value)}" for name, value in terms.items()), vote.note]))
