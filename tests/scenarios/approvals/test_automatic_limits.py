"""A policy approves by itself only within what the file says now, and only while someone answers for it."""

import pytest

from tests.scenarios.backup.kit import done
from tests.scenarios.config.edits import lift, pause, reload
from tests.support.flows import GATED_WRITE, written

BY_ROLE = {"approvers": ["role:operator"]}


async def is_automatic(rig):
    return (await rig.settled(await rig.run()))["outcome"] == "succeeded"


async def test_an_override_approves_nothing_for_a_policy_that_has_lost_its_approvers(rig):
    await rig.start(GATED_WRITE, policies={"default": BY_ROLE})
    await done(rig, "policy", "mode", "default", "auto")

    await reload(rig, people={"bob": None})

    assert ((await rig.settled(await rig.run()))["outcome"], written(rig)) == ("failed", [])


async def test_a_brake_outlasts_a_time_without_approvers(rig):
    await rig.start(GATED_WRITE, policies={"default": BY_ROLE | {"mode": "auto"}})
    await done(rig, "policy", "mode", "default", "manual")

    await reload(rig, people={"bob": None})
    await reload(rig, people={"cat": {"roles": ["operator"]}})

    assert not await is_automatic(rig)


@pytest.mark.parametrize(
    ("before", "after", "sent"),
    [
        (None, "workflow.id: other", False),
        ("workflow.id: test", "workflow.id: other", False),
        ("workflow.id: test", "workflow.id: test", True),
        ("workflow.id: test", None, True),
    ],
)
async def test_an_automatic_approval_goes_to_people_if_its_condition_changes_before_the_write(rig, before, after, sent):
    await rig.start(GATED_WRITE, policies={"default": {"mode": "auto", "auto_when": before}})
    await pause(rig)
    run = await rig.run()

    await reload(rig, policies={"default": {"auto_when": after}})
    await lift(rig)

    assert ((await rig.settled(run))["status"] == "waiting_for_input", bool(written(rig))) == (not sent, sent)


@pytest.mark.parametrize(("others", "outcome"), [([], "failed"), (["ann"], "succeeded")])
async def test_a_policy_that_is_left_with_a_removed_persons_account_approves_nothing(rig, others, outcome):
    await rig.start(GATED_WRITE, policies={"default": {"approvers": ["slack:U0BOB", *others], "mode": "auto"}})

    await reload(rig, people={"bob": None})

    assert (await rig.settled(await rig.run()))["outcome"] == outcome
