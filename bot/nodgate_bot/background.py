"""Work that outlives the handler which started it, such as a private answer. Nothing that must survive a crash."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

import aiohttp
import structlog

from nodgate._network import cause_of
from nodgate_engine.errors import NodgateError

_log = structlog.get_logger()

T = TypeVar("T")


class Background:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def run(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._done)
        return task

    async def stop(self) -> None:
        """Cancel all the work, and wait while it cleans up."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def idle(self) -> None:
        """Wait for a moment at which no work is under way."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def drain(self, seconds: float = 3) -> None:
        """Give the work a few seconds to finish, and cancel the rest."""
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=seconds)
            for task in late:
                task.cancel()

    def _done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, NodgateError):
            _log.warning("answer.not_delivered", problem=str(error))
        elif isinstance(error, aiohttp.ClientError | TimeoutError):
            _log.warning("answer.not_delivered", problem=cause_of(error))  # its text holds the address
        elif error:
            _log.error("answer.failed", exc_info=error)
