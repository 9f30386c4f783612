"""One replica at a time holds the WeCom robot."""

import asyncio

import pytest

from nodgate_bot.platforms.wecom import long_connection, platform
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.leases import Lease
from tests.scenarios.chat_send.kit import GATE, send, source
from tests.scenarios.replicas.conftest import on_postgres
from tests.scenarios.wecom.robot_kit import GROUP, IN_GROUP, becomes, state, tap
from tests.support.rig import Clock, eventually

pytestmark = on_postgres


@pytest.fixture
async def pair(fleet, monkeypatch):
    """The holder and the standby, which the rig faces."""
    monkeypatch.setattr(platform, "_SEEK_EVERY", 0.05)
    monkeypatch.setattr(long_connection, "_WAIT_AFTER_EVICTION", 20.0)
    robot = fleet.wecom.robot
    robot.meet(group=GROUP)
    fleet.write_config(wecom={"robot": {"bot_id": robot.bot_id, "secret": robot.secret, "url": robot.url}}, **IN_GROUP)
    fleet.write_workflows(**{"to-the-group": source(GATE, send(f"wecom-chat:{GROUP}"))})
    holder = await fleet.add()
    assert await state(fleet) == "ok"
    standby = await fleet.add()
    assert await state(fleet) == "standby"
    return holder, standby


async def test_only_the_holder_posts_robot_cards_and_it_hands_over_when_it_stops(fleet, pair):
    holder, _ = pair
    run = await fleet.run("report")
    await fleet.settle()
    (card,) = fleet.wecom.robot.cards(GROUP)
    await holder.stop()
    await becomes(fleet, "ok")
    await tap(fleet, "LiNa", card)
    assert (await fleet.finished(run))["outcome"] == "succeeded"
    assert len(fleet.wecom.calls_to("aibot_subscribe")) == 2


async def test_a_report_that_the_standby_approves_is_sent_by_the_holder(fleet, pair):
    run = await fleet.run("to-the-group")
    assert (await fleet.answer(run))["outcome"] == "succeeded"
    assert [each.content for each in fleet.wecom.robot.messages(GROUP)].count("Pears rose.") == 1


async def test_a_paused_holder_loses_the_robot_and_does_not_evict_its_successor_when_it_wakes(fleet, pair):
    holder, _ = pair
    lease, awake = holder.parts.platforms["wecom"]._lease, asyncio.Event()
    seek = lease.seek

    async def paused():
        await awake.wait()
        return await seek()

    lease.seek = paused
    await becomes(fleet, "ok", leaping=queue.LEASE / 4)
    link_tries = holder.parts.platforms["wecom"].robot.connection

    def has_tried_again():
        fleet.clock.ahead += 1  # through its wait after the eviction
        return "another replica" in link_tries._problem

    await eventually(has_tried_again)
    awake.set()
    holder.face()
    await becomes(fleet, "standby")
    assert len(fleet.wecom.calls_to("aibot_subscribe")) == 2


async def test_a_holder_that_is_cut_off_stops_when_its_lease_runs_out(stores, wire):
    clock = Clock()
    lease = Lease(await stores(clock, wire.url), "robot")
    assert await lease.seek()
    wire.cut()
    clock.ahead += queue.LEASE / 4
    assert await lease.seek()
    clock.ahead += queue.LEASE / 4
    assert not await lease.seek()


async def test_only_its_holder_frees_a_lease_by_giving_it_up_or_by_dying(stores, wire):
    clock = Clock()
    first, second = Lease(await stores(clock, wire.url), "robot"), Lease(await stores(clock), "robot")
    assert await second.seek()
    await first.give_up()
    assert not await first.seek()
    await second.give_up()
    assert await first.seek()
    assert not await second.seek()
    wire.cut()
    await eventually(second.seek, patience=5)
