"""Keeps Feishu's long connection open, and answers the taps that arrive on it.

Each replica holds one, and Feishu gives each tap to any of them. A tap that finds none is lost, so a connection that
ends is made again at once.
"""

import asyncio
import re
import time
from base64 import b64encode
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import aiohttp
import structlog
from yarl import URL

from nodgate._network import cause_of
from nodgate_bot.background import Background
from nodgate_bot.platforms.feishu.client import FIXES, FeishuClient, Json, Refused
from nodgate_bot.platforms.feishu.frames import CONTROL, DATA, LARGEST_MESSAGE, Frame, SplitMessages
from nodgate_bot.platforms.feishu.settings import AppSettings
from nodgate_bot.platforms.sockets import STEADY_SECONDS, address_to_dial, pause, sleep_by
from nodgate_engine.errors import Forbidden, NodgateError, TryLater, Unavailable, Undeliverable
from nodgate_engine.ports import Clock
from nodgate_engine.values import dump_json, parse_json

_log = structlog.get_logger()

Handler = Callable[[Json], Awaitable[Json]]
"""Takes an event's envelope, and returns the answer. If it raises, Feishu tells the person that the tap failed."""

_ENDPOINT_BUSY = (1, 1000040343)
_TOO_MANY_CONNECTIONS = "1000040350"
_APP_FIX = "check `feishu.app_id` and `feishu.app_secret`, and that the app is self-built"
_LOST = "the connection to Feishu was lost, and is being made again"
_SILENT = "the connection to Feishu went silent, and is being made again"
_MOST_SILENT_INTERVALS = 2

# Seconds.
_USUAL_PING_INTERVAL = 120.0
_SHORTEST_PING_INTERVAL = 1.0
_LONGEST_PING_INTERVAL = 600.0
_HEARTBEAT = 20.0
"""WebSocket's own pings, which find a dead network long before Feishu's would."""
_WAIT_AFTER_REFUSAL = 120.0
_TIME_TO_FINISH = 3.0


class Endpoint(NamedTuple):
    url: URL
    """Good for one connection. It holds a ticket, so it is never shown."""
    service: int
    ping_interval: float

    def __repr__(self) -> str:
        return f"Endpoint(service={self.service})"


async def ask_endpoint(api: FeishuClient, settings: AppSettings) -> Endpoint:
    """Raises TryLater or Undeliverable."""
    app = {"AppID": settings.app_id, "AppSecret": settings.app_secret.get_secret_value()}
    try:
        answer = await api.request("POST", "/callback/ws/endpoint", app)
    except Refused as refusal:
        if refusal.code in _ENDPOINT_BUSY:
            raise TryLater(f"Feishu is too busy to open a long connection (code {refusal.code})") from None
        if refusal.code in FIXES:
            raise
        raise Undeliverable(f"{refusal}; {_APP_FIX}") from None
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        data = answer["data"]
        url = address_to_dial(data["URL"], settings.api_url)
        if re.fullmatch(r"[0-9]{1,9}", service := url.query["service_id"]):
            return Endpoint(url, int(service), _ping_interval_in(data.get("ClientConfig"), _USUAL_PING_INTERVAL))
    raise TryLater("Feishu's answer holds no address for a long connection; check `feishu.api_url`")


class LongConnection:
    def __init__(
        self, settings: AppSettings, api: FeishuClient, session: aiohttp.ClientSession, clock: Clock, handler: Handler
    ) -> None:
        self._settings = settings
        self._api = api
        self._session = session
        self._clock = clock
        self._handler = handler
        self._answers = Background()
        """They outlive their connection, so that losing it never cuts a decision short."""
        self._has_tried = asyncio.Event()
        self._problem: str | None = "connecting"

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        keeper = asyncio.create_task(self._stay_connected())
        try:
            yield
            # The connection is still read meanwhile, so it is closed at a moment when it has no tap in hand.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._answers.idle(), _TIME_TO_FINISH)
        finally:
            keeper.cancel()
            await asyncio.wait([keeper])
            self._problem = "not listening"
            self._has_tried.set()
            await self._answers.drain()

    async def check(self) -> None:
        """Raises Unavailable, with the reason, unless a tap could arrive now."""
        await self._has_tried.wait()
        if self._problem:
            raise Unavailable(self._problem)

    async def _stay_connected(self) -> None:
        failures = 0
        while True:
            began = self._clock()
            problem, least_wait = await self._try_once()
            was_steady = self._problem is None and self._clock() - began >= STEADY_SECONDS
            failures = 0 if was_steady else failures + 1
            if problem != self._problem:
                _log.warning("feishu_socket.disconnected", problem=problem)
            self._problem = problem
            self._has_tried.set()
            await sleep_by(self._clock, max(least_wait, pause(failures)))

    async def _try_once(self) -> tuple[str, float]:
        """Connect, and listen to the end. Returns why there is no connection now, and how long to wait at least."""
        try:
            return await self._connect_and_listen(), 0.0
        except TryLater as error:
            return str(error), error.after or 0.0
        except Undeliverable as error:
            return str(error), _WAIT_AFTER_REFUSAL
        except aiohttp.WSServerHandshakeError as error:
            return _handshake_problem(error.status, error.headers or {})
        except Exception as error:  # noqa: BLE001 - the loop must go on, and the text may hold the ticket
            return f"cannot open Feishu's long connection ({cause_of(error)}); check the firewall", 0.0

    async def _connect_and_listen(self) -> str:
        endpoint = await ask_endpoint(self._api, self._settings)
        closing = aiohttp.ClientWSTimeout(ws_close=1)
        async with self._session.ws_connect(
            endpoint.url, heartbeat=_HEARTBEAT, max_msg_size=LARGEST_MESSAGE, timeout=closing
        ) as socket:
            self._problem = None
            self._has_tried.set()
            _log.info("feishu_socket.connected")
            return await _Link(socket, endpoint, self._clock, self._handler, self._answers).serve()


class _Link:
    """One connection, from its opening to its end."""

    def __init__(
        self,
        socket: aiohttp.ClientWebSocketResponse,
        endpoint: Endpoint,
        clock: Clock,
        handler: Handler,
        answers: Background,
    ) -> None:
        self._socket = socket
        self._service = endpoint.service
        self._ping_interval = endpoint.ping_interval
        self._clock = clock
        self._handler = handler
        self._answers = answers
        self._split = SplitMessages()
        self._silent_intervals = 0

    async def serve(self) -> str:
        """Returns why it ended."""
        tasks = [asyncio.create_task(self._read()), asyncio.create_task(self._ping())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            endings = await asyncio.gather(*tasks, return_exceptions=True)
        for ending in endings:
            if isinstance(ending, Exception) and not isinstance(ending, aiohttp.ClientError | OSError):
                _log.error("feishu_socket.failed", exc_info=ending)
        return _SILENT if self._silent_intervals >= _MOST_SILENT_INTERVALS else _LOST

    async def _ping(self) -> None:
        while self._silent_intervals < _MOST_SILENT_INTERVALS:
            await self._socket.send_bytes(Frame.ping(self._service).encode())
            await sleep_by(self._clock, self._ping_interval)
            self._silent_intervals += 1

    async def _read(self) -> None:
        async for message in self._socket:
            self._silent_intervals = 0
            if message.type is not aiohttp.WSMsgType.BINARY:
                continue
            try:
                self._take(Frame.decode(message.data))
            except ValueError:
                _log.warning("feishu_socket.frame_not_understood", size=len(message.data))

    def _take(self, frame: Frame) -> None:
        kind = frame.header("type")
        if frame.method == CONTROL and kind == "pong" and frame.payload:
            self._ping_interval = _ping_interval_in(parse_json(frame.payload), self._ping_interval)
        elif frame.method == DATA and kind in ("event", "card"):  # reports differ on which a tap comes as
            payload = self._split.whole(frame, self._clock())
            if payload is not None:  # each tap has its own three seconds, so none waits for another
                self._answers.run(self._answer(frame, payload))

    async def _answer(self, frame: Frame, payload: bytes) -> None:
        began = time.monotonic()
        result = dump_json(await self._result_of(payload)).encode()
        try:
            await self._socket.send_bytes(frame.answered(result, time.monotonic() - began).encode())
        except (aiohttp.ClientError, ConnectionError):
            _log.warning("feishu.answer_lost", problem="the connection ended first; what was decided stands")

    async def _result_of(self, payload: bytes) -> Json:
        try:
            answer = await self._handler(_envelope_in(payload))
        except Forbidden:
            pass  # the handler has logged why
        except NodgateError as error:
            _log.error("feishu.not_recorded", problem=str(error))
        except Exception as error:  # noqa: BLE001 - logged, and the person is told that it failed
            _log.error("feishu.tap_failed", exc_info=error)
        else:
            return {"code": 200, "data": b64encode(dump_json(answer).encode()).decode()}
        return {"code": 500}


def _envelope_in(payload: bytes) -> Json:
    """Empty if it is not a JSON object."""
    with suppress(ValueError):
        if isinstance(envelope := parse_json(payload), dict):
            return envelope
    return {}


def _ping_interval_in(config: Any, otherwise: float) -> float:
    match config:
        case {"PingInterval": int(seconds) | float(seconds)} if seconds > 0:
            return min(max(seconds, _SHORTEST_PING_INTERVAL), _LONGEST_PING_INTERVAL)
    return otherwise


def _handshake_problem(http_status: int, headers: Mapping[str, str]) -> tuple[str, float]:
    """Why the upgrade was refused, and how long to wait at least. Feishu's own words may quote the ticket."""
    if headers.get("handshake-autherrcode") == _TOO_MANY_CONNECTIONS:
        return "Feishu allows an app 50 connections; stop other programs that use this app", 0.0
    status = headers.get("handshake-status")
    if status == "403":
        return f"Feishu forbids this app a long connection; {_APP_FIX}", _WAIT_AFTER_REFUSAL
    if status == "514":  # the next address has a new ticket
        return f"Feishu did not accept the long connection's ticket; {_APP_FIX}", 0.0
    return f"the long connection was not opened (HTTP {http_status}); let WebSockets through the proxy", 0.0
