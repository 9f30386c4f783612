"""A contender's own process."""

import asyncio
import math
import os
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.contender import Contender, Site

_PATIENCE = 60
_ROOT = Path(__file__).parent.parent


class BenchmarkFailed(Exception):
    pass


@dataclass(frozen=True)
class Server:
    contender: Contender
    url: str
    pid: int
    log: Path

    def cpu_seconds(self) -> float:
        """User and system time of all its threads. Not a number where there is no /proc."""
        try:
            fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        except FileNotFoundError:
            return math.nan
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def failure(self, problem: str) -> BenchmarkFailed:
        return BenchmarkFailed(f"{self.contender.name}: {problem}\n{self.log.read_text()[-3000:]}")


@asynccontextmanager
async def running(
    contender: Contender, parent: Path | None, slack_url: str, receiver_url: str
) -> AsyncIterator[Server]:
    with TemporaryDirectory(prefix="benchmark-", dir=parent) as name:
        folder, port = Path(name).resolve(), _free_port()
        arguments = contender.prepare(Site(folder, port, slack_url, receiver_url))
        with (folder / "server.log").open("wb") as log:
            process = await asyncio.create_subprocess_exec(
                sys.executable, *arguments, cwd=folder, env=_environment(), stdout=log, stderr=log
            )
        try:
            server = Server(contender, f"http://127.0.0.1:{port}", process.pid, folder / "server.log")
            if not await _comes_up(process, port):
                raise server.failure("it did not start")
            yield server
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _environment() -> dict[str, str]:
    """No proxy, tracing or real Slack settings, so that nothing leaves the machine."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().endswith("_PROXY") and not name.startswith(("SLACK_", "LANGSMITH_", "LANGCHAIN_"))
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
                await asyncio.sleep(0.05)
    return False
