import time

import pytest
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp

from tests.contracts.simulators.slack_kit import actions, button, error_of, plain, section

OPTIONS = [{"text": plain(name), "value": name} for name in ("low", "high")]
RISK = {"type": "static_select", "action_id": "pick", "options": OPTIONS, "initial_option": OPTIONS[0]}
MODAL = {
    "type": "modal",
    "callback_id": "decide",
    "title": plain("Decide"),
    "submit": plain("Send"),
    "blocks": [
        {
            "type": "input",
            "block_id": "note",
            "label": plain("Note"),
            "element": {"type": "plain_text_input"},
        },
        {"type": "input", "block_id": "risk", "label": plain("Risk"), "element": RISK},
    ],
}


@pytest.fixture
async def bolt(slack, client, serve, clock):
    clock.time = time.time()  # Bolt checks signatures against the real clock.
    app = AsyncApp(client=client, signing_secret=slack.signing_secret, process_before_response=True)

    async def handle(request):
        return await to_aiohttp_response(await app.async_dispatch(await to_bolt_request(request)))

    slack.request_url = await serve(handle)
    return app


@pytest.fixture
async def card(slack, client):
    await client.chat_postMessage(channel="C0OPS", text="Go?", blocks=[actions(button())])
    return slack.messages("C0OPS")[0]


async def test_bolt_verifies_signatures(slack, bolt, card, clock):
    @bolt.action("approve")
    async def approve(ack):
        await ack()

    payload = slack.tap_payload("U0ANN", card, "approve")
    assert await slack.verify_url()
    assert (await slack.send(payload)).ok
    assert (await slack.send(payload, secret="wrong")).status == 401
    assert (await slack.send(payload, timestamp=clock.time - 301)).status == 401


async def test_an_outsider_fills_in_a_modal(slack, bolt, card):
    bodies = []

    @bolt.action("approve")
    async def approve(ack, body, client):
        bodies.append(body)
        await client.views_open(trigger_id=body["trigger_id"], view=MODAL)
        await ack()

    @bolt.view("decide")
    async def decide(ack, body):
        bodies.append(body)
        await (ack(response_action="errors", errors={"note": "Say more"}) if len(bodies) == 2 else ack())

    await slack.tap("U0OUT", card, "approve")
    with pytest.raises(ValueError, match="required"):
        await slack.submit("U0OUT", {})
    await slack.submit("U0OUT", {"note": "ok"})
    assert slack.modal("U0OUT").errors == {"note": "Say more"}
    await slack.submit("U0OUT", {"note": "checked", "risk": "high"})
    assert slack.modal("U0OUT") is None
    assert [body["team"]["id"] for body in bodies] == ["T0HOME", "T0OTHER", "T0OTHER"]
    assert [body["view"]["state"]["values"]["risk"]["pick"]["selected_option"] for body in bodies[1:]] == OPTIONS


async def test_a_trigger_works_once_for_three_seconds(slack, client, card, clock):
    first, second = (slack.tap_payload("U0ANN", card, "approve")["trigger_id"] for _ in range(2))
    unsendable = {name: value for name, value in MODAL.items() if name != "submit"}
    assert await error_of(client.views_open(trigger_id=first, view=unsendable)) == "invalid_arguments"
    view = (await client.views_open(trigger_id=first, view=MODAL))["view"]
    assert await error_of(client.views_open(trigger_id=first, view=MODAL)) == "exchanged_trigger_id"
    clock.time += 3.1
    assert await error_of(client.views_open(trigger_id=second, view=MODAL)) == "expired_trigger_id"
    for expected in (None, "hash_conflict"):
        assert await error_of(client.views_update(view_id=view["id"], hash=view["hash"], view=MODAL)) == expected


async def test_response_url(slack, card, http, clock):
    async def respond(url, **body):
        async with http.post(url, json=body) as response:
            return await response.text()

    url, spare = (slack.tap_payload("U0ANN", card, "approve")["response_url"] for _ in range(2))
    await respond(url, text="Sure?", blocks=[actions(button("yes"))], replace_original=False)
    payload = slack.tap_payload("U0ANN", slack.private("U0ANN")[0], "yes")
    assert payload["container"]["is_ephemeral"] and "message" not in payload
    await respond(payload["response_url"], delete_original=True)
    assert (slack.private("U0ANN"), card.text) == ([], "Go?")
    assert [await respond(url, text="Overwritten") for _ in range(5)] == ["ok"] * 4 + ["used_url"]
    assert card.text == "Overwritten"
    with pytest.raises(LookupError):
        slack.tap_payload("U0ANN", card, "approve")
    assert slack.tap_payload("U0ANN", card, "approve", stale=True)["actions"][0]["value"] == "v1"
    clock.time += 1801
    assert await respond(spare, text="x") == "expired_url"


async def test_home_and_command(slack, bolt):
    @bolt.event("app_home_opened")
    async def home(event, client):
        blocks = [section("Two waiting"), actions(button()), actions(button(value="v2"))]
        await client.views_publish(user_id=event["user"], view={"type": "home", "blocks": blocks})

    @bolt.command("/approvals")
    async def approvals(ack, command):
        await ack(f"No {command['text']} requests")

    await slack.open_home("U0ANN")
    payload = slack.tap_payload("U0ANN", slack.homes["U0ANN"], "approve", value="v2")
    assert payload["actions"][0]["block_id"] == "auto2" and "response_url" not in payload
    await slack.command("U0ANN", "/approvals", "open")
    assert slack.private("U0ANN")[0].text == "No open requests"


async def test_late_and_failed_events_are_retried(slack, serve, clock):
    retries = []

    async def handle(request):
        retries.append(request.headers.get("X-Slack-Retry-Reason"))
        if len(retries) == 1:
            clock.time += 4
            return web.Response()
        return web.Response(status=500)

    slack.request_url = await serve(handle)
    reply = await slack.open_home("U0ANN")
    assert retries == [None, "http_timeout", "http_error", "http_error"]
    assert not reply.earlier[0].in_time
