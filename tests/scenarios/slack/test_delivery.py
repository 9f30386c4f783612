"""Cards reach Slack once and whole, or the execution says why not."""

import pytest

from tests.scenarios.chat.kit import DRAFTS, ask, copies, policy


def thread_text(card):
    return "".join(block["text"]["text"] for reply in card.replies for block in reply.blocks[1:])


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


async def test_long_evidence_is_marked_as_cut_and_is_whole_in_the_thread(lite):
    draft = "".join(phrase * 250 for phrase in DRAFTS.values())
    await ask(lite, inputs={"draft": draft})
    card = await lite.slack_card()
    assert "✂" in card.visible_text
    assert thread_text(card).count(draft) == 2
    assert lite.slack.warnings == []


@pytest.mark.parametrize("uploads", [True, False])
async def test_very_long_evidence_goes_in_a_file_or_else_in_the_thread(lite, uploads):
    if not uploads:
        lite.slack.scopes.remove("files:write")
    await ask(lite, inputs={"draft": (draft := DRAFTS["chinese"] * 2500)})
    assert draft in (lite.slack.files[0].content.decode() if uploads else thread_text(await lite.slack_card()))


async def test_buttons_are_withheld_while_the_full_text_is_held_up(lite):
    lite.slack.faults.add("chat.postMessage", "hold", 2).release()
    lite.slack.faults.add("chat.postMessage", "http", status=429, retry_after=300)
    await ask(lite, inputs={"draft": (draft := DRAFTS["chinese"] * 700)})
    card = await lite.slack_card()
    assert not card.buttons
    assert "not reached the thread" in card.visible_text

    await lite.pass_time(301)

    assert "approve" in card.buttons
    assert thread_text(card).count(draft) == 2
