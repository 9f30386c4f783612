"""Keeps a stopping replica's port open until the load balancer has seen that it is not ready."""

import asyncio
from collections import deque
from contextlib import suppress
from itertools import pairwise

from nodgate_engine.access import GATEWAY
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Unavailable

_POLLS = 3  # a balancer takes a server out after two or three failed checks
_LONGEST = 20.0
_SLOWEST_POLL = 35.0
_PATIENCE = 3.0


class Farewell:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._polls: deque[float] = deque(maxlen=16)  # enough to span a round of several balancers
        self._until = 0.0

    def polled(self) -> None:
        self._polls.append(self._engine.clock())

    def begin(self) -> None:
        """Call as `/readyz` turns to 503. A look now and then, as a person takes, is no poll."""
        now = self._engine.clock()
        recent = [at for at in self._polls if now - at < _POLLS * _SLOWEST_POLL]
        if len(recent) >= _POLLS:
            interval = max(later - earlier for earlier, later in pairwise(recent))
            if now - recent[-1] < 2 * interval:
                self._until = now + min(_LONGEST, _POLLS * interval)

    async def linger(self) -> None:
        """With no other replica there is nowhere else to go, and waiting would only lengthen the outage."""
        with suppress(Unavailable, TimeoutError):
            if self._left() and (await asyncio.wait_for(self._engine.replica.peers(GATEWAY), _PATIENCE)).replicas:
                while left := self._left():  # noqa: ASYNC110
                    await asyncio.sleep(min(left, 0.1))

    def _left(self) -> float:
        left = self._until - self._engine.clock()
        return left if 0 < left <= _LONGEST else 0.0  # more means that the clock was set back
