"""A delivery is one card in one place. This says what each shows; `card_jobs.py` posts and redraws it."""

import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, bindparam, exists, insert, select, text, true, union, update

from nodgate_engine import long_work
from nodgate_engine.approvals import (
    card_amounts,
    card_names,
    editing,
    real_values,
    redaction,
    requests,
    suspensions,
    tokens,
)
from nodgate_engine.approvals.approvers import votes_needed
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import ChangeRequest, Request, Vote
from nodgate_engine.cards import Action, Card, ChangesRequested, Choice, Progress, Purpose, ShownVote
from nodgate_engine.errors import Conflict, NotFound
from nodgate_engine.floods import records as floods
from nodgate_engine.floods.jobs import CHANGE_JOB
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Lane
from nodgate_engine.keys import SigningKey
from nodgate_engine.messages import message
from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, tables
from nodgate_engine.store.tables import deliveries, work
from nodgate_engine.values import MutableRecord

CARD_JOB = "card"


class Delivery(MutableRecord):
    id: str
    request_id: str
    address: str
    personal: bool
    """Sent to one account, whose tap alone it accepts."""
    purpose: Purpose
    state: Literal["queued", "posted", "failed", "folded"] = "queued"
    """`folded`: a flood's card stands for it."""
    memo: dict[str, Any] = Field(default_factory=dict)
    """The channel's own notes, such as message ids."""
    problem: str | None = None
    created_at: float


_INSERT = insert(deliveries)
_BY_ID = select(deliveries).where(deliveries.c.id == bindparam("id"))
_BY_REQUEST = select(deliveries).where(deliveries.c.request_id == bindparam("request_id"))
_SAVE = update(deliveries).where(deliveries.c.id == bindparam("_id"))
# Each caller has a lane of its own to an address, so that no worker holds another's card behind its backlog.
_ENQUEUE = f"""
    INSERT INTO work (kind, subject, lane, due_at, attempts)
    SELECT DISTINCT
        CASE deliveries.state WHEN 'folded' THEN '{CHANGE_JOB}' ELSE '{CARD_JOB}' END,
        CASE deliveries.state WHEN 'folded' THEN request_id ELSE deliveries.id END,
        CASE deliveries.state WHEN 'folded' THEN '{CHANGE_JOB}' ELSE address || ' ' || coalesce(started_by, '') END,
        CAST(:due_at AS DOUBLE PRECISION),
        0
    FROM deliveries JOIN requests ON requests.id = request_id
    LEFT JOIN runs ON runs.id = run_id -- a new run's own row is written last
"""  # noqa: S608 - only constants are joined
_REDRAW = text(f"{_ENQUEUE} WHERE request_id = :request_id {queue.ON_CONFLICT}")
_OPEN = "requests.state = 'pending' AND deliveries.state <> 'folded'"
_REDRAW_OPEN = text(f"{_ENQUEUE} WHERE {_OPEN} {queue.ON_CONFLICT}")
_REDRAW_UNDER = text(f"{_ENQUEUE} WHERE {_OPEN} AND policy = :policy {queue.ON_CONFLICT}")
_RETRY_FAILED = text(f"{_ENQUEUE} WHERE deliveries.state = 'failed' AND requests.state = 'pending' {queue.ON_CONFLICT}")


def send(
    tx: Tx, rules: Rules, request: Request, purpose: Purpose, places: Iterable[str], accounts: Iterable[str] = ()
) -> None:
    """Queue the request's card for these shared places and personal accounts. Past its caller's limit, fold it."""
    made = _made(tx, request, purpose, places, accounts)
    for delivery in sorted(made, key=lambda each: each.address):  # the order in which windows are locked
        source = source_of(rules, request, delivery.address, purpose)
        if flood_id := floods.fold(tx, source, request.id, rules.cards_per_minute):
            delivery.state = "folded"
            tx.audit("card.folded", request.run_id, request=request.id, to=delivery.address, flood=flood_id)
    _store(tx, request, made)


def add(tx: Tx, request: Request, purpose: Purpose, places: Iterable[str], accounts: Iterable[str] = ()) -> None:
    """As `send`, for a card that someone has asked for, and that is therefore never folded."""
    _store(tx, request, _made(tx, request, purpose, places, accounts))


def source_of(rules: Rules, request: Request, address: str, purpose: Purpose) -> floods.Source:
    return floods.Source(address, request.question.requester, rules.teams.of_policy(request.policy), purpose)


def _made(tx: Tx, request: Request, purpose: Purpose, places: Iterable[str], accounts: Iterable[str]) -> list[Delivery]:
    is_personal = dict.fromkeys(places, False) | dict.fromkeys(accounts, True)
    return [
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


def _store(tx: Tx, request: Request, made: Sequence[Delivery]) -> None:
    tx.execute_many(_INSERT, [vars(delivery) for delivery in made])
    for delivery in made:
        if delivery.state != "folded":
            _enqueue(tx, delivery, request.question.requester)


def load(tx: Tx, delivery_id: str) -> Delivery | None:
    row = tx.row(_BY_ID, id=delivery_id)
    return Delivery.model_validate(row) if row else None


def request_id_of(delivery_id: str) -> str:
    return delivery_id.rpartition("-")[0]


def read_ahead(tx: Tx, delivery_id: str) -> None:
    """For `load`."""
    tx.read_ahead(_BY_ID, id=delivery_id)


def of_request(tx: Tx, request_id: str) -> list[Delivery]:
    return [Delivery.model_validate(row) for row in tx.rows(_BY_REQUEST, request_id=request_id)]


def save(tx: Tx, delivery: Delivery) -> None:
    tx.execute(_SAVE, _id=delivery.id, state=delivery.state, memo=delivery.memo, problem=delivery.problem)


def redraw(tx: Tx, request_id: str, *, after: float = 0.0) -> None:
    """Have all the cards of a request drawn again, in so many seconds."""
    tx.execute(_REDRAW, request_id=request_id, due_at=tx.now + after)
    tx.work_due(tx.now + after)


def redraw_open(tx: Tx, policies: Iterable[str] | None = None) -> None:
    """Have the cards of all open requests drawn again, or of those under these policies."""
    if policies is None:
        tx.changes(_REDRAW_OPEN, due_at=tx.now)
    else:
        tx.execute_many(_REDRAW_UNDER, [{"policy": name, "due_at": tx.now} for name in policies])
    tx.work_due(tx.now)


def look_again_by(tx: Tx, delivery: Delivery, caller: str, at: float) -> None:
    queue.enqueue_by(tx, CARD_JOB, delivery.id, lane=_lane(delivery, caller), at=at)


def _enqueue(tx: Tx, delivery: Delivery, caller: str) -> None:
    queue.enqueue(tx, CARD_JOB, delivery.id, lane=_lane(delivery, caller))


def _lane(delivery: Delivery, caller: str) -> Lane:
    return Lane.parse(f"{delivery.address} {caller}")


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
    actions, on_decline = _shown_actions(rules, request, calls or {})
    card = Card(
        request_id=request.id,
        run_id=request.run_id,
        fingerprint=request.fingerprint,
        expires_at=request.expires_at,
        question=question,
        actions=actions,
        on_decline=on_decline,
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
    card = card_amounts.with_amount(rules, request, card, reader)
    return redaction.masked_but_for_actions(rules, card_names.named(rules, request, card))


def _shown_actions(rules: Rules, request: Request, calls: real_values.Calls) -> list[tuple[Action, ...]]:
    """Those of a yes and those of a no, filled in, named and masked."""

    def shown(actions: Sequence[Action]) -> tuple[Action, ...]:
        filled = real_values.filled(request, actions, calls) if actions else ()
        return redaction.masked_actions(rules, [card_names.named_action(rules, action) for action in filled])

    answer = (request.state, request.ballot.votes) if calls else None
    return long_work.result(
        lambda: ("actions shown", rules.redact, rules.people, request.intent, request.on_decline, calls, answer),
        lambda: [shown(request.intent.actions), shown(request.on_decline)],
    )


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
    # Later approvers agree to the first one's values, so they must see them.
    is_binding = request.state == "pending" and vote is request.ballot.votes[0]
    terms = request.question.terms(vote.answer) if is_binding else {}
    return ShownVote(
        by=vote.name,
        approved=vote.approved,
        note="" if vote.note in terms.values() else vote.note,
        terms=terms,
        automatic=vote.actor.kind == "policy",
    )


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
    request = requests.load(tx, delivery.request_id)
    _enqueue(tx, delivery, request.question.requester)
    floods.retry_failed(tx, delivery.address)
    tx.audit("card.retried", request.run_id, actor=actor, request=delivery.request_id, to=delivery.address)


def _belongs_to(delivery_id: ColumnElement[str] | str, teams: Collection[str] | None) -> ColumnElement[bool]:
    if teams is None:
        return true()
    cards = deliveries.alias("cards")
    with_run = cards.join(tables.requests, tables.requests.c.id == cards.c.request_id).join(tables.runs)
    return exists().select_from(with_run).where(cards.c.id == delivery_id, tables.runs.c.team.in_(teams))


def retry_failed(tx: Tx) -> None:
    """Queue the failed cards of open requests again. For a restart, which often follows a fix to the set-up."""
    if tx.changes(_RETRY_FAILED, due_at=tx.now):
        tx.work_due(tx.now)
    floods.retry_failed(tx)
