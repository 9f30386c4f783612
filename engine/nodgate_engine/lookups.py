"""Lets a transaction, which may not wait on the network, use what only the network knows.

A transaction that lacks an answer is rolled back, the answer is fetched, and it runs again.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

from nodgate_engine.errors import Unavailable
from nodgate_engine.ports import Clock, Directory, Standing
from nodgate_engine.store import Store, Tx

T = TypeVar("T")
Fetch = Callable[[], Awaitable[Any]]

_AT_ONCE = 8
_MOST_REMEMBERED = 50_000


class Unanswered(Exception):
    def __init__(self, questions: Mapping[Hashable, Fetch], *, shared: bool) -> None:
        self.questions = questions
        self.shared = shared


def platform_of(address: str) -> str:
    """`slack` for both the account `slack:U1` and the group `slack-group:S1`."""
    return address.partition(":")[0].partition("-")[0]


class Inquirer:
    """Runs transactions that look things up, and remembers the directories' answers for `max_age`."""

    def __init__(self, store: Store, directories: Mapping[str, Directory], max_age: float) -> None:
        self.directories = directories
        self._store = store
        self._max_age = max_age
        self._clock: Clock = store.clock
        self._remembered: dict[Hashable, tuple[float, Any]] = {}
        self._under_way: dict[Hashable, asyncio.Future[Any]] = {}

    async def write(self, transaction: Callable[[Tx, "Lookups"], T]) -> T:
        return await self._until_answered(self._store.write, transaction)

    async def read(self, query: Callable[[Tx, "Lookups"], T]) -> T:
        return await self._until_answered(self._store.read, query)

    def recall(self, key: Hashable) -> Any | None:
        asked_at, answer = self._remembered.get(key, (float("-inf"), None))
        return answer if 0 <= self._clock() - asked_at < self._max_age else None

    async def _until_answered(
        self, run: Callable[[Callable[[Tx], T]], Awaitable[T]], function: Callable[[Tx, "Lookups"], T]
    ) -> T:
        lookups = Lookups(self)
        while True:
            try:
                return await run(lambda tx: function(tx, lookups))
            except Unanswered as unanswered:
                turns = asyncio.Semaphore(_AT_ONCE)
                fetching = [self._fetch(*item, unanswered.shared, turns) for item in unanswered.questions.items()]
                lookups.answers.update(zip(unanswered.questions, await asyncio.gather(*fetching), strict=True))

    async def _fetch(self, key: Hashable, fetch: Fetch, shared: bool, turns: asyncio.Semaphore) -> Any:
        async with turns:
            try:
                if not shared or not self._max_age:
                    return await fetch()
                # Fifty taps by one person ask the platform once.
                if key not in self._under_way:
                    self._under_way[key] = asyncio.ensure_future(self._remember(key, fetch))
                return await asyncio.shield(self._under_way[key])
            except Unavailable as error:
                return error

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

    def __init__(self, inquirer: Inquirer) -> None:
        self._inquirer = inquirer
        self.answers: dict[Hashable, Any] = {}

    def afresh(self, key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T:
        answer: T = self._get({key: fetch}, shared=False)[0]
        return answer

    def standings(self, accounts: Iterable[str]) -> list[Standing]:
        wanted = list(accounts)
        questions = {name.casefold(): partial(self._directory(name).standing, name) for name in wanted}
        answers = dict(zip(questions, self._get(questions, shared=True), strict=True))
        return [answers[name.casefold()] for name in wanted]

    def standing(self, account: str) -> Standing:
        return self.standings([account])[0]

    def members(self, group: str) -> frozenset[str]:
        answer: frozenset[str] = self._get({group: partial(self._directory(group).members, group)}, shared=True)[0]
        return answer

    def reaches(self, address: str) -> bool:
        return platform_of(address) in self._inquirer.directories

    def _directory(self, address: str) -> Directory:
        if not self.reaches(address):
            raise Unavailable(f"`{platform_of(address)}` is not configured, so `{address}` cannot be looked up")
        return self._inquirer.directories[platform_of(address)]

    def _get(self, questions: Mapping[Any, Fetch], *, shared: bool) -> list[Any]:
        for key in questions.keys() - self.answers.keys():
            if shared and (answer := self._inquirer.recall(key)) is not None:
                self.answers[key] = answer
        if missing := {key: fetch for key, fetch in questions.items() if key not in self.answers}:
            raise Unanswered(missing, shared=shared)
        answers = [self.answers[key] for key in questions]
        for answer in answers:
            if isinstance(answer, Unavailable):
                raise Unavailable(str(answer))
        return answers
