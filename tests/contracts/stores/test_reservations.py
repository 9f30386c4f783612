"""A new job that starts straight from the transaction which made it, on both databases."""

import asyncio
from functools import partial

import pytest
from sqlalchemy import select

from nodgate_engine.errors import Conflict, Unavailable
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Lane
from nodgate_engine.jobs.worker import JobHandler, Worker
from nodgate_engine.store import switches, tables
from tests.support.rig import eventually

LANE = Lane("any")


class Shop:
    """Notes how each job came to it, and holds them all until the end."""

    def __init__(self, store):
        self.store, self.came, self.release = store, {}, asyncio.Event()
        self.tasks = []
        handler = JobHandler(self._run, load=lambda tx, jobs: ["claimed"] * len(jobs))
        self.worker = Worker(store, {"test": handler})

    async def _run(self, job, loaded):
        self.came[job.subject] = loaded, await self.store.read(lambda tx: switches.get(tx, "made"))
        await self.release.wait()
        await self.store.write(lambda tx: queue.finish(tx, job))

    def make_jobs(self, *subjects, lane=LANE, then=lambda tx: None):
        def make(tx):
            switches.put(tx, "made", "yes")
            for subject in subjects:
                reservation = self.worker.reserve(tx, "test", subject, lane)
                if reservation:
                    self.tasks.append(reservation.task)
                if reservation and subject != "unready":
                    reservation.start("taken")
                else:
                    queue.enqueue(tx, "test", subject, lane=lane)
            then(tx)

        return self.store.write(make)

    async def owners(self):
        return {row["subject"]: row["owner"] for row in await self.store.read(lambda tx: tx.rows(select(tables.work)))}


@pytest.fixture
async def shop(store):
    shop = Shop(store)
    await shop.worker.start()
    yield shop
    shop.release.set()
    await shop.worker.stop()


async def test_it_starts_once_committed_and_is_in_the_queue_for_whoever_comes_after_a_crash(shop, store):
    await shop.make_jobs("job")

    assert await eventually(lambda: shop.came) == {"job": ("taken", "yes")}
    assert await store.write(lambda tx: queue.claim(tx, 7, 10, [])) == []
    await shop.worker.retire()
    store.clock.now += queue.LEASE
    assert [(job.subject, job.attempts) for job in await store.write(lambda tx: queue.claim(tx, 7, 10, []))] == [
        ("job", 2)
    ]


async def test_it_never_starts_if_the_transaction_fails_after_it_was_taken(shop, store):
    def fail(tx):
        raise Conflict("no")

    store.before_commit = fail
    with pytest.raises(Conflict):
        await shop.make_jobs("lost")
    store.before_commit = None
    await asyncio.wait(shop.tasks)
    await shop.make_jobs("kept")
    shop.release.set()
    await shop.worker.stop()

    assert list(shop.came) == ["kept"]
    assert await shop.owners() == {}


@pytest.mark.parametrize(("subject", "lane"), [("unready", LANE), ("job", Lane.serial("group"))])
async def test_one_that_is_not_ready_or_must_keep_its_order_is_claimed_as_any_other(shop, subject, lane):
    await shop.make_jobs(subject, lane=lane)

    assert await eventually(lambda: shop.came) == {subject: ("claimed", "yes")}


async def test_no_more_are_taken_than_their_lane_has_room_for(shop):
    await shop.make_jobs(*(f"job{n}" for n in range(40)))
    shop.release.set()

    await eventually(lambda: len(shop.came) == 40)
    assert sorted(how for how, _ in shop.came.values()) == ["claimed"] * 8 + ["taken"] * 32


async def test_a_worker_that_is_stopping_takes_none(shop):
    await shop.worker.retire()
    await shop.make_jobs("job")

    assert await shop.owners() == {"job": None}


@pytest.mark.parametrize("doubt", ["not registered again", "not sure who lives"])
async def test_none_is_taken_just_after_an_outage_when_its_worker_may_pass_for_dead(shop, store, monkeypatch, doubt):
    if doubt == "not registered again":
        tries = []
        monkeypatch.setattr(store, "register_worker", partial(unreachable, tries))
        with monkeypatch.context() as outage:
            outage.setattr(store, "write", partial(unreachable, []))
            shop.worker.wake()
            await eventually(lambda: tries)
    else:
        monkeypatch.setattr(type(store), "can_detect_dead_workers", False)
    await shop.make_jobs("job")
    monkeypatch.undo()
    shop.worker.wake()

    assert await eventually(lambda: shop.came) == {"job": ("claimed", "yes")}


async def unreachable(tries, *arguments):
    tries.append(arguments)
    raise Unavailable("the database is away")


async def test_none_is_taken_in_a_lane_that_another_replica_serves(shop):
    shop.worker.barred = ("robot",)
    await shop.make_jobs("job", lane=Lane("robot", "chat"))
    shop.release.set()
    await shop.worker.stop()

    assert shop.came.get("job") != ("taken", "yes")


@pytest.mark.parametrize(
    "stored", ["wake", "serial:0a1b", "wecom-chat:a:b", "https://a.example:8443", "lookup serial:0a"]
)
def test_a_lane_is_stored_as_the_text_that_it_was_read_from(stored):
    assert str(Lane.parse(stored)) == stored
    assert Lane.parse(stored).is_serial == (stored == "serial:0a1b")
