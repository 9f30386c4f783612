"""Cards and taps over the robot, in groups and in personal chats."""

import pytest

from nodgate_bot.config import load_config
from nodgate_engine.errors import NodgateError
from tests.scenarios.chat.kit import LIVE_TEXT, assert_undecided, copies, gate, policy
from tests.scenarios.wecom.robot_kit import GROUP, IN_GROUP, answered, ask, start, tap
from tests.support.rig import output_of

CONVERT = "batch/openuserid_to_userid"


async def test_a_refusal_is_shown_to_whoever_tapped_and_a_vote_to_the_whole_group(lite):
    run, card = await ask(lite, **policy(notify=[f"wecom-chat:{GROUP}"], quorum=2))
    before = card.visible_text
    assert "您不是当前审批人" in await tap(lite, "Eve", card)
    assert card.seen_by("LiNa").visible_text == before
    await tap(lite, "LiNa", card)
    assert "lina 已同意" in card.seen_by("Bob").visible_text
    assert "您已表决过" in await tap(lite, "LiNa", card)
    await tap(lite, "Bob", card, 1)
    assert "已拒绝" in card.seen_by("Eve").visible_text
    assert "已拒绝" in await tap(lite, "Ann", card)
    assert (await lite.settled(run))["outcome"] == "rejected"
    assert lite.wecom.warnings == lite.wecom.group() == []


async def test_a_repeated_event_decides_once_and_is_answered_once(lite):
    run, card = await ask(lite)
    await tap(lite, "LiNa", card, deliveries=4)
    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert "已发送" in await tap(lite, "LiNa", card)
    assert len(await lite.audit("request.approved")) == len(lite.wecom.group()) == 1
    assert len(lite.wecom.calls_to("aibot_respond_update_msg")) == 2


async def test_a_decision_stands_and_is_told_when_the_card_can_no_longer_be_updated(lite):
    run, card = await ask(lite)
    lite.wecom.faults.add("aibot_respond_update_msg", "error", code=846605)
    await lite.wecom.robot.tap("LiNa", card)
    await lite.wecom.until(lambda: any("LiNa: 已记录" in each.content for each in lite.wecom.robot.messages(GROUP)))
    assert (await lite.settled(run))["outcome"] == "succeeded"


async def test_an_encrypted_id_is_converted_by_wecom_and_never_guessed(lite):
    robot = lite.wecom.robot
    robot.plain_userids = False
    run, card = await ask(lite)
    lite.wecom.faults.add(CONVERT, "error", code=-1)
    assert "暂时无法查询" in (await answered(lite, GROUP, robot.tap("LiNa", card))).content
    assert "您不是当前审批人" in await tap(lite, "Eve", card)
    await assert_undecided(lite, run)
    await tap(lite, "LiNa", card)
    assert output_of(await lite.settled(run), "review")["respondedBy"] == "lina"


async def test_listed_ids_serve_an_app_that_may_not_convert_and_match_only_in_their_own_case(lite):
    lite.wecom.robot.plain_userids = False
    lite.wecom.faults.add(CONVERT, "error", None, code=48002)
    listed = {lite.wecom.open_userid("LiNa"): "LiNa", lite.wecom.open_userid("Eve").lower(): "Bob"}
    run, card = await ask(lite, robot={"userids": listed})
    assert "您不是当前审批人" in await tap(lite, "Eve", card)
    await tap(lite, "LiNa", card)
    assert output_of(await lite.settled(run), "review")["respondedBy"] == "lina"


async def test_a_mention_in_a_group_is_answered_with_its_address_and_nothing_personal(lite):
    await ask(lite)
    answer = await answered(lite, "wr_New_", lite.wecom.robot.say("LiNa", "待办", group="wr_New_"))
    assert "`wecom-chat:wr_New_`" in answer.content
    assert "Publish" not in answer.content


async def test_a_member_who_never_wrote_to_the_robot_is_told_how_to_get_a_card(lite):
    await start(lite, **policy(approvers=["bob"], notify=["wecom:approvers"]))
    run, robot = await lite.run("report"), lite.wecom.robot
    assert "must first send the robot a message" in (await copies(lite, run))["wecom:Bob"]["problem"]
    assert "向审批机器人发送“待办”" in lite.wecom.inbox("Bob")[0].content
    assert "1. Publish this report?" in (await answered(lite, "Bob", robot.say("Bob", "待办"))).content
    await robot.say("Bob", "待办 1")
    await tap(lite, "Bob", (await lite.wecom.until(lambda: robot.cards("Bob")))[0])
    assert (await lite.settled(run))["outcome"] == "succeeded"


async def test_with_a_callback_too_the_robot_serves_only_groups(lite):
    await ask(lite, wecom={}, **policy(notify=[f"wecom-chat:{GROUP}", "wecom:approvers"]))
    assert (len(lite.wecom.cards("LiNa")), lite.wecom.robot.messages("LiNa")) == (1, [])


async def test_a_long_draft_comes_whole_and_inert_before_its_card(lite):
    draft = f"{LIVE_TEXT} ![x](https://a.example) <!-- hidden --> a|b &lt; _c_ " + "甲" * 4000
    await ask(lite, inputs={"draft": draft})
    *parts, card = lite.wecom.robot.messages(GROUP)
    text = "".join(part.content for part in parts)
    assert text.count("甲") == 8000
    assert [name for part in parts for name in part.notified] == []
    assert all("a.example" in link.label for part in parts for link in part.hyperlinks)
    assert "hidden" in "".join(part.shown for part in parts)
    assert "请先阅读上方" in card.visible_text
    assert lite.wecom.warnings == []


async def test_a_burst_to_one_group_is_paced_so_that_wecom_refuses_nothing(lite):
    await start(lite, gate(), **IN_GROUP)
    for _ in range(31):
        await lite.run()
    await lite.pass_time(63)
    assert [call.result["errcode"] for call in lite.wecom.calls_to("aibot_send_msg")] == [0] * 31


async def test_cards_of_the_app_and_of_the_robot_open_the_request_and_say_when_they_must(lite):
    both = policy(notify=[f"wecom-chat:{GROUP}", "wecom:approvers"])
    run, in_group = await ask(lite, gate({"ticket": {"type": "string"}}, ["ticket"]), wecom={}, **both)
    link = f"{lite.url}/console/requests/{(await lite.execution(run))['requestId']}"
    for message in (in_group, await lite.wecom_card("LiNa")):
        assert message.card["card_action"]["url"] == message.card["horizontal_content_list"][0]["url"] == link
        assert "请打开控制台" in message.visible_text


async def test_a_group_cannot_be_named_without_a_robot(lite):
    with pytest.raises(NodgateError, match=r"needs `wecom\.robot`"):
        load_config(lite.write_config(**IN_GROUP))


async def test_the_domain_verification_file_is_served_as_it_is(lite):
    await lite.start(wecom={"domain_verification": {"name": "WW_verify_Ab1.txt", "content": "Ab1"}})
    answer = await lite.call("GET", "/WW_verify_Ab1.txt", key=None)
    assert (answer.body, answer.headers["Content-Type"]) == ("Ab1", "text/plain; charset=utf-8")
    assert (await lite.call("GET", "/WW_verify_other.txt", key=None)).status == 404
