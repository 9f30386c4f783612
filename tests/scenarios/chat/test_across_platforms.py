"""One request with cards in both Slack and WeCom. What each must do alone is in tests/contracts/platforms."""

import pytest

from tests.scenarios.chat.kit import LIVE_TEXT, ask, assert_undecided, gate, policy

EVERYWHERE = policy(notify=["slack:C0OPS", "slack:approvers", "wecom:approvers"])


async def test_a_tap_on_one_platform_redraws_every_card_on_both(lite):
    await ask(lite, gate(), **EVERYWHERE)
    in_slack = [await lite.slack_card(place) for place in ("C0OPS", "U0ANN", "U0BOB")]
    in_wecom = [await lite.wecom_card(userid) for userid in ("Ann", "Bob", "LiNa")]

    await lite.wecom.tap("LiNa", in_wecom[-1], 0)
    await lite.pass_time(1)

    assert all("Approved · sent" in card.visible_text and not card.buttons for card in in_slack)
    assert all("已同意 · 已发送" in card.visible_text and not card.buttons for card in in_wecom)
    assert lite.slack.warnings == lite.wecom.warnings == []


async def test_each_platform_speaks_its_configured_language(lite):
    await ask(lite, slack={"language": "zh"}, wecom={"language": "en"})
    card, phone = await lite.slack_card(), await lite.wecom_card("LiNa")
    assert [button["text"]["text"] for button in card.buttons.values()] == ["同意", "拒绝", "添加备注…"]
    assert [button["text"] for button in phone.buttons] == ["Approve", "Reject", "Add note…", "Details"]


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
        assert "<!channel>" in surface.visible_text
        assert "{{ consts.x }}" in surface.visible_text
        assert surface.live == []
    assert LIVE_TEXT in card.visible_text
    assert all(not each.links and "<@" not in each.content for each in lite.wecom.inbox("LiNa"))
    (sent,) = lite.wecom.group()
    assert (sent.notified, sent.links, sent.content.count("{{ consts.x }}")) == (["@all"], [], 2)


@pytest.mark.parametrize("switch", [{"hitlExternalResume": {"enabled": False}}, policy(external_resume=False)])
async def test_kibana_s_key_and_a_policy_s_switch_also_turn_chat_off_even_for_an_open_form(lite, switch):
    run = await ask(lite)
    phone = await lite.wecom_card("LiNa")
    await lite.slack.tap("U0BOB", await lite.slack_card(), "respond")
    await lite.start(**switch)

    await lite.slack.submit("U0BOB", {"approved": "true"})
    await lite.wecom.tap("LiNa", phone, 0, stale=True)

    assert "switched off" in lite.slack.modal("U0BOB").visible_text
    assert "已关闭聊天内审批" in phone.visible_text
    await assert_undecided(lite, run)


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
