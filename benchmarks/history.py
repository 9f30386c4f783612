"""Cycles and list pages on two gateways, of which one has had the same traffic for ten times as long."""

import asyncio
import os
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import NamedTuple

from benchmarks import cloning, pages
from benchmarks.contender import Contender
from benchmarks.driver import medians
from benchmarks.race import interleave
from benchmarks.server import Installation
from benchmarks.stage import Stage, progress

_A_MONTH = 30 * 86_400
_WAITING = 30  # fills the inbox's first page


class Aged(NamedTuple):
    runs: int
    cycles_per_second: float
    pages: dict[str, float]


class History(NamedTuple):
    short: Aged
    long: Aged


async def measure(stage: Stage, nodgate: Contender) -> History:
    plan = stage.plan
    async with AsyncExitStack() as stack:
        sizes, drivers = [plan.history, 10 * plan.history], {}
        for runs in sizes:
            installed = await stack.enter_async_context(stage.installed(nodgate))
            await _fill(stage, installed, runs)
            drivers[f"after {runs:,} runs"] = await stack.enter_async_context(stage.driving(installed))
        times = await pages.milliseconds(stage.session, [each.server for each in drivers.values()], 20 * plan.rounds)
        rates = [medians(each).cycles_per_second for each in await interleave(drivers, replace(plan, idle_cycles=1))]
        return History(*map(Aged, sizes, rates, times))


async def _fill(stage: Stage, installed: Installation, runs: int) -> None:
    async with stage.driving(installed) as driver:
        finished, waiting = await driver.finish_one(), await driver.leave_one_waiting()
        await asyncio.sleep(1)  # for both cards to be recorded
    progress(f"cloning {runs:,} finished runs")
    cloning.clone(installed.site, finished, runs, _A_MONTH * runs / stage.plan.history)
    cloning.clone(installed.site, waiting.run_id, _WAITING, 60)
    os.sync()  # or the kernel would write it out during the timings
