"""What a tap on a card that everyone shares leads to."""

import asyncio

from nodgate_bot.platforms.feishu.taps import Taps
from nodgate_engine.errors import Unavailable
from nodgate_engine.services.requests import Requests
from tests.scenarios.chat.kit import assert_undecided, gate, policy
from tests.scenarios.feishu.card_kit import ask, buttons, press, shown, tap_event, token_on
from tests.support.rig import eventually

WITH_A_COUNT = gate({"count": {"type": "integer", "title": "Crates"}}, revisable=True)


async def test_a_button_with_no_value_counts_only_with_its_own_name_on_its_own_message(lite):
    lite.feishu.submits_value = False
    run, card = await ask(lite, WITH_A_COUNT)
    await lite.run()
    other = await lite.feishu_card(index=1)
    await lite.settle()
    name = buttons(card)["approve"]["name"]
    mark_of_a_no = buttons(card)["reject"]["name"].replace("reject", "approve")

    for changed, message in ((name, other), (mark_of_a_no, card), (name[:-1], card), ("approve", card)):
        event = tap_event(lite, "ann", message, "approve")
        event["event"]["action"]["name"] = changed
        assert "nothing was decided" in (await lite.feishu.deliver(event)).toast
    await assert_undecided(lite, run)

    await press(lite, "ann", card, "approve")
    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert "no longer open" in await press(lite, "bob", card, "reject")


async def test_no_button_can_approve_with_another_s_token(lite):
    run, card = await ask(lite, WITH_A_COUNT)
    assert "not valid" in await press(lite, "ann", card, "reject", token=token_on(card, "approve"))
    assert "not valid" in await press(lite, "ann", card, "approve", token=token_on(card, "changes"))
    event = tap_event(lite, "ann", card, "changes")
    action = event["event"]["action"]
    action |= {"name": action["name"].replace("changes", "respond"), "form_value": {"approved": True}}
    assert "Nothing was decided" in (await lite.feishu.deliver(event)).toast
    await assert_undecided(lite, run)


async def test_a_form_s_labels_are_not_told_to_someone_who_has_only_its_token(lite):
    _, card = await ask(lite, WITH_A_COUNT)
    await lite.run()
    other = await lite.feishu_card(index=1)
    toast = await press(lite, "eve", other, "approve", {"Crates": "many"}, token=token_on(card, "approve"))
    assert "not valid" in toast


async def test_one_person_s_vote_leaves_the_buttons_under_another_s_finger_as_they_were(lite):
    _, card = await ask(lite, gate(), **policy(quorum=2))
    before = buttons(card)
    await lite.pass_time(60)
    await press(lite, "ann", card, "approve")
    await lite.settle()
    assert "ann approved" in shown(card)
    assert buttons(card) == before


async def test_only_an_approver_s_tap_on_an_old_button_redraws_the_card_and_the_old_button_stays_too_old(lite):
    lite.feishu.submits_value = False
    run, card = await ask(lite, gate())
    await lite.pass_time(3700)
    await press(lite, "eve", card, "approve")
    await lite.settle()
    assert card.edits == []
    second_tap = tap_event(lite, "ann", card, "approve")

    assert "too old" in await press(lite, "ann", card, "approve")
    await lite.settle()

    assert "too old" in (await lite.feishu.deliver(second_tap)).toast
    await assert_undecided(lite, run)
    assert len(card.edits) == 1


async def test_a_card_is_not_changed_until_the_tap_has_had_time_to_be_answered(lite, monkeypatch):
    _, card = await ask(lite, WITH_A_COUNT)
    answer = Taps.answer

    async def slow_answer(taps, tap):
        toast = await answer(taps, tap)
        await asyncio.sleep(0.1)
        return toast

    monkeypatch.setattr(Taps, "answer", slow_answer)
    for verb, filled in (("changes", {"What should change?": "Less"}), ("reject", None)):
        await press(lite, "ann", card, verb, filled)
        await lite.settle()

    assert "Rejected" in shown(card)
    assert {call.result["code"] for call in lite.feishu.calls_to("patch")} == {0}


async def test_a_card_that_is_locked_by_another_tap_is_changed_afterwards(lite):
    run, card = await ask(lite, gate())
    card.open_taps += 1
    await lite.answer(run, "ann")
    await eventually(lambda: lite.feishu.calls_to("patch"))
    assert buttons(card)

    card.open_taps -= 1
    await lite.pass_time(2)

    assert "Approved · sent" in shown(card)
    assert buttons(card) == {}


async def test_while_the_database_is_down_a_tap_is_told_to_try_again(lite, monkeypatch):
    _, card = await ask(lite, gate())

    async def down(*_):
        raise Unavailable("the database is down")

    monkeypatch.setattr(Requests, "card_for", down)
    assert "tap again" in await press(lite, "ann", card, "approve")


async def test_a_card_and_its_toasts_speak_chinese(lite):
    _, card = await ask(lite, gate({"notes": {"type": "string"}}, revisable=True), feishu={"language": "zh"})
    assert card.labels[:3] == ["同意", "拒绝", "退回修改"]
    assert (await press(lite, "ann", card, "changes")).startswith("未作任何决定。请先")
