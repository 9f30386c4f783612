"""Whether the database can be written. A full one still answers reads, and takes a small write now and then."""

import asyncio
import math
import secrets

from nodgate_engine.errors import Unavailable
from nodgate_engine.messages import message
from nodgate_engine.store import switches
from nodgate_engine.store.base import Store

_ENOUGH = 2**20
"""Bytes. Well over what a request and its decision take, so that a database at its brim does not pass."""
_BETWEEN_TRIALS = 5.0
_TRIAL = "room-trial"


class Room:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._tried_at = -math.inf
        self._trying = asyncio.Lock()

    async def require(self) -> None:
        """Raises Unavailable while there is none. It writes only after a write has been refused."""
        store = self._store
        if store.free_bytes() >= _ENOUGH:
            async with self._trying:
                # Anyone may ask `/readyz`, as often as they like.
                if store.refuses_writes and not 0 <= store.clock() - self._tried_at < _BETWEEN_TRIALS:
                    self._tried_at = store.clock()
                    await self._try_writing()
            if not store.refuses_writes:
                return
        raise Unavailable(message("the database cannot be written; check that its disk has room"))

    async def _try_writing(self) -> None:
        """No traffic comes to a replica that is not ready, so it must find out for itself that there is room again."""
        filler = secrets.token_hex(_ENOUGH // 2)  # random, as PostgreSQL compresses
        await self._store.write(lambda tx: switches.put(tx, _TRIAL, filler))
        await self._store.write(lambda tx: switches.put(tx, _TRIAL, None))
        self._store.refuses_writes = False
