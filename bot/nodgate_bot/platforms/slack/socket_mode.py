"""Keeps a Socket Mode connection open, and hands what arrives on it to the `Dispatcher`.

A tap is acknowledged only after its decision is committed. When Slack warns of a renewal, the next connection opens
while the old one still serves. It does the same to have Slack count the app's connections.

Not the SDK's client: that one retries a bad token in silence, and closes a connection before it has the next.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import structlog
from slack_bolt.request.async_request import AsyncBoltRequest

from nodgate._network import cause_of
from nodgate_bot.background import Background
from nodgate_bot.platforms.slack.client import SlackClient
from nodgate_bot.platforms.slack.connection_count import ConnectionCount
from nodgate_bot.platforms.slack.inbound import MALFORMED, Dispatcher
from nodgate_bot.platforms.slack.settings import SlackSettings
from nodgate_bot.platforms.sockets import STEADY_SECONDS, address_to_dial, pause
from nodgate_engine.errors import TryLater, Unavailable, Undeliverable
from nodgate_engine.ports import Clock

_log = structlog.get_logger()

PING_SECONDS = 10.0
"""After this much silence Slack is pinged, and has half as long again to answer."""
_HELLO_SECONDS = 10.0
_HANDOVER_SECONDS = 30
_FINISH_SECONDS = 5
_ROUTINE = "Slack is renewing the connection"
_RECOUNT = "it is time to count the connections"
_DISCONNECTS = {
    "warning": _ROUTINE,
    "refresh_requested": _ROUTINE,
    "link_disabled": "Socket Mode is off; turn it on in the app's settings, or remove `slack.app_token`",
    "too_many_websockets": "Slack allows an app 10 connections; stop other programs that use this app",
}

Frame = dict[str, Any]


class _Link:
    """One connection, from its opening to its end."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, dispatcher: Dispatcher) -> None:
        self.socket = socket
        self.envelopes = _Envelopes(socket, dispatcher)
        self.hello = asyncio.Queue[Frame]()
        self.leaving = asyncio.Queue[str]()
        """Reasons to open the next one, of which the first counts."""


class SocketMode:
    def __init__(
        self,
        settings: SlackSettings,
        api: SlackClient,
        session: aiohttp.ClientSession,
        dispatcher: Dispatcher,
        clock: Clock,
        count: ConnectionCount,
    ) -> None:
        self._settings = settings
        self._api = api
        self._session = session
        self._dispatcher = dispatcher
        self._clock = clock
        self._count = count
        self._live: set[aiohttp.ClientWebSocketResponse] = set()
        self._readers: set[asyncio.Task[None]] = set()
        self._replaced: list[_Link] = []
        """They are closed once the next connection is greeted."""
        self._tried = asyncio.Event()
        self._problem = ""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        keeper = asyncio.create_task(self._stay_connected())
        try:
            yield
        finally:
            tasks = (keeper, *self._readers)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def check(self) -> None:
        """Raises Unavailable, with the reason, unless a tap could arrive now."""
        await self._tried.wait()
        if not self._live:
            raise Unavailable(self._problem or "connecting")

    async def _stay_connected(self) -> None:
        failures = 0
        while True:
            lasted = 0.0
            asked_to_wait = 0.0
            try:
                problem, lasted = await self._hold(await self._connect())
            except TryLater as error:
                problem = str(error)
                asked_to_wait = error.after or 0
            except Undeliverable as error:
                problem = str(error)
            except Exception as error:  # noqa: BLE001 - the loop must go on, and the text may hold the ticket
                problem = f"cannot open Slack's WebSocket ({cause_of(error)}); check the firewall"
            if problem not in (self._problem, _ROUTINE):
                _log.warning("slack_socket.disconnected", problem=problem)
            self._problem = problem
            self._tried.set()
            failures = 0 if lasted >= STEADY_SECONDS else failures + 1
            await asyncio.sleep(max(asked_to_wait, pause(failures)))

    async def _connect(self) -> aiohttp.ClientWebSocketResponse:
        token = self._settings.app_token.get_secret_value() if self._settings.app_token else ""
        offered = (await self._api.call("apps.connections.open", app_token=token))["url"]
        return await self._session.ws_connect(
            address_to_dial(offered, self._settings.api_url),
            heartbeat=PING_SECONDS,
            timeout=aiohttp.ClientWSTimeout(ws_close=2),
        )

    async def _hold(self, socket: aiohttp.ClientWebSocketResponse) -> tuple[str, float]:
        """Returns why, and after how long, another connection is needed. This one is read until it ends."""
        opened = self._clock()
        link = _Link(socket, self._dispatcher)
        reader = asyncio.create_task(self._serve(link))
        self._readers.add(reader)
        reader.add_done_callback(self._readers.discard)
        counting = asyncio.create_task(self._keep_count(link))
        try:
            reason = await link.leaving.get()
        finally:
            counting.cancel()
        if reason == _RECOUNT:
            self._replaced.append(link)
            return _ROUTINE, STEADY_SECONDS
        return reason, self._clock() - opened

    async def _keep_count(self, link: _Link) -> None:
        """Apart from the reading, so that no tap waits for it."""
        hello = await link.hello.get()
        await self._count.note(hello.get("num_connections"), own=len(self._readers))
        while self._replaced:
            # It is still read meanwhile, so it is closed at a moment when it has no tap in hand.
            await self._replaced[0].envelopes.answering.idle()
            await self._replaced.pop(0).socket.close()
        if seconds := self._count.seconds_to_next():
            await asyncio.sleep(seconds)
            link.leaving.put_nowait(_RECOUNT)

    async def _serve(self, link: _Link) -> None:
        try:
            with suppress(TimeoutError, aiohttp.ClientError, ConnectionError):
                await self._read(link)
        finally:
            self._live.discard(link.socket)
            link.leaving.put_nowait("the connection to Slack was lost, or went silent")
            try:
                await link.envelopes.answering.drain(_FINISH_SECONDS)
            finally:
                await link.socket.close()

    async def _read(self, link: _Link) -> None:
        socket = link.socket
        leaving = link.leaving
        async with asyncio.timeout(_HELLO_SECONDS) as deadline:
            async for message in socket:
                frame = _parse_frame(message)
                if frame.get("type") == "hello":
                    if problem := self._another_app(frame.get("connection_info")):
                        leaving.put_nowait(problem)
                        return
                    deadline.reschedule(None)
                    self._greeted(socket)
                    link.hello.put_nowait(frame)
                elif frame.get("type") == "disconnect":
                    reason = str(frame.get("reason"))[:50]
                    leaving.put_nowait(_DISCONNECTS.get(reason, f"Slack ended the connection: {reason!r}"))
                    if reason != "warning":
                        self._live.discard(socket)
                    deadline.reschedule(asyncio.get_running_loop().time() + _HANDOVER_SECONDS)
                elif "envelope_id" in frame:
                    link.envelopes.take(frame)

    def _another_app(self, connection_info: object) -> str | None:
        """Staying connected would take a share of that app's taps."""
        ours = self._settings.app_id
        theirs = connection_info.get("app_id") if isinstance(connection_info, dict) else None
        if ours and theirs and ours != theirs:
            return "`slack.app_token` belongs to another app than `slack.app_id`; take both from the same app"
        return None

    def _greeted(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        if self._problem != _ROUTINE:
            _log.info("slack_socket.connected")
        self._live.add(socket)
        self._problem = ""
        self._tried.set()


class _Envelopes:
    """Answers the envelopes of one connection. An ack means what a 200 means over HTTP."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, dispatcher: Dispatcher) -> None:
        self._socket = socket
        self._dispatcher = dispatcher
        self.answering = Background()

    def take(self, envelope: Frame) -> None:
        """Each has its own three seconds, so none waits for another."""
        self.answering.run(self._answer(envelope))

    async def _answer(self, envelope: Frame) -> None:
        try:
            if ack := await self._ack_for(envelope):
                await self._socket.send_json(ack)
        except Unavailable as error:
            _log.error("slack.not_recorded", problem=str(error))
        except (aiohttp.ClientError, ConnectionError):
            _log.warning("slack.ack_lost", problem="the connection ended first; what was decided stands")
        except Exception as error:  # noqa: BLE001 - nobody awaits this task
            _log.error("slack.envelope_failed", exc_info=error)

    async def _ack_for(self, envelope: Frame) -> Frame | None:
        """None if it must not be acknowledged, so that Slack tells the person that it did not work."""
        try:
            ack = {"envelope_id": envelope["envelope_id"]}
            request = AsyncBoltRequest(mode="socket_mode", body={**envelope["payload"]})
            response = await self._dispatcher.dispatch(request)
        except MALFORMED:
            await self._dispatcher.refuse(400, "malformed payload")
            return None
        if response.status == 404 and envelope.get("type") == "events_api":
            return ack  # an event that nothing listens to, which Slack would keep sending
        if response.status != 200:
            return None
        if response.body and envelope.get("accepts_response_payload"):
            ack["payload"] = json.loads(response.body)
        return ack


def _parse_frame(message: aiohttp.WSMessage) -> Frame:
    """Empty if it is not a JSON object."""
    try:
        frame = json.loads(message.data) if message.type is aiohttp.WSMsgType.TEXT else None
    except (ValueError, RecursionError):
        return {}
    return frame if isinstance(frame, dict) else {}
