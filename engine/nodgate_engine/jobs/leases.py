"""Something that one replica at a time may do, for as long as it keeps saying so."""

import asyncio
import math
from contextlib import suppress

from sqlalchemy import text

from nodgate_engine.errors import Unavailable
from nodgate_engine.jobs import queue
from nodgate_engine.store import switches
from nodgate_engine.store.base import Store
from nodgate_engine.store.transaction import Tx

_HAS_DIED = text("SELECT pg_try_advisory_xact_lock(:owner) AS died")
_PATIENCE = 3.0


class Lease:
    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, f"lease:{name}"
        self._until = -math.inf

    async def seek(self) -> bool:
        """Take it if it is free, or keep it. Without the database, it lasts until it runs out."""
        if self._until - self._store.clock() < 0.8 * _term():
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(_PATIENCE):
                    self._until = await self._store.write(self._take)
                    while -math.inf < self._until <= self._store.clock():  # held up since it was granted
                        self._until = await self._store.write(self._take)
        return self._store.clock() < self._until

    async def give_up(self) -> None:
        self._until = -math.inf
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                await self._store.write(self._free)

    def _take(self, tx: Tx) -> float:
        if not tx.on_postgres:  # SQLite has one worker
            return math.inf
        holder, until = self._holder(tx)
        if holder != self._store.owner and tx.now < until and not self._has_died(tx, holder):
            return -math.inf
        until = tx.now + _term()
        switches.put(tx, self._name, f"{self._store.owner} {until}")
        return until

    def _free(self, tx: Tx) -> None:
        if self._holder(tx)[0] == self._store.owner:
            switches.put(tx, self._name, None)

    def _holder(self, tx: Tx) -> tuple[int, float]:
        tx.lock_name(self._name)
        holder, until = (switches.get(tx, self._name) or "0 0").split()
        return int(holder), float(until)

    def _has_died(self, tx: Tx, holder: int) -> bool:
        return self._store.can_detect_dead_workers and tx.rows(_HAS_DIED, owner=holder)[0]["died"]


def _term() -> float:
    return queue.LEASE / 2
