"""Gateways behind a real PgBouncer."""

import asyncpg
import pytest
from sqlalchemy import text

from nodgate_engine.errors import Unavailable
from tests.scenarios.replicas.conftest import on_postgres
from tests.support.pgbouncer import pgbouncer
from tests.support.rig import eventually

pytestmark = on_postgres


async def test_a_run_is_approved_across_two_replicas_in_session_mode(fleet, database):
    async with pgbouncer(database) as pooler:
        replicas = [await fleet.add(database=pooler.url)]
        run = await fleet.run("report")
        replicas.append(await fleet.add(database=pooler.url))
        assert (await fleet.answer(run, approved=True))["outcome"] == "succeeded"
        for replica in replicas:
            await replica.stop()


async def test_a_writer_has_its_time_limits_in_session_mode(stores, database):
    limits = text("SELECT current_setting('lock_timeout'), current_setting('idle_in_transaction_session_timeout')")
    async with pgbouncer(database) as pooler:
        store = await stores(url=pooler.url)
        assert await store.write(lambda tx: tuple(tx.execute(limits).one())) == ("10s", "20s")


async def test_a_workers_lock_ends_with_it_though_the_pooler_keeps_the_session(stores, database):
    async with pgbouncer(database) as pooler:
        worker, other = await stores(url=pooler.url), await stores()
        is_free = text(f"SELECT pg_try_advisory_xact_lock({worker.owner})")

        def has_died():
            return other.read(lambda tx: tx.execute(is_free).scalar_one())

        assert not await has_died()
        await worker.close()
        await eventually(has_died)


@pytest.mark.parametrize(
    "settings",
    [
        {"pool_mode": "transaction"},
        {"pool_mode": "statement"},
        {"pool_mode": "transaction", "default_pool_size": 1},
    ],
    ids=str,
)
async def test_a_pooler_that_shares_sessions_is_refused_at_the_start(stores, database, settings):
    async with pgbouncer(database, **settings) as pooler:
        with pytest.raises(Unavailable, match=r"transaction or statement mode.*set `pool_mode = session`"):
            await stores(url=pooler.url)


@pytest.mark.parametrize("servers", [2, 3])
async def test_transaction_mode_is_refused_when_the_pooler_takes_its_servers_in_turn(stores, database, servers):
    async with pgbouncer(database, pool_mode="transaction", server_round_robin=1) as pooler:
        clients = [await asyncpg.connect(pooler.url.partition("?")[0]) for _ in range(servers)]
        for statement in ("BEGIN", "COMMIT"):
            for client in clients:
                await client.execute(statement)
        for client in clients:
            await client.close()

        with pytest.raises(Unavailable, match="set `pool_mode = session`"):
            await stores(url=pooler.url)


async def test_a_refused_start_leaves_nothing_on_the_session_that_others_share(stores, database):
    async with pgbouncer(database, pool_mode="transaction", default_pool_size=1) as pooler:
        with pytest.raises(Unavailable):
            await stores(url=pooler.url)

        other = await asyncpg.connect(pooler.url.partition("?")[0], statement_cache_size=0)
        left = "SELECT current_setting('search_path') LIKE 'test%', (SELECT count(*) FROM pg_prepared_statements)"
        found = tuple(await other.fetchrow(left))
        await other.close()
        assert found == (False, 0)


async def test_a_pool_that_is_too_small_is_named(stores, database):
    async with pgbouncer(database, default_pool_size=1) as pooler:
        with pytest.raises(Unavailable, match=r"within 1 s.*give each replica 16 connections"):
            await stores(url=f"{pooler.url}&connect_timeout=1")
