"""A Feishu card works for 14 days. tests/scenarios/chat/test_card_life.py has the rules that hold on any platform."""

from tests.scenarios.chat.downtime import DAY, be_down_for
from tests.scenarios.feishu.card_kit import buttons, feishu_alone, press
from tests.scenarios.floods.kit import PAYMENT, cancel, flood, limit

REPLACED = "A newer card below has taken its place."


async def ask(rig, timeout="40d", count=1, **config):
    feishu_alone(rig)
    await rig.start(PAYMENT.replace("3h", timeout), **config)
    return await flood(rig, count)


async def test_a_request_of_forty_days_is_approved_on_its_third_card(rig):
    (run,) = await ask(rig)
    await rig.pass_time(13 * DAY, times=2)
    *old, fresh = rig.feishu.cards("oc_ops")

    await press(rig, "bob", fresh, "approve")

    assert (await rig.finished(run))["outcome"] == "succeeded"
    await rig.pass_time(1)
    assert [(REPLACED in card.visible_text, buttons(card)) for card in old] == [(True, {})] * 2
    assert "Approved" in fresh.visible_text
    assert (rig.feishu.warnings, await rig.audit("card.failed")) == ([], [])


async def test_a_fresh_card_whose_reply_is_lost_is_posted_once(lite):
    await ask(lite)
    lite.feishu.faults.add("send", "lose-reply")

    await lite.pass_time(13 * DAY)
    await lite.pass_time(60)

    old, fresh = lite.feishu.cards("oc_ops")
    assert len(lite.feishu.calls_to("send")) == 3
    assert (REPLACED in old.visible_text, "approve" in buttons(fresh)) == (True, True)


async def test_a_gateway_that_was_down_on_the_fourteenth_day_posts_a_fresh_card(lite):
    (run,) = await ask(lite)
    await be_down_for(lite, 15 * DAY)
    _, fresh = lite.feishu.cards("oc_ops")

    await press(lite, "bob", fresh, "approve")

    assert (await lite.finished(run))["outcome"] == "succeeded"


async def test_an_ending_that_the_card_is_too_old_to_show_comes_as_a_new_card(lite):
    await ask(lite, "15d")

    await be_down_for(lite, 16 * DAY)

    _, ending = lite.feishu.cards("oc_ops")
    assert ("Expired" in ending.visible_text, buttons(ending)) == (True, {})
    assert not await lite.audit("card.failed")


async def test_a_floods_card_is_renewed(lite):
    single, *folded = await ask(lite, count=3, **limit(1))
    await cancel(lite, [single])

    await lite.pass_time(13 * DAY)
    await lite.pass_time(2 * DAY)
    await cancel(lite, folded)
    await lite.pass_time(60)

    _, old, fresh = lite.feishu.cards("oc_ops")
    assert REPLACED in old.visible_text
    assert "All 2 requests settled" in fresh.visible_text


async def test_while_a_fresh_card_is_refused_the_old_one_takes_taps_and_shows_the_ending(lite):
    lite.feishu.submits_value = False
    (run,) = await ask(lite)
    lite.feishu.chats["oc_ops"].muted = True
    await lite.pass_time(13 * DAY)
    (old,) = lite.feishu.cards("oc_ops")
    await lite.pass_time(2 * 3600)

    assert "too old" in await press(lite, "bob", old, "approve")
    await lite.settle()
    await press(lite, "bob", old, "approve")

    assert (await lite.settled(run))["outcome"] == "succeeded"
    assert ("Approved" in old.visible_text, buttons(old)) == (True, {})
