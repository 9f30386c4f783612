"""Waits for the transactions that read the switches before one was thrown, and may still act on what they read."""

import asyncio
import time

from sqlalchemy import text

from nodgate_engine.store.base import Store
from nodgate_engine.store.transaction import Tx

_PATIENCE = 3.0
"""A backup or a frozen replica can stay open for much longer, and must not keep an admin waiting."""
_LOOK_EVERY = 0.01

# A transaction keeps its lock on a table from its first read to its end. Looking at the locks holds nobody up.
_READERS = text(
    "SELECT virtualtransaction FROM pg_locks WHERE relation = 'switches'::regclass AND pid <> pg_backend_pid()"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


async def wait_out(store: Store) -> None:
    """Call once the switch has been committed."""
    earlier = await store.read(_readers)
    give_up_at = time.monotonic() + _PATIENCE
    while earlier and time.monotonic() < give_up_at:
        await asyncio.sleep(_LOOK_EVERY)
        earlier &= await store.read(_readers)


def _readers(tx: Tx) -> set[str]:
    return set(tx.execute(_READERS).scalars()) if tx.on_postgres else set()  # SQLite has one writer
