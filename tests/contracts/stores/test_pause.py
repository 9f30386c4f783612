"""Sends that are put aside while writes are paused."""

import pytest

from nodgate_engine.jobs import queue
from nodgate_engine.operations import send
from nodgate_engine.store import switches


def claim(store):
    return store.write(lambda tx: queue.claim(tx, store.owner, 10, []))


@pytest.mark.parametrize("resumed", [True, False])
async def test_a_send_is_not_put_aside_by_a_pause_that_ended_while_it_was_checked(store, resumed):
    await store.write(lambda tx: send.pause_writes(tx, "test", ""))
    await store.write(lambda tx: queue.enqueue(tx, send.SEND_JOB, "operation"))
    (job,) = await claim(store)
    if resumed:
        await store.write(lambda tx: send.resume_writes(tx, "test", ""))

    def park(tx):
        if tx.on_postgres:  # where it could have read this before the other transaction committed
            tx.switches[switches.PAUSED] = "yes"
        send.park(tx, job)

    await store.write(park)

    assert len(await claim(store)) == int(resumed)
