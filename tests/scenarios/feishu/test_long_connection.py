"""The long connection answers each tap, and comes back after whatever happens to it."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from structlog.testing import capture_logs

from nodgate_bot.platforms import sockets
from nodgate_bot.platforms.feishu import long_connection
from nodgate_bot.platforms.feishu.long_connection import LongConnection, ask_endpoint
from nodgate_bot.platforms.spec import probe
from nodgate_bot.sandbox.feishu.envelopes import compact
from nodgate_engine.errors import Unavailable
from tests.support.rig import eventually


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The failures in a row at each reconnection. The waits themselves are cut short."""
    asked = []
    monkeypatch.setattr(long_connection, "pause", lambda failures: asked.append(failures) or 0.01)
    monkeypatch.setattr(sockets, "_CLOCK_CHECK", 0.005)
    return asked


async def echo(envelope):
    return envelope


@asynccontextmanager
async def held(app, handler=echo):
    connection = LongConnection(app.settings, app.api, app.session, app.clock, handler)
    async with connection.running():
        await probe(connection.check())
        yield connection


async def deliver(app, event):
    return await app.feishu.socket.deliver(compact(event), 3, 10)


async def opened(app, count):
    await app.feishu.until(lambda: app.feishu.socket.opened == count and app.feishu.socket.connected)


async def pinged(app, count):
    """Returns once the pong has been read too."""
    await app.feishu.until(lambda: app.feishu.socket.connections[0].pings == count)
    await deliver(app, {})


@pytest.mark.parametrize(("frame_type", "part_order"), [("event", (0,)), ("card", (0,)), ("event", (2, 0, 1))])
async def test_a_tap_is_answered_in_its_own_frame(app, frame_type, part_order):
    app.feishu.socket.frame_type, app.feishu.socket.part_order = frame_type, part_order
    async with held(app):
        reply = await deliver(app, {"note": "同意" * 10})

    assert (reply.status, reply.json, app.feishu.warnings) == (200, {"note": "同意" * 10}, [])


async def test_no_tap_waits_for_another(app):
    both = asyncio.Barrier(2)

    async def meet(envelope):
        await both.wait()
        return envelope

    async with held(app, meet):
        replies = await asyncio.gather(deliver(app, {"n": 1}), deliver(app, {"n": 2}))

    assert [reply.json for reply in replies] == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize("error", [Unavailable("the database is down"), KeyError("a bug")])
async def test_a_tap_that_fails_is_answered_as_a_failure(app, error):
    async def fail(envelope):
        raise error

    async with held(app, fail):
        assert (await deliver(app, {})).status == 500


async def test_a_frame_that_cannot_be_read_does_not_cost_the_connection(app):
    async with held(app):
        await app.feishu.socket.connections[0].write(b"\xff")
        await app.feishu.socket.connections[0].socket.send_str("text")

        assert (await deliver(app, {})).ok
        assert app.feishu.socket.opened == 1


async def test_pings_follow_the_interval_in_the_latest_pong(app):
    async with held(app):
        await pinged(app, 1)
        app.feishu.socket.client_config["PingInterval"] = 30
        for count, seconds in enumerate((120, 120, 30, 30), start=2):
            app.clock.ahead += seconds
            await pinged(app, count)

        assert app.feishu.socket.opened == 1


async def test_a_connection_is_replaced_after_two_silent_intervals(app):
    async with held(app):
        await pinged(app, 1)
        app.feishu.socket.go_silent()
        app.clock.ahead += 120
        await asyncio.sleep(0.03)
        assert app.feishu.socket.opened == 1

        app.clock.ahead += 120
        await opened(app, 2)


async def test_a_lost_connection_is_made_again_with_growing_pauses_until_one_holds(app, pauses):
    async with held(app):
        app.feishu.faults.add("connect", "error", code=1000040343)
        app.feishu.faults.add("connect", "http", status=502)
        app.feishu.socket.drop()
        await opened(app, 2)
        assert (await deliver(app, {})).ok
        app.clock.ahead += 31
        app.feishu.socket.drop()
        await opened(app, 3)

    assert pauses == [1, 2, 3, 0]


async def test_a_refused_app_is_reported_and_tried_again_only_minutes_later(app):
    app.feishu.app_enabled = False
    async with held(app) as connection:
        assert "check `feishu.app_id` and `feishu.app_secret`" in await probe(connection.check())
        app.feishu.app_enabled = True
        await asyncio.sleep(0.05)
        assert len(app.feishu.calls_to("connect")) == 1

        app.clock.ahead += 120
        await opened(app, 1)


async def test_too_many_connections_are_reported_without_the_ticket(app):
    app.feishu.socket.limit = 0
    with capture_logs() as logs:
        async with held(app) as connection:
            state = await probe(connection.check())
            app.feishu.socket.limit = 1
            await opened(app, 1)

    assert state.startswith("Feishu allows an app 50 connections")
    assert "secret-ticket" not in f"{logs} {await ask_endpoint(app.api, app.settings)}"


async def test_a_tap_under_way_is_answered_before_a_stop_closes_the_connection(app):
    begun = asyncio.Event()

    async def slow(envelope):
        begun.set()
        await asyncio.sleep(0.05)
        return envelope

    async with held(app, slow):
        reply = asyncio.create_task(deliver(app, {}))
        await begun.wait()

    assert (await reply).ok
    await eventually(lambda: not app.feishu.socket.connections)


async def test_losing_the_connection_does_not_cut_a_tap_short(app):
    finished = asyncio.Event()

    async def outlast(envelope):
        app.feishu.socket.drop()
        await opened(app, 2)
        finished.set()
        return envelope

    async with held(app, outlast):
        await deliver(app, {})
        await eventually(finished.is_set, patience=3)


async def test_each_replica_holds_a_connection_and_any_answers(app):
    async with held(app), held(app):
        replies = [await deliver(app, {}) for _ in range(8)]

        assert all(reply.ok for reply in replies)
        assert [each.taps > 0 for each in app.feishu.socket.connections] == [True, True]
