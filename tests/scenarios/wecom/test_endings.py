"""A settled request says what really happened, and who made it so."""

from sqlalchemy import select, update

from nodgate_engine.store.tables import deliveries
from tests.scenarios.revisions.kit import amend
from tests.scenarios.wecom.phones import REFUND, REPORT, Phone, everywhere, in_both_media
from tests.support.receiver import HANG
from tests.support.rig import eventually


@everywhere
async def test_after_a_no_everyone_reads_that_nothing_was_sent(lite, where):
    phone = Phone(lite, where)
    await phone.ask(REFUND)
    await phone.tap(phone.cards[0], "Reject")
    await lite.settle(horizon=2)
    assert "Not sent" in phone.text(phone.cards[0])
    for each in (phone, phone.of("Bob")):
        assert "Rejected · Not sent" in each.text(each.messages[-1])


@in_both_media
async def test_the_chat_ends_on_the_outcome_with_the_real_value_of_a_slot(lite, where):
    phone = Phone(lite, where)
    for why in ("Lost.", "Lost. " * 100):
        await phone.ask(REFUND, inputs={"why": why})
        await phone.tap(phone.cards[-1], "Approve")
        await lite.settle(horizon=2)
        for each in (phone, phone.of("Bob")):
            last = each.text(each.messages[-1])
            assert "Approved · sent" in last
            assert "by: lina" in last
            assert "⟦" not in last


async def test_the_robot_s_card_waits_a_moment_to_show_its_outcome(lite, monkeypatch):
    monkeypatch.setattr("nodgate_bot.platforms.wecom.conversation._WAIT_FOR_OUTCOME", 20)
    phone = Phone(lite, "robot")
    await phone.ask(REFUND)
    lite.other.answer("/refunds", HANG)
    click = await lite.wecom.robot.tap("LiNa", phone.cards[0])
    await eventually(lambda: lite.other.writes)
    lite.other.release.set()
    await lite.wecom.until(lambda: click.answered)
    assert "Approved · sent" in phone.text(phone.cards[0])


@in_both_media
async def test_news_after_a_card_s_one_edit_follows_it_and_a_tap_puts_the_card_right(lite, where):
    phone = Phone(lite, where)
    await phone.ask(REFUND)
    lite.other.answer("/refunds", 503)
    await phone.tap(phone.cards[0], "Approve")
    await lite.settle(horizon=100)
    assert "still trying" in phone.text(phone.messages[-1])

    lite.other.answer("/refunds", 200)
    await lite.pass_time(300)

    assert "Approved · sent" in phone.text(phone.messages[-1])
    await phone.tap(phone.cards[0], "Refresh")
    assert "Approved · sent" in phone.text(phone.cards[0])


@in_both_media
async def test_a_delegated_vote_names_both_people(lite, where):
    phone = Phone(lite, where)
    run = await phone.ask(REFUND)
    await lite.call("POST", "/api/delegations", {"delegate": "ann", "for": "1d"}, key="bob")
    await lite.answer(run, "ann")
    assert "ann (for bob) approved" in phone.text(phone.messages[-1])


@in_both_media
async def test_the_editor_is_named_on_the_new_card_and_at_its_end(lite, where):
    phone = Phone(lite, where)
    run = await phone.ask(REPORT)
    assert (await amend(lite, run, "bob", draft="Pears fell.")).status == 200
    await lite.settle()
    card = phone.cards[-1]
    assert "Edited by bob" in card.card["sub_title_text"]

    await phone.tap(card, "Approve")
    await lite.settle(horizon=2)

    assert "Edited by bob" in phone.text(phone.messages[-1])


@in_both_media
async def test_a_second_tap_on_approve_shows_the_outcome_and_sends_nothing(lite, where):
    phone = Phone(lite, where)
    await phone.ask(REFUND)
    (card,) = phone.cards
    key = phone.key(card, "Approve")
    await phone.tap(card, key=key)
    await lite.settle(horizon=2)
    await phone.tap(card, key=key)
    assert "Approved · sent" in phone.text(card)
    assert len(lite.other.writes) == 1


async def test_a_card_that_an_earlier_release_posted_gets_its_ending(lite):
    phone = Phone(lite, "app")
    run = await phone.ask(REFUND)
    for row in await lite.rows(select(deliveries)):
        old = {"parts": 2, "edit_code": row["memo"]["edit_code"], "said": "Waiting"}
        its_memo = update(deliveries).where(deliveries.c.id == row["id"]).values(memo=old)
        await lite.engine.store.write(lambda tx, statement=its_memo: tx.execute(statement))
    await lite.answer(run)
    (card,) = phone.messages
    assert "Approved · sent" in phone.text(card)


async def test_the_grey_button_of_an_earlier_release_fetches_the_outcome(lite):
    phone = Phone(lite, "robot")
    await lite.answer(await phone.ask(REFUND))
    await phone.tap(phone.cards[0], key="closed")
    assert "Approved · sent" in phone.text(phone.cards[0])
