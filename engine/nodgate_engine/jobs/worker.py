"""Runs the queue's jobs. New work wakes it at once; polling is only the safety net."""

import asyncio
import itertools
import math
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, replace
from typing import Any

import structlog

from nodgate_engine.errors import Unavailable
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job, LeaseLost
from nodgate_engine.ports import Clock
from nodgate_engine.store.base import Store
from nodgate_engine.store.transaction import Tx

Perform = Callable[[Job, Any], Awaitable[None]]
Load = Callable[[Tx, Sequence[Job]], Sequence[Any]]

_log = structlog.get_logger()

_BATCH = 64
_LANE_WIDTH = 32
_POLL = 1.0
_UPKEEP_EVERY = 5.0
_DRAIN = 20.0


@dataclass(frozen=True)
class JobHandler:
    """One kind of job. `run` ends by finishing or releasing the job; if it raises, the job is tried again."""

    run: Perform
    load: Load = lambda tx, jobs: [None] * len(jobs)
    """Reads what `run` needs for each job while they are being claimed, which saves round trips."""
    take: Callable[[Tx, Job], Any] = lambda tx, job: None
    """Stands in for `load` at the end of the transaction that offers the job. None leaves the job to the queue."""
    put_back: Callable[[Tx, Job], None] = lambda tx, job: queue.release(tx, job, tx.now, attempts=0)
    """Undoes `take`, in case a transaction that seemed to fail did commit. Fenced."""


def one_by_one(load: Callable[[Tx, Job], Any]) -> Load:
    return lambda tx, jobs: [load(tx, job) for job in jobs]


class _Lane:
    """The jobs for one destination, which must not crowd out the rest when it is slow."""

    def __init__(self, name: str) -> None:
        self.width = 1 if name.startswith(queue.SERIAL) else _LANE_WIDTH
        self.turns = asyncio.Semaphore(self.width)
        self.jobs = 0


def backoff(attempts: int, longest: float = 300.0) -> float:
    return min(longest, 2.0 ** min(attempts - 1, 20))


class Worker:
    def __init__(self, store: Store, duties: Mapping[str, JobHandler]) -> None:
        self.barred: tuple[str, ...] = ()
        """Prefixes of the lanes that only another replica can serve."""
        self._store = store
        self._duties = duties
        self._running: dict[tuple[str, str], tuple[Job, asyncio.Task[None]]] = {}
        self._unstarted: set[Job] = set()
        self._claims = itertools.count()
        self._lanes: dict[str, _Lane] = {}
        self._alarm = _WakeTimer(store.clock)
        self._stopping = False
        self._loop: asyncio.Task[None] | None = None
        self._enlisted = False
        store.on_work, store.on_offer = self._alarm.set_by, self._take_offer

    async def start(self) -> None:
        await self._upkeep()
        self._loop = asyncio.create_task(self._dispatch())

    async def retire(self) -> None:
        """Take no more jobs, and give back those that are still waiting their turn."""
        self._stopping = True
        self.wake()
        if self._loop:
            await self._loop
        jobs, self._unstarted = sorted(self._unstarted), set()

        def give_back(tx: Tx) -> None:
            for job in jobs:
                with suppress(LeaseLost):
                    queue.release(tx, job, tx.now, attempts=job.attempts - 1)

        if jobs:
            with suppress(Unavailable):  # then they are rescued once this process has gone
                await self._store.write(give_back)

    async def stop(self) -> None:
        """Retire, and give the jobs under way time to record what happened."""
        await self.retire()
        if tasks := [task for _, task in self._running.values()]:
            _, late = await asyncio.wait(tasks, timeout=_DRAIN)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    def wrap(self, around: Callable[[Perform], Perform]) -> None:
        """Put something around every job. The last to be added is outermost."""
        self._duties = {kind: replace(duty, run=around(duty.run)) for kind, duty in self._duties.items()}

    def wake(self) -> None:
        self._alarm.set_by(-math.inf)

    @property
    def alive(self) -> bool:
        return self._loop is not None and not self._loop.done() and not self._stopping

    async def _dispatch(self) -> None:
        loop = asyncio.get_running_loop()
        upkeep_at = loop.time() + _UPKEEP_EVERY
        while not self._stopping:
            self._alarm.clear()
            try:
                if not self._enlisted or loop.time() >= upkeep_at:
                    upkeep_at = loop.time() + _UPKEEP_EVERY
                    await self._upkeep()
                await self._take_jobs()
            except Unavailable as error:
                _log.error("queue.unreachable", problem=str(error))
                self._enlisted = False  # enlist again before taking anything
            except Exception:  # noqa: BLE001 - logged; the dispatcher must live on
                _log.exception("queue.failed")
            await self._alarm.wait(_POLL)

    async def _upkeep(self) -> None:
        await self._store.register_worker()
        self._enlisted = True
        jobs = [job for job, _ in self._running.values()]

        def upkeep(tx: Tx) -> None:
            queue.renew(tx, jobs)
            if self._store.can_detect_dead_workers:
                queue.rescue(tx, self._store.owner)
            else:
                queue.spare(tx, self._store.owner)

        await self._store.write(upkeep)

    async def _take_jobs(self) -> None:
        busy = [name for name, lane in self._lanes.items() if lane.jobs >= 2 * lane.width]
        number = next(self._claims)

        def claim(tx: Tx) -> tuple[list[tuple[Job, Any]], float | None]:
            jobs = sorted(queue.claim(tx, self._store.owner, _BATCH, busy, self.barred, number))
            kinds = (list(same) for _, same in itertools.groupby(jobs, lambda job: job.kind))
            loaded = [each for same in kinds for each in self._load(tx, same)]
            more_now = len(jobs) == _BATCH or self._alarm.is_due
            return list(zip(jobs, loaded, strict=True)), tx.now if more_now else queue.next_due(tx)

        claimed, next_due = await self._store.write(claim)
        if next_due is not None:
            self._alarm.set_by(next_due)
        for job, loaded in claimed:
            _, earlier = self._running.get((job.kind, job.subject), (None, None))
            if not earlier:
                self._unstarted.add(job)
            self._launch(job, self._run_claimed(job, loaded, earlier))

    def _take_offer(self, tx: Tx, kind: str, subject: str, lane: str) -> bool:
        if not self._can_start_at_once(lane) or (kind, subject) in self._running:
            return False
        job = Job(kind, subject, lane, self._store.owner + next(self._claims) % queue.CLAIMS, attempts=1)
        loaded, cleared = None, asyncio.get_running_loop().create_future()

        def clear(committed: bool) -> None:
            if not cleared.cancelled():
                cleared.set_result((loaded, committed))

        # Launched first, so that it has its place in the lane and a stop waits for it, however long `take` is.
        tx.afterwards.append(clear)
        tx.taken.append(self._launch(job, self._run_taken(job, cleared)))
        if (loaded := self._duties[kind].take(tx, job)) is not None:
            queue.add_taken(tx, job)
        return loaded is not None

    def _can_start_at_once(self, name: str) -> bool:
        """Never in a serial lane, whose earlier jobs may still be in the queue."""
        if not (self.alive and self._enlisted and self._store.can_detect_dead_workers):
            return False
        lane = self._lanes.get(name)
        return not name.startswith((queue.SERIAL, *self.barred)) and (lane is None or lane.jobs < lane.width)

    def _launch(self, job: Job, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        lane = self._lanes.get(job.lane) or self._lanes.setdefault(job.lane, _Lane(job.lane))
        lane.jobs += 1
        task = asyncio.create_task(self._perform(job, work, lane), context=Context())
        self._running[job.kind, job.subject] = (job, task)
        return task

    def _load(self, tx: Tx, jobs: Sequence[Job]) -> Sequence[Any]:
        try:
            return self._duties[jobs[0].kind].load(tx, jobs)
        except (LookupError, ValueError) as error:  # one damaged row must not stop the whole queue
            return [error] if len(jobs) == 1 else [each for job in jobs for each in self._load(tx, [job])]

    async def _run_claimed(self, job: Job, loaded: Any, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            # We claimed a job that we were still finishing, so what was loaded may be out of date.
            await asyncio.wait([earlier])
            await self._store.write(lambda tx: queue.release(tx, job, tx.now, attempts=job.attempts - 1))
        elif isinstance(loaded, Exception):
            self._unstarted.discard(job)
            raise loaded
        else:
            async with self._lanes[job.lane].turns:
                if not self._stopping:
                    self._unstarted.discard(job)
                    await self._duties[job.kind].run(job, loaded)

    async def _run_taken(self, job: Job, cleared: asyncio.Future[tuple[Any, bool]]) -> None:
        async with self._lanes[job.lane].turns:
            loaded, committed = await cleared
            if loaded is not None and committed:
                await self._duties[job.kind].run(job, loaded)
            elif loaded is not None:
                await self._store.write_patiently(lambda tx: self._duties[job.kind].put_back(tx, job))

    async def _perform(self, job: Job, work: Coroutine[Any, Any, None], lane: _Lane) -> None:
        try:
            await work
        except LeaseLost:
            _log.debug("job.lease_lost", kind=job.kind, subject=job.subject)
        except Exception as error:  # noqa: BLE001 - logged, and the job is tried again
            await self._retry(job, error)
        finally:
            self._leave(job, lane)

    async def _retry(self, job: Job, error: Exception) -> None:
        traceback = None if isinstance(error, Unavailable) else error
        _log.error("job.failed", kind=job.kind, subject=job.subject, problem=str(error), exc_info=traceback)
        with suppress(LeaseLost, Unavailable):  # then the end of the lease brings it back
            await self._store.write(lambda tx: queue.release(tx, job, tx.now + backoff(job.attempts, 30)))

    def _leave(self, job: Job, lane: _Lane) -> None:
        key = (job.kind, job.subject)
        if self._running[key][1] is asyncio.current_task():
            del self._running[key]
        if lane.jobs == 2 * lane.width:
            self.wake()
        lane.jobs -= 1
        if not lane.jobs:
            del self._lanes[job.lane]


class _WakeTimer:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._at = math.inf
        self._moved = asyncio.Event()

    @property
    def is_due(self) -> bool:
        return self._at <= self._clock()

    def clear(self) -> None:
        self._at = math.inf

    def set_by(self, at: float) -> None:
        if at < self._at or self.is_due:  # the clock may have leapt
            self._at = min(at, self._at)
            self._moved.set()

    async def wait(self, longest: float) -> None:
        loop = asyncio.get_running_loop()
        until = loop.time() + longest
        while (left := min(until - loop.time(), self._at - self._clock())) > 0:
            self._moved.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await self._moved.wait()
