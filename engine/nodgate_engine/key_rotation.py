"""Which signing keys a database is used with, and keeping its seals under the key in use.

Rows are taken on trust only when a database with no seals is first opened, restored or found to be an older copy,
and when an admin replaces a lost key. All but the first pause writes.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Column, ColumnElement, bindparam, select, true, update

from nodgate_engine import events
from nodgate_engine.approvals import delegations, lifecycle, modes, requests
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.errors import Conflict
from nodgate_engine.operations import records as operations
from nodgate_engine.store import Tx, rule_history, seals, switches, tables
from nodgate_engine.values import dump_json, parse_json

_SWITCH = switches.SIGNING_KEY_IDS

WAYS_OUT = (
    "put that key back, in `signing_keys` or as `nodgate.key`. To rotate, list it after the new one."
    " If it is lost for good, run `{command}`"
)
REPLACE = "nodgate replace-key"

_ROWS_AT_A_TIME = 500
# Each table's key and seal. Excerpts and their actions are left out, as they are made again when next needed.
_SEALED = (
    (tables.requests.c.id, tables.requests.c.seal),
    (tables.operations.c.id, tables.operations.c.seal),
    (tables.delegations.c.id, tables.delegations.c.seal),
    (tables.sessions.c.digest, tables.sessions.c.seal),
    (tables.outbox.c.id, tables.outbox.c.seal),
    (tables.switches.c.name, tables.switches.c.value),
)

Row = dict[str, Any]


def recorded_key_ids(tx: Tx) -> list[str]:
    """Those of the last gateway to start. The first is the one that signs."""
    ids: list[str] = parse_json(switches.get(tx, _SWITCH) or "[]")
    return ids


def require_signing_key(used: Sequence[str], given: Sequence[str], command: str = REPLACE) -> None:
    """A key that no longer signs may be left out, as the last step of a rotation."""
    if used and used[0] not in given:
        found = f"the configuration gives {', '.join(given)}" if given else "there is no key"
        problem = f"the database was last used with the signing key whose id is {used[0]}, and {found}"
        raise Conflict(f"{problem}; {WAYS_OUT.format(command=command)}")


def record_keys(tx: Tx, given: Sequence[str]) -> None:
    if recorded_key_ids(tx) == list(given):
        return
    tx.lock_name(_SWITCH)  # of two replicas that start together with different keys, one must be refused
    require_signing_key(recorded_key_ids(tx), given)
    overwrite_keys(tx, given)


def overwrite_keys(tx: Tx, given: Sequence[str]) -> None:
    _require_known_to_replicas(tx, given[0])
    switches.put(tx, _SWITCH, dump_json(given))
    move_to_first_key(tx)  # from now on the other keys may be left out


def _require_known_to_replicas(tx: Tx, key_id: str) -> None:
    """One that lacked it would take every vote and planned write for a forgery."""
    if not tx.on_postgres:
        return
    for replica in rule_history.running_replicas(tx, rule_history.load(tx), me=0):
        if key_id not in replica.key_ids:
            raise Conflict(
                f"the running replica {replica.name} lacks the signing key whose id is {key_id}; first restart every"
                " replica with that key last in `signing_keys`, or stop them all"
            )


def seal_once(tx: Tx, rules: Rules) -> None:
    """Seal everything, unless this database has been sealed before."""
    tx.lock_name("sealed")
    if switches.get(tx, "sealed") is None:
        seal_as_found(tx, rules)
        switches.put(tx, "sealed", "yes")


def seal_as_found(tx: Tx, rules: Rules) -> None:
    """Seal everything as it is. This takes the rows on trust, so only an upgrade or an admin's command may call it."""
    # A finished run's calls still count: it may have started a child that goes on, or be compensated by its parent.
    kept = select(tables.runs.c.id).where(tables.runs.c.pruned_at.is_(None))
    request = tables.requests.c
    operation = tables.operations.c
    delegation = tables.delegations.c
    _rewrite(tx, request.id, request.seal, request.state.in_(requests.ACTED_ON), requests.seal_row)
    _rewrite(tx, operation.id, operation.seal, operation.run_id.in_(kept), operations.seal_row)
    _rewrite(tx, delegation.id, delegation.seal, delegation.ends_at > tx.now, delegations.seal_row)
    _rewrite(tx, tables.outbox.c.id, tables.outbox.c.seal, true(), events.seal_row)
    _seal_overrides(tx, rules)


def move_to_first_key(tx: Tx) -> None:
    """Seal again with the key in use, so that nothing is lost when the older ones leave the configuration."""
    older_keys = [key for key in tx.keys if key is not seals.key_in_use(tx)]
    for key in older_keys:
        for name, seal in _SEALED:
            _rewrite(tx, name, seal, seal.startswith(f"{key.id}."), partial(_with_key_in_use, seal.name))


def _with_key_in_use(column: str, tx: Tx, row: Row) -> str:
    """The row's seal over the same digests. One that is not genuine stays as it is."""
    digests = seals.digests_in(tx, row[column])
    return seals.make(tx, *digests) if digests else row[column]


def _seal_overrides(tx: Tx, rules: Rules) -> None:
    """All but those that loosen a policy which has changed since they were set."""
    for name in rules.policies.keys() & switches.names(tx, modes.OVERRIDE_PREFIX):
        policy = rules.policies[name]
        mode = modes.stored_override(tx, name)
        is_outdated = mode and modes.is_looser(mode, policy.mode) and lifecycle.changed_since_review(tx, name, policy)
        if not is_outdated:
            modes.store_override(tx, name, policy, mode)


def _rewrite(
    tx: Tx, name: Column[Any], seal: Column[Any], which: ColumnElement[bool], make: Callable[[Tx, Row], str]
) -> None:
    """Give each matching row the seal that `make` returns for it."""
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
