"""A new job that starts straight from the transaction which made it, on both databases."""

import asyncio

import pytest
from sqlalchemy import select

from nodgate_engine.errors import Conflict, Unavailable
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.worker import JobHandler, Worker
from nodgate_engine.store import switches, tables
from tests.support.rig import eventually


class Shop:
    """Notes how each job came to it, and holds them all until the end."""

    def __init__(self, store):
        self.store, self.came, self.release = store, {}, asyncio.Event()
        duty = JobHandler(self._run, load=lambda tx, jobs: ["claimed"] * len(jobs), take=self._take)
        self.worker = Worker(store, {"test": duty})

    @staticmethod
    def _take(tx, job):
        return None if job.subject == "unready" else "taken"

    async def _run(self, job, loaded):
        self.came[job.subject] = loaded, await self.store.read(lambda tx: switches.get(tx, "made"))
        await self.release.wait()
        await self.store.write(lambda tx: queue.finish(tx, job))

    def offer(self, *subjects, lane="lane", then=lambda tx: None):
        def make(tx):
            switches.put(tx, "made", "yes")
            for subject in subjects:
                queue.offer(tx, "test", subject, lane=lane)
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
    await shop.offer("job")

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
        await shop.offer("lost")
    store.before_commit = None
    await eventually(lambda: not shop.worker._running, patience=5)
    await shop.offer("kept")
    shop.release.set()
    await shop.worker.stop()

    assert list(shop.came) == ["kept"]
    assert await shop.owners() == {}


async def test_what_the_transaction_later_does_to_the_job_stands(shop, store):
    def think_again(tx):
        queue.drop(tx, "test", "dropped")
        queue.enqueue(tx, "test", "put-off", at=tx.now + 5)

    await shop.offer("dropped", "put-off", then=think_again)

    assert await shop.owners() == {"put-off": None}


@pytest.mark.parametrize(("subject", "lane"), [("unready", "lane"), ("job", f"{queue.SERIAL}group")])
async def test_one_that_is_not_ready_or_must_keep_its_order_is_claimed_as_any_other(shop, subject, lane):
    await shop.offer(subject, lane=lane)

    assert await eventually(lambda: shop.came) == {subject: ("claimed", "yes")}


async def test_no_more_are_taken_than_their_lane_has_room_for(shop):
    await shop.offer(*(f"job{n}" for n in range(40)))
    shop.release.set()

    await eventually(lambda: len(shop.came) == 40)
    assert sorted(how for how, _ in shop.came.values()) == ["claimed"] * 8 + ["taken"] * 32


async def test_a_worker_that_is_stopping_takes_none(shop):
    await shop.worker.retire()
    await shop.offer("job")

    assert await shop.owners() == {"job": None}


@pytest.mark.parametrize("doubt", ["not enlisted again", "not sure who lives"])
async def test_none_is_taken_just_after_an_outage_when_its_worker_may_pass_for_dead(shop, store, monkeypatch, doubt):
    if doubt == "not enlisted again":
        monkeypatch.setattr(store, "register_worker", unreachable)
        shop.worker._registered = False
    else:
        monkeypatch.setattr(type(store), "can_detect_dead_workers", False)
    await shop.offer("job")
    monkeypatch.undo()
    shop.worker.wake()

    assert await eventually(lambda: shop.came) == {"job": ("claimed", "yes")}


async def unreachable():
    raise Unavailable("the database is away")


async def test_none_is_taken_in_a_lane_that_another_replica_serves(shop):
    shop.worker.barred = ("robot:",)
    await shop.offer("job", lane="robot:chat")
    shop.release.set()
    await shop.worker.stop()

    assert shop.came.get("job") != ("taken", "yes")
