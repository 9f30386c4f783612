"""The job that posts a card, or brings it up to date."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import structlog
from sqlalchemy import select

from nodgate_engine.approvals import (
    card_names,
    deliveries,
    external_resume,
    large_cards,
    paused_cards,
    real_values,
    requests,
    suspensions,
)
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Card
from nodgate_engine.floods import records as floods
from nodgate_engine.jobs import chat_calls, lines
from nodgate_engine.jobs.card_life import CardLife
from nodgate_engine.jobs.chat_calls import CallerShare, ChatCalls, Outcome
from nodgate_engine.jobs.lines import LineStatus, Ticket
from nodgate_engine.jobs.queue import Job
from nodgate_engine.jobs.shares import Need
from nodgate_engine.jobs.worker import backoff
from nodgate_engine.keys import SigningKey
from nodgate_engine.ports import CardPlace
from nodgate_engine.store import Store, Tx, switches, tables
from nodgate_engine.store.transaction import one_of

_log = structlog.get_logger()

_MOST_TRIES_ONCE_CLOSED = 50
_UNANSWERED = ("expired", "cancelled", "superseded")
_ENDING_COUNTED = "ending_counted"
"""In a memo, while a message about the ending has been counted and is not yet sent."""
_PROGRESS_DRAWN = "progress_drawn"
"""In a memo: the last two times at which the card was drawn while its writes were under way."""
_BETWEEN_PROGRESS = 20.0
_OVERDUE = "overdue"
"""In a memo: the request's time ran out before the card could be posted."""
_LATE = 30.0
"""A card that is not posted after so long has been held up, as by an outage."""
_WHILE_SUSPENDED = 3600.0
"""How often a renewed card looks whether its reader is back, as their old one has stopped working."""
_RANKS: dict[Need, int] = {"vote": lines.VOTE, "question": lines.QUESTION, "news": lines.NEWS}

_BY_IDS = {
    on_postgres: select(tables.deliveries, lines.ANY_LINE.label("any_line")).where(
        one_of(tables.deliveries.c.id, "ids", on_postgres)
    )
    for on_postgres in (False, True)
}


class CardJob(NamedTuple):
    """What the job works from, read as it is claimed."""

    delivery: Delivery
    request: Request
    rules: Rules
    calls: real_values.Calls
    is_held: bool
    line_status: LineStatus
    is_barred: bool
    """It was queued for someone who has been suspended since."""


def load_for_jobs(tx: Tx, rules: Rules, jobs: Sequence[Job]) -> list[CardJob]:
    """For all the jobs at once, as the claim holds their rows, which a tap may be waiting to update."""
    request_ids = {deliveries.request_id_of(job.subject) for job in jobs}
    switches.read_ahead(tx)
    requests.read_ahead_many(tx, request_ids)
    rows = tx.rows(_BY_IDS[tx.on_postgres], ids=tx.listed([job.subject for job in jobs]))
    asked = requests.load_many(tx, request_ids)
    found = {row["id"]: Delivery.model_validate(row) for row in rows}
    if any(request.state == "pending" for request in asked.values()):
        rules = external_resume.in_force(tx, rules)
    calls = real_values.load_many(tx, asked.values())
    card_names.recall(tx, rules, asked.values())
    held = {request.id for request in asked.values() if paused_cards.is_held(tx, request)}
    statuses = lines.statuses(tx, jobs) if any(row["any_line"] for row in rows) else [LineStatus()] * len(jobs)
    in_order = zip((found[job.subject] for job in jobs), statuses, strict=True)
    return [
        CardJob(
            each,
            asked[each.request_id],
            rules,
            calls[each.request_id],
            each.request_id in held,
            line_status,
            is_barred=each.state != "posted" and suspensions.current(tx).account(each.address),
        )
        for each, line_status in in_order
    ]


async def post(chat: ChatCalls, keys: Sequence[SigningKey], job: Job, loaded: CardJob) -> None:
    """Show the card on its platform, and record how that went."""
    before, request, rules, calls, is_held, line_status, is_barred = loaded
    delivery = before.model_copy(update={"memo": dict(before.memo)})
    card = await large_cards.drawn(
        request, lambda: deliveries.draw(rules, keys, request, delivery, chat.store.clock(), calls)
    )
    card = paused_cards.marked(card, held=is_held)
    life = CardLife(delivery.memo, chat.store.clock)
    is_wanted = _is_wanted(card, delivery) and not is_barred and not life.is_over
    is_ageing = is_wanted and _renewal_at(card, life) <= chat.store.clock()
    outcome = await _show(chat, job, loaded, card, delivery, life) if is_wanted and not is_ageing else Outcome()
    is_replaced = is_ageing or life.is_too_old
    if is_replaced:
        await _replace(chat.store, delivery, life)
    if outcome.retry_after and outcome.problem and card.state != "pending" and job.attempts >= _MOST_TRIES_ONCE_CLOSED:
        outcome = outcome._replace(retry_after=None, is_refused=True)
    _note(delivery, outcome)
    if chat.is_worth_a_warning(outcome):
        _log.warning("card.not_delivered", run=request.run_id, to=delivery.address, problem=delivery.problem)

    def record(tx: Tx) -> None:
        chat_calls.record(tx, job, line_status, _ticket(card, delivery, outcome), outcome)
        next_look = tx.now if is_replaced else _next_look(card, life, tx.now, is_barred=is_barred)
        if next_look < math.inf and not (outcome.wait or outcome.retry_after):
            deliveries.look_again_by(tx, delivery, card.question.requester, next_look)
        if delivery != before:
            deliveries.save(tx, delivery)
        if delivery.state != before.state:
            details = {"request": request.id, "to": delivery.address, "problem": delivery.problem}
            tx.audit("card.renewed" if is_replaced else f"card.{delivery.state}", request.run_id, **details)

    await chat.store.write(record)


def _renewal_at(card: Card, life: CardLife) -> float:
    """Only a card that waits for a tap is renewed ahead of time. Any other is when it has news that it cannot take."""
    return life.renewal_at(card.expires_at) if card.state == "pending" and card.purpose != "result" else math.inf


def _next_look(card: Card, life: CardLife, now: float, *, is_barred: bool) -> float:
    if not is_barred:
        return _renewal_at(card, life)
    return now + _WHILE_SUSPENDED if life.edition and card.state == "pending" else math.inf


async def _replace(store: Store, delivery: Delivery, life: CardLife) -> None:
    """Only the newest card in a place is renewed, or each reminder would come back for as long as its request waits."""

    def follows(other: Delivery) -> bool:
        is_up = other.state != "failed" and CardLife(other.memo, store.clock).has_begun
        is_newer = (other.created_at, other.id) > (delivery.created_at, delivery.id)
        return is_up and is_newer and other.address == delivery.address

    if any(map(follows, await store.read(lambda tx: deliveries.of_request(tx, delivery.request_id)))):
        life.give_up()
    else:
        life.renew()
        delivery.state = "queued"


def _is_wanted(card: Card, delivery: Delivery) -> bool:
    if delivery.state == "folded":
        return False
    is_sent_back = card.state == "pending" and card.changes_requested is not None
    return delivery.purpose != "result" or card.settled or is_sent_back


async def _show(chat: ChatCalls, job: Job, loaded: CardJob, card: Card, delivery: Delivery, life: CardLife) -> Outcome:
    now = chat.store.clock()
    is_new = delivery.state == "queued" and not any(delivery.memo.values()) and job.attempts == 1
    is_late = loaded.line_status.has_waited or _OVERDUE in delivery.memo or now > delivery.created_at + _LATE
    was_held_up = is_late and not life.edition  # whoever saw an earlier edition is owed its ending
    is_too_late = was_held_up and _is_dead(card, delivery)
    if is_new and is_too_late:
        return Outcome()
    if delivery.state == "queued" and was_held_up and card.state == "pending" and card.expires_at <= now:
        delivery.memo[_OVERDUE] = True
        # Its timer is about to end it, which queues this job again. A job that has been tried must remember that.
        return Outcome() if is_new else Outcome(retry_after=backoff(job.attempts))
    is_under_way = _is_under_way(card)
    # A long loop has news after every write, and would use up the platform's edits.
    drawn = delivery.memo.get(_PROGRESS_DRAWN, [])
    if is_under_way and len(drawn) > 1 and 0 <= now - drawn[0] < _BETWEEN_PROGRESS:
        return Outcome(retry_after=drawn[0] + _BETWEEN_PROGRESS - now)

    async def fold_ending() -> bool:
        if delivery.memo.get(_ENDING_COUNTED):
            return False
        rules = loaded.rules
        source = deliveries.source_of(rules, loaded.request, delivery.address, "result")
        flood_id = await chat.store.write(lambda tx: floods.fold(tx, source, card.request_id, rules.cards_per_minute))
        delivery.memo[_ENDING_COUNTED] = flood_id is None
        return flood_id is not None

    share = CallerShare(chat, card.question.requester, delivery.address, _need(card, delivery))
    place = CardPlace(
        delivery.id,
        delivery.address,
        delivery.created_at,
        delivery.memo,
        retried=job.attempts > 1,
        share=share,
        is_too_late=is_too_late,
        fold_ending=fold_ending,
        is_personal=delivery.personal,
    )
    outcome = await chat.attempt(
        job,
        loaded.line_status,
        share,
        lambda channel: life.show(channel, card, place, partial(channel.show, card)),
        is_posted=delivery.state == "posted",
    )
    if outcome.is_shown and is_under_way:
        delivery.memo[_PROGRESS_DRAWN] = [*drawn[-1:], now]
    return outcome


def _note(delivery: Delivery, outcome: Outcome) -> None:
    if outcome.is_refused:
        delivery.state = "failed"
    elif outcome.is_shown:
        delivery.state = "posted"
        delivery.memo.pop(_ENDING_COUNTED, None)
    if outcome.problem or delivery.state != "failed":
        delivery.problem = outcome.problem


def _is_dead(card: Card, delivery: Delivery) -> bool:
    """Its request has ended unanswered, and it was not sent to say so."""
    return card.state in _UNANSWERED and delivery.purpose != "result"


def _is_under_way(card: Card) -> bool:
    return card.progress is not None and card.progress.result in ("running", "waiting")


def _need(card: Card, delivery: Delivery) -> Need:
    if delivery.state != "posted":
        return "question" if card.state == "pending" and delivery.purpose in ("ask", "escalation") else "news"
    if _PROGRESS_DRAWN in delivery.memo or card.state in ("expired", "cancelled"):
        return "news"
    is_answered = card.changes_requested or card.revised or any(not vote.automatic for vote in card.votes)
    return "vote" if is_answered else "news"


def _ticket(card: Card, delivery: Delivery, outcome: Outcome) -> Ticket:
    """First what someone has just asked for by voting, then a question that is new to its readers."""
    rank = _RANKS[_need(card, delivery)]
    if rank == lines.QUESTION and chat_calls.waits_to_edit(outcome, delivery.address):
        # It is up without its buttons, and would stay so for as long as votes keep coming.
        return Ticket(card.question.requester, lines.VOTE, deadline=0.0)
    can_wait = _is_under_way(card) if delivery.state == "posted" else _is_dead(card, delivery)
    if rank == lines.NEWS and can_wait:
        rank = lines.LAST
    return Ticket(card.question.requester, rank, card.expires_at)
