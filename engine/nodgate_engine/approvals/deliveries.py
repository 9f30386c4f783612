"""A delivery is one card in one place. This says what each shows, and has the job that posts and redraws it."""

import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import structlog
from pydantic import Field
from sqlalchemy import ColumnElement, bindparam, exists, insert, select, text, true, union, update

from nodgate_engine.approvals import (
    card_names,
    editing,
    external_resume,
    paused_cards,
    real_values,
    redaction,
    requests,
    suspensions,
    tokens,
)
from nodgate_engine.approvals.approvers import votes_needed
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import ChangeRequest, Request, Vote
from nodgate_engine.cards import Card, ChangesRequested, Choice, Progress, Purpose, ShownVote
from nodgate_engine.errors import Conflict, NotFound, NotYet, TryLater, Undeliverable
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job, Lane
from nodgate_engine.jobs.worker import backoff
from nodgate_engine.keys import SigningKey
from nodgate_engine.messages import message
from nodgate_engine.people import Actor, platform_of
from nodgate_engine.ports import CardPlace, Channel
from nodgate_engine.store import Store, Tx, tables
from nodgate_engine.store.tables import deliveries, work
from nodgate_engine.store.transaction import one_of
from nodgate_engine.values import Changing, dump_json

_log = structlog.get_logger()

CARD_JOB = "card"
_MOST_TRIES_ONCE_CLOSED = 50


class Delivery(Changing):
    id: str
    request_id: str
    address: str
    personal: bool
    """Sent to one account, whose tap alone it accepts."""
    purpose: Purpose
    state: Literal["queued", "posted", "failed"] = "queued"
    memo: dict[str, Any] = Field(default_factory=dict)
    """The channel's own notes, such as message ids."""
    problem: str | None = None
    created_at: float


_INSERT = insert(deliveries)
_BY_ID = select(deliveries).where(deliveries.c.id == bindparam("id"))
_BY_IDS = {
    on_postgres: select(deliveries).where(one_of(deliveries.c.id, "ids", on_postgres)) for on_postgres in (False, True)
}
_BY_REQUEST = select(deliveries).where(deliveries.c.request_id == bindparam("request_id"))
_SAVE = update(deliveries).where(deliveries.c.id == bindparam("_id"))
_ENQUEUE = (
    "INSERT INTO work (kind, subject, lane, due_at, attempts)"  # noqa: S608 - only constants are joined
    f" SELECT '{CARD_JOB}', id, address, :due_at, 0 FROM deliveries WHERE request_id "
)
_REDRAW = text(_ENQUEUE + "= :request_id" + queue.ON_CONFLICT)
_REDRAW_OPEN = text(_ENQUEUE + "IN (SELECT id FROM requests WHERE state = 'pending')" + queue.ON_CONFLICT)  # noqa: S608
_OPEN_UNDER = "IN (SELECT id FROM requests WHERE state = 'pending' AND policy = :policy)"
_REDRAW_UNDER = text(_ENQUEUE + _OPEN_UNDER + queue.ON_CONFLICT)


def add(tx: Tx, request: Request, purpose: Purpose, places: Iterable[str], accounts: Iterable[str] = ()) -> None:
    """Queue the request's card for these shared places and personal accounts."""
    is_personal = dict.fromkeys(places, False) | dict.fromkeys(accounts, True)
    made = [
        Delivery(
            id=f"{request.id}-{secrets.token_hex(6)}",
            request_id=request.id,
            address=address,
            personal=personal,
            purpose=purpose,
            created_at=tx.now,
        )
        for address, personal in is_personal.items()
        if not suspensions.current(tx).account(address)
    ]
    tx.execute_many(_INSERT, [vars(delivery) for delivery in made])
    for delivery in made:
        _enqueue(tx, delivery)


def load(tx: Tx, delivery_id: str) -> Delivery | None:
    row = tx.row(_BY_ID, id=delivery_id)
    return Delivery.model_validate(row) if row else None


def of_request(tx: Tx, request_id: str) -> list[Delivery]:
    return [Delivery.model_validate(row) for row in tx.rows(_BY_REQUEST, request_id=request_id)]


def save(tx: Tx, delivery: Delivery) -> None:
    tx.execute(_SAVE, _id=delivery.id, state=delivery.state, memo=delivery.memo, problem=delivery.problem)


def redraw(tx: Tx, request_id: str, *, after: float = 0.0) -> None:
    """Have all the cards of a request drawn again, in so many seconds."""
    if tx.changes(_REDRAW, request_id=request_id, due_at=tx.now + after):
        tx.work_due(tx.now + after)


def redraw_open(tx: Tx, policies: Iterable[str] | None = None) -> None:
    """Have the cards of all open requests drawn again, or of those under these policies."""
    if policies is None:
        tx.changes(_REDRAW_OPEN, due_at=tx.now)
    else:
        tx.execute_many(_REDRAW_UNDER, [{"policy": name, "due_at": tx.now} for name in policies])
    tx.work_due(tx.now)


def _enqueue(tx: Tx, delivery: Delivery) -> None:
    queue.enqueue(tx, CARD_JOB, delivery.id, lane=Lane.parse(delivery.address))


# What a card shows


def draw(
    rules: Rules,
    keys: Sequence[SigningKey],
    request: Request,
    delivery: Delivery | None,
    now: float,
    calls: real_values.Calls | None = None,
) -> Card:
    """The card as our record has it. It gets fresh tokens if a tap on this delivery could decide.

    `calls` are from `real_values.load`, for a card that may be settled.
    """
    ballot = request.ballot
    question = request.question
    if delivery and (own_message := ballot.also_notify.get(delivery.address)):
        question = question.with_own_message(own_message)
    policy = rules.policies.get(request.policy)
    if policy and policy.hash != request.intent.policy_hash:
        policy = None  # its stages are not those that were asked
    reader = rules.identify(delivery.address) if delivery and delivery.personal else None
    card = Card(
        request_id=request.id,
        run_id=request.run_id,
        fingerprint=request.fingerprint,
        expires_at=request.expires_at,
        question=question,
        actions=real_values.filled(request, request.intent.actions, calls or {}),
        on_decline=real_values.filled(request, request.on_decline, calls or {}),
        state=request.state,
        stage=policy.all_stages[ballot.stage].name if policy else "",
        needed=votes_needed(policy, ballot, ballot.stage) if policy else 1,
        votes=tuple(_shown(rules, request, vote) for vote in ballot.votes),
        changes_requested=shown_change_request(rules, ballot.changes_requested) if ballot.changes_requested else None,
        revised=request.state == "superseded" and ballot.edited,
        edit="none" if ballot.changes_requested else editing.offer(rules, request, reader),
        last_vote_at={vote.actor.via: vote.at for vote in ballot.votes},
        progress=(request.progress or Progress()) if request.state == "approved" else None,
        problem=ballot.problem,
        purpose=delivery.purpose if delivery else "ask",
        link=f"{rules.console_url}/requests/{request.id}",
        tokens=_fresh_tokens(rules, keys, request, delivery, now) if delivery else {},
    )
    return redaction.masked(rules, card_names.named(rules, request, card))


def _fresh_tokens(
    rules: Rules, keys: Sequence[SigningKey], request: Request, delivery: Delivery, now: float
) -> dict[Choice, str]:
    if request.state != "pending" or request.altered or not rules.chat_decides(request.policy):
        return {}
    choices: tuple[Choice, ...] = ("approve", "reject", "respond") if request.question.is_approval else ("respond",)
    if request.ballot.changes_requested:
        choices = ("reject", "respond") if request.question.is_approval else ()  # a no may need its form
    return {choice: tokens.mint(keys, request, delivery.id, choice, now) for choice in choices}


def shown_change_request(rules: Rules, asked: ChangeRequest) -> ChangesRequested:
    return ChangesRequested(by=asked.name, note=asked.note, on_behalf_of=_grantor(rules, asked))


def _grantor(rules: Rules, answer: Vote | ChangeRequest) -> str:
    """The name of the person whose delegated vote was used, if one was."""
    return "" if answer.seat == answer.who else rules.identify(answer.seat).name


def _shown(rules: Rules, request: Request, vote: Vote) -> ShownVote:
    notes = [vote.note] if vote.note else []
    # Later approvers agree to the first one's values, so they must see them.
    if request.state == "pending" and vote is request.ballot.votes[0]:
        terms = request.question.terms(vote.answer)
        notes = [f"{name} = {dump_json(value)}" for name, value in terms.items()] + notes
    return ShownVote(
        by=vote.name,
        approved=vote.approved,
        note="; ".join(notes),
        automatic=vote.actor.kind == "policy",
    )


# The job that posts a card, or brings it up to date


class CardJob(NamedTuple):
    """What the job works from, read as it is claimed."""

    delivery: Delivery
    request: Request
    rules: Rules
    calls: real_values.Calls
    is_held: bool


def load_for_jobs(tx: Tx, rules: Rules, jobs: Sequence[Job]) -> list[CardJob]:
    """For all the jobs at once, as the claim holds their rows, which a tap may be waiting to update."""
    ids = [job.subject for job in jobs]
    found = {row["id"]: Delivery.model_validate(row) for row in tx.rows(_BY_IDS[tx.on_postgres], ids=tx.listed(ids))}
    asked = requests.load_many(tx, {delivery.request_id for delivery in found.values()})
    if any(request.state == "pending" for request in asked.values()):
        rules = external_resume.in_force(tx, rules)
    calls = {request.id: real_values.load(tx, request) for request in asked.values()}
    card_names.recall(tx, rules, asked.values())
    in_order = (found[each] for each in ids)
    held = {request.id for request in asked.values() if paused_cards.is_held(tx, request)}
    return [
        CardJob(each, asked[each.request_id], rules, calls[each.request_id], each.request_id in held)
        for each in in_order
    ]


async def post(
    store: Store, channels: Mapping[str, Channel], keys: Sequence[SigningKey], job: Job, loaded: CardJob
) -> None:
    """Show the card on its platform, and record how that went."""
    before, request, rules, calls, is_held = loaded
    delivery = before.model_copy(update={"memo": dict(before.memo)})
    card = paused_cards.marked(draw(rules, keys, request, delivery, store.clock(), calls), held=is_held)
    retry_after = await _show(channels, card, delivery, job.attempts)
    if delivery.problem:
        _log.warning("card.not_delivered", run=request.run_id, to=delivery.address, problem=delivery.problem)

    def record(tx: Tx) -> None:
        if retry_after is None:
            queue.finish(tx, job)
        else:
            queue.release(tx, job, tx.now + retry_after)
        if delivery != before:
            save(tx, delivery)
        if delivery.state != before.state:
            details = {"request": request.id, "to": delivery.address, "problem": delivery.problem}
            tx.audit(f"card.{delivery.state}", request.run_id, **details)

    await store.write(record)


async def _show(channels: Mapping[str, Channel], card: Card, delivery: Delivery, attempts: int) -> float | None:
    """Notes the outcome in `delivery`. Returns the seconds until the next try, if there should be one."""
    platform = platform_of(delivery.address)
    place = CardPlace(delivery.id, delivery.address, delivery.created_at, delivery.memo, retried=attempts > 1)
    try:
        if platform not in channels:
            raise Undeliverable(f"`{platform}` is not in the configuration")
        is_sent_back = card.state == "pending" and card.changes_requested is not None
        awaits_result = delivery.purpose == "result" and not card.settled and not is_sent_back
        if not awaits_result and await channels[platform].show(card, place):
            delivery.state = "posted"
            delivery.problem = None
    except NotYet as early:
        return early.after
    except TryLater as busy:
        delivery.problem = str(busy)
        if card.state == "pending" or busy.after or attempts < _MOST_TRIES_ONCE_CLOSED:
            return busy.after or backoff(attempts)
        delivery.state = "failed"
    except Undeliverable as refusal:
        delivery.state = "failed"
        delivery.problem = str(refusal)
    return None


# Deliveries that a platform has refused, or has not taken yet


@dataclass(frozen=True)
class Undelivered:
    delivery: Delivery
    request: Request
    retrying: bool


_QUEUED = select(work.c.subject).where(work.c.kind == CARD_JOB)
# Each half has an index; a search of every delivery for a problem would not.
_UNDELIVERED = union(
    select(deliveries.c.id).where(text("state = 'failed'")),
    select(deliveries.c.id).where(deliveries.c.id.in_(_QUEUED), deliveries.c.problem.is_not(None)),
).subquery()


def list_undelivered(tx: Tx, *, skip: int, most: int, teams: Collection[str] | None = None) -> list[Undelivered]:
    """One page of them, the newest first. With `teams`, only theirs."""
    page = (
        select(_UNDELIVERED.c.id)
        .where(_belongs_to(_UNDELIVERED.c.id, teams))
        .order_by(_UNDELIVERED.c.id.desc())
        .offset(skip)
        .limit(most)
    )
    ids = tx.execute(page).scalars().all()
    queued = set(tx.execute(_QUEUED.where(work.c.subject.in_(ids))).scalars())
    found = filter(None, (load(tx, each) for each in ids))
    return [Undelivered(each, requests.load(tx, each.request_id), retrying=each.id in queued) for each in found]


def try_again(tx: Tx, actor: Actor, delivery_id: str, teams: Collection[str] | None = None) -> None:
    """Queue one of them again, at the word of an admin of these teams."""
    delivery = load(tx, delivery_id)
    if delivery is None or not tx.execute(select(_belongs_to(delivery_id, teams))).scalar():
        raise NotFound(message("there is no card {card}", card=delivery_id))
    if delivery.problem is None:
        raise Conflict(message("this card has been delivered in the meantime"))
    _enqueue(tx, delivery)
    run_id = requests.load(tx, delivery.request_id).run_id
    tx.audit("card.retried", run_id, actor=actor, request=delivery.request_id, to=delivery.address)


def _belongs_to(delivery_id: ColumnElement[str] | str, teams: Collection[str] | None) -> ColumnElement[bool]:
    if teams is None:
        return true()
    cards = deliveries.alias("cards")
    with_run = cards.join(tables.requests, tables.requests.c.id == cards.c.request_id).join(tables.runs)
    return exists().select_from(with_run).where(cards.c.id == delivery_id, tables.runs.c.team.in_(teams))


def retry_failed(tx: Tx) -> None:
    """Queue the failed cards of open requests again. For a restart, which often follows a fix to the set-up."""
    is_open = exists().where(tables.requests.c.id == deliveries.c.request_id, tables.requests.c.state == "pending")
    for row in tx.rows(select(deliveries).where(deliveries.c.state == "failed", is_open)):
        _enqueue(tx, Delivery.model_validate(row))
