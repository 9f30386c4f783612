"""Inside a gateway process: names each commit and send as it is passed, and can die or freeze at one."""

import os
import re
import time
from collections.abc import Awaitable, Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from nodgate_engine.store import Store, Tx
from nodgate_engine.store.postgres import PostgresStore
from nodgate_engine.store.sqlite import SqliteStore

_IDS = re.compile(r"/[^/]*\d[^/]*|(?<=^/actions)/.*")


class Aim(NamedTuple):
    """Signal yourself at a boundary. The more often one has been hit, the later it becomes fair game."""

    signal: int
    open_from: dict[str, float]
    others_from: float
    until: float


class Tripwire:
    def __init__(self, campaign: Connection) -> None:
        self._campaign = campaign
        self.aim: Aim | None = None

    def passing(self, boundary: str) -> None:
        aim = self.aim
        if aim and aim.open_from.get(boundary, aim.others_from) <= time.monotonic() < aim.until:
            self.aim = None
            self._campaign.send(boundary)
            os.kill(os.getpid(), aim.signal)

    def install(self) -> None:
        for store in (SqliteStore, PostgresStore):
            store.write = self._around_commits(store.write)  # type: ignore[assignment]
        session = aiohttp.ClientSession
        session._request = self._around_sends(session._request)  # type: ignore[assignment]

    def _around_commits(self, write: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        async def watched(store: Store, transaction: Callable[[Tx], Any]) -> Any:
            kind = ""

            def then_before_commit(tx: Tx) -> Any:
                nonlocal kind
                result = transaction(tx)
                kind = tx.entries[0].kind if tx.entries else _name_of(transaction)
                self.passing(f"before commit {kind}")
                return result

            result = await write(store, then_before_commit)
            self.passing(f"after commit {kind}")
            return result

        return watched

    def _around_sends(self, request: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        async def watched(session: aiohttp.ClientSession, method: str, url: str | URL, **options: Any) -> Any:
            kind = f"{method} {_IDS.sub('/*', URL(url).path)}"
            self.passing(f"before send {kind}")
            response = await request(session, method, url, **options)
            self.passing(f"after send {kind}")
            return response

        return watched


def _name_of(transaction: Any) -> str:
    """For a commit with no audit entry: the function that asked for it."""
    name: str = getattr(transaction, "func", transaction).__qualname__
    return name.partition(".<locals>")[0]
