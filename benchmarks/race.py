"""Runs the contenders' rounds in turn, so that a change in the machine's speed touches them all."""

import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from benchmarks.contender import Contender
from benchmarks.driver import Driver, Round
from benchmarks.outside import Outside
from benchmarks.server import running


@dataclass(frozen=True)
class Plan:
    rounds: int = 5
    cycles: int = 1000
    in_flight: int = 64
    idle_cycles: int = 30
    folder: Path | None = None


async def race(contenders: Sequence[Contender], plan: Plan) -> dict[Contender, list[Round]]:
    async with AsyncExitStack() as stack:
        outside = Outside()
        urls = await stack.enter_async_context(outside.listening())
        servers = [await stack.enter_async_context(running(each, plan.folder, *urls)) for each in contenders]
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar(), raise_for_status=True
        )
        await stack.enter_async_context(session)
        drivers = [Driver(server, outside, session) for server in servers]
        for driver in drivers:  # warm up
            await driver.round(min(plan.cycles, 3 * plan.in_flight), plan.in_flight, 1)

        rounds: dict[Contender, list[Round]] = {contender: [] for contender in contenders}
        for number in range(plan.rounds):
            first = number % len(drivers)
            for driver in drivers[first:] + drivers[:first]:
                contender, result = (
                    driver.server.contender,
                    await driver.round(plan.cycles, plan.in_flight, plan.idle_cycles),
                )
                rounds[contender].append(result)
                print(f"round {number + 1}: {contender.name}: {result.cycles_per_second:.0f} cycles/s", file=sys.stderr)
        for driver in drivers:
            await driver.verify()
        return rounds
