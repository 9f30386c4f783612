"""Settings that an admin changes while the gateway runs. They outlast a restart and reach every replica."""

from sqlalchemy import bindparam, delete, select, text

from nodgate_engine.store.tables import switches
from nodgate_engine.store.transaction import Tx

_GET = select(switches.c.value).where(switches.c.name == bindparam("name"))
_PUT = text(
    "INSERT INTO switches (name, value) VALUES (:name, :value) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
)
_CLEAR = delete(switches).where(switches.c.name == bindparam("name"))


def get(tx: Tx, name: str) -> str | None:
    row = tx.row(_GET, name=name)
    return row["value"] if row else None


def put(tx: Tx, name: str, value: str | None) -> None:
    if value is None:
        tx.execute(_CLEAR, name=name)
    else:
        tx.execute(_PUT, name=name, value=value)
