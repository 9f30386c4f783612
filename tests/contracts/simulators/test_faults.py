import asyncio

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError

from tests.contracts.simulators.slack_kit import error_of


def post(client):
    return client.chat_postMessage(channel="C0OPS", text="x")


async def test_faults_queue_and_run_out(slack, client):
    slack.faults.add("chat.postMessage", "http", status=429, retry_after=7)
    slack.faults.add("chat.postMessage", "error", times=None, code="internal_error")
    with pytest.raises(SlackApiError) as caught:
        await post(client)
    assert caught.value.response.headers["Retry-After"] == "7"
    assert [await error_of(post(client)) for _ in range(2)] == ["internal_error"] * 2
    slack.faults.clear()
    await post(client)
    assert len(slack.messages("C0OPS")) == 1
    assert [call.fault for call in slack.calls] == ["http", "error", "error", None]


@pytest.mark.parametrize(("kind", "posted"), [("lose-reply", 1), ("drop", 0)])
async def test_cut_connections(slack, client, kind, posted):
    slack.faults.add("chat.postMessage", kind)
    with pytest.raises(aiohttp.ClientConnectionError):
        await post(client)
    assert len(slack.messages("C0OPS")) == posted


@pytest.mark.parametrize("applied", [True, False])
async def test_hold(slack, client, applied):
    fault = slack.faults.add("chat.postMessage", "hold", applied=applied)
    posting = asyncio.create_task(post(client))
    await fault.reached()
    assert (len(slack.messages("C0OPS")), posting.done()) == (applied, False)
    fault.release()
    [message] = await slack.until(lambda: slack.messages("C0OPS"))
    assert (await posting)["ts"] == message.ts


async def test_an_unapplied_hold_dies_with_its_caller(slack, client):
    fault = slack.faults.add("chat.postMessage", "hold", applied=False)
    posting = asyncio.create_task(post(client))
    await fault.reached()
    posting.cancel()
    await asyncio.wait([posting])
    await client.auth_test()  # A round trip, during which the server sees the hang-up.
    fault.release()
    await client.auth_test()
    assert slack.messages("C0OPS") == []


async def test_until_names_the_last_calls_when_it_gives_up(slack, client):
    await client.auth_test()
    with pytest.raises(TimeoutError, match=r"auth\.test"):
        await slack.until(lambda: slack.files, timeout=0)
