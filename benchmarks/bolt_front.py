"""The HTTP API and Slack app that every peer stands behind: async Bolt on aiohttp, with one client session."""

import asyncio
import gc
import uuid
from collections.abc import Coroutine
from typing import Any, Protocol, Self

import aiohttp
import uvloop
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from benchmarks import contender
from benchmarks.contender import Site

OUTCOME = "Published"

_TITLE = "Publish this report?"


class Runs(Protocol):
    """A peer's side of the cycle. Each call returns once what it was told is durable."""

    async def start(self, run_id: str, draft: str) -> None: ...

    async def approve(self, run_id: str, approver: str, card: str) -> None: ...

    async def is_complete(self, run_id: str) -> bool: ...


def arguments(site: Site) -> list[str]:
    """What a peer's process builds its Front from."""
    return [str(site.port), site.slack_url, site.receiver_url]


def run(main: Coroutine[Any, Any, None]) -> None:
    """With the event loop and the collector settings of `nodgate serve`."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    uvloop.run(main)


class Front:
    def __init__(self, port: str, slack_url: str, receiver_url: str) -> None:
        self._port = int(port)
        self._receiver_url = receiver_url
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )
        self._slack = AsyncWebClient(contender.BOT_TOKEN, base_url=slack_url, session=self._session)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def post_card(self, run_id: str, draft: str) -> None:
        buttons = [
            {"type": "button", "action_id": choice, "value": run_id, "text": _plain(choice.title())}
            for choice in ("approve", "reject")
        ]
        blocks = _card(draft, {"type": "actions", "elements": buttons})
        await self._slack.chat_postMessage(channel=contender.CHANNEL, text=_TITLE, blocks=blocks)

    async def redraw_card(self, card: str, draft: str, approver: str) -> None:
        blocks = _card(draft, {"type": "section", "text": _plain(f"{OUTCOME}, approved by {approver}")})
        await self._slack.chat_update(channel=contender.CHANNEL, ts=card, text=f"{OUTCOME}: {_TITLE}", blocks=blocks)

    async def write(self, draft: str, approver: str) -> None:
        body = {"text": draft, "approver": approver}
        async with self._session.post(self._receiver_url, json=body, raise_for_status=True) as response:
            await response.read()

    async def serve(self, runs: Runs) -> None:
        """Until the process is ended."""
        bolt = self._bolt_app(runs)

        async def start(request: web.Request) -> web.Response:
            if request.headers.get("Authorization") != f"Bearer {contender.API_KEY}":
                raise web.HTTPUnauthorized
            run_id = uuid.uuid4().hex
            await runs.start(run_id, (await request.json())["inputs"]["draft"])
            return web.json_response({"workflowExecutionId": run_id})

        async def status(request: web.Request) -> web.Response:
            complete = await runs.is_complete(request.match_info["id"])
            return web.json_response({"status": "completed" if complete else "running"})

        async def callback(request: web.Request) -> web.Response:
            return await to_aiohttp_response(await bolt.async_dispatch(await to_bolt_request(request)))

        application = web.Application()
        application.router.add_post(contender.START_PATH, start)
        application.router.add_get(contender.RUN_PATH + "{id}", status)
        application.router.add_post(contender.TAP_PATH, callback)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self._port, backlog=1024).start()
        await asyncio.Event().wait()

    def _bolt_app(self, runs: Runs) -> AsyncApp:
        async def approved(ack: AsyncAck, body: dict[str, Any]) -> None:
            if body["user"]["id"] == contender.APPROVER:
                await runs.approve(body["actions"][0]["value"], body["user"]["id"], body["container"]["message_ts"])
            await ack()

        # Like nodgate, a peer acknowledges only a tap that is durable.
        bolt = AsyncApp(client=self._slack, signing_secret=contender.SIGNING_SECRET, process_before_response=True)
        bolt.action("approve")(approved)
        return bolt


def _plain(text: str) -> dict[str, str]:
    return {"type": "plain_text", "text": text}


def _card(draft: str, last: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"type": "header", "text": _plain(_TITLE)}, {"type": "section", "text": _plain(draft)}, last]
