"""What every chat platform must do with a flood."""

import re

from tests.scenarios.floods.kit import PAYMENT, cancel, flood, limit
from tests.support.rig import eventually


async def start(chat):
    await chat.start(PAYMENT, **limit(2), policies={"default": {"approvers": ["ann"]}})


async def test_a_flood_is_one_card_that_names_its_caller_leads_to_the_console_and_decides_nothing(chat):
    await start(chat)
    await flood(chat.rig, 5)
    await chat.rig.pass_time(61)

    assert len(chat.cards("ann")) == 3
    (card,) = [each for each in chat.cards("ann") if "more request" in each.visible_text]
    assert "agent" in card.visible_text
    assert chat.tokens("ann", card) == {}
    assert "3 more requests wait" in chat.screen("ann")
    assert re.search(r"/console/batch\?flood=flood_\w+", chat.screen("ann"))
    assert "agent-2" not in chat.screen("ann")


async def test_a_flood_says_when_all_are_settled(chat):
    await start(chat)
    await cancel(chat.rig, await flood(chat.rig, 5))
    await chat.rig.pass_time(2)

    assert "All 3 requests settled" in chat.screen("ann")
    assert len(chat.cards("ann")) == 3


async def test_a_flood_whose_post_got_no_reply_is_not_left_untold(chat):
    await start(chat)
    await flood(chat.rig, 2)
    chat.lose_reply_to_next_post()
    (run,) = await flood(chat.rig, 1)
    await cancel(chat.rig, [run])
    await eventually(chat.is_listening)
    await chat.rig.pass_time(31)

    assert "1 request, now settled" in chat.screen("ann")


async def test_a_mass_withdrawal_brings_no_more_new_messages_than_the_limit_and_one_that_counts_the_rest(chat):
    await start(chat)
    runs = []
    for _ in range(3):
        runs += await flood(chat.rig, 2)
        await chat.rig.pass_time(61)
    await cancel(chat.rig, runs)
    await chat.rig.pass_time(61)

    if chat.redraws_by_itself:
        assert [chat.tokens("ann", card) for card in chat.cards("ann")] == [{}] * 6
    else:
        assert chat.screen("ann").count(": Pay agent-") == 2
        assert "4 more results" in chat.screen("ann")


async def test_after_a_rate_limit_another_caller_s_card_goes_before_a_backlog(chat):
    await start(chat)
    chat.limit_next_post()
    await flood(chat.rig, 1)
    await flood(chat.rig, 1)
    await flood(chat.rig, 1, key="bob")
    assert chat.cards("ann") == []
    await chat.rig.pass_time(63)

    assert ["bob-0" in card.visible_text for card in chat.cards("ann")] == [True, False, False]
