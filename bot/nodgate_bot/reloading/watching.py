"""Decides when to reload: once changed files have come to rest, or when asked."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import structlog

from nodgate_bot.reloading.reading import Stamps
from nodgate_bot.reloading.reloader import Reloader
from nodgate_engine.errors import Unavailable

_log = structlog.get_logger()

_POLL = 1.0


class Watch:
    def __init__(self, reloader: Reloader) -> None:
        self._reloader = reloader
        self._last_look: Stamps | None = None
        self._loaded: Stamps | None = None  # unknown at first, as a file may have changed during start-up

    async def look(self, *, asked: bool = False) -> None:
        """Files are read once two looks in a row find them the same, since half of a file can be valid."""
        before, self._last_look = self._last_look, self._reloader.stamps()
        now = self._last_look
        if not asked and (now != before or now == self._loaded):
            return
        self._loaded = None
        try:
            if await self._reloader.reload("signal" if asked else "files", now):
                self._loaded = now
                self._reloader.note_failure(False)
        except Unavailable as error:
            self._reloader.note_failure(True)
            _log.error("config.not_reloaded", problem=f"{error}; trying again")


@asynccontextmanager
async def watching(reloader: Reloader, asked: asyncio.Event) -> AsyncIterator[None]:
    async def keep_looking() -> None:
        watch = Watch(reloader)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL):
                    await asked.wait()
            was_asked = asked.is_set()
            asked.clear()
            try:
                await watch.look(asked=was_asked)
            except Exception:  # noqa: BLE001 - a later edit, such as one that revokes a key, must still be taken
                reloader.note_failure(True)
                _log.exception("config.not_reloaded")

    task = asyncio.create_task(keep_looking())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
