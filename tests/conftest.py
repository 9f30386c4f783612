import secrets

import asyncpg
import pytest
import structlog

from tests.support import needs
from tests.support.rig import Rig


@pytest.fixture(autouse=True)
def _plain_logs():
    structlog.configure(processors=[structlog.processors.format_exc_info, structlog.processors.JSONRenderer()])


@pytest.fixture(params=["sqlite", "postgresql"])
async def database(request, tmp_path):
    """The URL of an empty database of each kind."""
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/nodgate.db"
        return
    url, schema = needs.postgres_url(), f"test_{secrets.token_hex(8)}"
    admin = await asyncpg.connect(url)
    await admin.execute(f"CREATE SCHEMA {schema}")
    yield f"{url}{'&' if '?' in url else '?'}search_path={schema}"
    await admin.execute(f"DROP SCHEMA {schema} CASCADE")
    await admin.close()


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
