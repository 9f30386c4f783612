"""A contender's own process."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.contender import BenchmarkFailed, Contender, Site

_PATIENCE = 60
_ROOT = Path(__file__).parent.parent
_DROPPED = ("DBOS_", "LANGCHAIN_", "LANGSMITH_", "OTEL_", "SLACK_", "PYTHONDONTWRITEBYTECODE")


@dataclass(frozen=True)
class Installation:
    """A contender's files and database, which outlive its process."""

    contender: Contender
    site: Site
    arguments: list[str]


@dataclass(frozen=True)
class Server:
    contender: Contender
    url: str
    process: psutil.Process
    log: Path
    launched_at: float

    def cpu_seconds(self) -> float:
        times = self.process.cpu_times()
        return times.user + times.system

    def failure(self, problem: str) -> BenchmarkFailed:
        return BenchmarkFailed(f"{self.contender.name}: {problem}\n{self.log.read_text()[-3000:]}")


@asynccontextmanager
async def running(installed: Installation) -> AsyncIterator[Server]:
    site, launched_at = installed.site, time.perf_counter()
    log = site.folder / "server.log"
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            sys.executable, *installed.arguments, cwd=site.folder, env=_environment(), stdout=output, stderr=output
        )
    try:
        url = f"http://127.0.0.1:{site.port}"
        server = Server(installed.contender, url, psutil.Process(process.pid), log, launched_at)
        if not await _comes_up(process, site.port):
            raise server.failure("it did not start")
        yield server
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def _environment() -> dict[str, str]:
    """No proxy, tracing or real Slack settings, so that nothing leaves the machine; and cached bytecode."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().endswith("_PROXY") and not name.startswith(_DROPPED)
    }
    path = os.pathsep.join(filter(None, [str(_ROOT), kept.get("PYTHONPATH")]))
    return kept | {"LANGSMITH_TRACING": "false", "PYTHONPATH": path}


async def _comes_up(process: asyncio.subprocess.Process, port: int) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            while process.returncode is None:
                with suppress(ConnectionError):
                    _, writer = await asyncio.open_connection("127.0.0.1", port)
                    writer.close()
                    return True
                await asyncio.sleep(0.02)
    return False
