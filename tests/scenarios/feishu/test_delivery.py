"""Posting a card once, whatever becomes of the call or of the message."""

import pytest

from nodgate_bot.platforms.feishu.client import Unreachable
from nodgate_bot.platforms.feishu.messages import Messages
from tests.scenarios.chat.kit import copies, gate, numbered_words, policy
from tests.scenarios.failures.kit import obeyed, the_case
from tests.scenarios.feishu.card_kit import ask, buttons, feishu_alone, press, shown
from tests.support.receiver import LOSE_REPLY

MEMO = gate(message="Pay?\n{{ inputs.memo }}", inputs={"memo": {"type": "string"}})
PHONE = "13812345678"


async def problem_of(rig, run):
    (delivery,) = (await copies(rig, run)).values()
    return delivery["problem"]


async def test_nobody_can_forward_a_card_and_a_requester_s_values_are_plain_text(lite):
    source = gate(message="{{ inputs.memo }}", inputs={"memo": {}})
    _, card = await ask(lite, source, inputs={"memo": "<at id=all></at> **now**"})
    assert card.card["config"]["enable_forward"] is False
    assert "<" not in card.card["config"]["summary"]["content"]
    assert "memo: <at id=all></at> **now**" in card.visible_text
    assert card.pinged == []


async def test_a_post_that_is_still_being_sent_gives_one_card(lite):
    lite.feishu.faults.add("send", "error", code=230049, applied=True)
    run, card = await ask(lite, gate(), **policy(approvers=["ann"]))
    await lite.call("POST", f"/api/workflows/executions/{run}/cancel", key="ann")
    await lite.pass_time(5)
    assert lite.feishu.cards("oc_ops") == [card]
    assert "Cancelled" in shown(card)


async def test_after_an_hour_a_lost_post_is_sent_again_and_two_cards_still_give_one_decision(lite, capsys):
    lite.feishu.faults.add("send", "lose-reply")
    lite.feishu.faults.add("send", "http", None)
    run, first = await ask(lite, gate(), external_resume={"token_ttl": "1d"})
    await lite.pass_time(3601)
    lite.feishu.faults.clear()
    await lite.pass_time(600)
    _, second = lite.feishu.cards("oc_ops")
    assert "feishu.card_may_be_doubled" in capsys.readouterr().out

    await press(lite, "ann", first, "approve")
    await press(lite, "bob", second, "approve")

    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert len(lite.other.writes) == 1


async def test_a_request_that_ends_while_feishu_cannot_be_reached_gets_no_card(lite, monkeypatch):
    async def unreachable(*_):
        raise Unreachable("no connection")

    await feishu_alone(lite).start(gate())
    with monkeypatch.context() as outage:
        outage.setattr(Messages, "send", unreachable)
        run = await lite.run()
        await lite.pass_time(40)
    await lite.call("POST", f"/api/workflows/executions/{run}/cancel", key="ann")
    await lite.pass_time(600)
    assert lite.feishu.cards("oc_ops") == []


async def test_a_recalled_card_is_posted_again_with_its_next_news_unless_its_request_is_over(lite):
    run, first = await ask(lite, gate(), **policy(quorum=2))
    first.recalled = True
    await lite.answer(run, "ann")
    (second,) = lite.feishu.cards("oc_ops")
    assert "ann approved" in shown(second)
    assert "approve" in buttons(second)

    second.recalled = True
    await lite.answer(run, "bob")

    assert lite.feishu.cards("oc_ops") == []
    assert await problem_of(lite, run) is None


async def test_the_data_loss_filter_leaves_a_card_with_only_a_link_and_so_for_its_alert(lite):
    lite.feishu.filters_data_loss = True
    lite.other.answer("/pay", LOSE_REPLY)
    run, card = await ask(lite, MEMO, inputs={"memo": f"Call {PHONE}"}, cases={"notify": ["feishu:oc_ops"]})
    assert buttons(card) == {}
    assert f"/console/requests/{(await lite.execution(run))['requestId']}" in shown(card)
    assert "230028" in await problem_of(lite, run)

    await lite.answer(run, "ann")

    assert "outcome unknown" in shown(card)
    assert "/console/cases/" in shown(lite.feishu.cards("oc_ops")[1])


async def test_a_note_that_trips_the_filter_does_not_leave_the_buttons_standing(lite):
    lite.feishu.filters_data_loss = True
    run, card = await ask(lite, gate({"notes": {"type": "string"}}))
    await press(lite, "ann", card, "reject", {"Note": f"Call {PHONE}"})
    await lite.settle()
    assert "Rejected" in shown(card)
    assert buttons(card) == {}
    assert await problem_of(lite, run) is None


# What does not fit


@pytest.mark.parametrize(("words", "held"), [(5000, "reply"), (40_000, "upload_file")], ids=["replies", "a file"])
async def test_a_long_text_follows_its_card_whole_before_there_is_anything_to_tap(lite, words, held):
    hold = lite.feishu.faults.add(held, "hold")
    await feishu_alone(lite).start(MEMO)
    await lite.run(memo=" ".join(numbered_words(words)))
    await lite.feishu.until(lambda: hold.hits, timeout=20)
    card = await lite.feishu_card()
    assert buttons(card) == {}

    hold.release()
    await lite.pass_time(5)

    replies = lite.feishu.messages("oc_ops")[1:]
    read = " ".join(each.file.content.decode() if each.file else each.visible_text for each in replies)
    assert set(numbered_words(words)) <= set(read.replace('"', " ").split())
    assert "approve" in buttons(card)


async def test_a_reply_whose_answer_is_lost_arrives_once_and_a_vote_sends_none_again(lite):
    lite.feishu.faults.add("reply", "lose-reply")
    run, card = await ask(lite, MEMO, inputs={"memo": "line\n" * 100}, **policy(quorum=2))
    await lite.pass_time(5)
    await lite.answer(run, "ann")
    assert len(lite.feishu.messages("oc_ops")) == 2
    assert len(lite.feishu.calls_to("reply")) == 2
    assert "approve" in buttons(card)


async def test_a_card_whose_rest_is_refused_can_only_be_rejected(lite):
    lite.feishu.faults.add("reply", "error", None, code=230028)
    run, card = await ask(lite, MEMO, inputs={"memo": "line\n" * 100})
    assert list(buttons(card)) == ["reject"]
    assert "could not be shown" in shown(card)
    assert "230028" in await problem_of(lite, run)


async def test_a_cut_that_a_new_language_moves_is_sent_again(lite):
    run, _ = await ask(lite, MEMO, inputs={"memo": "line\n" * 100}, **policy(quorum=2))
    await lite.start(feishu={"language": "zh"})
    await lite.answer(run, "ann")
    assert len(lite.feishu.messages("oc_ops")) == 3


async def test_a_case_that_opens_again_within_the_hour_is_told_again(lite):
    lite.other.answer("/pay", LOSE_REPLY)
    run, _ = await ask(lite, gate(), cases={"notify": ["feishu:ou_bob"]})
    await lite.answer(run, "ann")
    case = await the_case(lite)

    await obeyed(lite, case, "retry", reason="it is not in the ledger")

    assert len(await lite.audit("case.opened")) == len(lite.feishu.cards("ou_bob")) == 2
