import secrets

import asyncpg
import pytest

from tests.support import needs


@pytest.fixture
async def spare_postgres():
    url, schema = needs.postgres_url(), f"test_{secrets.token_hex(8)}"
    admin = await asyncpg.connect(url)
    await admin.execute(f"CREATE SCHEMA {schema}")
    yield f"{url}{'&' if '?' in url else '?'}search_path={schema}"
    await admin.execute(f"DROP SCHEMA {schema} CASCADE")
    await admin.close()
