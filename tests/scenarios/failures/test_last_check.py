"""The last check before a write goes by the rules and the time of that moment."""

import asyncio
from dataclasses import replace

import pytest

from nodgate_engine.operations import send
from nodgate_engine.runs import records
from tests.support.flows import GATED_WRITE, PAYMENT, written


@pytest.mark.parametrize("change", [{"approvers": ["ann"]}, {"quorum": 2}])
async def test_a_policy_that_is_tightened_while_the_job_waits_for_a_watched_read_withholds_the_write(rig, change):
    await rig.start(PAYMENT, policies={"default": change})
    tightened = rig.engine.config
    await rig.start(policies={"default": {"approvers": ["ann", "bob", "lina"], "quorum": None}})
    rig.other.answer("/order", {"cents": 1})
    run = await rig.run()
    await rig.settle()
    connectors, reloaded = rig.engine.config.connectors, asyncio.Event()
    send = connectors.send

    async def reload_meanwhile(*call):
        rig.engine.adopt(replace(rig.engine.config, rules=tightened.rules))
        reloaded.set()
        return await send(*call)

    connectors.send = reload_meanwhile
    execution = await rig.answer(run)

    assert (reloaded.is_set(), written(rig), execution["status"]) == (True, [], "waiting_for_input")


async def test_an_approval_that_runs_out_while_the_job_waits_for_its_lock_withholds_the_write(rig, monkeypatch):
    await rig.start(GATED_WRITE, policies={"default": {"valid_for": "10m"}})
    await rig.engine.store.write(lambda tx: send.pause_writes(tx, "ann", "a drill"))
    run = await rig.run()
    await rig.answer(run)
    await rig.pass_time(650)
    lock = records.lock_unread

    def slowly(tx, run_id):
        lock(tx, run_id)
        tx.now -= 100  # the transaction began that long ago, while the approval was still valid

    monkeypatch.setattr(records, "lock_unread", slowly)
    await rig.engine.store.write(lambda tx: send.resume_writes(tx, "ann", "over"))

    assert ((await rig.settled(run))["status"], written(rig)) == ("waiting_for_input", [])
