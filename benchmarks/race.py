"""Rounds of cycles on several servers, interleaved so that the machine's moods fall on all alike."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack

from benchmarks.contender import Contender
from benchmarks.driver import Driver, Round
from benchmarks.stage import Plan, Stage, progress

Race = dict[Contender, list[Round]]


async def race(stage: Stage, contenders: Sequence[Contender]) -> Race:
    async with AsyncExitStack() as stack:
        drivers = {}
        for contender in contenders:
            installed = await stack.enter_async_context(stage.installed(contender))
            drivers[contender.name] = await stack.enter_async_context(stage.driving(installed))
        return dict(zip(contenders, await interleave(drivers, stage.plan), strict=True))


async def interleave(drivers: Mapping[str, Driver], plan: Plan) -> list[list[Round]]:
    for driver in drivers.values():  # warm up
        await driver.round(min(plan.cycles, 2 * plan.in_flight), plan.in_flight, 1)
    names = list(drivers)
    rounds: dict[str, list[Round]] = {name: [] for name in names}
    for number in range(plan.rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            rounds[name].append(await drivers[name].round(plan.cycles, plan.in_flight, plan.idle_cycles))
            progress(f"round {number + 1}: {name}: {rounds[name][-1].cycles_per_second:.0f} cycles/s")
    for driver in drivers.values():
        await driver.verify()
    return list(rounds.values())
