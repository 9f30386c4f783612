"""Keeps the smart robot's long connection open: commands go out on it, and its taps and messages come in."""

import asyncio
import random
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import structlog

from nodgate._network import cause_of
from nodgate_bot.platforms.outages import OutageWatch
from nodgate_bot.platforms.sockets import sleep_by
from nodgate_bot.platforms.wecom.client import FIXES, WAIT_AFTER_REFUSAL, Refused, raise_for_errcode
from nodgate_bot.platforms.wecom.settings import Robot
from nodgate_engine.errors import TryLater
from nodgate_engine.ports import Clock
from nodgate_engine.records import backoff
from nodgate_engine.values import dump_json, parse_json

_log = structlog.get_logger()

_NOT_SUBSCRIBED = 846609

# Seconds.
_WAIT_AFTER_EVICTION = 300.0
_LONGEST_AFTER_EVICTION = 6 * 3600.0
_LONGEST_BACKOFF = 60.0
_HEARTBEAT = 30.0
_ANSWER_TIMEOUT = 10.0

_MOST_MISSED_PINGS = 2
_NOT_HELD = "this process does not hold the robot's connection"
_LOST = "the robot's connection was lost, and is being made again"

Listener = Callable[[str, dict[str, Any]], None]
"""Takes the `req_id` and the body of one of the robot's callbacks."""


class RobotConnection:
    """The robot's connection: held open, watched, and made again when it is lost."""

    def __init__(
        self,
        settings: Robot,
        session: aiohttp.ClientSession,
        clock: Clock,
        ours: Callable[[], Awaitable[bool]],
        outages: OutageWatch,
    ) -> None:
        """`ours` says whether this replica is still the one that may hold it."""
        self._settings = settings
        self._session = session
        self._clock = clock
        self._ours = ours
        self._outages = outages
        self._socket: _RobotSocket | None = None
        self._problem = _NOT_HELD
        self._has_tried = asyncio.Event()
        self._has_tried.set()

    @asynccontextmanager
    async def held(self, listener: Listener) -> AsyncIterator[None]:
        """WeCom allows one connection for each robot, and entering this is the only way to take it."""
        self._has_tried.clear()
        keeper = asyncio.create_task(self._stay_connected(listener))
        try:
            yield
        finally:
            keeper.cancel()
            await asyncio.wait([keeper])
            self._problem = _NOT_HELD
            self._has_tried.set()

    async def ready(self) -> None:
        """Raises TryLater with the reason why there is no connection."""
        await self._has_tried.wait()
        if not self._socket:
            raise TryLater(self._problem)

    async def call(self, command: str, body: dict[str, Any], req_id: str | None = None) -> None:
        """Raises TryLater, in which case it may have worked all the same, or Refused."""
        if not self._socket:
            raise TryLater(self._problem)
        await self._socket.call(command, body, req_id)

    async def _stay_connected(self, listener: Listener) -> None:
        failures = 0
        evictions = 0
        while True:
            began = self._clock()
            try:
                await self._connect_and_listen(listener)
            except _Evicted:
                # Coming straight back would evict the other side, which might do the same for ever.
                evictions = 1 if self._clock() - began > 2 * _LONGEST_AFTER_EVICTION else evictions + 1
                wait = min(_WAIT_AFTER_EVICTION * backoff(evictions), _LONGEST_AFTER_EVICTION)
                self._problem = "another program took the robot's connection; stop it, or give each its own robot"
            except Refused as refusal:
                wait = WAIT_AFTER_REFUSAL
                fix = FIXES.get(refusal.code, "check `wecom.robot.bot_id` and `wecom.robot.secret`")
                self._problem = f"WeCom refused the robot: errcode {refusal.code}; {fix}"
            except Exception as error:  # noqa: BLE001 - reported; whatever it was, the connection must come back
                failures = 1 if self._clock() - began > _LONGEST_BACKOFF else failures + 1
                wait = backoff(failures, _LONGEST_BACKOFF)
                if isinstance(error, TryLater):
                    wait = error.after or wait
                    self._problem = str(error)
                else:
                    cause = cause_of(error)
                    self._problem = f"cannot reach the robot ({cause}); check `wecom.robot.url` and the network"
            self._has_tried.set()
            wait *= random.uniform(1, 1.5)  # noqa: S311
            _log.error("wecom_robot.disconnected", problem=self._problem, retry_in=round(wait))
            await sleep_by(self._clock, wait)

    async def _connect_and_listen(self, listener: Listener) -> None:
        """Ends only by raising."""
        websocket = await self._session.ws_connect(self._settings.url, timeout=aiohttp.ClientWSTimeout(ws_close=1))
        socket = _RobotSocket(websocket)
        tasks = [asyncio.create_task(socket.read(listener)), asyncio.create_task(self._subscribe_and_ping(socket))]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._socket = None
            self._problem = _LOST
            for task in tasks:
                task.cancel()
            endings = await asyncio.gather(*tasks, return_exceptions=True)
            await websocket.close()
        # A refusal or an eviction says more than the closing that may follow it.
        errors = [each for each in endings if isinstance(each, Exception)]
        raise errors[0] if errors else TryLater(_LOST)

    async def _subscribe_and_ping(self, socket: "_RobotSocket") -> None:
        if not await self._ours():  # after a pause, subscribing would evict the replica that has taken over
            raise TryLater("another replica may have taken over the robot")
        credentials = {"bot_id": self._settings.bot_id, "secret": self._settings.secret.get_secret_value()}
        await socket.call("aibot_subscribe", credentials)
        self._socket = socket
        self._has_tried.set()
        _log.info("wecom_robot.connected")
        await self._outages.connected()
        while True:
            await sleep_by(self._clock, _HEARTBEAT)
            await socket.ping()


class _Evicted(Exception):
    """Another program has subscribed as this robot."""


class _RobotSocket:
    """One socket to the robot service: commands matched with their answers, and callbacks passed on."""

    def __init__(self, websocket: aiohttp.ClientWebSocketResponse) -> None:
        self._websocket = websocket
        self._awaited: dict[str, asyncio.Future[dict[str, Any] | None]] = {}
        self._unanswered_pings = 0

    async def read(self, listener: Listener) -> None:
        """Returns when the socket is of no more use, or raises _Evicted."""
        try:
            async for message in self._websocket:
                match _parse_frame(message):
                    case {"body": {"event": {"eventtype": "disconnected_event"}}}:
                        raise _Evicted
                    case {"cmd": str(), "headers": {"req_id": str(req_id)}, "body": dict(body)}:
                        listener(req_id, body)
                    case {"errcode": code} if code == _NOT_SUBSCRIBED:
                        return
                    case {"headers": {"req_id": str(req_id)}, "errcode": int()} as answer:
                        self._unanswered_pings = 0
                        self._settle(req_id, answer)
        finally:
            for req_id in self._awaited:
                self._settle(req_id, None)

    async def ping(self) -> None:
        if self._unanswered_pings >= _MOST_MISSED_PINGS:
            raise TryLater("WeCom stopped answering the robot's heartbeats, so the connection is being made again")
        self._unanswered_pings += 1
        async with asyncio.timeout(_ANSWER_TIMEOUT):
            await self._write("ping", secrets.token_hex(8))

    async def call(self, command: str, body: dict[str, Any], req_id: str | None = None) -> None:
        """A reply to a callback goes under that callback's `req_id`."""
        req_id = req_id or secrets.token_hex(8)
        awaited = asyncio.get_running_loop().create_future()
        self._awaited[req_id] = awaited
        try:
            async with asyncio.timeout(_ANSWER_TIMEOUT):
                await self._write(command, req_id, body=body)
                answer = await awaited
        except (aiohttp.ClientError, OSError) as error:
            raise TryLater(f"WeCom did not answer {command} ({cause_of(error)})") from None
        finally:
            self._awaited.pop(req_id, None)
        if answer is None:
            raise TryLater(_LOST)
        raise_for_errcode(command, answer)

    async def _write(self, command: str, req_id: str, **rest: object) -> None:
        await self._websocket.send_str(dump_json({"cmd": command, "headers": {"req_id": req_id}, **rest}))

    def _settle(self, req_id: str, answer: dict[str, Any] | None) -> None:
        awaited = self._awaited.get(req_id)
        if awaited and not awaited.done():
            awaited.set_result(answer)


def _parse_frame(message: aiohttp.WSMessage) -> Any:
    """None if it is not JSON."""
    with suppress(ValueError):
        return parse_json(message.data) if isinstance(message.data, str | bytes) else None
    return None
