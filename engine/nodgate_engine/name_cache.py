"""Keeps what the directories call accounts, groups and channels, so that drawing a card never has to ask one.

The names are also in the database, for other replicas, for after a restart, and for after their bearer has left.
"""

import asyncio
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Protocol, runtime_checkable

from sqlalchemy import bindparam, select, text

from nodgate_engine.errors import Unavailable
from nodgate_engine.names import KnownNames, tidy
from nodgate_engine.people import platform_of
from nodgate_engine.ports import Directory
from nodgate_engine.store import Store, Tx
from nodgate_engine.store.tables import directory_names

_AT_ONCE = 8
# Seconds.
_PATIENCE = 1.0
_ASK_AGAIN_AFTER = 3600.0
_CATCH_UP_EVERY = 2.0
_OVERLAP = 60.0
"""Covers another replica's slow commit, and its clock."""

_SINCE = select(directory_names).where(directory_names.c.changed_at >= bindparam("since"))
_PUT = text(
    "INSERT INTO directory_names (address, name, changed_at) VALUES (:address, :name, :changed_at)"
    " ON CONFLICT (address) DO UPDATE SET name = excluded.name, changed_at = excluded.changed_at"
)


@runtime_checkable
class NamingDirectory(Protocol):
    """A directory that can also say what things are called."""

    async def name_of(self, address: str) -> str:
        """Of an account, a group or a channel. Empty if the platform does not tell. Raises Unavailable."""


class NameCache:
    def __init__(self, store: Store, directories: Mapping[str, Directory], known: KnownNames) -> None:
        self._store = store
        self._directories = directories
        self._known = known
        self._asked_at: dict[str, float] = {}
        self._read_at: float | None = None

    async def note(self, address: str, name: str) -> None:
        """Take a directory's word. It costs a statement only if the name is new."""
        name = tidy(name)
        if not name or name == self._known.get(address):
            return
        with suppress(Unavailable):  # it is tried again when the name is next heard
            await self._store.write(partial(_record, address, name))
            self._known.put(address, name)

    async def catch_up(self, *, has_peers: bool) -> None:
        """Read the stored names, and afterwards, now and then, those that other replicas have heard."""
        now = self._store.clock()
        if self._read_at is not None and (not has_peers or 0 <= now - self._read_at < _CATCH_UP_EVERY):
            return
        since = 0.0 if self._read_at is None else self._read_at - _OVERLAP
        for row in await self._store.read(lambda tx: tx.rows(_SINCE, since=since)):
            self._known.put(row["address"], tidy(row["name"]))
        self._read_at = now

    async def look_up(self, addresses: Iterable[str]) -> None:
        """Ask for those that have not been asked for lately. What takes too long is left for the next call."""
        now = self._store.clock()
        due = [each for each in set(addresses) if abs(now - self._asked_at.get(each, -math.inf)) > _ASK_AGAIN_AFTER]
        turns = asyncio.Semaphore(_AT_ONCE)
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                await asyncio.gather(*(self._ask(each, turns) for each in due))

    async def _ask(self, address: str, turns: asyncio.Semaphore) -> None:
        directory = self._directories.get(platform_of(address))
        if not isinstance(directory, NamingDirectory):
            return
        async with turns:
            self._asked_at[address] = self._store.clock()
            with suppress(Unavailable):
                await self.note(address, await directory.name_of(address))


def recall(tx: Tx, known: KnownNames, accounts: Iterable[str]) -> None:
    """Read those of these names that only another replica has heard."""
    missing = {account.casefold() for account in accounts if not known.get(account)}
    if missing and tx.on_postgres:
        for row in tx.rows(select(directory_names).where(directory_names.c.address.in_(missing))):
            known.put(row["address"], tidy(row["name"]))


def _record(address: str, name: str, tx: Tx) -> None:
    tx.execute(_PUT, address=address.casefold(), name=name, changed_at=tx.now)
