"""The fixtures that any test may use: `rig`, `lite` and `database`."""

import gc
import logging

import pytest
import structlog

from nodgate_bot import logs
from tests.support import databases, needs, processes
from tests.support.rig import Rig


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


@pytest.fixture(params=["sqlite", "postgresql"])
async def database(request, tmp_path):
    """The URL of an empty database of each kind."""
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/nodgate.db"
        return
    async with databases.empty_postgres() as url:
        yield url


@pytest.fixture
async def spare_postgres():
    """Another, to restore into."""
    async with databases.empty_postgres() as url:
        yield url


@pytest.fixture(autouse=True)
def _plain_logs():
    """A command that runs in this process sets up logging for good, which must not reach the next test."""
    handlers = list(logging.root.handlers)
    level = logging.root.level
    structlog.reset_defaults()
    structlog.configure(processors=[structlog.processors.format_exc_info, structlog.processors.JSONRenderer()])
    yield
    if logs.shows("error"):
        logs.configure(str, logging.CRITICAL)
    logging.root.handlers = handlers
    logging.root.setLevel(level)


@pytest.fixture(autouse=True)
def _forked_processes(request, monkeypatch):
    """scenarios/limits caps a gateway's memory while its Python is still starting, which a fork is long past."""
    cold = request.node.get_closest_marker("cold_start") or request.path.parent.name == "limits"
    monkeypatch.setattr(processes, "forking", not cold)


def pytest_configure():
    gc.set_threshold(20_000, 20, 20)  # as `nodgate serve` does


def pytest_collection_finish():
    gc.freeze()  # modules and collected tests live for good


def pytest_unconfigure(config):
    """End the run with one line on what was skipped and why."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats.get("skipped"):
        reasons = [report.longrepr[2].removeprefix("Skipped: ") for report in reporter.stats["skipped"]]
        reporter.write_line(needs.skipped_line(reasons), yellow=True)
