"""Tells whether the database is the one that the gateway last wrote to, or an older copy of it."""

import secrets
import time

from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError

from nodgate_engine.store import Tx, switches
from nodgate_engine.store.marker import ERA, Era, Marker, Position
from nodgate_engine.store.tables import audit, runs
from nodgate_engine.values import dump_json, parse_json

_SERVER = "postgresql-identity"
_SERVER_FACTS = {
    "system identifier": text("SELECT system_identifier::text FROM pg_control_system()"),
    # The control file learns of a new timeline only at the next checkpoint.
    "timeline": text("SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)"),
    # Loading a dump makes the tables anew.
    "table id": text("SELECT 'audit_head'::regclass::oid::text"),
}


def take_turn(tx: Tx) -> None:
    tx.lock_name(ERA)


def is_unused(tx: Tx) -> bool:
    return not any(tx.rows(select(column).limit(1)) for column in (audit.c.seq, runs.c.id))


def sign_of_a_copy(tx: Tx, marker: Marker) -> str | None:
    """What shows that this is a copy, if anything does."""
    own, others = marker.read(), marker.read_others()
    tx.switches.pop(ERA, None)  # read after the markers, so that it is at least as new as they are
    era, too_old = current(tx), f"it is from before the marker {marker.path} was written"
    if era is None:
        return too_old if own and not is_unused(tx) else None
    if own and own.era != era and own.era.began >= era.began:
        return too_old
    for position in filter(None, (own, *others)):
        if position.era == era and not _has_reached(tx, position):
            return f"it lacks audit entry {position.seq}, which a marker in {marker.path.parent} has seen"
    return _change_of_server(tx)


def begin_first(tx: Tx, marker: Marker) -> None:
    if is_unused(tx):
        begin(tx, marker)
    else:  # nothing has made it safe, so another replica's marker must still be able to speak against it
        _enter(tx, Era(0, secrets.token_hex(8)))


def begin(tx: Tx, marker: Marker) -> None:
    """Start an era. The markers of earlier ones, on whichever machine, then say nothing against this database."""
    seen = marker.read()
    earlier = (era.began for era in (current(tx), seen and seen.era) if era)
    began = max(time.time_ns() // 1000, max(earlier, default=0) + 1)
    _enter(tx, Era(began, secrets.token_hex(8)))


def current(tx: Tx) -> Era | None:
    stored = switches.get(tx, ERA)
    return Era.parse(stored) if stored else None


def _enter(tx: Tx, era: Era) -> None:
    switches.put(tx, ERA, str(era))
    switches.put(tx, _SERVER, dump_json(_server(tx)))


def _has_reached(tx: Tx, position: Position) -> bool:
    # By hash, as a copy that has been written to since may have as many entries.
    entry = tx.row(select(audit.c.hash).where(audit.c.seq == position.seq))
    return not position.seq or entry == {"hash": position.hash}


def _change_of_server(tx: Tx) -> str | None:
    known, found = parse_json(switches.get(tx, _SERVER) or "{}"), _server(tx)
    for name, value in found.items():
        if known.get(name, value) != value:
            return f"PostgreSQL's {name} has changed from {known[name]} to {value}"
    if found.keys() - known.keys():
        switches.put(tx, _SERVER, dump_json(known | found))
    return None


def _server(tx: Tx) -> dict[str, str]:
    found = {}
    for name, query in _SERVER_FACTS.items() if tx.on_postgres else ():
        tx.execute(text("SAVEPOINT fact"))
        try:
            found[name] = tx.execute(query).scalar_one()
        except DBAPIError:  # a hosted service may withhold the function
            tx.execute(text("ROLLBACK TO fact"))
    return found
