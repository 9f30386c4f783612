"""The migrations, and that they lead to the schema in tables.py."""

import json
from pathlib import Path

import asyncpg
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text
from sqlalchemy.ext.asyncio import create_async_engine

from nodgate_engine import store
from nodgate_engine.store import tables
from nodgate_engine.store.migrate import create_as, migrate


def test_scripts_are_named_after_their_revisions_and_sort_in_the_order_that_they_run():
    """`migrate` takes the revisions from file names, so that it loads Alembic only when there is work for it."""
    folder = Path(store.__file__).with_name("migrations")
    newest_first = [script.revision for script in ScriptDirectory(folder).walk_revisions()]
    named = [path.name.partition("_")[0] for path in folder.glob("versions/[0-9]*.py")]

    assert sorted(named, reverse=True) == newest_first


def describe(connection):
    """Each table's columns, keys, checks and indexes, as the database reports them."""
    schema = inspect(connection)

    def in_order(found):
        return sorted(json.dumps(each, default=str, sort_keys=True) for each in found)

    return {
        table: {
            "columns": in_order(schema.get_columns(table)),
            "primary key": schema.get_pk_constraint(table)["constrained_columns"],
            "foreign keys": in_order(schema.get_foreign_keys(table)),
            "unique": in_order(schema.get_unique_constraints(table)),
            "checks": in_order(schema.get_check_constraints(table)),
            "indexes": in_order(schema.get_indexes(table)),
            "rows": connection.execute(text(f"SELECT * FROM {table}")).all(),
        }
        for table in schema.get_table_names()
    }


async def test_migrating_gives_the_same_schema_as_a_new_database(database):
    def both_ways(connection):
        create_as(connection, "head")
        migrated = describe(connection)
        tables.metadata.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
        migrate(connection)
        return migrated, describe(connection)

    if database.startswith("sqlite"):
        engine = create_async_engine(database.replace("sqlite", "sqlite+aiosqlite", 1))
    else:
        engine = create_async_engine("postgresql+asyncpg://", async_creator=lambda: asyncpg.connect(database))
    async with engine.begin() as connection:
        migrated, created = await connection.run_sync(both_ways)
    await engine.dispose()

    assert migrated == created
    assert created.keys() == {*tables.metadata.tables, "alembic_version"}
