"""When a worker is next to look at the queue."""

import asyncio
import math
from contextlib import suppress

from nodgate_engine.ports import Clock


class Alarm:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._at = math.inf
        self._moved = asyncio.Event()

    @property
    def is_due(self) -> bool:
        return self._at <= self._clock()

    def clear(self) -> None:
        self._at = math.inf

    def set_by(self, at: float) -> None:
        if at < self._at or self.is_due:  # the clock may have leapt
            self._at = min(at, self._at)
            self._moved.set()

    async def wait(self, longest: float) -> None:
        loop = asyncio.get_running_loop()
        until = loop.time() + longest
        while (left := min(until - loop.time(), self._at - self._clock())) > 0:
            self._moved.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await self._moved.wait()
