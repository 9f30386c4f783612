"""Seals what was stored before there were seals, and seals again what an older signing key sealed."""

from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import Column, ColumnElement, bindparam, select, true, update

from nodgate_engine import events
from nodgate_engine.approvals import delegations, lifecycle, modes, requests
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.operations import records as operations
from nodgate_engine.store import Tx, seals, switches, tables

_ROWS_AT_A_TIME = 500
_SEALED = (
    (tables.requests.c.id, tables.requests.c.seal),
    (tables.operations.c.id, tables.operations.c.seal),
    (tables.delegations.c.id, tables.delegations.c.seal),
    (tables.sessions.c.digest, tables.sessions.c.seal),
    (tables.outbox.c.id, tables.outbox.c.seal),
    (tables.switches.c.name, tables.switches.c.value),
)

Row = dict[str, Any]


def seal_once(tx: Tx, rules: Rules) -> None:
    tx.lock_name("sealed")
    if switches.get(tx, "sealed") is None:
        seal_as_found(tx, rules)
        switches.put(tx, "sealed", "yes")


def seal_as_found(tx: Tx, rules: Rules) -> None:
    """This takes the rows on trust, so only an upgrade or an admin's command may call it."""
    # A finished run's calls still count: it may have started a child that goes on, or be compensated by its parent.
    kept = select(tables.runs.c.id).where(tables.runs.c.pruned_at.is_(None))
    asked, sent, lent = tables.requests.c, tables.operations.c, tables.delegations.c
    _rewrite(tx, asked.id, asked.seal, asked.state.in_(requests.ACTED_ON), requests.seal_row)
    _rewrite(tx, sent.id, sent.seal, sent.run_id.in_(kept), operations.seal_row)
    _rewrite(tx, lent.id, lent.seal, lent.ends_at > tx.now, delegations.seal_row)
    _rewrite(tx, tables.outbox.c.id, tables.outbox.c.seal, true(), events.seal_row)
    for name in rules.policies.keys() & switches.names(tx, "mode:"):
        policy, mode = rules.policies[name], modes.stored_override(tx, name)
        is_outdated = mode and modes.is_looser(mode, policy.mode) and lifecycle.changed_since_review(tx, name, policy)
        if not is_outdated:
            modes.store_override(tx, name, policy, mode)


def move_to_first_key(tx: Tx) -> None:
    """So that nothing is lost when the older keys are taken out of the configuration."""
    for older in (key for key in tx.keys if key is not seals.key_in_use(tx)):
        for name, seal in _SEALED:

            def again(tx: Tx, row: Row, seal: Column[Any] = seal) -> str:
                digests = seals.digests_in(tx, row[seal.name])
                return seals.make(tx, *digests) if digests else row[seal.name]

            _rewrite(tx, name, seal, seal.startswith(f"{older.id}."), again)


def _rewrite(
    tx: Tx, name: Column[Any], seal: Column[Any], which: ColumnElement[bool], make: Callable[[Tx, Row], str]
) -> None:
    put = update(name.table).where(name == bindparam("_name"))
    for rows in _pages(tx, name, which):
        tx.execute_many(put, [{"_name": row[name.name], seal.name: make(tx, row)} for row in rows])


def _pages(tx: Tx, name: Column[Any], which: ColumnElement[bool]) -> Iterator[list[Row]]:
    # Locked, or another replica's newer seal could be overwritten with one of the row as it was.
    page = select(name.table).where(which, name > bindparam("after")).order_by(name).limit(_ROWS_AT_A_TIME)
    after = ""
    while rows := tx.rows(page.with_for_update(), after=after):
        yield rows
        after = rows[-1][name.name]
