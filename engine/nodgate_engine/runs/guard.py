"""Undoes a transaction that ran under outdated rules, or that began a write for an API key that has been removed."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from nodgate_engine.approvals import deliveries, requests, tokens
from nodgate_engine.approvals.decide import VoteResult
from nodgate_engine.cards import Card
from nodgate_engine.errors import Behind, NodgateError
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job
from nodgate_engine.jobs.worker import Perform
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import jobs, records
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.store import Store, Tx, rule_history

T = TypeVar("T")

_HANDOVER = 0.25
"""The seconds for which a job is left to a replica with newer rules."""


class _KeyRemoved(Exception):
    def __init__(self, run_id: str) -> None:
        self.run_id = run_id


async def _no_files() -> None:
    pass


class Guard:
    """Every transaction that starts, decides, asks or sends goes through this."""

    def __init__(self, store: Store, setup: Callable[[], EngineConfig]) -> None:
        self._store = store
        self._setup = setup
        self.catch_up: Callable[[], Awaitable[None]] = _no_files
        """Reloads at once if this replica's files have the newest rules."""

    async def write(self, transaction: Callable[[Tx], T]) -> T:
        """Raises Behind, with nothing changed, on a replica whose rules are not the newest."""
        while True:
            setup = self._setup()
            try:
                return await self._store.write(lambda tx: self._checked(tx, transaction))
            except _KeyRemoved as removed:
                await self._withdraw(removed.run_id)
            except Behind:
                await self.catch_up()
                if self._setup().digest == setup.digest:
                    raise

    async def ruling(self, deciding: Awaitable[VoteResult], token: object) -> VoteResult:
        """Turn Behind into a result with the tapped card, whose buttons must stay so that they can tap again."""
        try:
            return await deciding
        except Behind:
            return VoteResult("behind", await self._store.read(lambda tx: _tapped_card(tx, self._setup(), token)))

    def around_job(self, perform: Perform) -> Perform:
        """A job that was claimed just before the rules changed goes to another replica, and no try is counted."""

        async def hand_over(job: Job, loaded: Any) -> None:
            try:
                await perform(job, loaded)
            except Behind:
                await self._store.write(
                    lambda tx: queue.release(tx, job, tx.now + _HANDOVER, attempts=job.attempts - 1)
                )

        return hand_over

    def _checked(self, tx: Tx, transaction: Callable[[Tx], T]) -> T:
        """The rules are checked last, by when most transactions have fetched them with the other switches."""
        setup = self._setup()
        try:
            result = transaction(tx)
        except NodgateError:
            rule_history.require_newest(tx, setup.digest)  # old rules must not refuse either
            raise
        rule_history.require_newest(tx, setup.digest)
        _require_keys_of_sends(tx, setup)
        return result

    async def _withdraw(self, run_id: str) -> None:
        await self._store.write(lambda tx: jobs.withdraw_run(tx, self._setup(), records.lock(tx, run_id)))


def _require_keys_of_sends(tx: Tx, setup: EngineConfig) -> None:
    """A queued send may come up before the job that withdraws its run."""
    for each in tx.saved.values():
        is_being_sent = isinstance(each, Operation) and each.state == "sending" and not each.plan.undoes
        if is_being_sent and setup.is_removed_key(records.caller_of(tx, each.run_id)):
            run = records.load(tx, each.run_id)
            if run.finished_at is None and run.checkpoint.ending is None:
                raise _KeyRemoved(run.id)


def _tapped_card(tx: Tx, setup: EngineConfig, given: object) -> Card | None:
    token = tokens.parse(given)
    delivery = deliveries.load(tx, token.delivery_id) if token else None
    if token is None or delivery is None or delivery.request_id != token.request_id:
        return None
    request = requests.load(tx, token.request_id)
    if tokens.verify(setup.keys, token, request, tx.now, setup.rules.token_ttl) == "forged":
        return None
    return deliveries.draw(setup.rules, setup.keys, request, delivery, tx.now)
