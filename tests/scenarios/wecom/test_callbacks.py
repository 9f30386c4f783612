"""What reaches `/wecom/callback`: nothing bad decides or spends anything, and everyone who taps is answered."""

from urllib.parse import urlencode

import pytest
from structlog.testing import capture_logs

from tests.scenarios.chat.kit import ask, assert_undecided, gate, policy
from tests.support.flows import PAYMENT
from tests.support.rig import output_of

SIZE = {"enum": ["small", "large"]}


async def assert_lina_can_still_decide(rig, run, card):
    await assert_undecided(rig, run)
    assert (await rig.wecom.tap("LiNa", card, 0)).ok
    assert (await rig.settled(run))["outcome"] == "succeeded"
    assert rig.wecom.warnings == []


async def said(rig, text, userid="LiNa", **options):
    """The app's next message after this one."""
    before = len(rig.wecom.inbox(userid))
    await rig.wecom.say(userid, text, **options)
    return (await rig.wecom.until(lambda: rig.wecom.inbox(userid)[before:]))[0]


async def test_forged_stale_malformed_oversized_and_foreign_callbacks_are_refused_alike(lite):
    run = await ask(lite)
    wecom, card, now = lite.wecom, await lite.wecom_card("LiNa"), lite.clock()
    tap = wecom.tap_xml("LiNa", card, 0)
    envelopes = [
        wecom.envelope(tap, token="wrong"),
        wecom.envelope(tap, encoding_aes_key="A" * 43),
        wecom.envelope(tap, receive_id="ww00other"),
        wecom.envelope(tap, timestamp=now - 400),
        wecom.envelope(tap, timestamp=now + 400),
        wecom.envelope(tap.replace(f"<AgentID>{wecom.agent_id}", "<AgentID>7")),
        wecom.envelope(tap.replace(f"<AgentID>{wecom.agent_id}</AgentID>", "")),
        wecom.envelope(tap[:-3]),
        wecom.envelope(f"<!DOCTYPE xml []>{tap}"),
    ]
    bodies = ["", b"\xff", "<xml/>", "<xml><Encrypt>密</Encrypt></xml>", '<?xml version="1.0" encoding="x"?><xml/>']
    replies = [await wecom.post(each) for each in envelopes]
    replies += [await wecom.post(wecom.envelope(tap), body=body) for body in bodies]

    assert {(reply.status, reply.body) for reply in replies} == {(403, "refused")}
    assert (await wecom.post(wecom.envelope(tap + " " * 70_000))).status == 413
    await assert_lina_can_still_decide(lite, run, card)


async def test_the_url_check_neither_decides_nor_decrypts_an_event(lite):
    run = await ask(lite)
    assert await lite.wecom.verify_url()
    tap = lite.wecom.envelope(lite.wecom.tap_xml("LiNa", await lite.wecom_card("LiNa"), 0))
    answer = await lite.call("GET", f"/wecom/callback?{urlencode(tap.query | {'echostr': tap.encrypted})}", key=None)
    assert (answer.status, answer.body) == (403, "refused")
    await assert_undecided(lite, run)


async def test_events_of_other_kinds_are_acknowledged(lite):
    await lite.start()
    event = lite.wecom.event_xml("LiNa", MsgType="event", Event="enter_agent")
    assert (await lite.wecom.post(lite.wecom.envelope(event))).ok


async def test_forwarded_cards_and_disabled_or_linked_accounts_decide_nothing(lite):
    lite.wecom.add_user("ww00other/Max", "max")
    run = await ask(lite, **policy(approvers=["ann", "bob", "lina", "wecom:ww00other/Max"]))
    card = await lite.wecom_card("LiNa")
    lite.wecom.users["Ann"].status = 2
    for userid in ("Eve", "Bob", "ww00other/LiNa"):
        assert "不是发给您的" in (await lite.wecom.tap(userid, card, 0)).body
    for userid in ("Ann", "ww00other/Max"):
        assert "无权审批" in (await lite.wecom.tap(userid, await lite.wecom_card(userid), 0)).body
    await assert_lina_can_still_decide(lite, run, card)


async def test_every_retry_of_a_tap_gets_the_same_answer(lite):
    await ask(lite, **policy(quorum=2))
    for userid, answer in (("LiNa", "等待他人同意"), ("Bob", "已同意")):
        reply = await lite.wecom.tap(userid, await lite.wecom_card(userid), 0, deliveries=4)
        assert all(each.ok and answer in each.body for each in (*reply.earlier, reply))


async def test_the_reply_to_a_tap_stays_true_should_it_land_after_the_final_edit(lite):
    await ask(lite)
    reply = await lite.wecom.tap("LiNa", await lite.wecom_card("LiNa"), 0)
    assert "已同意" in reply.body
    assert "正在执行" not in reply.body


@pytest.mark.parametrize(("cents", "ending"), [(12000, "已同意 · "), (99000, "已被新的请求取代")])
async def test_the_final_edit_gives_the_reply_to_a_tap_a_second_to_land_first(lite, cents, ending):
    lite.other.answer("/order", {"cents": 12000})
    await ask(lite, PAYMENT)
    card = await lite.wecom_card("LiNa")
    lite.other.answer("/order", {"cents": cents})

    before_the_tap = lite.clock()
    with capture_logs() as log:
        await lite.wecom.tap("LiNa", card, 0)
        await lite.settle(horizon=2)

    assert ending in card.visible_text
    assert lite.clock() >= before_the_tap + 1
    assert {"job.failed", "card.not_delivered"}.isdisjoint(line["event"] for line in log)


async def test_a_clock_set_back_after_a_vote_does_not_hold_the_final_edit(lite):
    run = await ask(lite, **policy(quorum=2))
    card = await lite.wecom_card("LiNa")
    await lite.wecom.tap("LiNa", card, 0)
    await lite.settle()

    lite.clock.ahead -= 3600
    await lite.call("POST", f"/api/workflows/executions/{run}/cancel", key="ann")
    await lite.settle()

    assert "已取消" in card.visible_text


async def test_a_stale_tap_asks_to_confirm_and_keeps_the_evidence_and_the_selection(lite):
    evidence = "据]]>" * 39
    run = await ask(lite, gate({"size": SIZE}, message=f"Pay?\n{evidence}"))
    card = await lite.wecom_card("LiNa")
    await lite.pass_time(3700)
    await lite.wecom.tap("LiNa", card, 0, selected="1")
    assert "按钮已过期" in card.visible_text
    assert evidence in card.visible_text
    await assert_lina_can_still_decide(lite, run, card)
    assert output_of(await lite.execution(run), "review")["response"]["size"] == "large"


async def test_a_form_s_drop_down_is_for_its_required_field_and_must_be_chosen_from(lite):
    run = await ask(lite, gate({"urgent": {"type": "boolean"}, "size": SIZE}, ["size"], approval=False))
    card = await lite.wecom_card("LiNa")
    for selected in (None, "no such option"):
        await lite.wecom.tap("LiNa", card, 0, selected=selected)
        assert "请先在下拉框中选择" in card.visible_text
    await lite.wecom.tap("LiNa", card, 0, selected="0")
    assert output_of(await lite.settled(run), "review")["response"]["size"] == "small"


async def test_a_field_with_one_value_leaves_the_drop_down_to_a_real_choice(lite):
    await ask(lite, gate({"version": {"const": 2, "default": 2}, "size": SIZE}))

    options = (await lite.wecom_card("LiNa")).card["button_selection"]["option_list"]

    assert "large" in [option["text"] for option in options]


async def test_a_drop_down_shows_the_default_that_the_run_would_get(lite):
    run = await ask(lite, gate({"size": SIZE | {"default": "large"}}))
    card = await lite.wecom_card("LiNa")
    shown = card.card["button_selection"]
    assert {option["id"]: option["text"] for option in shown["option_list"]}[shown["selected_id"]] == "large"
    await lite.wecom.tap("LiNa", card, 0)
    assert output_of(await lite.settled(run), "review")["response"]["size"] == "large"


async def test_an_approval_that_needs_typing_can_be_rejected_but_not_approved(lite):
    run = await ask(lite, gate({"ticket": {"type": "string"}}, ["ticket"]))
    card = await lite.wecom_card("LiNa")
    await lite.wecom.tap("LiNa", card, 0)
    assert "需要输入文字" in card.visible_text
    await lite.wecom.tap("LiNa", card, 1)
    assert (await lite.settled(run))["outcome"] == "rejected"


async def test_a_form_that_needs_typing_is_only_announced(lite):
    await ask(lite, gate({"ticket": {"type": "string"}}, ["ticket"], approval=False))
    (message,) = lite.wecom.inbox("LiNa")
    assert "请在控制台中打开" in message.content
    assert f"{lite.url}/console/requests/" in message.content


async def test_the_text_command_lists_what_waits_and_sends_its_card_once_however_often_retried(lite):
    run = await ask(lite)
    assert "回复“待办”" in (await said(lite, "你好")).content
    assert "没有待您审批" in (await said(lite, "待办", "Eve")).content
    for command in ("待办", " Approvals 9"):
        assert "1. Publish this report?" in (await said(lite, command)).content
    await lite.wecom.say("LiNa", "待办 1", deliveries=3)
    await lite.wecom_card("LiNa", 1)
    await lite.start()  # stopping waits for every answer that is under way
    await lite.settle()
    _, asked_for = lite.wecom.cards("LiNa")
    await assert_lina_can_still_decide(lite, run, asked_for)
