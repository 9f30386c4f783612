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

from chaos import checker, settings
from chaos.api import Api
from chaos.checker import Breach, Objection
from chaos.cluster import temporary_cluster
from chaos.driver import Driver
from chaos.faults import Fault, Saboteur
from chaos.jobs import TEAMS, Job, planned
from chaos.plans import Plan
from chaos.replica import Replica, reserved_port
from chaos.world import World, Write, simulated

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
        session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5))
        await stack.enter_async_context(session)
        saboteur = Saboteur(
            Random(random.random()), session, cluster, result.counts, result.boundaries, result.objections
        )
        settings.write_workflows(folder / "workflows")
        replicas = []
        for number in range(plan.replicas):
            port, config = stack.enter_context(reserved_port()), folder / f"replica{number}.yml"
            settings.write_config(config, world, jobs, cluster.url if cluster else "sqlite:///nodgate.db", port)
            replicas.append(Replica(config, port, plan.without))
            stack.push_async_callback(replicas[-1].kill)
            await saboteur.start(replicas[-1])
        api = Api(session, replicas, Random(random.random()))
        driver = Driver(world, api, result.counts)
        await _storm(plan, _rounds(plan, jobs, random), driver, saboteur, replicas)
        await _ask_again(jobs, driver, plan.patience)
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
    edges = [len(jobs) * index // len(faults) for index in range(len(faults) + 1)]
    return iter([(fault, jobs[edges[index] : edges[index + 1]]) for index, fault in enumerate(faults)])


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


async def _ask_again(jobs: list[Job], driver: Driver, patience: float) -> None:
    """Each refused payment, once more in the calm. It takes what was given back, or finds what a late call started."""
    refused = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.approve):  # so that no share is given back after the last refusal
        if job.refused:
            refused[job.caller].append(job)
    payers = iter(refused.values())

    async def ask() -> None:
        for own in payers:
            for job in own:
                await driver.play(job, 3 * patience)

    await asyncio.gather(*(ask() for _ in range(_IN_FLIGHT)))


async def _drain(api: Api, patience: float, *, down_to: int) -> None:
    fewest, since = float("inf"), time.monotonic()
    while (running := await api.count_runs("running")) > down_to and time.monotonic() - since < patience:
        if running < fewest:
            fewest, since = running, time.monotonic()
        await asyncio.sleep(0.2)


async def _judge(jobs: list[Job], world: World, api: Api, result: Result) -> None:
    writes: defaultdict[str, list[Write]] = defaultdict(list)
    everything = list(world.writes())
    for write in everything:
        writes[write.job].append(write)
    result.counts["writes"] += len({(write.ledger, write.line) for write in everything})
    result.counts["files"] += sum(write.action.startswith("file") for write in everything)
    result.objections += checker.judge_budgets(jobs, everything)
    in_cases = {team: await api.runs_in_cases(team) for team in TEAMS}
    waiting = iter(jobs)

    async def read_and_judge() -> None:
        for job in waiting:
            status, body = await api.of(job.caller).call("GET", f"/api/workflows/executions/{job.run}")
            execution, in_case = body if status == 200 else None, job.run in in_cases[job.team]
            result.objections += checker.judge(job, writes.pop(job.name, []), execution, in_case=in_case)
            ending = "refused by a budget" if job.refused else body.get("outcome") or "unfinished"
            result.endings["in a case" if in_case else ending] += 1
            result.counts.update({"runs": 1, "acknowledged": job.acknowledged, "writes": job.claims})

    await asyncio.gather(*(read_and_judge() for _ in range(6)))
    result.objections += [Objection(Breach.UNAPPROVED, f"nobody asked for {stray}") for stray in writes.values()]
    for team in TEAMS:
        own = [job for job in jobs if job.team == team and not job.refused]
        if (started := await api.count_runs(teams=[team])) > len(own):
            result.objections.append(Objection(Breach.REPEATED, f"{len(own)} jobs of {team} started {started} runs"))
        for run in in_cases[team] & {job.run for job in jobs if job.team != team}:
            result.objections.append(Objection(Breach.CROSSED, f"{team} can list the case of {run}"))
