"""The simulator's Socket Mode, against Slack's own client and against a bare WebSocket."""

import asyncio

import aiohttp
import pytest
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from tests.contracts.simulators.slack_kit import actions, button, error_of, plain


@pytest.fixture
def connect(slack, client, http):
    slack.socket_mode = True

    async def open_one():
        socket = await http.ws_connect((await client.apps_connections_open(app_token=slack.app_token))["url"])
        return socket, await socket.receive_json()

    return open_one


async def test_slack_s_own_client_taps_submits_and_survives_a_refresh(slack, client):
    slack.socket_mode = True
    app = AsyncApp(client=client, process_before_response=True)
    field = {"type": "input", "block_id": "note", "label": plain("Note"), "element": {"type": "plain_text_input"}}
    modal = {"type": "modal", "callback_id": "form", "title": plain("T"), "submit": plain("Go"), "blocks": [field]}

    @app.action("approve")
    async def tapped(ack, body):
        await client.views_open(trigger_id=body["trigger_id"], view=modal)
        await ack()

    @app.view("form")
    async def submitted(ack):
        await ack(response_action="errors", errors={"note": "Too short"})

    @app.command("/approvals")
    async def commanded(ack):
        await ack("没有")

    handler = AsyncSocketModeHandler(app, slack.app_token)
    await handler.connect_async()
    try:
        (first,) = await slack.until(lambda: slack.connections)
        await client.chat_postMessage(channel="C0OPS", text="Pay?", blocks=[actions(button())])
        assert (await slack.tap("U0ANN", slack.messages("C0OPS")[0], "approve")).ok
        await slack.submit("U0ANN", {"note": "x"})
        assert slack.modal("U0ANN").errors == {"note": "Too short"}

        await first.disconnect()
        await slack.until(lambda: slack.connections)
        await slack.command("U0ANN", "/approvals")
    finally:
        await handler.close_async()
    assert (slack.private("U0ANN")[0].text, slack.warnings) == ("没有", [])


async def test_only_the_app_token_in_the_header_opens_a_connection_and_it_opens_nothing_else(slack, client, http):
    assert await error_of(client.apps_connections_open(app_token="xapp-wrong")) == "invalid_auth"
    assert await error_of(client.apps_connections_open(app_token=slack.bot_token)) == "not_allowed_token_type"
    assert await error_of(client.auth_test(token=slack.app_token)) == "not_allowed_token_type"
    in_the_body = await http.post(f"{slack.api_url}apps.connections.open", data={"token": slack.app_token})
    assert (await in_the_body.json())["error"] == "not_authed"
    slack.app_token_scopes.clear()
    assert await error_of(client.apps_connections_open(app_token=slack.app_token)) == "missing_scope"


async def test_an_address_works_once_and_not_for_long(slack, client, http, clock):
    used, old = [(await client.apps_connections_open(app_token=slack.app_token))["url"] for _ in range(2)]
    async with http.ws_connect(used) as socket:
        assert await socket.receive_json() == {"type": "disconnect", "reason": "link_disabled"}
    for address, wait in ((used, 0), (old, 31)):
        clock.time += wait
        with pytest.raises(aiohttp.WSServerHandshakeError):
            await http.ws_connect(address)


async def test_an_event_acked_after_three_seconds_is_sent_three_more_times(slack, connect, clock):
    socket, _ = await connect()
    opening, retries = asyncio.create_task(slack.open_home("U0ANN")), []
    for _ in range(4):
        envelope = await socket.receive_json()
        retries.append((envelope["type"], envelope["retry_attempt"], envelope["retry_reason"]))
        clock.time += 3.1
        await socket.send_json({"envelope_id": envelope["envelope_id"]})
    assert (await opening).timed_out
    assert retries == [("events_api", 0, ""), *(("events_api", number, "timeout") for number in (1, 2, 3))]


async def test_an_ack_counts_only_on_its_own_connection_and_with_a_payload_only_if_invited(slack, connect):
    (first, _), (second, _) = await connect(), await connect()
    sending = asyncio.create_task(slack.send({"type": "block_actions"}))
    ack = {"envelope_id": (await first.receive_json())["envelope_id"], "payload": {"text": "hi"}}
    await second.send_json(ack)
    await second.close()
    assert not sending.done()
    await first.send_json(ack)
    assert ((await sending).body, len(slack.warnings)) == ("", 2)


async def test_the_eleventh_connection_evicts_the_first_and_with_none_a_tap_is_lost(slack, connect):
    opened = [await connect() for _ in range(11)]
    assert [hello["num_connections"] for _, hello in opened] == [*range(1, 11), 10]
    assert (await opened[0][0].receive_json())["reason"] == "too_many_websockets"
    for connection in slack.connections:
        connection.drop()
    assert (await slack.send({"type": "block_actions"})).status == 0
