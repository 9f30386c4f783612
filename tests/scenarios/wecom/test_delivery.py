"""Cards reach WeCom once and whole, or the execution says why not."""

import asyncio
import re

import pytest

from tests.scenarios.chat.kit import DRAFTS, ask, copies, gate, policy

LINA_ONLY = policy(approvers=["lina"], notify=["wecom:approvers"])


def texts(messages):
    return "".join(message.content for message in messages)


async def test_a_long_draft_is_sent_whole_before_its_card(lite):
    draft = "".join(phrase * 200 for phrase in DRAFTS.values())
    await ask(lite, inputs={"draft": draft}, **LINA_ONLY)
    *parts, card = lite.wecom.inbox("LiNa")
    assert re.sub(r"\(\d+/\d+\)|> |\n", "", texts(parts)).count(DRAFTS["chinese"] * 200) == 1
    assert [texts(parts).count(each) for each in ("🚀", '"')] == [200, 200]
    assert "请先阅读上方" in card.visible_text
    assert lite.wecom.warnings == []


async def test_the_text_above_a_card_is_that_card_s_own(lite):
    await lite.start(**LINA_ONLY)
    await asyncio.gather(*(lite.run("report", draft=letter * 1000) for letter in "甲乙丙"))
    await lite.settle()
    order = [letter for each in lite.wecom.inbox("LiNa") for letter in "甲乙丙" if letter in each.visible_text]
    assert order == sorted(order, key=order.index)


async def test_an_interrupted_draft_goes_on_where_it_stopped_and_says_whose_it_is(lite):
    lite.wecom.faults.add("message/send", "hold").release()
    lite.wecom.faults.add("message/send", "error", code=45009)
    run = await ask(lite, inputs={"draft": "甲" * 1000}, **LINA_ONLY)
    assert lite.wecom.cards("LiNa") == []
    await lite.pass_time(63)
    *parts, card = lite.wecom.inbox("LiNa")
    (request,) = (await lite.execution(run))["requests"]
    assert parts[1].content.startswith(f"【续 · {request['fingerprint'][:12]}】")
    assert texts(parts).count("甲") == 1000
    assert card.buttons


async def test_a_draft_too_long_to_read_on_a_phone_gets_no_buttons(lite):
    await ask(lite, inputs={"draft": "甲" * 18000}, **LINA_ONLY)
    (message,) = lite.wecom.inbox("LiNa")
    assert "不能在此审批" in message.content


async def test_a_card_too_old_to_edit_gets_its_ending_as_text_and_is_put_right_when_tapped(lite):
    await ask(lite, gate(), **LINA_ONLY)
    await lite.pass_time(101 * 3600)
    card, ending = lite.wecom.inbox("LiNa")
    assert "已过期" in ending.content
    await lite.wecom.tap("LiNa", card, 0)
    assert "已过期" in card.visible_text
    assert card.buttons == lite.other.writes == []


async def test_the_access_token_is_shared_and_renewed_when_revoked_or_old(lite):
    await ask(lite, gate())
    lite.wecom.revoke_tokens()
    await lite.run()
    await lite.pass_time(7200)
    refused = len(lite.wecom.calls_to("message/send"))
    await lite.run()
    await lite.settle()
    assert len(lite.wecom.cards("LiNa")) == len(lite.wecom.calls_to("gettoken")) == 3
    assert len(lite.wecom.calls_to("message/send")) == refused + 3


async def test_a_wrong_secret_is_shown_without_being_repeated_or_getting_the_server_blocked(lite):
    run = await ask(lite, wecom={"secret": "a-mistaken-secret"})
    await lite.pass_time(300, times=11)
    problem = (await copies(lite, run))["wecom:LiNa"]["problem"]
    assert "check `wecom.secret`" in problem
    assert "a-mistaken-secret" not in problem
    assert lite.wecom.blocked_until == 0
    await lite.start(wecom={"secret": lite.wecom.secret})
    await lite.pass_time(900)
    assert lite.wecom.cards("LiNa")


async def test_a_rate_limit_on_tokens_is_waited_out_by_every_card(lite):
    lite.wecom.faults.add("gettoken", "error", code=45009)
    await ask(lite)
    assert len(lite.wecom.calls_to("gettoken")) == 1
    await lite.pass_time(63)
    assert lite.wecom.cards("LiNa")


async def test_an_api_address_that_is_not_wecom_s_is_named(lite):
    run = await ask(lite, wecom={"api_url": lite.other.url})
    assert "check `wecom.api_url`" in (await copies(lite, run))["wecom:LiNa"]["problem"]


async def test_members_who_cannot_be_reached_are_shown_and_the_rest_get_their_cards(lite):
    lite.wecom.users["Ann"].visible = lite.wecom.users["Bob"].licensed = False
    cards = await copies(lite, await ask(lite))
    assert [cards[f"wecom:{userid}"]["state"] for userid in ("Ann", "Bob", "LiNa")] == ["failed", "failed", "posted"]
    assert "can see the app" in cards["wecom:Ann"]["problem"]


@pytest.mark.parametrize("field", ["invaliduser", "unlicenseduser"])
async def test_a_recipient_refused_under_errcode_0_is_a_failure(lite, field):
    lite.other.answer("/gettoken", {"errcode": 0, "access_token": "token", "expires_in": 7200})
    lite.other.answer("/message/send", {"errcode": 0, field: "lina"})
    card = (await copies(lite, await ask(lite, wecom={"api_url": lite.other.url}, **LINA_ONLY)))["wecom:LiNa"]
    assert card["state"] == "failed"
    assert field in card["problem"]


async def test_a_burst_to_one_member_is_paced_so_that_wecom_drops_nothing(lite):
    await lite.start(gate(), **LINA_ONLY)
    await asyncio.gather(*(lite.run(key=key) for key in ("agent", "ann", "bob") for _ in range(11)))
    await lite.settle()
    assert 26 <= len(lite.wecom.cards("LiNa")) <= 30
    await lite.pass_time(63)
    assert len(lite.wecom.cards("LiNa")) == 33
    assert lite.wecom.warnings == []
