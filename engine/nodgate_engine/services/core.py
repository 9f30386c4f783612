"""What the services share: the store, the configuration in force, and the ways to run a transaction."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from nodgate_engine import events
from nodgate_engine.access import Principal
from nodgate_engine.approvals import approvers, redaction
from nodgate_engine.approvals.approvers import mark_short_policies
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.audit import Throttle
from nodgate_engine.directory import DirectoryCache, Lookups
from nodgate_engine.jobs.worker import Worker
from nodgate_engine.ports import Directory
from nodgate_engine.runs.commands import RunCommands
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.guard import Guard
from nodgate_engine.runs.operation_jobs import Sender
from nodgate_engine.runs.start import Quota
from nodgate_engine.store import Store, Tx
from nodgate_engine.store.watcher import RunWatcher

T = TypeVar("T")

_REFUSALS_A_MINUTE = 30
# A write that a decision releases goes before the acknowledgement, so that a crash straight after that does not find
# it marked as being sent and not yet on its way.
_HEAD_START = 0.05


class Core:
    def __init__(
        self,
        store: Store,
        setup: EngineConfig,
        directories: Mapping[str, Directory],
        *,
        directory_max_age: float,
        open_runs_per_caller: int,
    ) -> None:
        self.store = store
        self.adopt(setup)
        self.guard = Guard(store, lambda: self.setup)
        self.directory = DirectoryCache(store, directories, directory_max_age, self._is_listed)
        self.directory.run_write = self.guard.write
        self.watcher = RunWatcher(store)
        self.worker = Worker(store)
        self.sender = Sender(store, self.directory, self.worker, lambda: self.setup)
        self.refusals = Throttle(_REFUSALS_A_MINUTE)
        self.quota = Quota(open_runs_per_caller)
        self.starts = asyncio.Semaphore(store.starts_at_once)
        """In a rush, new runs queue here, so that taps and approved writes do not queue behind them."""

    @property
    def rules(self) -> Rules:
        return self.setup.rules

    def adopt(self, setup: EngineConfig) -> None:
        """Put a configuration in force for every transaction from here on."""
        setup = replace(setup, rules=mark_short_policies(setup.rules))

        def before_commit(tx: Tx) -> None:
            redaction.mask_entries(tx, setup.rules)
            if setup.receivers:
                events.publish(tx, rules=setup.rules, receivers=setup.receivers)

        self.setup = setup
        self.store.keys = setup.keys
        self.store.before_commit = before_commit

    async def start(self, transaction: Callable[[Tx], T]) -> T:
        """Run a transaction that starts a run, when its turn comes."""
        async with self.starts:
            return await self.guard.write(transaction)

    async def command(self, command: Callable[[RunCommands], T]) -> T:
        """Run a person's command on a run. Writes that it releases may begin in the same transaction."""

        def attempt(tx: Tx, lookups: Lookups) -> tuple[T, list[asyncio.Task[None]]]:
            commands = RunCommands(tx, self.setup, lookups, self.refusals, self.sender)
            return command(commands), commands.begun

        result, begun = await self.directory.write(attempt)
        if begun and not self.starts.locked():  # in a rush it would only make the acknowledgement late
            await asyncio.wait(begun, timeout=_HEAD_START)
        return result

    async def requesters(self, principal: Principal, on_behalf_of: Sequence[str]) -> list[str]:
        """Who may not approve what the principal asks for: their key's person, and those whom they name."""
        own = principal.key.person if principal.key else None
        names = [name for name in (own, *(each.strip() for each in on_behalf_of)) if name]
        rules = self.rules
        found = approvers.listed_requesters(rules, names)
        if found is not None:
            return found
        return await self.directory.read(lambda tx, lookups: approvers.find_requesters(rules, lookups, names))

    def _is_listed(self, account: str) -> bool:
        return self.rules.identify(account).listed


class Service:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._store = core.store
