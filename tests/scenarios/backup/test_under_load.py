"""The original goes on after the snapshot, and the restored gateway must not do its work a second time."""

import asyncio
from collections import Counter

import pytest

from nodgate_engine.store import tables
from tests.scenarios.backup.kit import SPARE, back_up, done, keys_sent, lift, restore
from tests.scenarios.failures.kit import approve, rest
from tests.support.flows import GATE, flow, post
from tests.support.receiver import HANG
from tests.support.rig import eventually

BODY = '{n: "${{ inputs.n }}"}'
SOURCE = flow(
    GATE,
    post("keyed", BODY).replace("connector-id: other", "connector-id: keyed"),
    post("plain", BODY),
    top="inputs: [{name: n, type: number}]",
)


async def test_a_backup_taken_under_load_restores_verifies_and_repeats_no_write(lite):
    await _under_load(lite, SPARE)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
async def test_the_same_holds_on_postgresql(spare_postgres, rig):
    await _under_load(rig, spare_postgres)


async def _under_load(rig, into):
    connectors = {"keyed": {"url": rig.other.url, "idempotent": True}}
    await rig.start(SOURCE, connectors=connectors, policies={"default": {"notify": ["slack:C0OPS"]}})
    runs = [await rig.run(n=n) for n in range(5)]
    finished, in_the_air, *_ = runs
    await approve(rig, finished)
    await rig.finished(finished)
    rig.other.answer("/plain", HANG, 200)
    await approve(rig, in_the_air)
    await eventually(lambda: len(keys_sent(rig, "/plain")) == 2)

    async def load(first):
        for n in range(first, first + 5):
            run = await rig.run(n=n)
            await approve(rig, run)
            await rig.finished(run)
            if copying.done():
                return

    copying = asyncio.create_task(back_up(rig))
    file, *_ = await asyncio.gather(copying, load(100), load(200))
    rig.other.release.set()
    for run in runs[2:4]:
        await approve(rig, run)
    await rest(rig)
    before = Counter(each.json["n"] for each in rig.other.writes if each.path == "/plain")
    sent = len(rig.other.writes)

    await restore(rig, file, into=into)
    for row in await rig.rows(tables.requests.select().where(tables.requests.c.state == "pending")):
        await approve(rig, row["run_id"])
    await rig.settle()
    assert len(rig.other.writes) == sent
    await lift(rig)

    assert Counter(each.json["n"] for each in rig.other.writes if each.path == "/plain") == before
    assert set(before.values()) == {1}
    keyed = {(each.json["n"], each.headers["Idempotency-Key"]) for each in rig.other.writes if each.path == "/keyed"}
    assert len(keyed) == len(dict(keyed))
    assert max(keys_sent(rig, "/keyed").values()) == 2
    live = {row["id"] for row in await rig.rows(tables.runs.select()) if row["finished_at"] is None}
    assert set(runs[1:]) <= live == {row["run_id"] for row in await rig.rows(tables.cases.select())}
    assert (await rig.execution(finished))["outcome"] == "succeeded"
    assert "intact" in await done(rig, "audit", "verify")
