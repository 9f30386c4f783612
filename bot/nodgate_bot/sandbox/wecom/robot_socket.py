"""The smart robot's long connection: subscribing, heartbeats, one holder at a time, and ways to lose it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import WSMsgType, web

from ..faults import Faults
from ..limits import SlidingWindow
from ..wire import Call, Json, json_object
from .company import Company
from .errors import WeComError
from .robot_chats import Chats

NOT_SUBSCRIBED = 846609


@dataclass(eq=False)
class Connection:
    request: web.Request
    socket: web.WebSocketResponse
    tried_to_subscribe: bool = False
    silent: bool = False

    async def write(self, frame: Json) -> None:
        if not self.silent:
            with suppress(ConnectionError):
                await self.socket.send_json(frame)

    def abort(self) -> None:
        if self.request.transport:
            self.request.transport.abort()


class RobotSocket:
    def __init__(self, company: Company, calls: list[Call], faults: Faults, changed: Callable[[], None]) -> None:
        self.bot_id = "sandbox-bot-1"
        self.secret = "sandbox-robot-secret"  # noqa: S105
        # WeCom has been seen to leave an evicted socket open, still answering pings.
        self.closes_evicted = True
        self.chats = Chats(company)
        self.connections: list[Connection] = []
        self._company, self._calls, self._faults, self._changed = company, calls, faults, changed
        self._holder: Connection | None = None
        self._subscribe_rate = SlidingWindow(30, 60)

    @property
    def url(self) -> str:
        return f"{self._company.base_url.replace('http', 'ws', 1)}/robot"

    @property
    def connected(self) -> bool:
        return self._holder is not None

    def drop(self) -> None:
        """Cut every connection without a word."""
        self._holder = None
        for connection in self.connections:
            connection.abort()

    def go_silent(self) -> None:
        """Leave the connection half open: nothing more passes either way, and its holder is not told."""
        if self._holder:
            self._holder.silent, self._holder = True, None

    def forget_subscription(self) -> None:
        """The socket stays open, and its commands are refused."""
        self._holder = None

    async def evict(self) -> None:
        """What the holder meets when another program subscribes."""
        old, self._holder = self._holder, None
        if old:
            body = self._heading() | {"msgtype": "event", "event": {"eventtype": "disconnected_event"}}
            headers = {"req_id": self._company.new_id("srv_")}
            await old.write({"cmd": "aibot_event_callback", "headers": headers, "body": body})
            if self.closes_evicted:
                await old.socket.close()

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        connection = Connection(request, web.WebSocketResponse(timeout=1))
        await connection.socket.prepare(request)
        self.connections.append(connection)
        try:
            async for message in connection.socket:
                if not connection.silent:
                    await self._answer(connection, json_object(message.data) if message.type == WSMsgType.TEXT else {})
        finally:
            self.connections.remove(connection)
            if self._holder is connection:
                self._holder = None
            self._changed()
        return connection.socket

    def _heading(self) -> Json:
        return {"msgid": self._company.new_id("m_"), "create_time": int(self._company.now()), "aibotid": self.bot_id}

    async def _answer(self, connection: Connection, frame: Json | None) -> None:
        match frame:
            case {"cmd": str(command), "headers": {"req_id": str(req_id)}, **rest} if req_id:
                body: Json = given if isinstance(given := rest.get("body"), dict) else {}
            case _:
                return self._company.warnings.append("a robot frame without cmd and headers.req_id was ignored")
        fault = self._faults.take(command)
        arguments = {name: value for name, value in body.items() if name != "secret"}
        call = Call(command, arguments, fault=fault.kind if fault else None)
        self._calls.append(call)
        answer = await self._obey(connection, command, req_id, body) if not fault or fault.applied else None
        if fault and fault.kind == "error":
            answer = WeComError(int(fault.code or 0), "injected fault").body
        if fault and fault.kind == "hold":
            self._changed()
            await fault.hold()
            answer = answer or await self._obey(connection, command, req_id, body)
        call.result = answer
        if answer is None or call.fault == "lose-reply":
            connection.abort()
        else:
            await connection.write({"headers": {"req_id": req_id}, **answer})
        return self._changed()

    async def _obey(self, connection: Connection, command: str, req_id: str, body: Json) -> Json:
        writes = {
            "aibot_send_msg": self.chats.send,
            "aibot_respond_msg": self.chats.reply,
            "aibot_respond_update_msg": self.chats.update,
        }
        try:
            if command == "aibot_subscribe":
                await self._subscribe(connection, body)
            elif command == "ping" and connection.tried_to_subscribe:
                pass
            elif connection is not self._holder:
                raise WeComError(NOT_SUBSCRIBED, "aibot websocket not subscribed")
            elif command in writes:
                writes[command](req_id, body)
            else:
                raise WeComError(40058, "invalid cmd")
        except WeComError as error:
            return error.body
        return {"errcode": 0, "errmsg": "ok"}

    async def _subscribe(self, connection: Connection, body: Json) -> None:
        again, connection.tried_to_subscribe = connection.tried_to_subscribe, True
        if again or self._company.over_limit("", self._subscribe_rate):
            raise WeComError(45009, "subscribe freq out of limit")
        if body.get("bot_id") != self.bot_id:
            raise WeComError(93019, "invalid bot_id")
        if body.get("secret") != self.secret:
            raise WeComError(853000, "invalid secret")
        while self._holder:
            await self.evict()
        self._holder = connection
