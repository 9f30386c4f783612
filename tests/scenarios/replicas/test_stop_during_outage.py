"""A replica that is stopped while PostgreSQL cannot be reached."""

from nodgate_engine.jobs import worker
from tests.scenarios.failures.test_held_replies import held
from tests.scenarios.replicas.conftest import on_postgres
from tests.support.flows import flow, post, written
from tests.support.receiver import HANG
from tests.support.rig import eventually


@on_postgres
async def test_a_replica_that_is_stopped_while_postgresql_is_cut_off_loses_no_reply(fleet, wire, monkeypatch):
    monkeypatch.setattr(worker, "_DRAIN", 0.1)
    fleet.other.answer("/act", HANG)
    await fleet.start(flow(post("act")), database=wire.url)
    run = await fleet.run()
    await eventually(lambda: fleet.other.writes)
    wire.cut()
    fleet.other.release.set()
    await eventually(lambda: held(fleet))

    await fleet.stop()
    wire.down = False
    await fleet.start()

    assert ((await fleet.finished(run))["outcome"], written(fleet), held(fleet)) == ("succeeded", ["/act"], [])
