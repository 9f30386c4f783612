"""One stage of the campaign: load under faults, a calm in which the work drains, and the verdict."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import AsyncExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import aiohttp

from chaos import checker
from chaos.api import Api
from chaos.checker import Breach, Objection
from chaos.cluster import temporary_cluster
from chaos.driver import Driver
from chaos.faults import Fault, Saboteur
from chaos.jobs import Job, planned
from chaos.plans import Plan
from chaos.replica import Replica, reserved_port
from chaos.world import API_KEY, World, Write, simulated

_IN_FLIGHT = 48
_BACKLOG = 48


@dataclass
class Result:
    plan: Plan
    counts: Counter[str] = field(default_factory=Counter)
    boundaries: Counter[str] = field(default_factory=Counter)
    endings: Counter[str] = field(default_factory=Counter)
    objections: list[Objection] = field(default_factory=list)


async def run_stage(plan: Plan, seed: int, folder: Path) -> Result:
    """`folder` must be empty, and is left with the configuration, the logs and any SQLite file."""
    result, random, began = Result(plan), Random(f"{seed} {plan.database}"), time.monotonic()
    jobs = planned(random, plan.runs)
    async with AsyncExitStack() as stack:
        world = await stack.enter_async_context(simulated(random, plan.spoilt_share, result.counts))
        cluster = await stack.enter_async_context(temporary_cluster()) if plan.database == "postgres" else None
        session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {API_KEY}"}, timeout=aiohttp.ClientTimeout(total=5)
        )
        await stack.enter_async_context(session)
        saboteur = Saboteur(
            Random(random.random()), session, cluster, result.counts, result.boundaries, result.objections
        )
        world.write_workflows(folder / "workflows")
        replicas = []
        for number in range(plan.replicas):
            port, config = stack.enter_context(reserved_port()), folder / f"replica{number}.yml"
            world.write_config(config, cluster.url if cluster else "sqlite:///nodgate.db", port)
            replicas.append(Replica(config, port, plan.without))
            stack.push_async_callback(replicas[-1].kill)
            await saboteur.start(replicas[-1])
        api = Api(session, replicas, Random(random.random()))
        await _storm(plan, _rounds(plan, jobs, random), Driver(world, api, result.counts), saboteur, replicas)
        await _drain(api, plan.patience, down_to=0)
        await _judge(jobs, world, api, result)
        intact, said = await replicas[0].run_command("audit", "verify")
        if not intact:
            result.objections.append(Objection(Breach.AUDIT, said))
    result.counts["seconds"] = round(time.monotonic() - began)
    return result


def _rounds(plan: Plan, jobs: list[Job], random: Random) -> Iterator[tuple[Fault, list[Job]]]:
    """Each fault comes with its own share of the load, so that none strikes an idle gateway."""
    faults = list(Counter(plan.faults).elements())
    random.shuffle(faults)
    return iter([(fault, jobs[index :: len(faults)]) for index, fault in enumerate(faults)])


async def _storm(
    plan: Plan, rounds: Iterator[tuple[Fault, list[Job]]], driver: Driver, saboteur: Saboteur, replicas: list[Replica]
) -> None:
    places, slow_fault = asyncio.Semaphore(_IN_FLIGHT), asyncio.Lock()

    async def torment(replica: Replica) -> None:
        for fault, jobs in rounds:
            # Were all replicas frozen at once, none would take over another's work.
            async with slow_fault if fault in (Fault.FREEZE, Fault.DATABASE_CRASH) else nullcontext():
                await _drain(driver.api, plan.patience, down_to=_BACKLOG)  # or most writes would wait for the calm
                for job in jobs:
                    await places.acquire()
                    tasks.create_task(driver.play(job, 3 * plan.patience)).add_done_callback(lambda _: places.release())
                await saboteur.inflict(fault, replica)
            driver.world.forget_calls()

    async with asyncio.TaskGroup() as tasks:
        for replica in replicas:
            tasks.create_task(torment(replica))


async def _drain(api: Api, patience: float, *, down_to: int) -> None:
    fewest, since = float("inf"), time.monotonic()
    while (running := await api.count_runs("running")) > down_to and time.monotonic() - since < patience:
        if running < fewest:
            fewest, since = running, time.monotonic()
        await asyncio.sleep(0.2)


async def _judge(jobs: list[Job], world: World, api: Api, result: Result) -> None:
    writes: defaultdict[str, list[Write]] = defaultdict(list)
    for write in world.writes():
        writes[write.job].append(write)
        result.counts["writes"] += 1
    in_cases, waiting = await api.runs_in_cases(), iter(jobs)

    async def read_and_judge() -> None:
        for job in waiting:
            status, body = await api.call("GET", f"/api/workflows/executions/{job.run}")
            execution, in_case = body if status == 200 else None, job.run in in_cases
            result.objections += checker.judge(job, writes.pop(job.name, []), execution, in_case=in_case)
            result.endings["in a case" if in_case else body.get("outcome") or "unfinished"] += 1
            result.counts.update({"runs": 1, "acknowledged": job.acknowledged, "writes": job.claims})

    await asyncio.gather(*(read_and_judge() for _ in range(6)))
    result.objections += [Objection(Breach.UNAPPROVED, f"nobody asked for {stray}") for stray in writes.values()]
    if (started := await api.count_runs()) > len(jobs):
        result.objections.append(Objection(Breach.REPEATED, f"{len(jobs)} jobs started {started} runs"))
