"""From the console, loosening a policy is a request under that policy."""

import pytest

from tests.scenarios.console.kit import signed_in
from tests.support.flows import GATED_WRITE

TWO = {"default": {"quorum": 2}}


async def is_automatic(rig):
    return (await rig.settled(await rig.run()))["outcome"] == "succeeded"


async def ask_for(rig, mode):
    """The run that asks for it, started by ann."""
    answer = await (await signed_in(rig, "ann")).post("/admin/mode", policy="default", mode=mode, reason="Quiet month")
    assert "/requests/" in answer.location, answer.words
    return (await rig.audit("run.started"))[-1]["run"]


async def test_one_admin_cannot_loosen_a_policy_and_its_quorum_can(rig):
    lax = {"lax": {"approvers": ["cat"], "mode": "auto"}}
    routing = [{"when": "not workflow.id: test", "policy": "lax"}]
    await rig.start(GATED_WRITE, policies=TWO | lax, routing=routing)
    run = await ask_for(rig, "auto")
    card = (await rig.slack_card()).visible_text
    assert ("“default” approve by itself" in card, "Quiet month" in card) == (True, True)

    assert (await rig.resume(run, "ann")).status == 403
    await rig.answer(run, "bob")
    assert not await is_automatic(rig)
    await rig.answer(run, "lina")

    assert await is_automatic(rig)
    (entry,) = await rig.audit("policy.mode_set")
    assert (entry["after"], entry["request"]) == ("auto", (await rig.execution(run))["requests"][0]["id"])


async def test_a_rejection_leaves_the_mode_and_a_sampled_policy_does_not_loosen_itself(lite):
    await lite.start(GATED_WRITE, policies={"default": {"mode": "sampled", "sample": 0}})
    run = await ask_for(lite, "auto")
    assert (await lite.answer(run, approved=False))["outcome"] == "rejected"
    assert await lite.audit("policy.mode_set") == []


async def test_a_first_vote_that_has_lapsed_does_not_loosen_it(lite):
    await lite.start(GATED_WRITE, policies=TWO, directory={"max_age": "0s"})
    run = await ask_for(lite, "auto")
    await lite.answer(run, "bob")
    lite.slack.users["U0BOB"].deleted = True

    assert (await lite.answer(run, "lina"))["status"] == "waiting_for_input"
    assert not await is_automatic(lite)


async def test_tightening_is_instant_and_withdraws_a_request_to_loosen(rig):
    await rig.start(GATED_WRITE, policies={"default": {"mode": "auto"}})
    ann = await signed_in(rig, "ann")
    await ann.post("/admin/mode", policy="default", mode="manual")
    assert not await is_automatic(rig)
    run = await ask_for(rig, "config")
    assert "waiting for approval" in (await ann.get("/admin")).words

    await ann.post("/admin/mode", policy="default", mode="manual")

    assert (await rig.settled(run))["outcome"] == "cancelled"
    await rig.answer(await ask_for(rig, "config"))
    assert await is_automatic(rig)


async def test_an_admin_who_is_the_only_approver_is_told_the_way(lite):
    await lite.start(GATED_WRITE, policies={"default": {"approvers": ["ann"]}})
    answer = await (await signed_in(lite, "ann")).post("/admin/mode", policy="default", mode="auto")
    assert (answer.status, "nodgate policy mode" in answer.words) == (409, True)


@pytest.mark.parametrize(
    "change", [{"quorum": 2}, {"auto_when": "workflow.id: test"}, {"mode": "sampled", "sample": 1}]
)
async def test_an_override_ends_when_its_policy_changes_and_does_not_come_back(rig, change):
    await rig.start(GATED_WRITE)
    await rig.answer(await ask_for(rig, "auto"))
    await rig.start(policies={"default": {"notify": ["slack:C0OPS"]}})
    assert await is_automatic(rig)

    for policy in (change, dict.fromkeys(change)):
        await rig.start(policies={"default": policy})
        assert not await is_automatic(rig)


async def test_a_brake_holds_until_the_files_mode_changes(lite):
    await lite.start(GATED_WRITE, policies={"default": {"mode": "auto"}})
    await (await signed_in(lite, "ann")).post("/admin/mode", policy="default", mode="manual")

    await lite.start(policies=TWO)
    assert not await is_automatic(lite)
    await lite.start(policies={"default": {"mode": "sampled", "sample": 0}})
    assert await is_automatic(lite)
