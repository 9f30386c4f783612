"""Writes that are answered while PostgreSQL cannot be reached."""

from nodgate_engine.store import base
from tests.scenarios.replicas.conftest import on_postgres
from tests.support.flows import flow, post
from tests.support.receiver import HANG
from tests.support.rig import eventually


@on_postgres
async def test_they_are_recorded_when_it_returns_though_their_leases_have_run_out(fleet, wire, monkeypatch):
    monkeypatch.setattr(base, "_BETWEEN_TRIES", 0.01)
    fleet.write_workflows(test=flow(post("act")))
    fleet.other.answer("/act", HANG)
    store, tries = (await fleet.add(database=wire.url)).engine.store, []
    runs = [await fleet.run() for _ in range(6)]
    await eventually(lambda: len(fleet.other.writes) == 6)
    write = store.write
    monkeypatch.setattr(store, "write", lambda transaction: tries.append(1) or write(transaction))

    wire.cut()
    fleet.other.release.set()
    await eventually(lambda: len(tries) > 6 * 40)
    fleet.clock.ahead += 600
    wire.down = False

    assert [(await fleet.finished(run))["outcome"] for run in runs] == ["succeeded"] * 6
    assert (len(fleet.other.writes), await fleet.audit("case.opened")) == (6, [])
