"""Another program on the same Slack app takes some of the taps, so the log and `/readyz` say that it is there."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
import pytest

from nodgate_bot.platforms.slack import connection_count
from nodgate_bot.platforms.slack.connection_count import ConnectionCount
from tests.scenarios.chat.kit import ask
from tests.scenarios.slack.test_socket_mode import OPEN, connection, log_of, over_socket, readyz_says
from tests.support.rig import eventually


@pytest.fixture
def frequent_counts(monkeypatch):
    monkeypatch.setattr(connection_count, "RECOUNT_SECONDS", 0.1)


@asynccontextmanager
async def another_program(slack):
    async with aiohttp.ClientSession() as session:
        opened = await session.post(slack.api_url + OPEN, headers={"Authorization": f"Bearer {slack.app_token}"})
        async with session.ws_connect((await opened.json())["url"]) as socket:
            await socket.receive_json()
            yield


async def test_one_that_was_there_first_shows_at_the_start(lite, capsys):
    log = log_of(capsys)
    config = over_socket(lite)
    async with another_program(lite.slack):
        await lite.start(**config)
        await readyz_says(lite, "shared")
    assert "another program is connected as this Slack app" in log()


async def test_one_that_comes_later_shows_from_slacks_next_renewal_until_it_goes(lite, frequent_counts):
    await lite.start(**over_socket(lite))
    await readyz_says(lite, "ok")
    own = await connection(lite)
    async with another_program(lite.slack):
        await own.warn()
        await readyz_says(lite, "shared")
    await readyz_says(lite, "ok")


async def test_a_count_answers_the_tap_in_hand_before_it_closes_the_old_connection(lite, monkeypatch, capsys):
    log = log_of(capsys)
    recount = asyncio.Event()
    note = ConnectionCount.note

    async def doubting_once(count, total, own):
        is_first = not recount.is_set()
        await recount.wait()
        await note(count, total, own)
        monkeypatch.setattr(count, "seconds_to_next", lambda: 0.01 if is_first else None)

    monkeypatch.setattr(ConnectionCount, "note", doubting_once)
    run = await ask(lite, **over_socket(lite))
    card = await lite.slack_card()
    lookup = lite.slack.faults.add("users.info", "hold")
    old = await connection(lite)
    tap = asyncio.create_task(lite.slack.tap("U0ANN", card, "approve"))
    await lookup.reached()
    recount.set()
    await connection(lite, after=old)
    await lite.call("GET", "/readyz", key=None)
    lookup.release()

    assert (await tap).ok
    assert (await lite.settled(run))["outcome"] == "succeeded"
    await eventually(lambda: old not in lite.slack.connections)
    assert "slack_socket.shared" not in log()
    assert "slack_socket.disconnected" not in log()


async def no_peers():
    return 0


@pytest.mark.parametrize(("total", "is_renewed"), [(None, False), (1, False), (2, True)])
async def test_a_connection_is_renewed_only_while_there_are_too_many(total, is_renewed):
    count = ConnectionCount(no_peers)
    await count.note(total, own=1)
    assert (count.seconds_to_next() is not None) == is_renewed


async def test_a_lost_connection_that_slack_still_counts_raises_no_alarm():
    count = ConnectionCount(no_peers)
    seen = []
    for total in (1, 2, 1, 2, 2):
        await count.note(total, own=1)
        seen.append(count.is_shared)
    assert seen == [False, False, False, False, True]
