"""Tables, migrations and transactions, on SQLite and on PostgreSQL."""

import time

from nodgate_engine.errors import Invalid
from nodgate_engine.ports import Clock
from nodgate_engine.store.base import Store
from nodgate_engine.store.marker import Marker
from nodgate_engine.store.postgres import PostgresStore
from nodgate_engine.store.sqlite import SqliteStore
from nodgate_engine.store.transaction import Tx

__all__ = ["Store", "Tx", "store_for"]


def store_for(url: str, clock: Clock | None = None, marker: Marker | None = None) -> Store:
    """The store for a database URL, not yet opened. Without a clock, it keeps the database's time."""
    if url.startswith("sqlite:///"):
        return SqliteStore(url.removeprefix("sqlite:///"), clock or time.time, marker)
    if url.startswith(("postgresql://", "postgres://")):
        return PostgresStore(url, clock, marker)
    raise Invalid("database must look like sqlite:///nodgate.db or postgresql://user@host/nodgate")
