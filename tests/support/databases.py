"""Databases for tests: empty ones, and copies of one that was migrated once in this process.

Migrating takes longer than most tests do. The product's own migration makes the first database of each kind.
"""

import secrets
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import asyncpg
from sqlalchemy import event
from sqlalchemy.ext.asyncio import create_async_engine

from nodgate_engine.store import store_for
from nodgate_engine.store.migrate import migrate
from tests.support import needs

_originals = {}


@asynccontextmanager
async def empty_postgres():
    """The URL of a schema of its own, which is dropped afterwards."""
    url = needs.postgres_url()
    schema = f"test_{secrets.token_hex(8)}"
    admin = await asyncpg.connect(url)
    try:
        await admin.execute(f"CREATE SCHEMA {schema}")
        yield f"{url}{'&' if '?' in url else '?'}search_path={schema}"
        await admin.execute(f"DROP SCHEMA {schema} CASCADE")
    finally:
        await admin.close()


async def copy_tables_if_empty(url, folder):
    """Give an unused database the present schema. A relative SQLite path starts at `folder`."""
    if url.startswith("sqlite:///"):
        await _copy_sqlite(folder / url.removeprefix("sqlite:///"))
    else:
        await _copy_postgres(url)


async def _copy_sqlite(path):
    if path.exists():
        return
    if "sqlite" not in _originals:
        _originals["sqlite"] = await _migrated_file()
    path.touch(mode=0o600)
    path.write_bytes(_originals["sqlite"])


async def _migrated_file():
    with TemporaryDirectory() as folder:
        path = Path(folder, "original.db")
        store = store_for(f"sqlite:///{path}")
        await store.open()
        await store.close()
        return path.read_bytes()


async def _copy_postgres(url):
    """PostgreSQL cannot copy a schema, so later ones are sent the statements that built the first."""
    connection = await asyncpg.connect(url)
    try:
        if await connection.fetchval("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()"):
            return
        if "postgresql" not in _originals:
            _originals["postgresql"] = await _migrate_and_record(url)
            return
        async with connection.transaction():
            for statement, parameters in _originals["postgresql"]:
                await connection.execute(statement, *parameters)
    finally:
        await connection.close()


async def _migrate_and_record(url):
    """Migrate this database, and return each statement that changed it, with its parameters."""
    changes = []

    def record(connection, cursor, statement, parameters, context, is_many):
        if not statement.lstrip().upper().startswith("SELECT"):
            changes.extend((statement, each) for each in (parameters if is_many else [parameters]))

    engine = create_async_engine("postgresql+asyncpg://", async_creator=lambda: asyncpg.connect(url))
    async with engine.begin() as connection:
        event.listen(connection.sync_connection, "before_cursor_execute", record)
        await connection.run_sync(migrate)
    await engine.dispose()
    return changes
