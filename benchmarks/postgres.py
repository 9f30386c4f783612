"""A throwaway PostgreSQL server with its default, durable settings, and a database in it for each contender."""

import os
import secrets
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import asyncpg
from aiohttp.test_utils import unused_port
from yarl import URL

from benchmarks.contender import BenchmarkFailed


def programs() -> Path | None:
    """The folder of `initdb`: on PATH, or else Debian's newest."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    debians = [each.parent for each in Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return max(debians, key=lambda each: float(each.parent.name), default=None)


@contextmanager
def throwaway(folder_of_programs: Path, parent: Path | None) -> Iterator[str]:
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root

    def run(program: str, *arguments: str) -> None:
        command = [folder_of_programs / program, "--pgdata", f"{folder}/data", *arguments]
        done = subprocess.run(command, user=user, cwd="/", capture_output=True, text=True)
        if done.returncode:
            raise BenchmarkFailed(f"{program} failed, so pass `--postgres URL` or another `--folder`: {done.stderr}")

    with TemporaryDirectory(prefix="benchmark-postgres-", dir=parent and parent.resolve()) as folder:
        if user:
            shutil.chown(folder, user)
        port = unused_port()
        run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "--options", f"-h 127.0.0.1 -p {port} -k ''")
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@asynccontextmanager
async def database(server_url: str) -> AsyncIterator[str]:
    name = f"benchmark_{secrets.token_hex(6)}"
    await _ask(server_url, f"CREATE DATABASE {name}")
    try:
        yield str(URL(server_url).with_path(name, keep_query=True))
    finally:
        await _ask(server_url, f"DROP DATABASE {name} WITH (FORCE)")


async def describe(server_url: str) -> str:
    version, fsync, commit = [
        await _ask(server_url, f"SHOW {name}") for name in ("server_version", "fsync", "synchronous_commit")
    ]
    return f"PostgreSQL {version.split()[0]} (fsync {fsync}, synchronous_commit {commit})"


async def _ask(server_url: str, statement: str) -> Any:
    try:
        connection = await asyncpg.connect(server_url)
        try:
            return await connection.fetchval(statement)
        finally:
            await connection.close()
    except (OSError, ValueError, asyncpg.PostgresError) as error:
        raise BenchmarkFailed(f"PostgreSQL did not take `{statement}`: {error}") from None
