"""The order of the rules, when the database goes back or the newer rules take a reader's access away."""

import pytest

from tests.scenarios.backup.test_older_copies import put_back, restores, snapshot
from tests.scenarios.console.kit import signed_in
from tests.scenarios.replicas.conftest import on_postgres
from tests.scenarios.replicas.test_rule_order import (
    NEW,
    machine,  # noqa: F401 - fixtures
    new,  # noqa: F401 - fixtures
    old,  # noqa: F401 - fixtures
)
from tests.support.rig import eventually

pytestmark = on_postgres


@pytest.mark.parametrize("edited_by", ["reload", "start"])
async def test_an_older_copy_of_the_database_does_not_put_running_replicas_behind(fleet, wire, machine, edited_by):  # noqa: F811
    one = await machine("one").start(database=wire.url)
    await machine("spare").start(database=wire.url)
    copy = await snapshot(fleet)
    await getattr(one, edited_by)(database=wire.url, **NEW)
    one.face()
    await fleet.run()
    await fleet.settle()

    wire.cut()
    await put_back(fleet, copy)
    wire.down = False
    await eventually(lambda: restores(fleet))

    assert await one.is_ready()
    run = await fleet.run()
    assert [(await fleet.resume(run, name)).status for name in ("bob", "ann")] == [403, 200]


async def test_a_removed_approver_reads_no_request_through_the_old_rules(fleet, machine, old):  # noqa: F811
    both = {"policies": {"default": {"approvers": ["ann", "cat"]}}}
    await old.reload(**both)
    cat = await signed_in(fleet, "cat")
    newer = await machine("new").start(**NEW)
    run = await fleet.run()
    request = (await fleet.settled(run))["requestId"]
    path = f"/api/workflows/executions/{run}"
    assert (await fleet.call("GET", path, key="cat")).status == 404

    old.face()
    assert not await old.is_ready()

    assert (await fleet.call("GET", path, key="cat")).status == 503
    assert (await fleet.call("GET", "/api/workflows/executions", key="cat")).status == 503
    assert (await cat.get(f"/requests/{request}")).status == 503
    assert [(await fleet.call("GET", path, key=key)).status for key in ("agent", "monitor", "ann")] == [200] * 3
    assert await newer.is_ready()
