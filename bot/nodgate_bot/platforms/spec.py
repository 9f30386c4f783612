"""What the gateway needs of a chat platform."""

import asyncio
from collections.abc import Awaitable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from aiohttp import web

from nodgate_bot.background import Background
from nodgate_engine.errors import NodgateError
from nodgate_engine.ports import Channel, Directory

SOUND = ("ok", "standby")
"""The states in which a part needs no attention."""
_PROBE_TIMEOUT = 2.0


class Platform(Protocol):
    @property
    def channel(self) -> Channel: ...

    @property
    def directory(self) -> Directory: ...

    def routes(self, background: Background) -> list[web.RouteDef]:
        """Where the platform calls us."""

    def listening(self, background: Background) -> AbstractAsyncContextManager[object]:
        """Holds open the connections that we make to the platform."""

    async def states(self) -> dict[str, str]:
        """For each part, `ok` or what is wrong."""


async def probe(attempt: Awaitable[object]) -> str:
    try:
        await asyncio.wait_for(attempt, _PROBE_TIMEOUT)
    except (NodgateError, TimeoutError) as error:
        return str(error) or "no answer in time"
    return "ok"
