"""A database with no room is reported as down, and as up again once it has some."""

import shutil
from types import SimpleNamespace

from sqlalchemy import select, text

from nodgate_engine.store import tables
from tests.scenarios.monitoring.kit import scrape

# PostgreSQL has no limit on size, so a trigger answers as it does when a file cannot grow.
REFUSE = """
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE disk_full USING MESSAGE = 'the disk is full'; END $$
"""
FILL = {
    False: ["PRAGMA max_page_count=1"],
    True: [
        REFUSE,
        *(f"CREATE TRIGGER no_room BEFORE INSERT ON {each} EXECUTE FUNCTION refuse()" for each in ("runs", "switches")),
    ],
}
MAKE_ROOM = {False: ["PRAGMA max_page_count=1000000"], True: ["DROP FUNCTION refuse CASCADE"]}


async def alter(rig, statements):
    await rig.engine.store.write(lambda tx: [tx.execute(text(each)).close() for each in statements[tx.on_postgres]])


async def health(rig):
    up = (await scrape(rig))["up database"]
    ready = await rig.call("GET", "/readyz")
    return ready.status, ready.body["database"], up


async def fill(rig):
    await rig.start()
    await rig.settle()
    await alter(rig, FILL)
    return await rig.call("POST", "/api/workflows/workflow/report/run", {"inputs": {"draft": "word " * 20_000}})


async def test_a_full_database_is_down_until_it_has_room_with_no_traffic_to_show_it(rig):
    refused = await fill(rig)
    assert (refused.status, "disk is full" in str(refused.body)) == (503, True)
    assert await health(rig) == await health(rig) == (503, "down", 0)
    assert "open_cases" in await scrape(rig)

    await alter(rig, MAKE_ROOM)

    assert await health(rig) == (200, "ok", 1)
    assert max(len(row["value"]) for row in await rig.rows(select(tables.switches))) < 100_000
    await rig.run("report")


async def test_asking_again_and_again_makes_no_more_trial_writes(lite):
    await fill(lite)
    await health(lite)
    await alter(lite, MAKE_ROOM)
    assert (await lite.call("GET", "/readyz")).status == 503


async def test_a_full_disk_under_sqlite_shows_before_any_write_has_failed(lite, monkeypatch):
    await lite.start()
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(total=2**30, free=4096))
        assert await health(lite) == (503, "down", 0)
    assert await health(lite) == (200, "ok", 1)
