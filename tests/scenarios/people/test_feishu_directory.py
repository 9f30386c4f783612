"""Whom Feishu's directory calls active, and whom it finds in a department or a user group."""

import asyncio

import pytest

from nodgate_bot.platforms.feishu.client import FeishuClient
from nodgate_bot.platforms.feishu.directory import FeishuDirectory
from nodgate_bot.platforms.feishu.settings import FeishuSettings
from nodgate_bot.sandbox.feishu.tenant import Department, UserGroup
from nodgate_engine.errors import Unavailable
from tests.scenarios.chat.kit import copies, policy
from tests.scenarios.people.kit import add_finance
from tests.support.flows import GATED_WRITE


@pytest.fixture
def directory(lite):
    return FeishuDirectory(FeishuClient(FeishuSettings(**lite.feishu_config()["feishu"]), lite.http, lite.clock))


async def ask(rig, entry, *places):
    add_finance(rig)
    rig.write_config(**rig.feishu_config())
    await rig.start(GATED_WRITE, **policy(approvers=[entry], notify=["feishu:approvers", *places]))
    return await rig.run()


async def test_only_an_activated_colleague_with_no_other_flag_is_active(lite, directory):
    expected = [
        ({}, "active"),
        ({"is_frozen": True}, "deactivated"),
        ({"is_resigned": True}, "deactivated"),
        ({"is_exited": True}, "deactivated"),
        ({"is_unjoin": True}, "never-activated"),
        ({"is_activated": False}, "never-activated"),
        ({"visible": False}, "unknown"),
        ({"tenant_key": "t_other"}, "unknown"),
    ]
    for details, status in expected:
        lite.feishu.add_user("ou_kim", "Kim", **details)
        assert (await directory.account_status("feishu:ou_kim")).status == status, details
    assert (await directory.account_status("feishu:ou_nobody")).status == "unknown"


@pytest.mark.parametrize("scope", ["contact:user.employee:readonly", "contact:contact.base:readonly"])
async def test_a_missing_scope_is_named_and_makes_nobody_active_or_gone(lite, directory, scope):
    lite.feishu.scopes.remove(scope)

    with pytest.raises(Unavailable, match=scope):
        await directory.account_status("feishu:ou_ann")


async def test_a_user_group_is_read_to_its_last_page_in_both_kinds(lite, directory):
    people = [lite.feishu.add_user(f"ou_{number}", "someone").open_id for number in range(230)]
    lite.feishu.groups["g1"] = UserGroup("Large", people, ["od-finance"])

    members = await directory.members("feishu-group:g1")

    assert members == {"feishu-department:od-finance", *(f"feishu:{each}" for each in people)}


async def test_a_group_that_the_app_cannot_see_has_nobody(lite, directory):
    lite.feishu.groups["hidden"] = UserGroup("Hidden", ["ou_ann"], visible=False)

    for group in ("feishu-group:hidden", "feishu-group:unknown", "feishu-department:unknown"):
        assert await directory.members(group) == frozenset()


async def test_a_tree_too_large_for_one_listing_is_walked(lite, directory):
    tree = {"od-top": Department("Top"), "od-a": Department("A", "od-top"), "od-b": Department("B", "od-top")}
    tree |= {f"od-{number}": Department("Team", "od-a" if number % 2 else "od-b") for number in range(510)}
    lite.feishu.departments |= tree

    below = await directory.subgroups("feishu-department:od-top")

    assert below == {f"feishu-department:{each}" for each in tree.keys() - {"od-top"}}


async def test_everything_has_its_name(lite, directory):
    add_finance(lite)
    addresses = ("feishu:ou_ann", "feishu:oc_ops", "feishu-department:od-asia", "feishu-group:g1")

    assert [await directory.name_of(each) for each in addresses] == ["ann", "ops", "Asia", "Auditors"]


@pytest.mark.parametrize("entry", ["feishu-department:od-finance", "feishu-department:finance", "feishu-group:g1"])
async def test_a_member_two_levels_down_gets_a_card_and_a_vote_which_others_lack(lite, entry):
    run = await ask(lite, entry)
    card = await lite.feishu_card("ou_cat")

    assert (await lite.resume(run, "bob")).status == 403
    await lite.feishu.tap("ou_cat", card)
    assert (await lite.settled(run))["outcome"] == "succeeded"


async def test_a_department_is_asked_from_its_listing_and_not_person_by_person(lite):
    lite.feishu.users["ou_bob"].is_frozen = True
    await ask(lite, "feishu-department:0")

    await lite.settle()

    assert {each.place for each in lite.feishu.sent.values()} == {"ou_ann", "ou_cat", "ou_lina", "ou_eve"}
    assert lite.feishu.calls_to("user") == []


async def test_a_limit_of_one_second_is_waited_out(lite, directory):
    lite.feishu.rate_limits = True

    found = await asyncio.gather(*(directory.account_status("feishu:ou_ann") for _ in range(55)))

    assert {each.status for each in found} == {"active"}


async def test_nobody_below_is_let_in_while_the_tree_cannot_be_read(lite):
    run = await ask(lite, "feishu-department:od-finance")
    await lite.pass_time(60)
    lite.feishu.faults.add("children", "http", times=None)

    assert (await lite.resume(run, "cat")).status == 503


async def test_the_limit_on_listing_a_department_stops_nobody_s_status_from_being_read(lite, directory):
    lite.feishu.rate_limits = True
    while not lite.feishu.wait_for_room("staff", 1000, 60):
        pass
    with pytest.raises(Unavailable, match="limiting the rate"):
        await directory.active_members("feishu-department:0")

    assert (await directory.account_status("feishu:ou_ann")).status == "active"


@pytest.mark.parametrize(("teams", "people"), [(300, 0), (0, 2000)])
async def test_a_department_too_large_to_list_is_asked_in_a_chat_and_its_members_vote(lite, teams, people):
    add_finance(lite)
    lite.feishu.departments |= {f"od-{number}": Department("Team", "od-finance") for number in range(teams)}
    for number in range(people):
        lite.feishu.add_user(f"ou_{number}", "someone", departments=["od-finance"])
    run = await ask(lite, "feishu-department:od-finance", "feishu:oc_ops")

    cards = await copies(lite, run)
    await lite.feishu.tap("ou_cat", await lite.feishu_card())

    assert "name a chat in `notify`" in cards["feishu-department:od-finance"]["problem"]
    assert len(lite.feishu.calls_to("staff")) < 25
    assert (await lite.settled(run))["outcome"] == "succeeded"
