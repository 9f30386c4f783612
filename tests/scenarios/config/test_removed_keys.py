"""A removed key's open requests are withdrawn, and nothing that it asked for is sent afterwards."""

import pytest

from nodgate_bot.cli.offline import local_admin
from nodgate_engine.runs import withdrawals
from tests.scenarios.config.edits import lift, on_reload_and_restart, pause, reload
from tests.scenarios.direct import kit as direct
from tests.support.flows import GATE, GATED_WRITE, flow, post, written
from tests.support.receiver import HANG
from tests.support.rig import eventually

GONE = {"api_keys": {"agent": None}}


@on_reload_and_restart
async def test_its_waiting_request_is_withdrawn_and_another_keys_is_not(rig, edit):
    await rig.start(GATED_WRITE)
    removed = await rig.run()
    card = await rig.slack_card()
    kept = await rig.run(key="cat")
    await edit(rig, **GONE)

    execution = await rig.settled(removed)
    assert (execution["outcome"], execution["requests"][0]["status"]) == ("cancelled", "cancelled")
    assert execution["error"]["type"] == "KeyRemoved"
    assert "approve" not in card.buttons
    assert "key that asked for this has been removed" in str(card.blocks)
    assert [each["removed_key"] for each in await rig.audit("run.cancel_requested")] == ["agent"]
    assert ((await rig.answer(kept))["outcome"], written(rig)) == ("succeeded", ["/act"])


@on_reload_and_restart
async def test_its_approved_write_is_not_sent_even_if_the_key_comes_back(rig, edit):
    await rig.start(GATED_WRITE)
    key, run = rig.config["api_keys"]["agent"], await rig.run()
    await pause(rig)
    await rig.answer(run)
    await edit(rig, **GONE)
    await edit(rig, api_keys={"agent": key})
    await rig.settle()
    await lift(rig)
    assert ((await rig.execution(run))["outcome"], written(rig)) == ("cancelled", [])


@pytest.mark.parametrize("approved_before", [True, False])
async def test_a_send_or_a_vote_that_comes_before_the_withdrawal_sends_nothing(rig, monkeypatch, approved_before):
    await rig.start(GATED_WRITE)
    monkeypatch.setattr(withdrawals, "queue_withdrawals", lambda tx, setup: None)
    run = await rig.run()
    if approved_before:
        await pause(rig)
        await rig.answer(run)
    await reload(rig, **GONE)
    if approved_before:
        await lift(rig)
    else:
        assert (await rig.resume(run)).status == 409
    assert ((await rig.finished(run))["outcome"], written(rig)) == ("cancelled", [])


async def test_a_write_in_the_air_is_recorded_and_the_next_is_not_sent(rig):
    rig.other.answer("/first", HANG)
    await rig.start(flow(GATE, post("first"), post("second")))
    run = await rig.run()
    await rig.resume(run)
    await eventually(lambda: rig.other.writes)
    await reload(rig, **GONE)
    rig.other.release.set()
    assert ((await rig.finished(run))["outcome"], written(rig)) == ("cancelled", ["/first"])
    assert len(await rig.audit("operation.succeeded")) == 1


async def test_a_child_that_outlives_its_parent_is_withdrawn_too(lite):
    lite.write_workflows(child=GATED_WRITE)
    await lite.start(flow(GATE, "- {name: launch, type: workflow.executeAsync, with: {workflow-id: child}}"))
    assert (await lite.answer(await lite.run()))["outcome"] == "succeeded"
    child = (await direct.pending(lite))["run_id"]
    await reload(lite, **GONE)
    assert (await lite.finished(child))["outcome"] == "cancelled"


async def test_a_direct_approval_is_withdrawn_unless_its_caller_may_have_acted(rig):
    await rig.start()
    await direct.ask(rig)
    claimed = await direct.decide(rig)
    assert (await rig.call("POST", f"/api/approvals/{claimed}/claim", {"action": direct.REFUND})).status == 200
    await direct.ask(rig)
    unclaimed = await direct.decide(rig)
    await reload(rig, **GONE)
    await rig.settle()

    assert (await rig.call("GET", f"/api/approvals/{unclaimed}", key="monitor")).body["status"] == "cancelled"
    assert len(await rig.audit("run.finished")) == 1
    await rig.pass_time(86400)
    assert len(await rig.audit("case.opened")) == 1


@on_reload_and_restart
async def test_a_new_secret_is_no_removal_and_runs_without_a_key_go_on(rig, edit):
    rig.write_workflows(timed=GATED_WRITE.replace("type: manual", "type: scheduled, with: {every: 1h}"))
    await rig.start(GATED_WRITE)
    await rig.pass_time(3601)
    scheduled = (await direct.pending(rig))["run_id"]
    without_a_key = await rig.engine.runs.start(local_admin(), "test", {})
    runs = [scheduled, await rig.run(), without_a_key]
    await edit(rig, api_keys={"agent": {"key": rig.key("rotated")}, "cat": None})
    assert [(await rig.answer(run))["outcome"] for run in runs] == ["succeeded"] * 3
