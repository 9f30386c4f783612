"""One socket to WeCom's robot service: requests matched with their answers, and callbacks passed on."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp

from nodgate_bot.wecom import codes
from nodgate_bot.wecom.app_api import Refused
from nodgate_engine.errors import TryLater
from nodgate_engine.values import dump_json, parse_json

Listener = Callable[[str, dict[str, Any]], None]
"""Takes a callback's `req_id` and body."""

LOST = "the robot's connection was lost, and is being made again"
_MOST_MISSED = 2
_PATIENCE = 10.0


class Evicted(Exception):
    pass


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
                    case {"errcode": codes.NOT_SUBSCRIBED}:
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
        if code in (codes.RATE_LIMITED, codes.ROBOT_TOO_FREQUENT):
            raise TryLater(f"WeCom is limiting the rate of {command}", after=codes.RATE_LIMIT_WAIT)
        if code in codes.BUSY:
            raise TryLater(f"WeCom is busy (errcode {code})")
        if code:
            raise Refused(command, code, str(answer.get("errmsg", "")))

    async def _write(self, command: str, req_id: str, **rest: object) -> None:
        await self._socket.send_str(dump_json({"cmd": command, "headers": {"req_id": req_id}, **rest}))

    def _settle(self, req_id: str, answer: dict[str, Any] | None) -> None:
        if (awaited := self._awaited.get(req_id)) and not awaited.done():
            awaited.set_result(answer)


def _parsed(message: aiohttp.WSMessage) -> Any:
    with suppress(ValueError):
        return parse_json(message.data) if isinstance(message.data, str | bytes) else None
    return None
