"""People are shown by name, and a name never stands in for who someone is."""

import pytest
from sqlalchemy import select

from nodgate_bot.cli import story
from nodgate_engine.store import tables
from tests.scenarios.console.kit import signed_in
from tests.support.flows import GATED_WRITE

BY_GROUP = {"default": {"approvers": ["ann", "slack-group:S0FIN"]}}


async def approved_by_a_member(rig, name):
    rig.slack.add_user("U0DAN", name)
    rig.slack.groups["S0FIN"] = ["U0DAN"]
    await rig.start(GATED_WRITE, policies=BY_GROUP, people={"ann": {"name": "Ann Lee"}})
    run = await rig.run()
    card = await rig.slack_card()
    await rig.slack.tap("U0DAN", card, "approve")
    return await rig.settled(run), card


async def test_a_display_name_is_shown_while_records_keep_the_key(lite):
    await lite.start(GATED_WRITE, people={"bob": {"name": "Bob Okafor"}})
    run = await lite.answer(await lite.run(), "bob")

    page = await (await signed_in(lite, "ann")).get(f"/requests/{run['requests'][0]['id']}")

    assert "Bob Okafor approved" in (await lite.slack_card()).visible_text
    assert "Bob Okafor approved" in page.words
    assert "Approved by Bob Okafor" in "\n".join(story.of_run(run))
    assert run["requests"][0]["votes"][0]["by"] == "bob"
    assert (await lite.audit("request.approved"))[0]["person"] == "bob"


async def test_a_new_display_name_leaves_a_waiting_request_and_its_votes_alone(lite):
    await lite.start(GATED_WRITE, policies={"default": {"quorum": 2}})
    run = await lite.run(extra={"onBehalfOf": ["cat"]})
    await lite.answer(run, "bob")

    await lite.start(people={"bob": {"name": "Bob Okafor"}, "cat": {"name": "Cat Lee"}})
    finished = await lite.answer(run, "ann")

    assert (finished["outcome"], len(finished["requests"])) == ("succeeded", 1)


async def test_approvers_see_for_whom_a_request_was_made(lite):
    await lite.start(GATED_WRITE, people={"cat": {"name": "Cat Lee"}})
    run = await lite.settled(await lite.run(extra={"onBehalfOf": ["cat", "slack:U0EVE"]}))

    page = await (await signed_in(lite, "ann")).get(f"/requests/{run['requestId']}")

    for text in ((await lite.slack_card()).visible_text, (await lite.wecom_card("Ann")).visible_text, page.words):
        assert " Cat Lee, “eve” (Slack)" in text
    assert "Asked for Cat Lee, “eve” (Slack)" in story.of_request(run["requests"][0])


async def test_a_member_of_a_group_is_named_without_a_call_of_its_own(lite):
    _, card = await approved_by_a_member(lite, "Dan Wu")

    assert "“Dan Wu” (Slack) approved" in card.visible_text
    assert "U0DAN" not in card.visible_text
    asked = [call.arguments["user"] for call in lite.slack.calls if call.method == "users.info"]
    assert asked.count("U0DAN") == 1


async def test_a_name_outlasts_a_restart_and_its_account(rig):
    run, _ = await approved_by_a_member(rig, "Dan Wu")
    del rig.slack.users["U0DAN"]

    await rig.start()

    assert "Approved by “Dan Wu” (Slack)" in "\n".join(story.of_run(await rig.execution(run["id"])))


@pytest.mark.parametrize(
    ("profile", "shown"),
    [
        ("Ann Lee", "“Ann Lee” (Slack U0DAN)"),
        ("a\u200bnn", "“ann” (Slack U0DAN)"),
        ("\u0410nn Lee", "“\u0410nn Lee” (Slack U0DAN)"),
        ("x” (Slack)\nApproved by <!here> `ann", "“x Slack Approved by !here ann” (Slack)"),
    ],
)
async def test_a_profile_cannot_pass_for_a_listed_person(lite, profile, shown):
    _, card = await approved_by_a_member(lite, profile)

    assert f"\n{shown} approved" in card.visible_text
    assert card.pinged == []


async def test_two_listed_people_of_one_name_are_told_apart(lite):
    await lite.start(people={"ann": {"name": "王伟"}, "bob": {"name": "王伟"}, "cat": {"name": "Lina"}})

    names = map(lite.engine.config.rules.name_of, ("ann", "slack:U0BOB", "cat", "lina"))

    assert list(names) == ["王伟 (ann)", "王伟 (bob)", "Lina (cat)", "lina"]


async def test_listed_people_cost_no_stored_name(lite):
    await lite.start(GATED_WRITE)
    run = await lite.run()
    await lite.slack.tap("U0BOB", await lite.slack_card(), "approve")

    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert await lite.rows(select(tables.directory_names)) == []


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
async def test_a_card_has_the_name_that_another_replica_heard(rig):
    await rig.start(GATED_WRITE)
    rig.slack.users["U0EVE"].name = ""
    heard = {"address": "slack:u0eve", "name": "Eve Adams", "changed_at": rig.clock()}
    await rig.engine.store.write(lambda tx: tx.execute(tables.directory_names.insert().values(heard)))

    await rig.run(extra={"onBehalfOf": ["slack:U0EVE"]})

    assert "for “Eve Adams” (Slack)" in (await rig.slack_card()).visible_text
