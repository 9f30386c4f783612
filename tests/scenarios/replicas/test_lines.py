"""A job may leave a line just as the line gives it its turn."""

import asyncio

from sqlalchemy import delete, insert, text

from nodgate_engine.jobs import lines, queue
from nodgate_engine.jobs.queue import Job, Lane
from nodgate_engine.jobs.shares import Shares
from nodgate_engine.store import tables
from tests.scenarios.chat.kit import policy
from tests.scenarios.floods.kit import PAYMENT, flood, stop_the_clock, subjects
from tests.scenarios.replicas.conftest import on_postgres

IS_WAITED_FOR = text("SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))")


@on_postgres
async def test_leaving_a_line_and_giving_a_turn_do_not_deadlock(rig):
    await rig.start()
    store = rig.engine.store
    job = Job("card", "one", Lane.parse("card"), 0, 1)
    has_left = asyncio.Event()
    tries = []

    def wait_in_line(tx):
        queue.enqueue(tx, job.kind, job.subject, at=tx.now + 3600)
        entry = {"line": "busy", "caller": "agent", "rank": 1, "deadline": 0, "has_turn": False}
        tx.execute(insert(tables.line_entries), kind=job.kind, subject=job.subject, **entry)

    def leave(tx):
        tries.append("leave")
        lines.leave(tx, job, lines.LineStatus(has_waited=True), made_a_call=True)
        has_left.set()
        while len(tries) < 3 and not tx.rows(IS_WAITED_FOR):
            pass
        tx.execute(delete(tables.work).where(tables.work.c.subject == job.subject))

    def give_turn(tx):
        tries.append("turn")
        lines._wake_next(tx, "busy", [])

    await store.write(wait_in_line)
    leaving = asyncio.create_task(store.write(leave))
    await has_left.wait()
    await asyncio.gather(leaving, store.write(give_turn))

    assert tries == ["leave", "turn"]  # the store tries a deadlock's victim again


@on_postgres
async def test_replicas_share_one_line_and_its_pace(fleet):
    stop_the_clock(fleet)
    fleet.write_workflows(test=PAYMENT)
    fleet.slack.rate_limits = True
    fleet.slack.channel_rate.burst = 1
    one, other = [await fleet.add(**policy(notify=["slack:C0OPS"])) for _ in range(2)]
    one.face()
    for number in range(4):
        await fleet.run(who=f"agent-{number}")
        await fleet.settle()
    other.face()
    await flood(fleet, 2, key="cat")
    for replica in (one, other, one, other, one):
        replica.face()
        await fleet.pass_time(1)

    assert subjects(fleet.slack.messages("C0OPS")) == ["agent-0", "cat-0", "agent-1", "cat-1", "agent-2", "agent-3"]
    assert [call.status for call in fleet.slack.calls].count(429) == 1


@on_postgres
async def test_replicas_share_the_count_of_edits(stores):
    replicas = [Shares(await stores(), lambda: 30) for _ in range(2)]
    waits = [await each.spend("slack", "edits", f"caller {n}", "news") for n in range(20) for each in replicas]

    assert waits.count(None) == 24
