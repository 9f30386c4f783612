"""Socket Mode: the app's connections, and the envelopes that go down them."""

import asyncio
import itertools
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from nodgate_bot.sandbox.server import Json, json_object
from nodgate_bot.sandbox.slack.workspace import Workspace

MOST_CONNECTIONS = 10
TICKET_SECONDS = 30


@dataclass(eq=False)
class Connection:
    request: web.Request = field(repr=False)
    socket: web.WebSocketResponse = field(repr=False)
    envelopes: list[Json] = field(default_factory=list, repr=False)
    acks: list[Json] = field(default_factory=list, repr=False)
    closed_by_app: bool = False
    """The app sent a close frame, as opposed to vanishing."""
    silent: bool = False
    """Set it for a half-open connection: nothing gets through either way, and nobody is told."""
    awaited: dict[str, asyncio.Future[Json | None]] = field(default_factory=dict, repr=False)

    async def say(self, frame: Json | str) -> None:
        if not self.silent:
            with suppress(ConnectionError):
                await (self.socket.send_str(frame) if isinstance(frame, str) else self.socket.send_json(frame))

    async def warn(self) -> None:
        """Announce a refresh. Envelopes keep coming until it happens."""
        await self.say({"type": "disconnect", "reason": "warning"})

    async def disconnect(self, reason: str = "refresh_requested") -> None:
        await self.say({"type": "disconnect", "reason": reason})
        await self.socket.close()

    async def evict(self) -> None:
        """What the oldest connection gets when there is one too many. Slack documents the limit, not this."""
        await self.disconnect("too_many_websockets")

    def drop(self) -> None:
        """Cut the connection without a word."""
        if self.request.transport:
            self.request.transport.abort()


class Sockets:
    def __init__(self, workspace: Workspace, changed: Callable[[], None]) -> None:
        self._workspace, self._changed = workspace, changed
        self._connections: list[Connection] = []
        self._turns = itertools.count()

    @property
    def open(self) -> list[Connection]:
        """Oldest first."""
        return [each for each in self._connections if each.request.transport and not each.socket.closed]

    async def serve(self, request: web.Request) -> web.StreamResponse:
        workspace = self._workspace
        issued_at = workspace.tickets.pop(request.query.get("ticket", ""), None)
        if issued_at is None or workspace.now() - issued_at > TICKET_SECONDS:
            return web.Response(status=401, text="invalid_ticket")
        connection = Connection(request, web.WebSocketResponse(autoping=False, timeout=1))
        await connection.socket.prepare(request)
        if not workspace.socket_mode:
            await connection.disconnect("link_disabled")
            return connection.socket
        if len(self.open) >= MOST_CONNECTIONS:
            await self.open[0].evict()
        self._connections.append(connection)
        try:
            await connection.say(self._hello())
            self._changed()
            await self._listen(connection)
        finally:
            self._connections.remove(connection)
            for waiting in connection.awaited.values():
                if not waiting.done():
                    waiting.set_result(None)
            self._changed()
        return connection.socket

    async def deliver(self, envelope: Json, via: Connection | None = None) -> Json | None:
        """The ack, or None once no connection can bring one. Connections take turns unless `via` names one."""
        if not self.open or (via and via not in self.open):
            return None
        connection, key = via or self.open[next(self._turns) % len(self.open)], envelope["envelope_id"]
        waiting = connection.awaited[key] = asyncio.Future[Json | None]()
        connection.envelopes.append(envelope)
        await connection.say(envelope)
        ack = await waiting
        if ack and "payload" in ack and not envelope["accepts_response_payload"]:
            self._workspace.warnings.append(f"envelope {key} takes no response payload; it was ignored")
            return {"envelope_id": key}
        return ack

    def _hello(self) -> Json:
        return {
            "type": "hello",
            "num_connections": len(self.open),
            "connection_info": {"app_id": self._workspace.app_id},
            "debug_info": {"approximate_connection_time": 3600},
        }

    async def _listen(self, connection: Connection) -> None:
        while True:
            message = await connection.socket.receive()
            if message.type in (WSMsgType.CLOSE, WSMsgType.CLOSING, WSMsgType.CLOSED, WSMsgType.ERROR):
                connection.closed_by_app = message.type is WSMsgType.CLOSE
                return
            if connection.silent or message.type is WSMsgType.PONG:
                continue
            if message.type is WSMsgType.PING:
                with suppress(ConnectionError):
                    await connection.socket.pong(message.data)
            else:
                self._take_ack(connection, json_object(message.data) if message.type is WSMsgType.TEXT else None)

    def _take_ack(self, connection: Connection, ack: Json | None) -> None:
        well_formed = ack is not None and isinstance(ack.get("payload", {}), dict)
        waiting = connection.awaited.pop(str(ack.get("envelope_id")), None) if ack and well_formed else None
        if ack is None or waiting is None:
            self._workspace.warnings.append("a frame was not an ack of an envelope that is open on its connection")
            return
        connection.acks.append(ack)
        if not waiting.done():
            waiting.set_result(ack)
        self._changed()


def new_address(workspace: Workspace) -> str:
    ticket = str(uuid.uuid4())
    workspace.tickets[ticket] = workspace.now()
    return f"ws{workspace.base_url.removeprefix('http')}/link/?ticket={ticket}&app_id={workspace.app_id}"


def wrap(payload: Json, retry: int = 0) -> Json:
    """The payload in a new envelope."""
    kind = "slash_commands" if "command" in payload else "interactive"
    envelope = {
        "type": kind,
        "envelope_id": str(uuid.uuid4()),
        "accepts_response_payload": kind == "slash_commands" or payload.get("type") == "view_submission",
        "payload": payload,
    }
    if payload.get("type") == "event_callback":
        envelope |= {"type": "events_api", "retry_attempt": retry, "retry_reason": "timeout" if retry else ""}
    return envelope
