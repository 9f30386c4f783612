"""Cards reach Slack once and whole, or the execution says why not."""

import re

import pytest
from sqlalchemy import update

from nodgate_engine.store import tables
from tests.scenarios.chat.kit import DRAFTS, ask, copies, numbered_words, policy


def words_in(card):
    """Each numbered word on the card, and then in its thread."""
    return [word for each in (card, *card.replies) for word in re.findall(r"w\d+x", each.visible_text)]


@pytest.mark.parametrize(("place", "fault"), [("U0ANN", "lose-reply"), ("U0ANN", "drop"), ("C0OPS", "drop")])
async def test_an_unanswered_post_is_looked_for_and_made_again_only_if_it_is_not_there(lite, place, fault):
    lite.slack.faults.add("chat.postMessage", fault)
    run = await ask(lite, **policy(notify=[f"slack:{place}"]))
    await lite.pass_time(2)
    await lite.answer(run)
    (card,) = lite.slack.messages(place)
    assert "Approved · sent" in card.visible_text


async def test_a_429_quiets_the_channel_for_as_long_as_slack_asks_and_needs_no_search(lite):
    lite.slack.faults.add("chat.postMessage", "http", status=429, retry_after=300)
    run = await ask(lite)
    await lite.run("report")
    await lite.pass_time(100)
    assert len(lite.slack.calls_to("chat.postMessage")) == 1
    assert "limiting the rate" in (await copies(lite, run))["slack:C0OPS"]["problem"]

    await lite.pass_time(201)

    assert len(lite.slack.messages("C0OPS")) == 2
    assert lite.slack.calls_to("conversations.history") == []


async def test_a_permanent_error_is_shown_with_its_fix_and_a_restart_tries_again(lite):
    lite.slack.channels["C0OPS"].member = False
    run = await ask(lite, **policy(notify=["slack:C0OPS", "slack:U0ANN"]))
    await lite.pass_time(600)
    cards = await copies(lite, run)
    assert (cards["slack:C0OPS"]["state"], cards["slack:U0ANN"]["state"]) == ("failed", "posted")
    assert "invite the bot" in cards["slack:C0OPS"]["problem"]
    assert len(lite.slack.calls_to("chat.postMessage")) == 2

    lite.slack.channels["C0OPS"].member = True
    await lite.start()
    assert (await copies(lite, run))["slack:C0OPS"]["state"] == "posted"


async def test_a_failed_redraw_is_tried_again(lite):
    run = await ask(lite)
    lite.slack.faults.add("chat.update", "http", status=502)
    await lite.answer(run, approved=False)
    await lite.pass_time(5)
    assert "Rejected" in (await lite.slack_card()).visible_text


@pytest.mark.parametrize("filler", DRAFTS.values(), ids=DRAFTS)
async def test_a_long_text_begins_on_the_card_and_goes_on_in_the_thread_with_no_word_lost_or_repeated(lite, filler):
    words = numbered_words(400)
    await ask(lite, inputs={"draft": f" {filler} ".join(words)})
    card = await lite.slack_card()
    assert words[0] in card.visible_text
    assert "The rest is in this card's thread" in card.visible_text
    assert words_in(card) == words
    assert lite.slack.warnings == []


@pytest.mark.parametrize("uploads", [True, False])
async def test_a_very_long_text_goes_in_a_file_or_else_in_the_thread(lite, uploads):
    if not uploads:
        lite.slack.scopes.remove("files:write")
    words = numbered_words(15_000)
    await ask(lite, inputs={"draft": " ".join(words)})
    card = await lite.slack_card()
    assert (re.findall(r"w\d+x", lite.slack.files[0].content.decode()) if uploads else words_in(card)) == words
    assert "approve" in card.buttons


async def test_buttons_are_withheld_while_the_rest_is_held_up(lite):
    lite.slack.faults.add("chat.postMessage", "hold", 2).release()
    lite.slack.faults.add("chat.postMessage", "http", status=429, retry_after=300)
    words = numbered_words(4000)
    await ask(lite, inputs={"draft": " ".join(words)})
    card = await lite.slack_card()
    assert not card.buttons
    assert "not reached the thread" in card.visible_text

    await lite.pass_time(301)

    assert "approve" in card.buttons
    assert words_in(card) == words


async def test_a_thread_that_slack_refuses_leaves_a_card_that_cannot_approve(lite):
    lite.slack.faults.add("chat.postMessage", "hold").release()
    lite.slack.faults.add("chat.postMessage", "error", code="restricted_action_non_threadable_channel")
    await ask(lite, inputs={"draft": " ".join(numbered_words(2000))})
    card = await lite.slack_card()
    assert list(card.buttons) == ["reject"]
    assert "open the console" in card.visible_text


async def test_a_real_value_takes_its_slot_s_place_in_the_thread_too(lite):
    words = numbered_words(2000)
    run = await ask(lite, inputs={"draft": " ".join(words)})
    card = await lite.slack_card()
    assert "-- ⟦approver⟧" in card.replies[-1].visible_text

    await lite.answer(run, "bob", approved=True, notes="Fine")
    await lite.pass_time(5)

    assert "-- bob: Fine" in card.replies[-1].visible_text
    assert words_in(card) == words


@pytest.mark.parametrize("memo", [{"in_full": True, "thread_parts": 2}, {"thread_parts": 1, "maybe_in_thread": True}])
async def test_a_card_with_an_earlier_release_s_memo_is_redrawn_and_its_thread_is_whole(lite, memo):
    words = numbered_words(2000)
    run = await ask(lite, inputs={"draft": " ".join(words)}, **policy(quorum=2))
    card = await lite.slack_card()
    earlier = len(card.replies)
    for reply in card.replies:
        reply.metadata = {"event_type": "nodgate_full_text", "event_payload": {"part": 1}}
    stored = {"channel": card.channel, "ts": card.ts, "look": "0123456789abcdef"} | memo
    await lite.engine.store.write(lambda tx: tx.execute(update(tables.deliveries).values(memo=stored)))

    await lite.slack.tap("U0ANN", card, "approve")
    await lite.settle()

    assert "ann approved" in card.visible_text
    assert len(card.replies) == (earlier if "in_full" in memo else 2 * earlier)
    await lite.slack.tap("U0BOB", card, "approve")
    assert (await lite.settled(run))["status"] != "waiting_for_input"
