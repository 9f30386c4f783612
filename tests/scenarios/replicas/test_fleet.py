"""Starting, stopping and changing replicas, and losing the database."""

import asyncio
import signal

from sqlalchemy import select

from nodgate_engine.jobs import queue
from nodgate_engine.jobs.worker import JobHandler, Worker
from nodgate_engine.store import tables
from tests.scenarios.replicas.conftest import on_postgres
from tests.scenarios.replicas.test_fencing import WRITE
from tests.support.receiver import HANG
from tests.support.rig import Clock, eventually, workflow

pytestmark = on_postgres


async def approve(fleet, index=0):
    await fleet.slack.tap("U0BOB", await fleet.slack_card(index=index), "approve")


async def test_replicas_that_start_together_migrate_once_and_a_tap_may_reach_any(fleet):
    replicas = await asyncio.gather(fleet.add(), fleet.add(), fleet.add())
    replicas[0].face()
    run = await fleet.run("report")
    replicas[1].face()
    await approve(fleet)
    replicas[2].face()
    assert (await fleet.finished(run))["outcome"] == "succeeded"
    assert len(fleet.wecom.group()) == 1


async def test_sigterm_turns_readiness_off_lets_a_send_finish_and_exits_0(fleet):
    fleet.write_workflows(test=workflow(WRITE % ""))
    fleet.other.answer("/pay", HANG)
    await fleet.spawn()
    run, leaving = await fleet.run(), fleet.url
    await eventually(lambda: fleet.other.writes)
    await fleet.add(server={"port": 0})
    fleet.process.send_signal(signal.SIGTERM)

    async def not_ready():
        async with fleet.http.get(f"{leaving}/readyz") as reply:
            return reply.status == 503

    await eventually(not_ready)
    fleet.other.release.set()
    assert await fleet.process.wait() == 0
    assert (await fleet.finished(run))["outcome"] == "succeeded"
    assert len(fleet.other.writes) == 1


async def test_a_retiring_worker_gives_back_what_it_has_not_started(stores):
    store, started, done = await stores(), [], asyncio.Event()

    async def run(job, loaded):
        started.append(job.subject)
        await done.wait()

    worker = Worker(store, {"test": JobHandler(run)})
    await store.write(lambda tx: [queue.enqueue(tx, "test", each, lane=queue.Lane.serial("group")) for each in "ab"])
    await worker.start()
    await eventually(lambda: started)
    await worker.retire()
    free = await store.read(lambda tx: tx.rows(select(tables.work.c.subject).where(tables.work.c.owner.is_(None))))
    done.set()
    await worker.stop()
    assert (started, free) == (["a"], [{"subject": "b"}])


async def test_a_reply_that_comes_while_the_database_is_away_is_still_recorded(fleet, wire):
    fleet.write_workflows(test=workflow(WRITE % ""))
    fleet.other.answer("/pay", HANG)
    replica = await fleet.add(database=wire.url)
    run = await fleet.run()
    await eventually(lambda: fleet.other.writes)
    wire.cut()
    fleet.other.release.set()
    assert (await replica.readiness())[0] == 503
    await asyncio.sleep(0.1)
    wire.down = False
    assert (await fleet.finished(run))["outcome"] == "succeeded"


async def test_after_a_restart_the_first_read_and_write_work_notices_arrive_and_nobody_is_taken_for_dead(stores, wire):
    store, other, heard = await stores(url=wire.url), await stores(), []
    store.on_work = heard.append
    uses = (store.read, store.write)
    for use in uses:
        await use(queue.next_due)
    wire.cut()
    await eventually(lambda: not store.can_detect_dead_workers)
    wire.down = False
    for use in uses:
        await use(queue.next_due)
    await store.register_worker()
    assert not store.can_detect_dead_workers
    await other.write(lambda tx: queue.enqueue(tx, "test", "job", at=5))
    assert await eventually(lambda: 5 in heard)  # other schemas share the channel


async def test_an_idle_replica_answers_until_its_balancer_has_seen_it_go_and_the_last_one_does_not_wait(fleet):
    leaving, last = await fleet.add(), await fleet.add()
    for _ in range(3):
        fleet.clock.ahead += 6
        assert [(await each.readiness())[0] for each in (leaving, last)] == [200, 200]
    stopping = asyncio.create_task(leaving.stop())
    await eventually(lambda: not leaving.engine.worker.alive)
    leaving.face()
    run = await fleet.run("report")
    await approve(fleet)
    last.face()
    assert (await fleet.finished(run))["outcome"] == "succeeded"
    assert ((await leaving.readiness())[0], stopping.done()) == (503, False)

    for _ in range(4):
        fleet.clock.ahead += 6
        await last.readiness()
    await stopping
    await asyncio.wait_for(last.stop(), 10)


async def test_a_serial_lane_is_worked_by_one_replica_at_a_time(stores):
    clock = Clock()
    one, other = await stores(clock), await stores(clock)

    async def claim(store):
        jobs = await store.write(lambda tx: queue.claim(tx, store.owner, 1, ()))
        return [(store, job) for job in jobs]

    await one.write(lambda tx: [queue.enqueue(tx, "test", each, lane=queue.Lane.serial("group")) for each in "ab"])
    ((winner, job),) = [each for claimed in await asyncio.gather(claim(one), claim(other)) for each in claimed]
    await winner.write(lambda tx: queue.finish(tx, job))
    clock.ahead += 1
    ((_, second),) = await claim(other if winner is one else one)
    assert (second.subject != job.subject, second.attempts) == (True, 1)
