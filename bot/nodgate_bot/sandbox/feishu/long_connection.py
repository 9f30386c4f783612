"""The long connection: its tickets, its heartbeat, taps as frames, and ways to lose it."""

import asyncio
import random
from base64 import b64decode
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from aiohttp import WSMsgType, web

from nodgate_bot.sandbox.feishu import frames
from nodgate_bot.sandbox.feishu.api import Endpoint, Request
from nodgate_bot.sandbox.feishu.envelopes import compact
from nodgate_bot.sandbox.feishu.frames import Frame
from nodgate_bot.sandbox.feishu.tenant import FeishuError, Tenant
from nodgate_bot.sandbox.server import Answer, Reply, json_object

PATH = "/ws/v2"
SERVICE = 5
MAX_CONNECTIONS = 50
TOO_MANY_CONNECTIONS = 1000040350
_NO_ANSWER = Reply(0, "", in_time=False, timed_out=True)


@dataclass(eq=False)
class Connection:
    request: web.Request
    socket: web.WebSocketResponse
    silent: bool = False
    pings: int = 0
    taps: int = 0
    awaited: dict[str, tuple[Frame, asyncio.Future[Reply]]] = field(default_factory=dict)
    """The last part of each tap that has no answer yet, by `message_id`."""

    async def write(self, raw: bytes) -> None:
        if not self.silent:
            with suppress(ConnectionError):
                await self.socket.send_bytes(raw)

    def give_up(self) -> None:
        for _, answer in self.awaited.values():
            if not answer.done():
                answer.set_result(_NO_ANSWER)


class LongConnection:
    def __init__(self, tenant: Tenant, changed: Callable[[], None]) -> None:
        self.connections: list[Connection] = []
        self.opened = 0
        self.limit = MAX_CONNECTIONS
        self.client_config = {"PingInterval": 120, "ReconnectCount": -1, "ReconnectInterval": 120, "ReconnectNonce": 30}
        self.frame_type = "event"
        """Some users report `card`."""
        self.part_order: Sequence[int] = (0,)
        """With (2, 0, 1), each tap is split in three, and its end is sent first."""
        self.random = random.Random(0)  # noqa: S311
        self._tenant = tenant
        self._changed = changed
        self._tickets: set[str] = set()

    @property
    def connected(self) -> bool:
        return any(not each.silent for each in self.connections)

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint("connect", "POST", "/callback/ws/endpoint", self._issue_ticket, access="open")]

    def drop(self) -> None:
        """Cut every connection without a word."""
        for connection in self.connections:
            connection.give_up()
            if connection.request.transport:
                connection.request.transport.abort()
        self.connections.clear()

    def go_silent(self) -> None:
        """Leave the connections half open: nothing more passes either way, and the app is not told."""
        for connection in self.connections:
            connection.silent = True
            connection.give_up()

    async def deliver(self, payload: bytes, deadline: float, patience: float | None) -> Reply:
        """Send a callback down one connection. It is lost if there is none."""
        if not self.connections:
            return Reply(0, "", in_time=False)
        connection = self.random.choice(self.connections)
        if connection.silent:
            return _NO_ANSWER
        connection.taps += 1
        message_id = self._tenant.new_id("m")
        parts = self._split(message_id, payload)
        answer = asyncio.get_running_loop().create_future()
        connection.awaited[message_id] = (parts[-1], answer)
        started = self._tenant.now()
        try:
            async with asyncio.timeout(patience or deadline):
                for part in parts:
                    await connection.write(part.encode())
                reply: Reply = await answer
        except TimeoutError:
            return _NO_ANSWER
        finally:
            del connection.awaited[message_id]
        is_late = self._tenant.now() - started > deadline
        return replace(reply, in_time=False, timed_out=True) if is_late else reply

    async def serve(self, request: web.Request) -> web.StreamResponse:
        if refusal := self._refusal(request.query.get("ticket", "")):
            return web.Response(status=400, headers=refusal)
        connection = Connection(request, web.WebSocketResponse(timeout=1))
        await connection.socket.prepare(request)
        self.connections.append(connection)
        self.opened += 1
        self._changed()
        try:
            async for message in connection.socket:
                if not connection.silent and message.type != WSMsgType.ERROR:
                    await self._receive(connection, message.data)
        finally:
            connection.give_up()
            if connection in self.connections:
                self.connections.remove(connection)
            self._changed()
        return connection.socket

    def _issue_ticket(self, tenant: Tenant, request: Request) -> Answer:
        if (request.body.get("AppID"), request.body.get("AppSecret")) != (tenant.app_id, tenant.app_secret):
            raise FeishuError(514, "auth failed", 200)
        if not tenant.app_enabled:
            raise FeishuError(403, "forbidden", 200)
        ticket = tenant.new_id("secret-ticket-")
        self._tickets.add(ticket)
        query = f"device_id={tenant.new_id('')}&service_id={SERVICE}&ticket={ticket}"
        url = f"{tenant.base_url.replace('http', 'ws', 1)}{PATH}?{query}"
        return Answer({"code": 0, "msg": "", "data": {"URL": url, "ClientConfig": dict(self.client_config)}})

    def _refusal(self, ticket: str) -> dict[str, str] | None:
        if ticket not in self._tickets:
            return {"handshake-status": "514", "handshake-msg": "auth failed", "handshake-autherrcode": "514"}
        self._tickets.remove(ticket)
        if len(self.connections) < self.limit:
            return None
        return {
            "handshake-status": "514",
            "handshake-msg": "the number of connections exceeded the limit",
            "handshake-autherrcode": str(TOO_MANY_CONNECTIONS),
        }

    def _split(self, message_id: str, payload: bytes) -> list[Frame]:
        count = len(self.part_order)
        parts = []
        for seq in self.part_order:
            headers = {"type": self.frame_type, "message_id": message_id, "sum": str(count), "seq": str(seq)}
            piece = payload[len(payload) * seq // count : len(payload) * (seq + 1) // count]
            log_id = self.random.getrandbits(64)
            parts.append(Frame(seq, log_id, SERVICE, frames.DATA, headers | {"trace_id": f"t{message_id}"}, piece))
        return parts

    async def _receive(self, connection: Connection, raw: bytes | str) -> None:
        try:
            if isinstance(raw, str):
                raise ValueError("it is not binary")
            frame = frames.decode(raw)
            if frame.service != SERVICE:
                raise ValueError("its service is not the address's service_id")
            if frame.method == frames.DATA:
                _take_answer(connection, frame)
            elif frame.headers.get("type") == "ping":
                connection.pings += 1
                pong = replace(frame, headers={"type": "pong"}, payload=compact(self.client_config))
                await connection.write(pong.encode())
            else:
                raise ValueError("it is neither data nor a ping")
        except ValueError as error:
            self._tenant.warnings.append(f"a frame was ignored: {error}")
        self._changed()


def _take_answer(connection: Connection, frame: Frame) -> None:
    sent, answer = connection.awaited.get(frame.headers.get("message_id", ""), (None, None))
    if sent is None or answer is None or answer.done():
        raise ValueError("no tap on this connection waits for it")
    outer = json_object(frame.payload) or {}
    status = outer.get("code")
    headers = dict(frame.headers)
    is_timed = headers.pop("biz_rt", "").isdecimal() or status != 200  # the SDK does not time a failure
    if not is_timed or replace(frame, headers=headers, payload=sent.payload) != sent:
        answer.set_result(_NO_ANSWER)
        raise ValueError("an answer must be the tap's last frame, with biz_rt added")
    try:
        body = b64decode(outer.get("data") or "", validate=True).decode() or "{}"
    except (TypeError, ValueError):
        body = "data is not Base64"
    answer.set_result(Reply(status if isinstance(status, int) else 500, body, in_time=True))
