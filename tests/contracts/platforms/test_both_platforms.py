"""What must hold for every copy of a card, in Slack and in WeCom."""

import pytest

from tests.scenarios.chat.kit import LIVE_TEXT, ask, assert_undecided, gate, policy
from tests.support.receiver import LOSE_REPLY

EVERYWHERE = policy(notify=["slack:C0OPS", "slack:approvers", "wecom:approvers"])
SWITCHES = [
    {"external_resume": {"enabled": False}},
    {"hitlExternalResume": {"enabled": False}},
    policy(external_resume=False),
]


@pytest.mark.parametrize(
    ("ending", "english", "chinese"),
    [
        (200, "Approved · sent", "已批准 · 已发送"),
        (400, "Approved · ❌ failed", "已批准 · ❌ 执行失败"),
        (LOSE_REPLY, "outcome unknown", "结果未知"),
        ("reject", "⛔ Rejected", "⛔ 已拒绝"),
        ("expire", "Expired with no decision", "已过期"),
        ("cancel", "🚫 Cancelled", "🚫 已取消"),
    ],
)
async def test_every_copy_is_redrawn_for_each_ending(lite, ending, english, chinese):
    run = await ask(lite, gate().replace("100h", "1h"), **EVERYWHERE)
    in_slack = [await lite.slack_card(place) for place in ("C0OPS", "U0ANN", "U0BOB")]
    in_wecom = [await lite.wecom_card(userid) for userid in ("Ann", "Bob", "LiNa")]

    if ending == "expire":
        await lite.pass_time(3601)
    elif ending == "cancel":
        await lite.call("POST", f"/api/workflows/executions/{run}/cancel", key="ann")
    else:
        lite.other.answer("/pay", ending)
        await lite.wecom.tap("LiNa", in_wecom[-1], int(ending == "reject"))
    await lite.pass_time(1)

    assert all(english in card.visible_text and not card.buttons for card in in_slack)
    assert all(chinese in card.visible_text and not card.buttons for card in in_wecom)
    assert lite.slack.warnings == lite.wecom.warnings == []


async def test_each_platform_speaks_its_configured_language(lite):
    await ask(lite, slack={"language": "zh"}, wecom={"language": "en"})
    card, phone = await lite.slack_card(), await lite.wecom_card("LiNa")
    assert [button["text"]["text"] for button in card.buttons.values()] == ["同意", "拒绝", "填写备注…"]
    assert [button["text"] for button in phone.buttons] == ["Approve", "Reject"]


async def test_mentions_links_and_templates_in_a_draft_or_a_note_stay_text(lite):
    run = await ask(lite, inputs={"draft": LIVE_TEXT})
    card = await lite.slack_card()
    await lite.slack.tap("U0ANN", card, "respond")
    form = lite.slack.modal("U0ANN")
    await lite.slack.submit("U0ANN", {"approved": "true", "notes": LIVE_TEXT})
    assert (await lite.settled(run))["outcome"] == "succeeded"
    await lite.slack.tap("U0BOB", card, "approve", stale=True)
    late = await lite.whisper("U0BOB")

    for surface in (card, form, late):
        assert LIVE_TEXT in surface.visible_text
        assert surface.live == []
    assert all(not each.links and "<@" not in each.content for each in lite.wecom.inbox("LiNa"))
    (sent,) = lite.wecom.group()
    assert (sent.notified, sent.links, sent.content.count("{{ consts.x }}")) == (["@all"], [], 2)


async def test_a_title_notifies_nobody_from_the_lock_screen_text(lite):
    await ask(lite, gate(message="{{ inputs.title }}", inputs={"title": {}}), inputs={"title": LIVE_TEXT})
    assert (await lite.slack_card()).live == []


@pytest.mark.parametrize("switch", SWITCHES)
async def test_with_external_resume_off_old_cards_stop_deciding_and_new_ones_only_announce(lite, switch):
    run = await ask(lite)
    card, phone = await lite.slack_card(), await lite.wecom_card("LiNa")
    await lite.slack.tap("U0BOB", card, "respond")
    second = await ask(lite, **switch)

    await lite.slack.tap("U0ANN", card, "approve")
    await lite.slack.submit("U0BOB", {"approved": "true"})
    await lite.wecom.tap("LiNa", phone, 0)

    assert "switched off" in (await lite.whisper("U0ANN")).visible_text
    assert "switched off" in lite.slack.modal("U0BOB").visible_text
    assert "已关闭聊天内审批" in phone.visible_text
    await assert_undecided(lite, run)
    address = f"{lite.url}/console/requests/{(await lite.execution(second))['requestId']}"
    in_slack, in_wecom = await lite.slack_card(index=1), lite.wecom.inbox("LiNa")[-1]
    assert (in_slack.buttons, in_wecom.buttons) == ({}, [])
    assert [button["url"] for button in in_slack.links] == [address]
    assert address in str(in_wecom.content)
    assert (await lite.answer(run))["outcome"] == "succeeded"


async def test_a_gate_s_own_channels_get_a_card_or_an_announcement(lite):
    lite.slack.add_channel("C0PAY", "pay")
    lite.slack.add_channel("C0NEWS", "news")
    channels = {"slack_api": {"channels": ["C0PAY"], "message": "For finance"}, "slack": {"connector-id": "news"}}
    news = {"type": "slack-webhook", "url": lite.slack.webhook_url("C0NEWS")}
    run = await ask(lite, gate(channels=channels), connectors={"news": news})
    card, announcement = await lite.slack_card("C0PAY"), await lite.slack_card("C0NEWS")
    assert "For finance" in card.visible_text
    assert "Pay?" in announcement.visible_text
    assert not announcement.buttons

    await lite.slack.tap("U0CAT", card, "approve")
    await assert_undecided(lite, run)
    await lite.slack.tap("U0ANN", card, "approve")
    assert (await lite.settled(run))["outcome"] == "succeeded"


async def test_a_token_read_in_slack_is_no_use_in_wecom(lite):
    run = await ask(lite)
    token = (await lite.slack_card()).buttons["approve"]["value"]
    await lite.wecom.tap("LiNa", await lite.wecom_card("LiNa"), key=token)
    await assert_undecided(lite, run)
