"""One connection to the server for each set of roots, since a server keeps the roots that it was given."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from nodgate_bot.mcp.roots import Roots
from nodgate_bot.mcp.upstream import Upstream

MOST_OVER_HTTP = 8


class Connections:
    def __init__(self, first: Upstream) -> None:
        """`first` has no roots, and was opened to check the rules."""
        self.first, self.most = first, 1
        self._open: dict[Roots | None, Upstream] = {None: first}
        self._busy: Counter[Roots | None] = Counter()
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def using(self, roots: Roots | None) -> AsyncIterator[Upstream]:
        self._busy[roots] += 1
        try:
            async with self._lock:
                self._open[roots] = upstream = self._open.pop(roots, None) or self.first.with_roots(roots)
                await self._make_room()
            yield upstream
        finally:
            self._busy[roots] -= 1

    async def close(self) -> None:
        for upstream in [*self._open.values()]:
            await upstream.close()

    async def _make_room(self) -> None:
        """Before the next one starts, as two copies of a server may not get on. The longest unused goes first."""
        for roots in [*self._open]:
            was_never_used = roots not in self._busy
            if was_never_used or (len(self._open) > self.most and not self._busy[roots]):
                self._busy.pop(roots, None)
                await self._open.pop(roots).close()
