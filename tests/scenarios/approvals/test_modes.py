"""From supervised to automatic, and the pause switch."""

import json

import pytest

from nodgate_engine.approvals import modes
from nodgate_engine.operations import send
from nodgate_engine.people import Actor
from tests.support.flows import GATED_WRITE, PAYMENT, written


async def test_an_automatic_decision_names_the_policy_and_only_under_its_condition(rig):
    await rig.start(GATED_WRITE, policies={"default": {"mode": "auto", "auto_when": "inputs.amount < 100"}})

    small, large = await rig.run(amount=5), await rig.run(amount=500)

    assert (await rig.settled(small))["outcome"] == "succeeded"
    assert (await rig.execution(large))["status"] == "waiting_for_input"
    (decision,) = await rig.audit("request.approved")
    assert (decision["person"], decision["actor"]["via"]) == ("policy:default", "policy")
    assert any("Approved automatically" in card.visible_text for card in rig.slack.messages("C0OPS"))


@pytest.mark.parametrize(("share", "to_people"), [(0, {False}), (1, {True}), (0.5, {True, False})])
async def test_sampling_sends_its_share_to_people(lite, share, to_people):
    await lite.start(GATED_WRITE, policies={"default": {"mode": "sampled", "sample": share, "notify": []}})
    runs = [await lite.run() for _ in range(40)]

    assert {(await lite.execution(run))["status"] == "waiting_for_input" for run in runs} == to_people


async def test_what_changed_after_an_automatic_approval_goes_to_people(lite):
    lite.other.answer("/order", {"cents": 1}, {"cents": 2})
    await lite.start(PAYMENT, policies={"default": {"mode": "auto"}})

    assert (await lite.settled(await lite.run()))["status"] == "waiting_for_input"


async def test_switching_back_to_manual_voids_automatic_approvals_not_yet_acted_on(lite):
    await lite.start(GATED_WRITE, policies={"default": {"mode": "auto"}})
    write, admin = lite.engine.store.write, Actor(principal="user:root", via="cli", credential="")
    await write(lambda tx: send.pause_writes(tx, admin, ""))
    run = await lite.run()

    await write(lambda tx: modes.set_mode(tx, lite.engine.config.rules, "default", "manual", actor=admin, reason=""))
    await write(lambda tx: send.resume_writes(tx, admin, ""))

    assert ((await lite.settled(run))["status"], written(lite)) == ("waiting_for_input", [])


async def test_stats_show_the_record_and_one_audited_command_switches_the_mode(lite):
    lite.other.answer("/order", {"cents": 1})
    await lite.start(PAYMENT)
    runs = [await lite.run() for _ in range(4)]
    await lite.pass_time(600)
    for run, approved in zip(runs, (True, True, False), strict=False):
        await lite.answer(run, approved=approved)
    await lite.call("POST", f"/api/workflows/executions/{runs[3]}/amend", {"inputs": {"memo": "x"}})

    (row,) = json.loads((await lite.cli("policy", "stats", "--json"))[1])
    assert [row[name] for name in ("approved", "rejected", "edited", "pending", "approval_rate")] == [2, 1, 1, 1, 0.5]
    assert row["median_seconds_to_decide"] >= 600

    await lite.cli("policy", "mode", "default", "auto", "--reason", "a clean month")
    assert (await lite.settled(await lite.run()))["outcome"] == "succeeded"
    (entry,) = await lite.audit("policy.mode_set")
    assert (entry["before"], entry["after"], entry["reason"]) == ("manual", "auto", "a clean month")


async def test_pause_stops_all_writes_across_a_restart_until_lifted(rig):
    await rig.start(GATED_WRITE)
    assert (await rig.cli("pause"))[0] == 0
    run = await rig.run()
    await rig.answer(run)
    await rig.start()
    await rig.pass_time(3600)
    assert written(rig) == []

    await rig.cli("pause", "--lift")

    assert (await rig.finished(run))["outcome"] == "succeeded"
