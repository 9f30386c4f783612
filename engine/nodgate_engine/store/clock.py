"""The database's time, without asking it each time."""

import time
from collections.abc import Awaitable, Callable
from typing import Any


class DatabaseClock:
    """Runs on the monotonic clock, so that nothing done to this machine's wall clock moves it."""

    def __init__(self) -> None:
        self._offset = 0.0

    def __call__(self) -> float:
        return time.monotonic() + self._offset

    async def follow(self, ask: Callable[[], Awaitable[Any]]) -> None:
        """Moves no further than the answer proves it wrong, so a slow answer cannot set it back."""
        before = time.monotonic()
        told = await ask()
        self._offset = min(max(self._offset, told - time.monotonic()), told - before)
