"""What ten files of 20 MB cost a gateway, going in at once and coming out at once: `python -m benchmarks.files`.

Memory is the most that the gateway's resident size rose above what it was just before. It leaves out the PostgreSQL
server's own. Meanwhile an approver taps one card after another, and the slowest acknowledgement is noted.
"""

import argparse
import asyncio
import hashlib
import json
import random
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Iterable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from benchmarks.contender import API_KEY, Contender, Site
from benchmarks.contenders.nodgate import ON_POSTGRES, ON_SQLITE, PERSON
from benchmarks.driver import Driver
from benchmarks.stage import Plan, Stage, staged

T = TypeVar("T")

MOST_MEBIBYTES = 50
_FILES = 10
_MEBIBYTES_EACH = 20
_BLOCK = random.Random(0).randbytes(2**20)
_DIGEST = hashlib.sha256(_BLOCK * _MEBIBYTES_EACH).hexdigest()
_CALLER = {"Authorization": f"Bearer {API_KEY}"}
_BETWEEN_SAMPLES = 0.005


class Cost(NamedTuple):
    mebibytes: float
    seconds: float
    slowest_tap_ms: float


async def measure(stage: Stage, nodgate: Contender) -> dict[str, Cost]:
    """Each on a gateway that has just started, so that neither can use the memory that the other has freed."""
    async with stage.installed(_with_quiet_policy(nodgate)) as installed:
        async with stage.driving(installed) as driver:
            url = driver.server.url
            ids, uploads = await _cost(driver, (_upload(stage, url, f"{number}.bin") for number in range(_FILES)))
            question = {"title": "Ten files", "action": {"name": "publish"}, "files": ids, "policy": "quiet"}
            async with stage.session.post(f"{url}/api/approvals", json=question, headers=_CALLER) as response:
                files = f"{url}/api/requests/{(await response.json())['id']}/files"
        async with stage.driving(installed) as driver:
            digests, downloads = await _cost(driver, (_download(stage, f"{files}/{each}") for each in ids))
            if set(digests) != {_DIGEST}:
                raise driver.server.failure("a file did not come back as it was uploaded")
    return {"uploads": uploads, "downloads": downloads}


def _with_quiet_policy(nodgate: Contender) -> Contender:
    """A policy that sends no card, or the gateway would be passing the files on to chat as well."""

    def prepare(site: Site) -> list[str]:
        arguments = nodgate.prepare(site)
        path = site.folder / "nodgate.yml"
        config = json.loads(path.read_text())
        config["policies"]["quiet"] = {"approvers": [PERSON], "notify": []}
        config["api_keys"]["agent"]["policies"] = ["quiet"]
        path.write_text(json.dumps(config))
        return arguments

    return replace(nodgate, prepare=prepare)


async def _cost(driver: Driver, transfers: Iterable[Awaitable[T]]) -> tuple[list[T], Cost]:
    await driver.round(cycles=3, in_flight=1, idle_cycles=1)  # what a first tap loads is not the files' cost
    process = driver.server.process
    before = peak = process.memory_info().rss
    began = time.perf_counter()
    everything = asyncio.gather(*transfers)
    tapping = asyncio.create_task(_slowest_tap(driver, until=everything))
    while not everything.done():
        await asyncio.sleep(_BETWEEN_SAMPLES)
        peak = max(peak, process.memory_info().rss)
    seconds = time.perf_counter() - began
    return await everything, Cost((peak - before) / 2**20, seconds, await tapping)


async def _slowest_tap(driver: Driver, until: asyncio.Future[T]) -> float:
    slowest = 0.0
    while not until.done():
        taken = await driver.round(cycles=1, in_flight=1, idle_cycles=1)
        slowest = max(slowest, taken.ack_p99_ms)
    return slowest


async def _upload(stage: Stage, url: str, name: str) -> str:
    async def content() -> AsyncIterator[bytes]:
        for _ in range(_MEBIBYTES_EACH):
            yield _BLOCK

    headers = _CALLER | {"Content-Length": str(_MEBIBYTES_EACH * len(_BLOCK))}
    async with stage.session.post(f"{url}/api/files?name={name}", data=content(), headers=headers) as response:
        return str((await response.json())["id"])


async def _download(stage: Stage, address: str) -> str:
    digest = hashlib.sha256()
    async with stage.session.get(address, headers=_CALLER) as response:
        async for piece in response.content.iter_any():
            digest.update(piece)
    return digest.hexdigest()


async def _main(postgres_url: str | None) -> bool:
    """Whether memory stayed within its bound."""
    costs = []
    async with staged(Plan(postgres=postgres_url)) as stage:
        for nodgate in [ON_SQLITE, ON_POSTGRES] if postgres_url else [ON_SQLITE]:
            for name, cost in (await measure(stage, nodgate)).items():
                figures = f"+{cost.mebibytes:.0f} MiB, {cost.seconds:.1f} s, slowest tap {cost.slowest_tap_ms:.0f} ms"
                print(f"{nodgate.name}, ten {name}: {figures}", flush=True)
                costs.append(cost)
    return all(cost.mebibytes < MOST_MEBIBYTES for cost in costs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="also measure in a scratch database on this server")
    if not asyncio.run(_main(parser.parse_args().postgres)):
        sys.exit(f"the gateway's memory rose by {MOST_MEBIBYTES} MiB or more")
