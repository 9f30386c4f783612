"""Honest work keeps its seals through an upgrade, a restore and each way of rotating the signing key."""

import pytest
from sqlalchemy import delete, update

from nodgate_engine.errors import Conflict
from nodgate_engine.store import switches, tables
from tests.scenarios.backup.kit import SPARE, back_up, done, lift
from tests.scenarios.direct.kit import pending
from tests.scenarios.replicas.conftest import (
    fleet,  # noqa: F401 - fixtures
    on_postgres,
    wire,  # noqa: F401 - fixtures
)
from tests.support.flows import GATE, GATED_WRITE, flow, post, written

OLD, NEW = "first-signing-key-for-tests", "the-next-secret-of-at-least-32-characters"
TWO = {"default": {"quorum": 2}}


def states(execution):
    return [request["status"] for request in execution["requests"]]


async def upgrade(rig):
    """Start on the same rows, as a release without seals left them."""

    def unseal(tx):
        for table in (tables.requests, tables.operations):
            tx.execute(update(table).values(seal=None))
        tx.execute(delete(tables.switches).where(tables.switches.c.name.in_(["sealed", "era"])))

    await rig.settle()
    await rig.engine.store.write(unseal)
    await rig.stop()
    for marker in rig.folder.rglob(".nodgate-*.marker"):
        marker.unlink()
    await rig.start()
    assert await rig.audit("backup.restored") == []


async def replace_the_key(rig):
    await rig.settle()
    await rig.stop()
    rig.write_config(signing_keys=[NEW])
    await done(rig, "replace-key")
    await rig.start()
    await lift(rig)


@pytest.mark.parametrize("event", [upgrade, replace_the_key])
async def test_a_child_that_outlives_its_parent_still_writes(rig, event):
    rig.write_workflows(child=GATED_WRITE)
    await rig.start(flow(GATE, "- {name: launch, type: workflow.executeAsync, with: {workflow-id: child}}"))
    assert (await rig.answer(await rig.run()))["outcome"] == "succeeded"
    child = (await pending(rig))["run_id"]

    await event(rig)

    assert ((await rig.answer(child))["outcome"], written(rig)) == ("succeeded", ["/act"])


@pytest.mark.parametrize("event", [upgrade, replace_the_key])
async def test_a_child_that_has_finished_is_still_compensated(rig, event):
    undo = "compensate: {with: {method: POST, path: /release}}"
    rig.write_workflows(child=flow(post("hold", extra=undo)))
    call = "- {name: call, type: workflow.execute, with: {workflow-id: child}}"
    await rig.start(flow(GATE, call, GATE.replace("review", "second"), post("act")))
    run = await rig.run()
    await rig.answer(run)

    await event(rig)

    assert ((await rig.answer(run, approved=False))["outcome"], written(rig)) == ("rejected", ["/hold", "/release"])


@pytest.mark.parametrize(("after", "is_automatic"), [({}, True), ({"quorum": 2}, False)], ids=["same", "tightened"])
async def test_an_override_outlasts_the_upgrade_unless_its_policy_changes_with_it(rig, after, is_automatic):
    await rig.start(GATED_WRITE)
    await rig.engine.store.write(lambda tx: switches.put(tx, "mode:default", "auto"))
    rig.write_config(policies={"default": after})

    await upgrade(rig)

    assert ((await rig.settled(await rig.run()))["outcome"] == "succeeded") == is_automatic


async def test_a_restore_under_a_new_first_key_lets_the_old_one_go(rig):
    await rig.start(GATED_WRITE, policies=TWO)
    run = await rig.run()
    await rig.answer(run, "ann")
    file = await back_up(rig)
    await rig.stop()
    rig.write_config(database=SPARE, signing_keys=[NEW, OLD])
    await done(rig, "restore", file, "--moved")

    await rig.start(signing_keys=[NEW])

    assert states(await rig.answer(run, "bob")) == ["approved"]


async def test_a_command_seals_with_a_key_that_the_running_gateway_has(rig):
    await rig.start(GATED_WRITE)
    rig.write_config(signing_keys=[NEW, OLD])

    await done(rig, "delegation", "add", "ann", "cat", "--for", "1d")

    assert (await rig.resume(await rig.run(), "cat")).status == 200


@on_postgres
async def test_what_the_last_replica_seals_before_its_restart_outlives_the_old_key(fleet):  # noqa: F811
    fleet.write_workflows(test=GATED_WRITE)
    last = await fleet.add(policies=TWO, signing_keys=[OLD, NEW])
    first = await fleet.add(signing_keys=[NEW, OLD])
    last.face()
    run = await fleet.run()
    await fleet.answer(run, "ann")
    for each in (last, first):
        await each.stop()

    await fleet.add(signing_keys=[NEW])

    assert states(await fleet.answer(run, "bob")) == ["approved"]


@on_postgres
async def test_a_replica_does_not_start_signing_with_a_key_that_a_running_one_lacks(fleet):  # noqa: F811
    fleet.write_workflows(test=GATED_WRITE)
    running = await fleet.add(policies=TWO)
    run = await fleet.run()
    await fleet.answer(run, "ann")

    with pytest.raises(Conflict, match=r"lacks the signing key .* last in `signing_keys`"):
        await fleet.add(signing_keys=[NEW, OLD])

    running.face()
    assert states(await fleet.answer(run, "bob")) == ["approved"]
    await running.stop()
    await fleet.add(signing_keys=[NEW, OLD])
