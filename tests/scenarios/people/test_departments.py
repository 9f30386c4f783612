"""A department among a policy's approvers includes its sub-departments, and nothing above or beside it."""

import pytest

from nodgate_bot.sandbox.wecom import Department, Tag
from tests.support.flows import GATED_WRITE, written


async def ask(rig, entry="wecom-department:3", **policy):
    rig.wecom.departments |= {3: Department("Finance"), 4: Department("Payables", 3), 5: Department("Asia", 4)}
    rig.wecom.add_user("Cat", "cat", departments=[5])
    rig.wecom.tags[8] = Tag("finance", [], [3])
    policies = {"default": {"approvers": [entry], "notify": ["wecom:approvers"], **policy}}
    await rig.start(GATED_WRITE, policies=policies, directory={"max_age": "0s"})
    return await rig.run()


@pytest.mark.parametrize("entry", ["wecom-department:3", "wecom-tag:8"])
async def test_a_member_two_levels_down_gets_one_card_and_a_vote(lite, entry):
    run = await ask(lite, entry)

    await lite.wecom.tap("Cat", await lite.wecom_card("Cat"), 0)

    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert len(lite.wecom.cards("Cat")) == 1


async def test_a_member_of_the_department_above_has_no_vote(lite):
    run = await ask(lite)

    assert (await lite.resume(run, "bob")).status == 403


async def test_a_vote_lapses_when_its_sub_department_is_moved_away(lite):
    run = await ask(lite, quorum=2)
    lite.wecom.add_user("Bob", "bob", departments=[3])
    await lite.answer(run, "cat")

    lite.wecom.departments[4].parent = 1
    await lite.answer(run, "bob")

    assert written(lite) == []


async def test_nobody_below_is_let_in_while_the_tree_cannot_be_read(lite):
    run = await ask(lite)
    await lite.settle()
    lite.wecom.faults.add("department/list", "http", times=None)

    assert (await lite.resume(run, "cat")).status == 503
