"""The robot's connection comes back by itself, fights nobody for it, and is reported as it is."""

import asyncio

import pytest

from tests.scenarios.chat.kit import assert_undecided, copies
from tests.scenarios.wecom.robot_kit import GROUP, IN_GROUP, ask, becomes, start, state, tap
from tests.support.rig import eventually


def subscriptions(rig):
    return len(rig.wecom.calls_to("aibot_subscribe"))


def hold_reconnection(rig):
    return rig.wecom.faults.add("aibot_subscribe", "hold", applied=False)


async def leap(rig, seconds):
    """Leaves the connection time to look at the clock, for tests of what it must not do."""
    rig.clock.ahead += seconds
    await asyncio.sleep(0.4)


async def test_the_main_job_passes_in_a_personal_chat_through_a_drop_and_an_eviction(rig):
    chat = "LiNa"
    run, card = await ask(rig, chat=chat)
    robot = rig.wecom.robot
    outage = hold_reconnection(rig)
    robot.drop()
    await robot.tap("LiNa", card)  # WeCom does not replay it
    await becomes(rig, "down")
    outage.release()
    await becomes(rig, "ok", leaping=1)
    await robot.evict()
    await becomes(rig, "down")
    await assert_undecided(rig, run)
    await becomes(rig, "ok", leaping=60)

    assert "已同意" in await tap(rig, "LiNa", card)
    assert (await rig.settled(run))["outcome"] == "succeeded"
    (report,) = rig.wecom.group()
    assert report.content.startswith("Sales rose 4%.\n-- lina")
    await eventually(lambda: "已同意 · 已发送" in robot.messages(chat)[-1].content)
    assert robot.cards(chat) == [card]
    assert rig.wecom.warnings == rig.wecom.inbox("LiNa") == []


@pytest.mark.parametrize("closed", [True, False])
async def test_an_evicted_gateway_lets_go_and_stays_away_longer_each_time(lite, closed):
    await start(lite)
    lite.wecom.robot.closes_evicted = closed
    for count, away in ((1, 280), (2, 580)):
        await lite.wecom.robot.evict()
        await lite.wecom.until(lambda: not lite.wecom.robot.connections)
        assert await state(lite) == "down"
        await leap(lite, away)
        assert subscriptions(lite) == count
        await becomes(lite, "ok", leaping=100)


async def test_heartbeats_keep_a_sound_connection_and_expose_a_half_open_one(lite):
    await start(lite)
    for count in range(1, 5):
        lite.clock.ahead += 31
        await lite.wecom.until(lambda count=count: len(lite.wecom.calls_to("ping")) == count)
    assert subscriptions(lite) == 1
    lite.wecom.robot.go_silent()

    def is_back():
        lite.clock.ahead += 10
        return lite.wecom.robot.connected

    await eventually(is_back, 8)
    assert await state(lite) == "ok"


@pytest.mark.parametrize("mishap", ["drop", "unsubscribed"])
async def test_a_card_caught_in_a_failing_connection_arrives_once(lite, mishap):
    await start(lite, **IN_GROUP)
    outage = hold_reconnection(lite)
    if mishap == "unsubscribed":
        lite.wecom.robot.forget_subscription()
    else:
        lite.wecom.faults.add("aibot_send_msg", mishap)
    run = await lite.run("report")
    await becomes(lite, "down")
    outage.release()
    await becomes(lite, "ok", leaping=0.1)
    await lite.pass_time(60)
    assert (await copies(lite, run))[f"wecom-chat:{GROUP}"]["state"] == "posted"
    assert len(lite.wecom.robot.cards(GROUP)) == 1


@pytest.mark.parametrize("key", ["secret", "bot_id"])
async def test_bad_credentials_are_reported_with_their_fix_and_not_tried_again_soon(lite, key, capsys):
    assert await start(lite, robot={key: "a-mistaken-value"}, **IN_GROUP) == "down"
    problem = (await copies(lite, await lite.run("report")))[f"wecom-chat:{GROUP}"]["problem"]
    await leap(lite, 800)
    log = capsys.readouterr().out
    assert all(f"check `wecom.robot.{key}`" in text and "a-mistaken-value" not in text for text in (problem, log))
    assert subscriptions(lite) == 1


async def test_an_address_that_is_not_the_robot_s_is_named(lite):
    assert await start(lite, robot={"url": lite.wecom.robot.url + "-typo"}, **IN_GROUP) == "down"
    (card,) = (await copies(lite, await lite.run("report"))).values()
    assert "check `wecom.robot.url`" in card["problem"]


async def test_stopping_answers_the_tap_under_way_and_then_frees_the_robot(lite):
    _, card = await ask(lite)
    lookup = lite.wecom.faults.add("batch/openuserid_to_userid", "hold")
    await lite.wecom.robot.tap("LiNa", card)
    await lookup.reached()
    asyncio.get_running_loop().call_later(0.1, lookup.release)
    await lite.stop()
    assert "已同意" in card.visible_text
    await lite.wecom.until(lambda: not lite.wecom.robot.connections)
