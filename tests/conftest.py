import gc
import logging
import secrets
from contextlib import asynccontextmanager

import asyncpg
import pytest
import structlog

from nodgate_bot import logs
from tests.support import needs, processes, reuse
from tests.support.rig import Rig


def pytest_configure():
    reuse.compiled_statements()
    reuse.first_migration()
    reuse.parsed_yaml()
    gc.set_threshold(20_000, 20, 20)  # as `nodgate serve` does


def pytest_collection_finish():
    gc.freeze()  # modules and collected tests live for good


@pytest.fixture(autouse=True)
def _plain_logs(monkeypatch):
    """A command that runs in this process sets up logging for good, which must not reach the next test."""
    monkeypatch.setattr(logs, "_output", logs._Output())
    monkeypatch.setattr(logging.root, "handlers", [*logging.root.handlers])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    structlog.reset_defaults()
    structlog.configure(processors=[structlog.processors.format_exc_info, structlog.processors.JSONRenderer()])


@pytest.fixture(autouse=True)
def _forked_processes(request, monkeypatch):
    """scenarios/limits caps a gateway's memory while its Python is still starting, which a fork is long past."""
    cold = request.node.get_closest_marker("cold_start") or request.path.parent.name == "limits"
    monkeypatch.setattr(processes, "forking", not cold)


@asynccontextmanager
async def _empty_schema():
    url, schema = needs.postgres_url(), f"test_{secrets.token_hex(8)}"
    admin = await asyncpg.connect(url)
    await admin.execute(f"CREATE SCHEMA {schema}")
    yield f"{url}{'&' if '?' in url else '?'}search_path={schema}"
    await admin.execute(f"DROP SCHEMA {schema} CASCADE")
    await admin.close()


@pytest.fixture(params=["sqlite", "postgresql"])
async def database(request, tmp_path):
    """The URL of an empty database of each kind."""
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/nodgate.db"
        return
    async with _empty_schema() as url:
        yield url


@pytest.fixture
async def spare_postgres():
    """Another, to restore into."""
    async with _empty_schema() as url:
        yield url


@pytest.fixture
async def rig(tmp_path, database):
    """Runs the test on SQLite and on PostgreSQL."""
    async with Rig(tmp_path, database) as rig:
        yield rig


@pytest.fixture
async def lite(tmp_path):
    """Runs the test on SQLite alone, for behaviour in which the database plays no part."""
    async with Rig(tmp_path, "sqlite:///nodgate.db") as rig:
        yield rig
