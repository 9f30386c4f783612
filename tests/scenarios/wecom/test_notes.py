"""A note is typed as a message between two taps, and only the second tap decides."""

import pytest
from sqlalchemy import select

from nodgate_engine.store import tables
from tests.scenarios.chat.kit import assert_undecided, gate
from tests.scenarios.wecom.phones import REFUND, Phone, everywhere, in_both_media
from tests.scenarios.wecom.robot_kit import GROUP, answered
from tests.support.rig import output_of

NOTE = "Checked with 华东 <@Bob>"
ADD = "Add note…"


async def note_of(rig, run):
    (request,) = (await rig.settled(run))["requests"]
    (vote,) = request["votes"]
    return vote["note"]


async def drafts(rig):
    return await rig.rows(select(tables.note_drafts))


@everywhere
async def test_a_typed_note_goes_with_the_tap_under_it(lite, where):
    phone = Phone(lite, where)
    run = await phone.ask(REFUND)

    prompt = await phone.answer_to(phone.tap(phone.cards[0], ADD))
    assert all(part in prompt.shown for part in ("Refund order A-1001", "5 minutes", "“cancel”"))
    draft = await phone.type(NOTE)
    assert NOTE in phone.text(draft)
    await assert_undecided(lite, run)
    await phone.tap(draft, "Approve")

    assert await note_of(lite, run) == NOTE
    assert "lina approved" in phone.text(draft)
    assert lite.wecom.warnings == [name for each in phone.messages for name in each.notified] == []


@in_both_media
async def test_a_reason_goes_with_a_no_on_the_request_s_own_card(lite, where):
    phone = Phone(lite, where)
    run = await phone.ask(REFUND)
    await phone.write(phone.cards[0], ADD, "It was delivered")
    await phone.tap(phone.cards[0], "Reject")
    await lite.settled(run)
    assert "lina rejected: It was delivered" in phone.text(phone.cards[0])
    assert lite.other.writes == []


@everywhere
async def test_changes_are_requested_only_by_the_tap_that_confirms_them(lite, where):
    phone = Phone(lite, where)
    run = await phone.ask(REFUND)

    draft = await phone.write(phone.cards[0], "Send back…", "Refund half")
    assert phone.labels(draft) == ["Send back", "Cancel"]
    assert not (await lite.settled(run)).get("changesRequested")
    await phone.tap(draft, "Send back")

    assert (await lite.settled(run))["changesRequested"] == {"by": "lina", "note": "Refund half"}
    assert "Changes requested" in phone.text(draft)
    assert phone.labels(draft) == ["Refresh", "Details"]  # where the second of a double tap would land
    assert "Changes requested" in phone.of("Bob").text()


async def test_a_note_for_changes_does_not_go_with_an_approval(lite):
    phone = Phone(lite, "app")
    run = await phone.ask(REFUND)
    await phone.write(phone.cards[0], "Send back…", "Refund half")
    await phone.tap(phone.cards[0], "Approve")
    assert not await note_of(lite, run)
    assert len(lite.other.writes) == 1


async def test_a_draft_outlasts_a_restart_at_each_step(rig):
    phone = Phone(rig, "app")
    run = await phone.ask(REFUND)
    await phone.answer_to(phone.tap(phone.cards[0], ADD))
    await rig.start()
    draft = await phone.type(NOTE)
    await rig.start()
    await phone.tap(draft, "Approve")
    assert await note_of(rig, run) == NOTE


async def test_in_a_group_another_member_can_neither_type_nor_send_nor_drop_the_note(lite):
    lina = Phone(lite, "group")
    bob = lina.of("Bob")
    run = await lina.ask(REFUND)
    await lina.answer_to(lina.tap(lina.cards[0], ADD))

    assert not (await bob.type("Lunch?")).card
    draft = await lina.type(NOTE)
    await bob.write(bob.cards[0], ADD, "Mine")
    for label in ("Approve", "Cancel"):
        assert "someone else's" in (await bob.answer_to(bob.tap(draft, label, redraws=False))).shown
    await assert_undecided(lite, run)

    await lina.tap(draft, "Approve")
    assert await note_of(lite, run) == NOTE


async def test_a_message_in_another_chat_is_not_the_note(lite):
    phone = Phone(lite, "group")
    await phone.ask(REFUND)
    await phone.answer_to(phone.tap(phone.cards[0], ADD))
    assert not (await answered(lite, "LiNa", lite.wecom.robot.say("LiNa", "in private"))).card
    assert not (await answered(lite, "wrOther", lite.wecom.robot.say("LiNa", "elsewhere", group="wrOther"))).card
    assert (await answered(lite, GROUP, lite.wecom.robot.say("LiNa", "here", group=GROUP))).card


async def test_a_note_goes_with_no_other_request(lite):
    phone = Phone(lite, "app")
    await phone.ask(REFUND)
    other = await phone.ask()
    await phone.write(phone.cards[0], ADD, NOTE)
    await phone.tap(phone.cards[1], "Approve")
    assert not await note_of(lite, other)


async def test_the_buttons_under_a_replaced_note_send_neither_note(lite):
    phone = Phone(lite, "app")
    run = await phone.ask(REFUND)
    first = await phone.write(phone.cards[0], ADD, "first")
    await phone.write(phone.cards[0], ADD, "second")
    assert "no longer kept" in (await phone.answer_to(phone.tap(first, "Approve"))).shown
    await assert_undecided(lite, run)


async def test_only_the_next_message_is_the_note_and_a_command_is_not(lite):
    phone = Phone(lite, "app")
    run = await phone.ask(REFUND)
    assert "Waiting for you" in (await phone.write(phone.cards[0], ADD, "approvals")).shown
    draft = await phone.type("approve")
    assert not (await phone.type("Lunch?")).card
    await assert_undecided(lite, run)
    await phone.tap(draft, "Approve")
    assert await note_of(lite, run) == "approve"


async def test_a_message_after_five_minutes_is_not_the_note(lite):
    phone = Phone(lite, "app")
    await phone.ask(REFUND)
    await phone.answer_to(phone.tap(phone.cards[0], ADD))
    await lite.pass_time(301)
    assert "too late" in (await phone.type(NOTE)).shown
    assert await drafts(lite) == []


@pytest.mark.parametrize("way", ["word", "button"])
async def test_backing_out_leaves_the_request_open_and_the_note_unsent(lite, way):
    phone = Phone(lite, "app")
    run = await phone.ask(REFUND)
    draft = await phone.write(phone.cards[0], ADD, NOTE)
    await (phone.type("取消") if way == "word" else phone.tap(draft, "Cancel"))
    assert "dropped" in phone.text()
    await assert_undecided(lite, run)
    await phone.tap(phone.cards[0], "Approve")
    assert not await note_of(lite, run)


async def test_someone_who_may_not_vote_is_not_asked_for_a_note(lite):
    eve = Phone(lite, "group", "Eve")
    await eve.ask(REFUND)
    await eve.tap(eve.cards[0], ADD)
    assert "not an approver" in eve.text(eve.cards[0])
    assert await drafts(lite) == []


async def test_a_vote_s_token_on_the_note_button_does_not_vote(lite):
    phone = Phone(lite, "app")
    run = await phone.ask(REFUND)
    await phone.answer_to(phone.tap(phone.cards[0], key=f"note::{phone.key(phone.cards[0], 'Approve')}"))
    await assert_undecided(lite, run)


@pytest.mark.parametrize("step", ["type", "send"])
async def test_the_chat_switch_stops_a_note_that_was_begun(lite, step):
    phone = Phone(lite, "app")
    run = await phone.ask(REFUND)
    await phone.answer_to(phone.tap(phone.cards[0], "Send back…"))
    draft = await phone.type(NOTE) if step == "send" else None
    await lite.start(external_resume={"enabled": False})

    await (phone.tap(draft, "Send back") if draft else phone.type(NOTE))

    assert "switched off" in phone.text(phone.messages[-1])
    assert not (await lite.settled(run)).get("changesRequested")


async def test_a_note_for_a_request_that_has_closed_is_not_kept(lite):
    phone = Phone(lite, "app")
    run = await phone.ask(REFUND)
    await phone.answer_to(phone.tap(phone.cards[0], ADD))
    await lite.answer(run)
    assert "no longer open" in (await phone.type(NOTE)).shown
    assert await drafts(lite) == []


async def test_a_secret_or_too_long_a_note_is_not_stored_and_can_be_typed_again(lite):
    phone = Phone(lite, "app")
    await phone.ask(gate({"reason": {"type": "string", "maxLength": 40}}))
    await phone.answer_to(phone.tap(phone.cards[0], ADD))
    for refused in (lite.wecom.secret, "x" * 41):
        assert "Type it again" in (await phone.type(refused)).shown
        assert refused not in str(await drafts(lite)) + phone.text()
    assert (await phone.type("short")).card


@in_both_media
async def test_a_required_reason_is_typed_and_the_drop_down_keeps_its_choice(lite, where):
    phone = Phone(lite, where)
    run = await phone.ask(gate({"reason": {"type": "string"}, "size": {"enum": ["S", "L"]}}, ["reason"]))
    (card,) = phone.cards
    await phone.tap(card, "Approve")
    assert "Add a note first" in phone.text(card)

    await phone.answer_to(phone.tap(card, ADD, selected="1"))
    await phone.tap(await phone.type("agreed"), "Approve")

    response = output_of(await lite.settled(run), "review")["response"]
    assert response == {"approved": True, "reason": "agreed", "size": "L"}


@in_both_media
async def test_a_double_tap_at_either_step_is_harmless(lite, where):
    phone = Phone(lite, where)
    run = await phone.ask(REFUND)
    await phone.answer_to(phone.tap(phone.cards[0], ADD))
    await phone.tap(phone.cards[0], ADD)
    draft = await phone.type(NOTE)
    assert phone.text().count("Type your note") == 1

    key = phone.key(draft, "Approve")
    await phone.tap(draft, key=key)
    await lite.settled(run)
    await phone.tap(draft, key=key)

    assert "Approved · sent" in phone.text(draft)
    assert len(lite.other.writes) == 1


async def test_an_abandoned_draft_is_forgotten(lite):
    phone = Phone(lite, "app")
    await phone.ask(REFUND)
    await phone.write(phone.cards[0], ADD, NOTE)
    await lite.pass_time(3601)
    await lite.start()
    assert await drafts(lite) == []


@everywhere
async def test_a_note_can_send_the_request_back(lite, where):
    phone = Phone(lite, where)
    run = await phone.ask(REFUND)

    draft = await phone.write(phone.cards[0], ADD, "数字不对，先别发")
    assert phone.labels(draft) == ["Approve", "Reject", "Send back", "Cancel"]
    await phone.tap(draft, "Send back")

    assert (await lite.settled(run))["changesRequested"] == {"by": "lina", "note": "数字不对，先别发"}
    assert phone.labels(draft) == ["Refresh", "Details"]
    assert lite.other.writes == []


async def test_a_note_offers_no_way_back_for_a_request_that_cannot_be_revised(lite):
    phone = Phone(lite, "app")
    await phone.ask(REFUND.replace("revisable: true", "revisable: false"))
    assert phone.labels(await phone.write(phone.cards[0], ADD, NOTE)) == ["Approve", "Reject", "Cancel"]


async def test_the_card_of_a_dropped_note_says_nothing_of_how_the_request_stands(lite):
    """Nothing redraws it when the request is decided."""
    phone = Phone(lite, "app")
    await phone.ask(REFUND)
    draft = await phone.write(phone.cards[0], ADD, NOTE)
    await phone.tap(draft, "Cancel")
    assert "Note dropped" in phone.text(draft)
    assert "Not decided" not in phone.text(draft)


@in_both_media
async def test_someone_who_types_a_yes_is_told_that_only_the_button_decides(lite, where):
    phone = Phone(lite, where)
    run = await phone.ask(REFUND)
    for text in ("同意", "ok", "Approve!"):
        assert "decided nothing. To approve or reject, tap the button" in (await phone.type(text)).shown
    assert "decided nothing" not in (await phone.type("approvals")).shown
    await assert_undecided(lite, run)
