"""What a pause does to a flood's card: whether it says so, and drawing it again when one begins or ends."""

from sqlalchemy import select

from nodgate_engine import pauses
from nodgate_engine.floods import records
from nodgate_engine.floods.records import Flood
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import flood_items, floods, requests, runs

# It goes by each run's team, as the flood's own does not follow a move.
_WITH_UNFINISHED_RUNS = (
    select(flood_items.c.flood_id)
    .join(requests, requests.c.id == flood_items.c.item)
    .join(runs, runs.c.id == requests.c.run_id)
    .where(runs.c.finished_at.is_(None), requests.c.state.in_(("pending", "approved")))
)


def is_held(tx: Tx, flood: Flood) -> bool:
    its_own = _WITH_UNFINISHED_RUNS.where(flood_items.c.flood_id == flood.id).limit(1)
    if pauses.of_gateway(tx):
        return tx.row(its_own) is not None
    teams = list(pauses.by_team(tx))
    return bool(teams) and tx.row(its_own.where(runs.c.team.in_(teams))) is not None


def redraw(tx: Tx, team: str | None) -> None:
    affected = _WITH_UNFINISHED_RUNS if team is None else _WITH_UNFINISHED_RUNS.where(runs.c.team == team)
    for row in tx.rows(select(floods).where(floods.c.id.in_(affected)).order_by(floods.c.address, floods.c.id)):
        records.redraw_by(tx, Flood.model_validate(row), tx.now)
