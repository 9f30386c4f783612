"""Deliveries: where a request's card goes, what it shows, and the job that posts and redraws it."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import structlog
from pydantic import Field
from sqlalchemy import bindparam, exists, insert, select, text, union, update

from nodgate_engine.approvals import external_resume, redaction, tokens
from nodgate_engine.approvals import requests as approval_requests
from nodgate_engine.approvals.actions import readable
from nodgate_engine.approvals.approvers import votes_needed
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request, Vote
from nodgate_engine.cards import Card, Choice, Progress, Purpose, ShownVote
from nodgate_engine.errors import Conflict, NotFound, NotYet, TryLater, Undeliverable
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job
from nodgate_engine.jobs.worker import backoff
from nodgate_engine.keys import SigningKey
from nodgate_engine.messages import message
from nodgate_engine.people import Actor, platform_of
from nodgate_engine.ports import CardPlace, Channel
from nodgate_engine.store import Store, Tx, tables
from nodgate_engine.store.tables import deliveries, requests
from nodgate_engine.store.transaction import one_of
from nodgate_engine.values import Changing, dump_json

CARD_JOB = "card"


_INSERT = insert(deliveries)
_LOAD_ONE = select(deliveries).where(deliveries.c.id == bindparam("id"))
_OF_REQUEST = select(deliveries).where(deliveries.c.request_id == bindparam("request_id"))
_SAVE = update(deliveries).where(deliveries.c.id == bindparam("_id"))
_ENQUEUE = (
    "INSERT INTO work (kind, subject, lane, due_at, attempts)"  # noqa: S608 - only constants are joined
    f" SELECT '{CARD_JOB}', id, address, :due_at, 0 FROM deliveries WHERE request_id "
)

_log = structlog.get_logger()

_MOST_TRIES_ONCE_CLOSED = 50

_COPY, _WORK = tables.deliveries.c, tables.work.c
# Each half has an index; a search of every copy for a problem would not.
_IDS = union(
    select(_COPY.id).where(text("state = 'failed'")),
    select(_COPY.id).where(
        _COPY.id.in_(select(_WORK.subject).where(_WORK.kind == CARD_JOB)), _COPY.problem.is_not(None)
    ),
).subquery()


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
        queue.enqueue(tx, CARD_JOB, delivery.id, lane=delivery.address)


def load(tx: Tx, delivery_id: str) -> Delivery | None:
    row = tx.row(_LOAD_ONE, id=delivery_id)
    return Delivery.model_validate(row) if row else None


def of_request(tx: Tx, request_id: str) -> list[Delivery]:
    return [Delivery.model_validate(row) for row in tx.rows(_OF_REQUEST, request_id=request_id)]


def save(tx: Tx, delivery: Delivery) -> None:
    tx.execute(_SAVE, _id=delivery.id, state=delivery.state, memo=delivery.memo, problem=delivery.problem)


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
    if delivery and (own_message := ballot.also_notify.get(delivery.address)):
        question = question.model_copy(update={"evidence": own_message})
    card = Card(
        request_id=request.id,
        run_id=request.run_id,
        fingerprint=request.fingerprint,
        expires_at=request.expires_at,
        question=question,
        actions=readable(request.intent, request.intent.actions),
        on_decline=readable(request.intent, request.on_decline),
        state=request.state,
        stage=current.all_stages[ballot.stage].name if current else "",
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
    return redaction.masked(rules, card)


def _note(request: Request, vote: Vote) -> str:
    """Later approvers agree to the first one's values, so they must see them."""
    sets_terms = request.state == "pending" and vote is request.ballot.votes[0]
    terms = request.question.terms(vote.answer) if sets_terms else {}
    return "; ".join(filter(None, [*(f"{name} = {dump_json(value)}" for name, value in terms.items()), vote.note]))


_BY_IDS = {
    on_postgres: select(deliveries).where(one_of(deliveries.c.id, "ids", on_postgres)) for on_postgres in (False, True)
}


def load_for_jobs(tx: Tx, rules: Rules, jobs: Sequence[Job]) -> list[tuple[Delivery, Request, Rules]]:
    """For all the jobs at once, as the claim holds their rows, which a tap may be waiting to update."""
    ids = [job.subject for job in jobs]
    found = {row["id"]: Delivery.model_validate(row) for row in tx.rows(_BY_IDS[tx.on_postgres], ids=tx.listed(ids))}
    asked = approval_requests.load_many(tx, {delivery.request_id for delivery in found.values()})
    if any(request.state == "pending" for request in asked.values()):
        rules = external_resume.in_force(tx, rules)
    return [(found[each], asked[found[each].request_id], rules) for each in ids]


async def post(
    store: Store,
    channels: Mapping[str, Channel],
    keys: Sequence[SigningKey],
    job: Job,
    loaded: tuple[Delivery, Request, Rules],
) -> None:
    before, request, rules = loaded
    delivery = before.model_copy(update={"memo": dict(before.memo)})
    card = draw(rules, keys, request, delivery, store.clock())
    copy = CardPlace(delivery.id, delivery.address, delivery.created_at, delivery.memo, retried=job.attempts > 1)
    wait = None
    try:
        if platform_of(delivery.address) not in channels:
            raise Undeliverable(f"`{platform_of(delivery.address)}` is not in the configuration")
        due = card.settled or delivery.purpose != "result"
        if due and await channels[platform_of(delivery.address)].show(card, copy):
            delivery.state, delivery.problem = "posted", None
    except NotYet as early:
        wait = early.after
    except TryLater as busy:
        delivery.problem = str(busy)
        if request.state == "pending" or busy.after or job.attempts < _MOST_TRIES_ONCE_CLOSED:
            wait = busy.after or backoff(job.attempts)
        else:
            delivery.state = "failed"
    except Undeliverable as refusal:
        delivery.state, delivery.problem = "failed", str(refusal)
    if delivery.problem:
        _log.warning("card.not_delivered", run=request.run_id, to=delivery.address, problem=delivery.problem)

    def record(tx: Tx) -> None:
        if wait is None:
            queue.finish(tx, job)
        else:
            queue.release(tx, job, tx.now + wait)
        if delivery != before:
            save(tx, delivery)
        if delivery.state != before.state:
            details = {"request": request.id, "to": delivery.address, "problem": delivery.problem}
            tx.audit(f"card.{delivery.state}", request.run_id, **details)

    await store.write(record)


@dataclass(frozen=True)
class Undelivered:
    delivery: Delivery
    request: Request
    retrying: bool


def list_undelivered(tx: Tx, *, skip: int, most: int) -> list[Undelivered]:
    ids = tx.execute(select(_IDS.c.id).order_by(_IDS.c.id.desc()).offset(skip).limit(most)).scalars().all()
    queued = set(tx.execute(select(_WORK.subject).where(_WORK.kind == CARD_JOB, _WORK.subject.in_(ids))).scalars())
    copies = filter(None, (load(tx, each) for each in ids))
    return [Undelivered(copy, approval_requests.load(tx, copy.request_id), copy.id in queued) for copy in copies]


def try_again(tx: Tx, actor: Actor, delivery_id: str) -> None:
    copy = load(tx, delivery_id)
    if copy is None:
        raise NotFound(message("there is no card {card}", card=delivery_id))
    if copy.problem is None:
        raise Conflict(message("this card has been delivered in the meantime"))
    queue.enqueue(tx, CARD_JOB, copy.id, lane=copy.address)
    run_id = approval_requests.load(tx, copy.request_id).run_id
    tx.audit("card.retried", run_id, actor=actor, request=copy.request_id, to=copy.address)
