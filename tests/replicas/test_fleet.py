"""Starting, stopping and changing replicas, and losing the database."""

import asyncio
import signal

from sqlalchemy import select

from nodgate_engine.store import queue, tables
from nodgate_engine.store.duties import Duty
from nodgate_engine.store.worker import Worker
from tests.replicas.conftest import on_postgres
from tests.replicas.test_fencing import WRITE
from tests.support.receiver import HANG
from tests.support.rig import eventually, workflow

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

    worker = Worker(store, {"test": Duty(run)})
    await store.write(lambda tx: [queue.enqueue(tx, "test", each, lane=queue.SERIAL) for each in "ab"])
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
    await eventually(lambda: store._presence.is_closed() and not store.sees_who_lives)
    wire.down = False
    for use in uses:
        await use(queue.next_due)
    await store.enlist()
    assert not store.sees_who_lives
    await other.write(lambda tx: queue.enqueue(tx, "test", "job", at=5))
    assert await eventually(lambda: 5 in heard)  # other schemas share the channel


async def test_replicas_with_different_policies_supersede_once_for_each_tap_and_then_rest(fleet):
    old = await fleet.add()
    new = await fleet.add(policies={"default": {"approvers": ["ann", "bob"]}})
    old.face()
    run = await fleet.run("report")
    new.face()
    await approve(fleet)
    await fleet.slack_card(index=1)
    await fleet.pass_time(10, times=3)
    assert (len(await fleet.audit("request.superseded")), fleet.wecom.group()) == (1, [])
    await old.stop()
    await approve(fleet, 1)
    assert (await fleet.finished(run))["outcome"] == "succeeded"
