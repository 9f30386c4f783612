"""Calls WeCom: the app's HTTP API, and the smart robot's long connection."""

import asyncio
import random
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import structlog

from nodgate_bot.platforms.wecom.settings import Robot, WeComSettings
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.jobs.worker import backoff
from nodgate_engine.ports import Clock
from nodgate_engine.values import dump_json, parse_json

STALE_TOKEN = (40001, 40014, 42001)
BUSY = (-1, 6000, 45033, 45035, 45036)
UNTRUSTED_ADDRESS = 60020
RATE_LIMITED = 45009
RATE_LIMIT_WAIT = 62.0
TASK_ID_USED = 42014
NO_SUCH_MEMBER = (40003, 46004, 50002, 60011, 60021, 60111)
NO_SUCH_TAG = (40068,)
NO_PERMISSION = (48001, 48002)
BAD_MESSAGE = (40008, 40039, 40058, 40063, 40201, 44004, 45002, 45034, *range(42014, 42052))
ROBOT_TOO_FREQUENT = 846607
NOT_SUBSCRIBED = 846609

FIXES = {
    40001: "check `wecom.secret`",
    40091: "check `wecom.secret`",
    40013: "check `wecom.corp_id`",
    40056: "check `wecom.agent_id`",
    43012: "set the app's callback URL",
    60020: "add this server's address to the app's trusted IPs",
    81013: "check the userid, and that the member can see the app",
    93019: "check `wecom.robot.bot_id`",
    853000: "check `wecom.robot.secret`",
}

_RENEW_EARLY = 120
# Asking again and again with a wrong secret gets this server's address blocked for an hour.
_WAIT_AFTER_REFUSAL = 900

_log = structlog.get_logger()

_HEARTBEAT = 30.0
_LONGEST_BACKOFF = 60.0
_WAIT_AFTER_ROBOT_REFUSAL = 900.0
_WAIT_AFTER_EVICTION = 300.0
_LONGEST_AFTER_EVICTION = 6 * 3600.0
_GLANCE = 0.25

Listener = Callable[[str, dict[str, Any]], None]
"""Takes a callback's `req_id` and body."""

LOST = "the robot's connection was lost, and is being made again"
_MOST_MISSED = 2
_PATIENCE = 10.0


class Refused(Undeliverable):
    def __init__(self, path: str, code: int, message: str) -> None:
        fix = f"; {FIXES[code]}" if code in FIXES else ""
        super().__init__(f"WeCom refused {path}: errcode {code}, {message[:150]}{fix}")
        self.code = code


class WeComClient:
    def __init__(self, settings: WeComSettings, session: aiohttp.ClientSession, clock: Clock) -> None:
        self.agent_id = settings.agent_id
        self._settings = settings
        self._session = session
        self._clock = clock
        self._renewing = asyncio.Lock()
        self._token: str | Refused | TryLater = ""
        self._good_until = 0.0
        self._untrusted = False

    async def call(self, path: str, body: dict[str, Any] | None = None, **query: str) -> dict[str, Any]:
        """Raises TryLater, in which case it may have worked all the same, or Refused."""
        token = await self.access_token()
        try:
            return await self._request(path, body, access_token=token, **query)
        except Refused as refusal:
            if refusal.code not in STALE_TOKEN:
                raise
        return await self._request(path, body, access_token=await self.access_token(instead_of=token), **query)

    async def check(self) -> None:
        """A token is given to any address, so once WeCom has refused ours, it is asked whether it still does."""
        await self.access_token()
        if self._untrusted:
            try:
                await self.call("user/get", None, userid="-")
            except Refused as refusal:
                if refusal.code == UNTRUSTED_ADDRESS:
                    raise

    async def access_token(self, instead_of: str | None = None) -> str:
        async with self._renewing:
            if self._clock() >= self._good_until or self._token == instead_of:
                await self._renew()
        if not isinstance(self._token, str):
            raise TryLater(str(self._token), after=max(1.0, self._good_until - self._clock()))
        return self._token

    async def _renew(self) -> None:
        credentials = {"corpid": self._settings.corp_id, "corpsecret": self._settings.secret.get_secret_value()}
        try:
            answer = await self._request("gettoken", None, **credentials)
        except Refused as refusal:
            self._token, self._good_until = refusal, self._clock() + _WAIT_AFTER_REFUSAL
        except TryLater as busy:
            if not busy.after:
                raise
            self._token, self._good_until = busy, self._clock() + busy.after
        else:
            token, lifetime = answer.get("access_token"), answer.get("expires_in")
            if not isinstance(token, str) or not isinstance(lifetime, int):
                raise TryLater("WeCom's answer to gettoken holds no token; check `wecom.api_url`")
            self._token = token
            self._good_until = self._clock() + (lifetime - _RENEW_EARLY if lifetime > 2 * _RENEW_EARLY else lifetime)

    async def _request(self, path: str, body: dict[str, Any] | None, **query: str) -> dict[str, Any]:
        url = f"{self._settings.api_url.rstrip('/')}/{path}"
        verb = "GET" if body is None else "POST"
        try:
            async with self._session.request(verb, url, params=query, json=body, allow_redirects=False) as reply:
                if reply.status != 200:
                    raise TryLater(f"WeCom failed {path}: HTTP {reply.status}")
                answer: dict[str, Any] = parse_json(await reply.read())
            code = answer.get("errcode", 0)
        except (aiohttp.ClientError, TimeoutError, ValueError, AttributeError) as error:
            raise TryLater(f"WeCom did not answer {path} ({type(error).__name__})") from None
        if path != "gettoken":
            self._untrusted = code == UNTRUSTED_ADDRESS
        if code == RATE_LIMITED:
            raise TryLater(f"WeCom is limiting the rate of {path}", after=RATE_LIMIT_WAIT)
        if code in BUSY:
            raise TryLater(f"WeCom is busy (errcode {code})")
        if code:
            raise Refused(path, code, str(answer.get("errmsg", "")))
        return answer


class Link:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._awaited: dict[str, asyncio.Future[dict[str, Any] | None]] = {}
        self._unanswered_pings = 0

    async def read(self, listener: Listener) -> None:
        """Returns when the socket is of no more use, or raises Evicted."""
        try:
            async for message in self._socket:
                match _parsed(message):
                    case {"body": {"event": {"eventtype": "disconnected_event"}}}:
                        raise Evicted
                    case {"cmd": str(), "headers": {"req_id": str(req_id)}, "body": dict(body)}:
                        listener(req_id, body)
                    case {"errcode": code} if code == NOT_SUBSCRIBED:
                        return
                    case {"headers": {"req_id": str(req_id)}, "errcode": int()} as answer:
                        self._unanswered_pings = 0
                        self._settle(req_id, answer)
        finally:
            for req_id in self._awaited:
                self._settle(req_id, None)

    async def ping(self) -> None:
        if self._unanswered_pings >= _MOST_MISSED:
            raise TryLater("WeCom stopped answering the robot's heartbeats, so the connection is being made again")
        self._unanswered_pings += 1
        async with asyncio.timeout(_PATIENCE):
            await self._write("ping", secrets.token_hex(8))

    async def call(self, command: str, body: dict[str, Any], req_id: str | None = None) -> None:
        req_id = req_id or secrets.token_hex(8)
        awaited = self._awaited[req_id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(_PATIENCE):
                await self._write(command, req_id, body=body)
                answer = await awaited
        except (aiohttp.ClientError, OSError) as error:
            raise TryLater(f"WeCom did not answer {command} ({type(error).__name__})") from None
        finally:
            self._awaited.pop(req_id, None)
        if answer is None:
            raise TryLater(LOST)
        code = answer["errcode"]
        if code in (RATE_LIMITED, ROBOT_TOO_FREQUENT):
            raise TryLater(f"WeCom is limiting the rate of {command}", after=RATE_LIMIT_WAIT)
        if code in BUSY:
            raise TryLater(f"WeCom is busy (errcode {code})")
        if code:
            raise Refused(command, code, str(answer.get("errmsg", "")))

    async def _write(self, command: str, req_id: str, **rest: object) -> None:
        await self._socket.send_str(dump_json({"cmd": command, "headers": {"req_id": req_id}, **rest}))

    def _settle(self, req_id: str, answer: dict[str, Any] | None) -> None:
        if (awaited := self._awaited.get(req_id)) and not awaited.done():
            awaited.set_result(answer)


class RobotConnection:
    def __init__(
        self, settings: Robot, session: aiohttp.ClientSession, clock: Clock, ours: Callable[[], Awaitable[bool]]
    ) -> None:
        self._ours = ours
        self._settings, self._session, self._clock = settings, session, clock
        self._link: Link | None = None
        self._problem = "this process does not hold the robot's connection"
        self._first_try = asyncio.Event()
        self._first_try.set()

    @asynccontextmanager
    async def held(self, listener: Listener) -> AsyncIterator[None]:
        """WeCom allows one connection for each robot, and entering this is the only way to take it."""
        idle = self._problem
        self._first_try.clear()
        keeper = asyncio.create_task(self._keep(listener))
        try:
            yield
        finally:
            keeper.cancel()
            await asyncio.wait([keeper])
            self._problem = idle
            self._first_try.set()

    async def ready(self) -> None:
        """Raises TryLater with the reason why there is no connection."""
        await self._first_try.wait()
        if not self._link:
            raise TryLater(self._problem)

    async def call(self, command: str, body: dict[str, Any], req_id: str | None = None) -> None:
        """Raises TryLater, in which case it may have worked all the same, or Refused."""
        if not self._link:
            raise TryLater(self._problem)
        await self._link.call(command, body, req_id)

    async def _keep(self, listener: Listener) -> None:
        failures = evictions = 0
        while True:
            began = self._clock()
            try:
                await self._converse(listener)
            except Evicted:
                # Coming straight back would evict the other side, which might do the same for ever.
                evictions = 1 if self._clock() - began > 2 * _LONGEST_AFTER_EVICTION else evictions + 1
                wait = min(_WAIT_AFTER_EVICTION * backoff(evictions), _LONGEST_AFTER_EVICTION)
                self._problem = "another program took the robot's connection; stop it, or give each its own robot"
            except Refused as refusal:
                wait = _WAIT_AFTER_ROBOT_REFUSAL
                fix = FIXES.get(refusal.code, "check `wecom.robot.bot_id` and `wecom.robot.secret`")
                self._problem = f"WeCom refused the robot: errcode {refusal.code}; {fix}"
            except Exception as error:  # noqa: BLE001 - reported; whatever it was, the connection must come back
                failures = 1 if self._clock() - began > _LONGEST_BACKOFF else failures + 1
                asked = error.after if isinstance(error, TryLater) else None
                wait = asked or backoff(failures, _LONGEST_BACKOFF)
                unreachable = (
                    f"cannot reach the robot ({type(error).__name__}); check `wecom.robot.url` and the network"
                )
                self._problem = str(error) if isinstance(error, TryLater) else unreachable
            self._first_try.set()
            wait *= random.uniform(1, 1.5)  # noqa: S311
            _log.error("wecom_robot.disconnected", problem=self._problem, retry_in=round(wait))
            await self._pass(wait)

    async def _converse(self, listener: Listener) -> None:
        """Ends only by raising."""
        socket = await self._session.ws_connect(self._settings.url, timeout=aiohttp.ClientWSTimeout(ws_close=1))
        link = Link(socket)
        tasks = [asyncio.create_task(link.read(listener)), asyncio.create_task(self._attend(link))]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._link, self._problem = None, LOST
            for task in tasks:
                task.cancel()
            endings = await asyncio.gather(*tasks, return_exceptions=True)
            await socket.close()
        # A refusal or an eviction says more than the closing that may follow it.
        errors = [each for each in endings if isinstance(each, Exception)]
        raise errors[0] if errors else TryLater(LOST)

    async def _attend(self, link: Link) -> None:
        credentials = {"bot_id": self._settings.bot_id, "secret": self._settings.secret.get_secret_value()}
        if not await self._ours():  # after a pause, subscribing would evict the replica that has taken over
            raise TryLater("another replica may have taken over the robot")
        await link.call("aibot_subscribe", credentials)
        self._link = link
        self._first_try.set()
        _log.info("wecom_robot.connected")
        while True:
            await self._pass(_HEARTBEAT)
            await link.ping()

    async def _pass(self, seconds: float) -> None:
        """Ends early if the clock leaps forward, as it does when a machine wakes with a dead connection."""
        until = self._clock() + seconds
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._clock() < until:  # noqa: ASYNC110
                    await asyncio.sleep(_GLANCE)


class Evicted(Exception):
    pass


def _parsed(message: aiohttp.WSMessage) -> Any:
    with suppress(ValueError):
        return parse_json(message.data) if isinstance(message.data, str | bytes) else None
    return None
