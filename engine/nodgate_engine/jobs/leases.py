"""Named leases: something that one replica at a time may do, for as long as it keeps renewing its lease."""

import asyncio
import math
from contextlib import suppress

from nodgate_engine.errors import Unavailable
from nodgate_engine.jobs import queue
from nodgate_engine.store import Store, Tx, switches
from nodgate_engine.store.transaction import has_died

_PATIENCE = 3.0
_NOT_HELD = -math.inf


class Lease:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._switch = f"lease:{name}"
        self._until = _NOT_HELD

    async def seek(self) -> bool:
        """Take the lease if it is free, or renew it, and say whether this replica has it.

        While the database is away, a lease lasts until it runs out.
        """
        time_left = self._until - self._store.clock()
        was_granted_by_a_fast_clock = 2 * _term() < time_left < math.inf
        if time_left < 0.8 * _term() or was_granted_by_a_fast_clock:
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(_PATIENCE):
                    self._until = await self._store.write(self._take)
                    while _NOT_HELD < self._until <= self._store.clock():  # held up since it was granted
                        self._until = await self._store.write(self._take)
        return self._store.clock() < self._until

    async def give_up(self) -> None:
        self._until = _NOT_HELD
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                await self._store.write(self._free)

    def _take(self, tx: Tx) -> float:
        """Return the time until which this replica has the lease."""
        if not tx.on_postgres:  # SQLite has one worker
            return math.inf
        holder, until = self._lock_holder(tx)
        is_anothers = holder != self._store.owner and tx.now < until
        if is_anothers and not (self._store.can_detect_dead_workers and has_died(tx, holder)):
            return _NOT_HELD
        until = tx.now + _term()
        switches.put(tx, self._switch, f"{self._store.owner} {until}")
        return until

    def _free(self, tx: Tx) -> None:
        holder, _ = self._lock_holder(tx)
        if holder == self._store.owner:
            switches.put(tx, self._switch, None)

    def _lock_holder(self, tx: Tx) -> tuple[int, float]:
        """Who has the lease, and until when. Nobody else can change that until this transaction ends."""
        tx.lock_name(self._switch)
        holder, until = (switches.get(tx, self._switch) or "0 0").split()
        return int(holder), float(until)


def _term() -> float:
    return queue.LEASE / 2
