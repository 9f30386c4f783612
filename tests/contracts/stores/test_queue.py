"""The work queue and its worker, on both databases."""

import asyncio

import pytest

from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Lane
from nodgate_engine.jobs.worker import JobHandler, Worker
from nodgate_engine.store import store_for
from tests.support.rig import eventually


def enqueue(store, *subjects, **options):
    return store.write(lambda tx: [queue.enqueue(tx, "test", subject, **options) for subject in subjects])


def claim(store, owner=None, most=10):
    return store.write(lambda tx: queue.claim(tx, owner or store.owner, most, []))


async def test_each_due_job_is_claimed_once(store):
    subjects = [f"job{n:02}" for n in range(20)]
    await enqueue(store, *subjects, *subjects)
    await enqueue(store, "later", at=store.clock() + 5)
    claims = await asyncio.gather(*(claim(store, owner, 4) for owner in range(10, 18)))
    assert sorted(job.subject for jobs in claims for job in jobs) == subjects
    store.clock.now += 5
    assert [job.subject for job in await claim(store)] == ["later"]


async def test_a_worker_whose_lease_was_taken_can_do_nothing_more(store):
    await enqueue(store, "job")
    (stale,) = await claim(store, 10)
    store.clock.now += queue.LEASE - 1
    await store.write(lambda tx: queue.renew(tx, [stale]))
    store.clock.now += 2
    assert await claim(store, 11) == []
    store.clock.now += queue.LEASE
    (fresh,) = await claim(store, 11)

    for act in (queue.hold, queue.finish, lambda tx, job: queue.release(tx, job, 0)):
        with pytest.raises(queue.LeaseLost):
            await store.write(lambda tx, act=act: act(tx, stale))
    await store.write(lambda tx: queue.finish(tx, fresh))


async def test_a_job_asked_for_while_it_runs_runs_again_afterwards_and_not_beside(store):
    await enqueue(store, "job")
    (first,) = await claim(store)
    await enqueue(store, "job")
    assert await claim(store) == []
    await store.write(lambda tx: queue.finish(tx, first))
    (second,) = await claim(store)
    await store.write(lambda tx: queue.finish(tx, second))
    store.clock.now += 2 * queue.LEASE
    assert await claim(store) == []


async def test_a_dead_workers_jobs_are_rescued_at_once_and_a_living_ones_are_not(store, database):
    async def rescued():
        await store.write(lambda tx: queue.rescue(tx, store.owner))
        return await claim(store)

    other = store_for(database, store.clock)
    await other.open()
    await other.register_worker()
    await enqueue(other, "job")
    await claim(other)
    if database.startswith("postgres"):  # SQLite has one worker at a time
        assert await rescued() == []
    await other.close()
    await store.register_worker()
    assert [job.subject for job in await eventually(rescued)] == ["job"]


async def test_one_slow_lane_holds_up_no_other_and_a_serial_lane_runs_one_at_a_time(store):
    started, release = [], asyncio.Event()

    async def run(job, loaded):
        started.append(job.lane)
        await release.wait()
        await store.write(lambda tx: queue.finish(tx, job))

    worker, serial = Worker(store, {"test": JobHandler(run)}), Lane.serial("group")
    await enqueue(store, *(f"slow{n}" for n in range(200)), lane=Lane("slow"))
    await enqueue(store, "first", "second", lane=serial)
    store.clock.now += 1
    await enqueue(store, "quick", lane=Lane("quick"))
    await worker.start()
    try:
        await eventually(lambda: Lane("quick") in started and serial in started)
        assert started.count(serial) == 1
    finally:
        release.set()
        await worker.stop()
