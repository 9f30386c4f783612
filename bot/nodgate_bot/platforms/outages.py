"""Notices when a platform can be reached again, so that its cards need not sit out their pauses."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import aiohttp

from nodgate_engine.errors import Unavailable

# One call that fails is no outage. If it were, every other card's success would use up a failing card's tries.
NO_CONNECTION = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


class OutageWatch:
    def __init__(self, on_return: Callable[[], Awaitable[None]] | None = None) -> None:
        self._on_return = on_return
        self._is_out = False

    def failed(self, error: BaseException) -> None:
        if isinstance(error, NO_CONNECTION):
            self._is_out = True

    async def answered(self) -> None:
        if self._is_out:
            self._is_out = False
            await self.connected()

    async def connected(self) -> None:
        if self._on_return:
            with suppress(Unavailable):  # then the cards go at their own times
                await self._on_return()
