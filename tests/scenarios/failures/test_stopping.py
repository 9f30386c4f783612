"""A gateway that is told to stop while a call is under way."""

import asyncio

import pytest
from sqlalchemy import select

from nodgate_engine.jobs import worker
from nodgate_engine.store import tables
from tests.support.flows import flow, post, written
from tests.support.receiver import HANG
from tests.support.rig import eventually


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(worker, "_DRAIN", 0.01)
    monkeypatch.setattr(worker, "_PART_TO_COMMIT", 20)
    monkeypatch.setattr(worker, "_UPKEEP_EVERY", 0.3)


async def stop_during_a_call(rig, source):
    rig.other.answer("/act", HANG)
    await rig.start(source)
    run = await rig.run()
    await eventually(lambda: rig.other.received)
    stopping = asyncio.create_task(rig.engine.stop())
    await eventually(lambda: rig.engine.worker.is_closing)
    return run, stopping


async def test_a_stop_waits_for_a_slow_write_under_a_lease_that_it_keeps(rig):
    run, stopping = await stop_during_a_call(rig, flow(post("act", extra="timeout: 10m")))
    rig.clock.ahead += 300
    lease = select(tables.work.c.due_at).where(tables.work.c.owner.is_not(None))

    async def is_renewed():
        return (await rig.rows(lease))[0]["due_at"] > rig.clock()

    await eventually(is_renewed, patience=5)
    assert not stopping.done()
    rig.other.release.set()
    await stopping
    await rig.start()

    assert ((await rig.finished(run))["outcome"], written(rig)) == ("succeeded", ["/act"])


async def test_a_stop_does_not_wait_for_a_read(lite):
    read = "- {name: act, type: http, connector-id: other, timeout: 10m, with: {path: /act}}"
    _, stopping = await stop_during_a_call(lite, flow(read))
    await eventually(stopping.done, patience=5)


async def test_no_write_begins_once_a_stop_has_waited_long_enough(lite):
    await lite.start(flow(post("act")))
    lite.engine.worker.is_closing = True
    run = await lite.run()
    await eventually(lambda: lite.rows(select(tables.work).where(tables.work.c.owner.is_not(None))))
    await lite.stop()
    assert written(lite) == []

    await lite.start()

    assert ((await lite.finished(run))["outcome"], written(lite)) == ("succeeded", ["/act"])
