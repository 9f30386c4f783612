"""What a pause does to cards: which of them say so, and drawing them again when it begins or ends."""

from sqlalchemy import bindparam, select, text

from nodgate_engine import pauses
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Card, Progress
from nodgate_engine.floods import held as held_floods
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import operations

_ABOUT_TO_WRITE = ("unclaimed", "running", "retrying")
_AT_ONCE = 10
_SECONDS_APART = 3.0
"""Platforms limit edits to some tens a minute. This leaves most of those to the cards that have other news."""

_SENDING = select(operations.c.id).where(operations.c.run_id == bindparam("run_id"), operations.c.state == "sending")
# Approved cards go first, as they would otherwise say what is untrue. A job that is there already keeps its time.
# The kind and the lane are those that `deliveries` gives a card's job.
_REDRAW = """
    INSERT INTO work (kind, subject, lane, due_at, attempts)
    SELECT 'card', id, lane, CAST(:now AS DOUBLE PRECISION) + {apart} * CASE WHEN turn > 0 THEN turn ELSE 0 END, 0
    FROM (
        SELECT deliveries.id, address || ' ' || started_by AS lane,
               row_number() OVER (ORDER BY requests.state, deliveries.id DESC) - {at_once} AS turn
        FROM runs
        JOIN requests ON requests.run_id = runs.id
        JOIN deliveries ON deliveries.request_id = requests.id
        WHERE runs.finished_at IS NULL AND {whose}
          AND requests.state IN ('approved', 'pending') AND deliveries.state IN ('queued', 'posted')
    ) AS affected
    WHERE true
    ON CONFLICT (kind, subject) DO UPDATE SET
        wanted_at = CASE WHEN work.owner IS NULL THEN NULL ELSE coalesce(work.wanted_at, excluded.due_at) END
"""
_REDRAW_ALL = text(_REDRAW.format(apart=_SECONDS_APART, at_once=_AT_ONCE, whose="true"))
_REDRAW_RUN = text(_REDRAW.format(apart=_SECONDS_APART, at_once=_AT_ONCE, whose="runs.id = :run_id"))
_REDRAW_TEAM = text(_REDRAW.format(apart=_SECONDS_APART, at_once=_AT_ONCE, whose="runs.team = :team"))


def is_held(tx: Tx, request: Request) -> bool:
    """Whether a pause holds up what this request covers, or would if it were approved now."""
    if not request.intent.actions:
        return False
    if request.state == "pending":
        return pauses.of_run(tx, request.run_id) is not None
    if request.state != "approved" or (request.progress or Progress()).result not in (*_ABOUT_TO_WRITE, "waiting"):
        return False
    # A write that left before the pause began is still being carried out.
    return pauses.of_run(tx, request.run_id) is not None and tx.row(_SENDING, run_id=request.run_id) is None


def mark(tx: Tx, request: Request, card: Card) -> Card:
    return marked(card, held=is_held(tx, request))


def marked(card: Card, *, held: bool) -> Card:
    """The card, saying so if `is_held`. Nothing of this is stored, so it cannot outlast the pause."""
    if not held:
        return card
    progress = card.progress
    if progress and progress.result in _ABOUT_TO_WRITE:
        progress = progress.model_copy(update={"result": "paused", "retry_until": None})
    return card.model_copy(update={"paused": True, "progress": progress})


def redraw_run(tx: Tx, run_id: str) -> None:
    """For a run whose write has just been put aside: its cards may have been drawn while the one before was sent."""
    tx.changes(_REDRAW_RUN, now=tx.now + _SECONDS_APART, run_id=run_id)
    tx.work_due(tx.now + _SECONDS_APART)


def redraw(tx: Tx, team: str | None) -> None:
    """Have the cards of this team's unfinished runs, or of all, drawn again: a few now, and the rest in turn."""
    if team is None:
        tx.changes(_REDRAW_ALL, now=tx.now)
    else:
        tx.changes(_REDRAW_TEAM, now=tx.now, team=team)
    held_floods.redraw(tx, team)
    tx.work_due(tx.now)
