"""Pauses. One stops the writes of a team, or of the whole gateway, on every replica and across restarts.

Wherever a `team` is None, the whole gateway is meant.
"""

from sqlalchemy import bindparam, select

from nodgate_engine.people import Actor
from nodgate_engine.store import Tx, switches
from nodgate_engine.store.tables import runs
from nodgate_engine.values import Record, dump_json, parse_json

_TEAM_OF_RUN = select(runs.c.team).where(runs.c.id == bindparam("id"))
_BARE = "yes"
"""The gateway's pause as earlier releases stored it."""


class Pause(Record):
    team: str | None = None
    by: str = ""
    """As the audit log names them. `rules.identify` finds the person."""
    reason: str = ""
    at: float | None = None


def of_gateway(tx: Tx) -> Pause | None:
    stored = switches.get(tx, switches.PAUSED)
    if stored is None:
        return None
    return Pause() if stored == _BARE else Pause.model_validate_json(stored)


def by_team(tx: Tx) -> dict[str, Pause]:
    """The teams' own pauses."""
    stored = switches.get(tx, switches.TEAMS_PAUSED)
    return {team: Pause.model_validate(each) for team, each in parse_json(stored).items()} if stored else {}


def own(tx: Tx, team: str | None) -> Pause | None:
    """The pause that was set for just this team, or for the gateway."""
    return of_gateway(tx) if team is None else by_team(tx).get(team)


def of_team(tx: Tx, team: str) -> Pause | None:
    """What holds this team's writes: the gateway's pause, or else its own."""
    return of_gateway(tx) or own(tx, team)


def of_run(tx: Tx, run_id: str) -> Pause | None:
    """`of_team`, without the run at hand. Its team is read only while some team is paused."""
    if pause := of_gateway(tx):
        return pause
    paused = by_team(tx)
    return paused.get(_team_of_run(tx, run_id)) if paused else None


def _team_of_run(tx: Tx, run_id: str) -> str:
    saved = tx.saved.get(run_id)
    return str(saved.team if saved else tx.rows(_TEAM_OF_RUN, id=run_id)[0]["team"])


def begin(tx: Tx, actor: object, reason: str, team: str | None) -> None:
    by = actor.principal if isinstance(actor, Actor) else ""
    _store(tx, team, Pause(team=team, by=by, reason=reason, at=tx.now))
    tx.audit("writes.paused", None, team=team, actor=actor, reason=reason)


def end(tx: Tx, actor: object, reason: str, team: str | None) -> None:
    _store(tx, team, None)
    tx.audit("writes.resumed", None, team=team, actor=actor, reason=reason)


def lock(tx: Tx) -> None:
    """Take turns with whoever sets or lifts any pause, and see what they did."""
    tx.lock_name(switches.PAUSED)


def _store(tx: Tx, team: str | None, pause: Pause | None) -> None:
    lock(tx)
    if team is None:
        switches.put(tx, switches.PAUSED, pause.model_dump_json() if pause else None)
        return
    paused = {name: each for name, each in (by_team(tx) | {team: pause}).items() if each}
    switches.put(tx, switches.TEAMS_PAUSED, dump_json(paused) if paused else None)
