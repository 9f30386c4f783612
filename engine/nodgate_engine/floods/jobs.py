"""The jobs that post a flood's card and keep its counts up to date."""

import math
from collections.abc import Callable
from functools import partial

import structlog

from nodgate_engine.flood_cards import FloodCard
from nodgate_engine.floods import held, records
from nodgate_engine.floods.records import MINUTE, Flood
from nodgate_engine.jobs import chat_calls, queue
from nodgate_engine.jobs.card_life import CardLife
from nodgate_engine.jobs.chat_calls import CallerShare, ChatCalls, Outcome
from nodgate_engine.jobs.lines import QUESTION, LineStatus, Ticket
from nodgate_engine.jobs.queue import Job
from nodgate_engine.ports import CardPlace
from nodgate_engine.store import Tx

_log = structlog.get_logger()

CHANGE_JOB = "folded"
"""Its subject is a request that has changed. A tap queues this, and so never waits for a flood's own rows."""

_GATHER_CHANGES = 0.4
_MOST_TRIES_ONCE_SETTLED = 50
_AHEAD_OF_ITS_CALLER = -1.0
"""A deadline before that of any card or alert."""


def note_change(tx: Tx, job: Job) -> None:
    queue.finish(tx, job)
    for flood in records.of_item(tx, job.subject):
        # The last of those that were waited for is told at once. Results have no last.
        earliest = flood.card.next_redraw_at if flood.purpose == "result" else 0.0
        records.redraw_by(tx, flood, max(earliest, tx.now + _GATHER_CHANGES))


async def show(
    calls: ChatCalls, console_url: str, name_of: Callable[[str], str], job: Job, line_status: LineStatus
) -> None:
    """Count the flood, and show its card if that has changed and is not redrawn too soon."""
    store = calls.store
    flood, card = await store.read(lambda tx: _draw(tx, job.subject, console_url, name_of))
    state = flood.card
    was = state.state
    now = store.clock()
    outcome = Outcome()
    life = CardLife(state.memo, store.clock)
    is_ageing = _renewal_at(card, life) <= now
    due_at = math.inf if is_ageing or life.is_over else _due_at(flood, card)
    if due_at <= now:
        share = CallerShare(calls, flood.caller, flood.address, is_summary=True)
        place = CardPlace(flood.id, flood.address, flood.began_at, state.memo, job.attempts > 1, share)
        outcome = await calls.attempt(
            job,
            line_status,
            share,
            lambda channel: life.show(channel, card, place, partial(channel.show_flood, card)),
            is_posted=was == "posted",
        )
        if outcome.retry_after and not card.counts.waiting and job.attempts >= _MOST_TRIES_ONCE_SETTLED:
            outcome = outcome._replace(retry_after=None, is_refused=True)
        _note(flood, card, outcome, now)
        due_at = math.inf
    is_replaced = is_ageing or life.is_too_old
    if is_replaced:
        _replace(flood, life)
        due_at = now
    if calls.is_worth_a_warning(outcome):
        _log.warning("flood.not_delivered", flood=flood.id, to=flood.address, problem=outcome.problem)

    def record(tx: Tx) -> None:
        records.save_card(tx, flood)
        chat_calls.record(tx, job, line_status, Ticket(flood.caller, QUESTION, _AHEAD_OF_ITS_CALLER), outcome)
        next_look = min(due_at, _next_change(flood, card, now), _renewal_at(card, life))
        if next_look < math.inf and not (outcome.wait or outcome.retry_after or outcome.is_refused):
            records.redraw_by(tx, flood, next_look)
        elif outcome.is_refused and (renewal_at := _renewal_at(card, life)) < math.inf:
            records.redraw_by(tx, flood, renewal_at)
        if state.state != was:
            details = {"flood": flood.id, "caller": flood.caller, "to": flood.address, "problem": outcome.problem}
            tx.audit("card.renewed" if is_replaced else f"flood.{state.state}", None, team=flood.team, **details)

    await store.write(record)


def _draw(tx: Tx, flood_id: str, console_url: str, name_of: Callable[[str], str]) -> tuple[Flood, FloodCard]:
    flood = records.load(tx, flood_id)
    return flood, FloodCard(
        caller=flood.caller,
        caller_name=name_of(flood.caller),
        purpose=flood.purpose,
        counts=records.counts(tx, flood),
        is_new=tx.now < flood.began_at + MINUTE,
        is_growing=tx.now < flood.grew_at + MINUTE,
        paused=held.is_held(tx, flood),
        link=f"{console_url}/cases" if flood.purpose == "alert" else f"{console_url}/batch?flood={flood.id}",
    )


def _due_at(flood: Flood, card: FloodCard) -> float:
    """When the card is to be shown, which is never if there is no news."""
    state = flood.card
    if state.shown is None:
        is_needless = not card.counts.waiting and flood.purpose in ("reminder", "escalation", "alert")
        return math.inf if is_needless else state.retry_at
    if card == state.shown and state.state == "posted" and not state.retry_at:
        return math.inf
    has_just_settled = state.shown.counts.waiting > 0 and not card.counts.waiting
    return max(state.retry_at, 0.0 if has_just_settled else state.next_redraw_at)


def _renewal_at(card: FloodCard, life: CardLife) -> float:
    is_wanted = card.counts.waiting > 0 and card.purpose not in ("result", "reminder")
    return life.renewal_at(math.inf) if is_wanted else math.inf


def _replace(flood: Flood, life: CardLife) -> None:
    if flood.purpose == "reminder":  # each round of reminders has a card, and they would all come back
        life.give_up()
    else:
        life.renew()
        flood.card.state = "queued"


def _note(flood: Flood, card: FloodCard, outcome: Outcome, now: float) -> None:
    state = flood.card
    if outcome.is_refused:
        state.state = "failed"
        state.retry_at = now + MINUTE
    elif outcome.retry_after:
        state.retry_at = now + outcome.retry_after
    elif outcome.is_shown:
        state.state = "posted"
        state.shown = card
        state.shown_at = now
        state.times_shown += 1
        state.retry_at = 0.0


def _next_change(flood: Flood, card: FloodCard, now: float) -> float:
    """When the card may change with nothing to say so."""
    if card.is_growing:
        return flood.grew_at + MINUTE
    if flood.purpose == "alert" and card.counts.waiting:
        return now + MINUTE
    return math.inf
