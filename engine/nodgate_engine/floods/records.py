"""A flood is what one caller has sent one address, for one purpose, past `limits.cards_per_minute_per_key`.

A transaction locks the source's window, then the flood's row, and then its job.
"""

from typing import Any, Literal, NamedTuple

from pydantic import Field
from sqlalchemy import Select, Text, bindparam, case, func, insert, or_, select, text, type_coerce, update

from nodgate_engine.errors import NotFound
from nodgate_engine.flood_cards import FloodCard, FloodCounts, FloodPurpose
from nodgate_engine.jobs import queue, rate_limits
from nodgate_engine.jobs.queue import Lane
from nodgate_engine.messages import message
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import cases, flood_items, floods, requests
from nodgate_engine.values import MutableRecord, dump_json, new_id

FLOOD_JOB = "flood"
MINUTE = 60.0

_OUT_OF_REACH = 100_000
"""A limit this high turns folding off, so that a caller's starts need not take turns to be counted."""
_FIRST_POST_DELAY = 0.4
_LONGEST_PAUSE = 10 * MINUTE
_LONGEST_FLOOD = 30 * MINUTE
"""After this the next gets a card of its own, as the old one has scrolled away."""
_SHORTEST_FLOOD = 5 * MINUTE
"""So that a caller who keeps asking and withdrawing does not get a card each time."""
_LONGEST_BETWEEN_REDRAWS = 30.0
_TROUBLED = ("unknown", "held", "failed", "compensated", "stopped")


class Source(NamedTuple):
    address: str
    caller: str
    team: str
    """A schedule or a person can start the workflows of several teams, which are counted apart."""
    purpose: FloodPurpose


class CardState(MutableRecord):
    state: Literal["queued", "posted", "failed"] = "queued"
    memo: dict[str, Any] = Field(default_factory=dict)
    shown: FloodCard | None = None
    shown_at: float = 0.0
    times_shown: int = 0
    retry_at: float = 0.0

    @property
    def next_redraw_at(self) -> float:
        """After 2, 4, 8 and 16 seconds, and then twice a minute."""
        return self.shown_at + min(2.0 ** min(self.times_shown, 5), _LONGEST_BETWEEN_REDRAWS)


class Flood(MutableRecord):
    id: str
    address: str
    caller: str
    team: str
    purpose: FloodPurpose
    began_at: float
    grew_at: float
    card: CardState = Field(default_factory=CardState)

    def takes_more(self, now: float) -> bool:
        age = now - self.began_at
        pause = now - self.grew_at
        if age >= _LONGEST_FLOOD or pause >= _LONGEST_PAUSE:
            return False
        # Whoever has read that all are settled will not look at that card again.
        says_settled = self.purpose != "result" and self.card.shown is not None and not self.card.shown.counts.waiting
        return not (says_settled and (pause >= MINUTE or age >= _SHORTEST_FLOOD))


_BY_ID = select(floods).where(floods.c.id == bindparam("id"))
_NEWEST = (
    select(floods)
    .where(*(floods.c[name] == bindparam(name) for name in Source._fields))
    .order_by(floods.c.began_at.desc())
    .limit(1)
    .with_for_update()
)
_INSERT = insert(floods)
_SAVE = update(floods).where(floods.c.id == bindparam("_id"))
_ADD_ITEM = text("INSERT INTO flood_items (flood_id, item) VALUES (:flood_id, :item) ON CONFLICT DO NOTHING")
_OF_ITEM = (
    select(floods)
    .join(flood_items)
    .where(flood_items.c.item == bindparam("item"))
    .order_by(floods.c.address, floods.c.id)
)
# These two read the first field of stored JSON, which the two databases have no common function for.
_IS_TROUBLED = or_(*(type_coerce(requests.c.progress, Text).startswith(f'{{"result":"{each}"') for each in _TROUBLED))
_FAILED = select(floods).where(type_coerce(floods.c.card, Text).startswith('{"state":"failed"'))


def fold(tx: Tx, source: Source, item: str, most_a_minute: int) -> str | None:
    """Count a card about this request or case. Past the limit, add it to a flood and return that flood's id.

    Folded cards count too, so a caller gets single cards again only once it has slowed down.
    """
    if most_a_minute >= _OUT_OF_REACH:
        return None
    if rate_limits.count_within(tx, f"cards {dump_json(source)}", MINUTE, most_a_minute):
        return None
    row = tx.row(_NEWEST, **source._asdict())
    flood = Flood.model_validate(row) if row else None
    if flood and flood.takes_more(tx.now):
        tx.execute(_SAVE, _id=flood.id, grew_at=tx.now)
    else:
        flood = Flood(id=new_id("flood"), **source._asdict(), began_at=tx.now, grew_at=tx.now)
        tx.execute(_INSERT, **dict(flood))
    tx.changes(_ADD_ITEM, flood_id=flood.id, item=item)
    redraw_by(tx, flood, max(flood.card.next_redraw_at, tx.now + _FIRST_POST_DELAY))
    return flood.id


def load(tx: Tx, flood_id: str) -> Flood:
    row = tx.row(_BY_ID, id=flood_id)
    if row is None:
        raise missing(flood_id)
    return Flood.model_validate(row)


def missing(flood_id: str) -> NotFound:
    return NotFound(message("there is no flood {flood}", flood=flood_id))


def of_item(tx: Tx, item: str) -> list[Flood]:
    return [Flood.model_validate(row) for row in tx.rows(_OF_ITEM, item=item)]


def save_card(tx: Tx, flood: Flood) -> None:
    tx.execute(_SAVE, _id=flood.id, card=flood.card)


def redraw_by(tx: Tx, flood: Flood, at: float) -> None:
    lane = Lane.parse(f"{flood.address} floods")  # not behind its caller's own cards
    queue.enqueue_by(tx, FLOOD_JOB, flood.id, lane=lane, at=max(at, flood.card.retry_at))


def retry_failed(tx: Tx, address: str | None = None) -> None:
    """Queue the cards that were refused again, at one address or at all, if anything in them still waits."""
    for row in tx.rows(_FAILED if address is None else _FAILED.where(floods.c.address == address)):
        flood = Flood.model_validate(row)
        if counts(tx, flood).waiting:
            flood.card.retry_at = 0.0
            save_card(tx, flood)
            redraw_by(tx, flood, tx.now)


def set_back(tx: Tx) -> None:
    """Bring to the present the times that a fast clock left in floods, which would put off their cards."""
    for row in tx.rows(select(floods).order_by(floods.c.id)):
        seen = Flood.model_validate(row)
        if max(seen.grew_at, seen.began_at, seen.card.shown_at, seen.card.retry_at) <= tx.now:
            continue
        flood = Flood.model_validate(tx.row(_BY_ID.with_for_update(), id=seen.id) or row)
        flood.card.shown_at = min(flood.card.shown_at, tx.now)
        flood.card.retry_at = min(flood.card.retry_at, tx.now)
        times = {"began_at": min(flood.began_at, tx.now), "grew_at": min(flood.grew_at, tx.now)}
        tx.execute(_SAVE, _id=flood.id, card=flood.card, **times)


def retry_now(tx: Tx, flood_id: str) -> None:
    """End its card's wait after a failure."""
    if row := tx.row(_BY_ID.with_for_update(), id=flood_id):
        flood = Flood.model_validate(row)
        flood.card.retry_at = 0.0
        save_card(tx, flood)
        redraw_by(tx, flood, tx.now)


def items_of(flood_id: str) -> Select[str]:
    return select(flood_items.c.item).where(flood_items.c.flood_id == flood_id)


def counts(tx: Tx, flood: Flood) -> FloodCounts:
    table = cases if flood.purpose == "alert" else requests
    query = select(table.c.state, func.count().label("number")).where(table.c.id.in_(items_of(flood.id)))
    if flood.purpose == "alert":
        by_state = {row["state"]: row["number"] for row in tx.rows(query.group_by(cases.c.state))}
        closed = by_state.pop("closed", 0)
        return FloodCounts(waiting=sum(by_state.values()), closed=closed)

    rows = tx.rows(query.add_columns(func.count(case((_IS_TROUBLED, 1))).label("troubled")).group_by(requests.c.state))
    by_state = {row["state"]: row["number"] for row in rows}
    return FloodCounts(
        waiting=by_state.get("pending", 0),
        approved=by_state.get("approved", 0),
        rejected=by_state.get("rejected", 0),
        expired=by_state.get("expired", 0),
        withdrawn=by_state.get("cancelled", 0) + by_state.get("superseded", 0),
        troubled=sum(row["troubled"] for row in rows if row["state"] == "approved"),
    )
