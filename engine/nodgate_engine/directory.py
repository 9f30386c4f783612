"""Lets a transaction, which may not wait on the network, use what only a platform's directory knows.

A transaction that lacks an answer is rolled back, the answer is fetched, and it runs again.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any, Protocol, TypeVar, runtime_checkable

from sqlalchemy import bindparam, select, text

from nodgate_engine.errors import Unavailable
from nodgate_engine.name_cache import NameCache
from nodgate_engine.names import KnownNames
from nodgate_engine.people import is_group, platform_of
from nodgate_engine.ports import AccountStatus, Clock, Directory
from nodgate_engine.store import Store, Tx
from nodgate_engine.store.tables import accounts

T = TypeVar("T")
Fetch = Callable[[], Awaitable[Any]]

_AT_ONCE = 8
_MOST_REMEMBERED = 50_000
# A tap in one platform must not be made late by another, in which the same person has an account.
_PATIENCE_FOR_A_LINKED_ACCOUNT = 1.5

_HAS_LEFT = select(accounts.c.has_left).where(accounts.c.address == bindparam("address"))
_PUT = text(
    "INSERT INTO accounts (address, has_left) VALUES (:address, :has_left)"
    " ON CONFLICT (address) DO UPDATE SET has_left = excluded.has_left"
)


@runtime_checkable
class NestedDirectory(Protocol):
    """A directory whose groups can lie inside each other."""

    async def subgroups(self, group: str) -> frozenset[str]:
        """The groups below one that `members` cannot list, however deep. Raises Unavailable."""


@runtime_checkable
class ListingDirectory(Protocol):
    """A directory whose platform cannot post to a group that `members` leaves whole, so its people must be found."""

    async def active_members(self, group: str) -> frozenset[str]:
        """The active accounts in it and below it or, if they are too many, only the group. Raises Unavailable."""


class NeedsLookup(Exception):
    """Undoes a transaction that lacks these answers. `shared` ones may come from the cache."""

    def __init__(self, questions: Mapping[Hashable, Fetch], *, shared: bool) -> None:
        self.questions = questions
        self.shared = shared


def _departure_key(account: str) -> Hashable:
    return "departure", account.casefold()


def _mark_as_heard(fetch: asyncio.Future[Any]) -> None:
    """Read the error of a fetch whose asker may have stopped waiting, or asyncio would log it as lost."""
    if not fetch.cancelled():
        fetch.exception()


class DirectoryCache:
    """Runs transactions that look things up, and remembers the directories' answers for `max_age`."""

    def __init__(
        self,
        store: Store,
        directories: Mapping[str, Directory],
        max_age: float,
        is_linked: Callable[[str], bool],
        known_names: KnownNames,
    ) -> None:
        self.names = NameCache(store, directories, known_names)
        self.directories = directories
        self.run_write: Callable[[Callable[[Tx], Any]], Awaitable[Any]] = lambda transaction: store.write(transaction)
        """The engine puts its guard here."""
        self._is_linked = is_linked
        self._departures = _Departures(store)
        self._store = store
        self._max_age = max_age
        self._clock: Clock = store.clock
        self._remembered: dict[Hashable, tuple[float, Any]] = {}
        self._under_way: dict[Hashable, asyncio.Future[Any]] = {}

    async def write(self, transaction: Callable[[Tx, "Lookups"], T]) -> T:
        """Run a transaction, again and again until it has every answer that it asks for."""
        result: T = await self._until_answered(lambda lookups: self.run_write(lambda tx: transaction(tx, lookups)))
        return result

    async def read(self, query: Callable[[Tx, "Lookups"], T]) -> T:
        return await self._until_answered(lambda lookups: self._store.read(lambda tx: query(tx, lookups)))

    async def deactivated(self, accounts: Sequence[str]) -> list[str]:
        """`Lookups.deactivated`, outside a transaction."""

        async def attempt(lookups: "Lookups") -> list[str]:
            return lookups.deactivated(accounts)

        return await self._until_answered(attempt)

    async def fetch_status(self, directory: Directory, account: str) -> AccountStatus:
        asked_at = self._clock()
        found = await directory.account_status(account)
        if self._is_linked(account):
            has_left = await self._departures.note(account, found)
            self._remembered[_departure_key(account)] = (asked_at, has_left)
        elif found.status == "active":
            await self.names.note(account, found.name)
        return found

    async def ask_departure(self, directory: Directory, account: str) -> bool:
        """Whether an account has left. If its directory is slow or down, the last known answer stands."""
        fetch = self._shared(account.casefold(), partial(self.fetch_status, directory, account))
        with suppress(Unavailable, TimeoutError):
            await asyncio.wait_for(fetch, _PATIENCE_FOR_A_LINKED_ACCOUNT)
        return await self._departures.last_known(account)

    def forget(self) -> None:
        self._remembered.clear()

    def recall(self, key: Hashable) -> Any | None:
        asked_at, answer = self._remembered.get(key, (float("-inf"), None))
        return answer if 0 <= self._clock() - asked_at < self._max_age else None

    async def _until_answered(self, attempt: Callable[["Lookups"], Awaitable[T]]) -> T:
        lookups = Lookups(self)
        while True:
            try:
                return await attempt(lookups)
            except NeedsLookup as needed:
                turns = asyncio.Semaphore(_AT_ONCE)
                fetching = [self._fetch(*item, needed.shared, turns) for item in needed.questions.items()]
                lookups.answers.update(zip(needed.questions, await asyncio.gather(*fetching), strict=True))

    async def _fetch(self, key: Hashable, fetch: Fetch, shared: bool, turns: asyncio.Semaphore) -> Any:
        async with turns:
            try:
                if shared and self._max_age:
                    return await self._shared(key, fetch)
                return await fetch()
            except Unavailable as error:
                return error

    async def _shared(self, key: Hashable, fetch: Fetch) -> Any:
        """Join a fetch that is under way, so that fifty taps by one person ask the platform once."""
        if key not in self._under_way:
            self._under_way[key] = asyncio.ensure_future(self._remember(key, fetch))
            self._under_way[key].add_done_callback(_mark_as_heard)
        return await asyncio.shield(self._under_way[key])

    async def _remember(self, key: Hashable, fetch: Fetch) -> Any:
        asked_at = self._clock()
        try:
            answer = await fetch()
        finally:
            del self._under_way[key]
        if len(self._remembered) >= _MOST_REMEMBERED:
            self._remembered.clear()
        self._remembered[key] = (asked_at, answer)
        return answer


class Lookups:
    """One transaction's view of the outside. Each method raises Unavailable if the fetch failed."""

    def __init__(self, cache: DirectoryCache) -> None:
        self._cache = cache
        self.answers: dict[Hashable, Any] = {}

    def afresh(self, key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T:
        """An answer that must not come from the cache, such as a watched fact."""
        answer: T = self._get({key: fetch}, shared=False)[0]
        return answer

    def account_statuses(self, accounts: Iterable[str]) -> list[AccountStatus]:
        wanted = list(accounts)
        questions = dict(map(self._status_question, wanted))
        answers = dict(zip(questions, self._get(questions, shared=True), strict=True))
        return [answers[name.casefold()] for name in wanted]

    def account_status(self, account: str) -> AccountStatus:
        return self.account_statuses([account])[0]

    def deactivated(self, accounts: Iterable[str], *, along_with: str | None = None) -> list[str]:
        """Those of a person's accounts that have left. While a directory is down, its last word stands.

        The status of the account `along_with` is fetched in the same round.
        """
        wanted = [name for name in accounts if self.reaches(name) and name.casefold() != (along_with or "").casefold()]
        ask = self._cache.ask_departure
        questions: dict[Hashable, Fetch] = {
            _departure_key(name): partial(ask, self._directory(name), name) for name in wanted
        }
        if along_with:
            questions.update([self._status_question(along_with)])
        return list(compress(wanted, self._get(questions, shared=True)))

    def members(self, group: str) -> frozenset[str]:
        answer: frozenset[str] = self._get({group: partial(self._directory(group).members, group)}, shared=True)[0]
        return answer

    def active_members(self, group: str) -> list[str]:
        """Its active accounts, and the groups in it that their directory cannot list."""
        members = sorted(self.members(group))
        accounts = [member for member in members if not is_group(member)]
        statuses = self.account_statuses(accounts)
        active = [account for account, known in zip(accounts, statuses, strict=True) if known.status == "active"]
        groups = list(filter(is_group, members))
        directory = self._directory(group)
        if not isinstance(directory, ListingDirectory):
            return active + groups
        questions = {("active members", each): partial(directory.active_members, each) for each in groups}
        return sorted(set(active).union(*self._get(questions, shared=True)))

    def is_active_member(self, account: str, group: str) -> bool:
        """Whether the account is active, and in this group or in one below it."""
        members = self.members(group)
        known = self.account_status(account)
        if known.status != "active":
            return False
        # Only an account's id may be spelt in either case. A group's is the directory's own on both sides.
        if known.groups & members or account.casefold() in map(str.casefold, members):
            return True
        directory = self._directory(group)
        if not isinstance(directory, NestedDirectory):
            return False
        questions = {("subgroups", each): partial(directory.subgroups, each) for each in members if is_group(each)}
        return any(known.groups & below for below in self._get(questions, shared=True))

    def reaches(self, address: str) -> bool:
        """Whether this address's platform is configured."""
        return platform_of(address) in self._cache.directories

    def _status_question(self, account: str) -> tuple[str, Fetch]:
        return account.casefold(), partial(self._cache.fetch_status, self._directory(account), account)

    def _directory(self, address: str) -> Directory:
        if not self.reaches(address):
            raise Unavailable(f"`{platform_of(address)}` is not configured, so `{address}` cannot be looked up")
        return self._cache.directories[platform_of(address)]

    def _get(self, questions: Mapping[Any, Fetch], *, shared: bool) -> list[Any]:
        for key in questions.keys() - self.answers.keys():
            answer = self._cache.recall(key) if shared else None
            if answer is not None:
                self.answers[key] = answer
        missing = {key: fetch for key, fetch in questions.items() if key not in self.answers}
        if missing:
            raise NeedsLookup(missing, shared=shared)
        answers = [self.answers[key] for key in questions]
        for answer in answers:
            if isinstance(answer, Unavailable):
                raise Unavailable(str(answer))
        return answers


class _Departures:
    """Which accounts have left. It is kept in the database, for other replicas and for after a restart."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def last_known(self, account: str) -> bool:
        return bool(await self._store.read(partial(_stored, account)))

    async def note(self, account: str, found: AccountStatus) -> bool:
        """Whether the account has left, now that its platform has said this of it."""
        before = await self._store.read(partial(_stored, account))
        if found.status == "unknown" and before is None:
            return False  # a misspelt id; one that was known and is not any more has been deleted
        has_left = found.status in ("deactivated", "unknown")
        if has_left != before:
            await self._store.write(partial(_record, account, has_left))
        return has_left


def _stored(account: str, tx: Tx) -> bool | None:
    row = tx.row(_HAS_LEFT, address=account.casefold())
    return bool(row["has_left"]) if row else None


def _record(account: str, has_left: bool, tx: Tx) -> None:
    if has_left != bool(_stored(account, tx)):
        tx.audit("account.deactivated" if has_left else "account.reactivated", None, account=account)
    tx.execute(_PUT, address=account.casefold(), has_left=has_left)
