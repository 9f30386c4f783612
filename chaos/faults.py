"""What the campaign does to processes, to the disk, to the clock and to the database."""

import asyncio
import math
import os
import resource
import signal
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from random import Random

import aiohttp

from chaos.boundaries import Aim
from chaos.checker import Breach, Objection
from chaos.child import LEASE
from chaos.cluster import Cluster
from chaos.replica import CampaignFailed, Replica

# How long a boundary that has been hit most is spared, in favour of rarer ones.
_SPARED_FOR = 0.5
# Here a frozen replica holds a write that it has recorded, and that another will look up and send again.
_WORST_PLACE_TO_FREEZE = "before send POST /charges"
_TIME_TO_RECOVER = 30
_MOST_SKEW = 200  # past five minutes, a gateway on its own clock refuses every signed tap


class Fault(StrEnum):
    AIMED_KILL = "kill -9 at a boundary"
    RANDOM_KILL = "kill -9 at random"
    FREEZE = "SIGSTOP past a lease"
    FULL_DISK = "full disk"
    CLOCK_JUMP = "clock jump"
    DATABASE_CRASH = "PostgreSQL crash and restart"


@dataclass
class Saboteur:
    random: Random
    session: aiohttp.ClientSession
    cluster: Cluster | None
    counts: Counter[str]
    boundaries: Counter[str]
    objections: list[Objection]
    _database_up: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def inflict(self, fault: Fault, replica: Replica) -> None:
        if fault in (Fault.AIMED_KILL, Fault.RANDOM_KILL):
            await self._kill(replica, aimed=fault == Fault.AIMED_KILL)
            return
        ways = {
            Fault.FREEZE: self._freeze,
            Fault.FULL_DISK: self._fill_disk,
            Fault.CLOCK_JUMP: self._jump_clock,
            Fault.DATABASE_CRASH: self._crash_database,
        }
        with suppress(ProcessLookupError):  # it has died, which is objected to below
            await ways[fault](replica)
        self.counts[fault] += 1
        if not await self._recovers(replica):
            self.objections.append(Objection(Breach.UNRECOVERED, f"after a {fault}:\n{replica.last_words()}"))
            await replica.kill()
            await self.start(replica)

    async def start(self, replica: Replica) -> None:
        """Like a supervisor. A gateway that finds no database exits, so it is given more than one try."""
        for _ in range(3):
            async with self._database_up:
                replica.fork()
            if await replica.comes_up():
                return
            await replica.kill()
        raise CampaignFailed(f"a gateway did not start:\n{replica.last_words()}")

    async def _kill(self, replica: Replica, *, aimed: bool) -> None:
        boundary = None
        if aimed:
            now, most = time.monotonic(), max(self.boundaries.values(), default=1)
            open_from = {name: now + _SPARED_FOR * hits / most for name, hits in self.boundaries.items()}
            boundary = await replica.trip(Aim(signal.SIGKILL, open_from, now, now + 4 * _SPARED_FOR))
        else:
            await asyncio.sleep(self.random.uniform(0, _SPARED_FOR))
        if boundary:
            self.boundaries[boundary] += 1
        if (code := await replica.kill()) == -signal.SIGKILL:
            self.counts[Fault.AIMED_KILL if boundary else Fault.RANDOM_KILL] += 1
        else:
            self.objections.append(Objection(Breach.UNRECOVERED, f"it exited with {code}:\n{replica.last_words()}"))
        await self.start(replica)

    async def _freeze(self, replica: Replica) -> None:
        if self.counts[Fault.FREEZE] % 3 == 2:
            await asyncio.sleep(self.random.uniform(0, _SPARED_FOR))
        else:
            await replica.trip(Aim(signal.SIGSTOP, {_WORST_PLACE_TO_FREEZE: 0}, math.inf, time.monotonic() + 2 * LEASE))
        _signal(replica, signal.SIGSTOP)
        await asyncio.sleep(3 * LEASE if self.cluster else 1.25 * LEASE)  # time for another replica to redo its work
        _signal(replica, signal.SIGCONT)

    async def _fill_disk(self, replica: Replica) -> None:
        """Every write to a file fails, the log's included. PostgreSQL's own disk is not affected."""
        pid = _pid(replica)
        await asyncio.sleep(self.random.uniform(0, _SPARED_FOR))
        usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, usual[1]))
        await asyncio.sleep(1)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)

    async def _jump_clock(self, replica: Replica) -> None:
        await asyncio.sleep(self.random.uniform(0, _SPARED_FOR))
        if self.cluster:  # a replica keeps the database's time, so even an hour must not matter
            replica.set_skew(self.random.choice((-3600, 3600)))
        else:  # going back delays whatever is due by as much
            forward = self.counts[Fault.CLOCK_JUMP] % 2 == 0 and replica.skew < _MOST_SKEW
            replica.set_skew(replica.skew + (10 * LEASE if forward else -LEASE))

    async def _crash_database(self, replica: Replica) -> None:
        assert self.cluster
        await asyncio.sleep(self.random.uniform(0, _SPARED_FOR))
        async with self._database_up:
            await self.cluster.crash()
            await self.cluster.start()

    async def _recovers(self, replica: Replica) -> bool:
        """With no restart, which the next kill would otherwise give it."""
        deadline = time.monotonic() + _TIME_TO_RECOVER
        while replica.process.is_alive() and time.monotonic() < deadline:
            with suppress(aiohttp.ClientError, TimeoutError, ProcessLookupError):
                _signal(replica, signal.SIGCONT)  # it may have met its aim at the last moment
                async with self.session.get(f"{replica.url}/readyz") as response:
                    if response.ok:
                        return True
            await asyncio.sleep(0.1)
        return False


def _pid(replica: Replica) -> int:
    if not (replica.process.is_alive() and replica.process.pid):
        raise ProcessLookupError
    return replica.process.pid


def _signal(replica: Replica, number: int) -> None:
    os.kill(_pid(replica), number)
