"""The schema, transactions and sliding windows, on both databases."""

import asyncio
from functools import partial

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text, update

from nodgate_engine.audit import log
from nodgate_engine.errors import Conflict, NodgateError
from nodgate_engine.store import queue, store_for, switches, tables, windows


async def test_the_migrations_give_exactly_the_tables(store):
    def differences(tx):
        return compare_metadata(MigrationContext.configure(tx.connection), tables.metadata)

    assert await store.read(differences) == []


async def test_a_newer_schema_is_refused(store, database):
    await store.write(lambda tx: tx.execute(text("UPDATE alembic_version SET version_num = '9999'")).rowcount)
    older = store_for(database, store.clock)
    with pytest.raises(Conflict, match="upgrade nodgate"):
        await older.open()
    await older.close()


async def test_a_failing_transaction_harms_no_neighbour_and_leaves_no_audit_entry(store):
    def change(n, tx):
        switches.put(tx, f"s{n}", "on")
        tx.audit("changed", None, n=n)
        if n % 3 == 1:
            raise Conflict("no")
        if n % 3 == 2:
            tx.execute(text("INSERT INTO switches (name, value) VALUES (:name, 'twice')"), name=f"s{n}")

    results = await asyncio.gather(*(store.write(partial(change, n)) for n in range(30)), return_exceptions=True)

    assert [isinstance(result, NodgateError) for result in results] == [False, True, True] * 10
    assert await store.read(lambda tx: [switches.get(tx, f"s{n}") for n in range(30)]) == ["on", None, None] * 10
    assert await store.read(log.verify) == log.Finding(entries=10)


async def test_a_window_slides_and_admits_no_more_than_its_limit_at_once(store):
    async def admitted(count, name="group"):
        reserve = partial(windows.reserve, name=name, limits=[(3, 60.0)])
        return (await asyncio.gather(*(store.write(reserve) for _ in range(count)))).count(0)

    assert await admitted(1) == 1
    store.clock.now += 40
    assert await admitted(8) == 2
    assert await admitted(1, "another") == 1
    store.clock.now += 25
    assert await admitted(8) == 1


async def test_a_transaction_sees_its_own_changes_in_order_and_counts_the_rows_of_each(store):
    def change(tx):
        switches.put(tx, "a", "first")
        queue.enqueue(tx, "job", "one")
        switches.put(tx, "a", "second")
        none = tx.execute(update(tables.delegations).values(ends_at=0))
        one = tx.execute(update(tables.work).values(attempts=7))
        seen = switches.get(tx, "a")
        queue.enqueue(tx, "job", "two")
        return seen, none.rowcount, one.rowcount, tx.execute(select(func.count()).select_from(tables.work)).scalar()

    assert await store.write(change) == ("second", 0, 1, 2)
    assert await store.read(lambda tx: switches.get(tx, "a")) == "second"
