"""A PostgreSQL cluster of the campaign's own, in a temporary folder, which it is therefore free to crash."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from chaos.replica import CampaignFailed, reserved_port

_OWNER = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root


def programs() -> Path | None:
    debian = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    found = shutil.which("initdb") or debian
    return Path(found).resolve().parent if found else None


@dataclass(frozen=True)
class Cluster:
    programs: Path
    folder: Path
    port: int

    @property
    def url(self) -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    async def start(self) -> None:
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c max_connections=200"
        await self.run("pg_ctl", "start", "--wait", "--log", str(self.folder / "log"), "--options", options)

    async def crash(self) -> None:
        """No checkpoint is written, so the next start recovers from the log."""
        await self.run("pg_ctl", "stop", "--wait", "--mode", "immediate")

    async def run(self, program: str, *arguments: str) -> None:
        command = (str(self.programs / program), "--pgdata", str(self.folder / "data"), *arguments)
        said = self.folder / "output"  # the server would keep a pipe open
        with said.open("wb") as out:
            process = await asyncio.create_subprocess_exec(
                *command, stdout=out, stderr=out, cwd=self.folder, user=_OWNER
            )
        try:
            if await process.wait():
                raise CampaignFailed(f"{program} failed: {said.read_text()}")
        finally:
            await process.wait()  # or a start that was interrupted could finish after the last stop


@asynccontextmanager
async def temporary_cluster() -> AsyncIterator[Cluster]:
    if (found := programs()) is None:
        raise CampaignFailed("PostgreSQL's `initdb` was not found: install PostgreSQL, or pass `--only sqlite`")
    with TemporaryDirectory(prefix="nodgate-chaos-postgres-") as name, reserved_port() as port:
        if _OWNER:
            shutil.chown(name, _OWNER)
        cluster = Cluster(found, Path(name), port)
        await cluster.run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        try:
            await cluster.start()
            yield cluster
        finally:
            with suppress(CampaignFailed):  # it is down already
                await cluster.crash()
