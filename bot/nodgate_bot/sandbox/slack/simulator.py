"""Slack on a socket: its HTTP endpoints, Socket Mode, and people acting on the app."""

import asyncio
import hashlib
import hmac
import itertools
import json
import secrets
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlencode

from aiohttp import WSMsgType, web
from yarl import URL

from nodgate_bot.sandbox.server import Json, Reply, Server, json_object
from nodgate_bot.sandbox.slack import interactions, messages, web_api
from nodgate_bot.sandbox.slack.wire import SlackError
from nodgate_bot.sandbox.slack.workspace import Message, ResponseUrl, View, Workspace

ACK_SECONDS = 3
EVENT_RETRIES = 3
WEBHOOK_SECRET = "sandbox-webhook-secret"  # noqa: S105

MOST_CONNECTIONS = 10
TICKET_SECONDS = 30


@dataclass(eq=False)
class Connection:
    """One of the app's Socket Mode connections."""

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


class SlackSimulator(Server, Workspace):
    """A workspace that tests and the demo can act in.

    Besides the Web API's methods, `faults` and `calls` know "webhook", "response_url" and "upload".
    """

    def __init__(self, now: Callable[[], float] = time.time, *, rate_limits: bool = True) -> None:
        super().__init__(now, rate_limits)
        self.request_url: str | None = None
        self.socket_mode = False
        self._sockets = _SocketMode(self, self._changed)

    async def __aexit__(self, *exception: object) -> None:
        for connection in self.connections:
            connection.drop()
        await super().__aexit__(*exception)

    @property
    def connections(self) -> list[Connection]:
        """The app's open Socket Mode connections, oldest first."""
        return self._sockets.open

    @property
    def api_url(self) -> str:
        return f"{self.base_url}/api/"

    def webhook_url(self, channel: str) -> str:
        return f"{self.base_url}/services/{channel}/{WEBHOOK_SECRET}"

    async def tap(
        self,
        user: str,
        surface: Message | View,
        action_id: str,
        *,
        value: str | None = None,
        stale: bool = False,
    ) -> Reply:
        """Press a button, and confirm if it asks.

        `value` picks among buttons that share the id, or replaces the value if none has it.
        `stale` also finds buttons that an edit has removed, as on a screen that has not refreshed.
        """
        return await self.send(self.tap_payload(user, surface, action_id, value=value, stale=stale))

    async def submit(self, user: str, values: Mapping[str, Any] | None = None) -> Reply:
        """Fill in the open modal by block id and submit it."""
        view = self._open_modal(user)
        payload = interactions.view_submission(self, view, values or {})
        view.errors = {}
        reply = await self.send(payload)
        interactions.apply_submission_reply(self, view, reply)
        self._changed()
        return reply

    async def open_home(self, user: str, *, deliveries: int = 1) -> Reply:
        """Send the event, with Slack's retries but not its pauses. `deliveries` forces repeats."""
        event = interactions.home_opened(self, user)
        replies = [await self.send(event)]
        while len(replies) < deliveries or (len(replies) <= EVENT_RETRIES and _wants_retry(replies[-1])):
            if self.socket_mode:
                replies.append(await self.send_envelope(wrap(event, retry=len(replies))))
                continue
            retry = {"X-Slack-Retry-Num": str(len(replies)), "X-Slack-Retry-Reason": _retry_reason(replies[-1])}
            replies.append(await self.send(event, headers=retry))
        return replace(replies[-1], earlier=tuple(replies[:-1]))

    async def command(self, user: str, command: str, text: str = "", *, channel: str | None = None) -> Reply:
        """Type a slash command, by default in the app's direct messages."""
        if self.users[user].team != self.team_id or "commands" not in self.scopes:
            raise LookupError(f"Slack does not offer {command} to {user}")
        target = ResponseUrl(user, channel or self.direct_channel(user).id, None, self.now())
        reply = await self.send(interactions.slash_command(self, target, command, text))
        if reply.ok and reply.body:
            try:
                messages.respond(self, target, reply.json or {"text": reply.body})
            except SlackError as error:
                self.warnings.append(f"invalid reply to {command}: {error.answer().body}")
            self._changed()
        return reply

    async def verify_url(self) -> bool:
        challenge = secrets.token_hex(16)
        reply = await self.send({"type": "url_verification", "challenge": challenge, "token": "obsolete"})
        return reply.ok and challenge in (reply.body, reply.json.get("challenge"))

    def tap_payload(
        self,
        user: str,
        surface: Message | View,
        action_id: str,
        *,
        value: str | None = None,
        stale: bool = False,
    ) -> Json:
        return interactions.block_action(self, user, surface, action_id, value, stale)

    def submit_payload(self, user: str, values: Mapping[str, Any] | None = None) -> Json:
        return interactions.view_submission(self, self._open_modal(user), values or {})

    async def send(
        self,
        payload: Json | str | bytes,
        *,
        secret: str | None = None,
        timestamp: float | str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Deliver a payload once: in an envelope in Socket Mode, or else signed. A raw body can only be signed."""
        if self.socket_mode:
            if not isinstance(payload, dict) or (secret, timestamp, headers) != (None, None, None):
                raise ValueError("Socket Mode has no raw bodies, signatures or headers")
            return await self.send_envelope(wrap(payload))
        if self.request_url is None:
            raise RuntimeError("Set request_url to the app's address first")
        body = _encode(payload)
        moment = self.now() if timestamp is None else timestamp
        stamp = moment if isinstance(moment, str) else str(int(moment))
        signed = {
            "Content-Type": "application/json" if body.startswith(b"{") else "application/x-www-form-urlencoded",
            "X-Slack-Request-Timestamp": stamp,
            "X-Slack-Signature": signature(self.signing_secret if secret is None else secret, stamp, body),
            **(headers or {}),
        }
        reply = await self._call_app("POST", URL(self.request_url), ACK_SECONDS, body, signed)
        self._changed()
        return reply

    async def send_envelope(self, envelope: Json, *, via: Connection | None = None) -> Reply:
        """An ack reads as status 200, with its payload for a body. An envelope can be sent again."""
        started = self.now()
        try:
            async with asyncio.timeout(self.patience or ACK_SECONDS):
                ack = await self._sockets.deliver(envelope, via)
        except TimeoutError:
            return Reply(0, "", in_time=False, timed_out=True)
        if ack is None:
            return Reply(0, "", in_time=False)
        late = self.now() - started > ACK_SECONDS
        return Reply(200, json.dumps(ack["payload"]) if "payload" in ack else "", in_time=not late, timed_out=late)

    def _open_modal(self, user: str) -> View:
        view = self.modal(user)
        if view is None:
            raise LookupError(f"{user} has no modal open")
        return view

    def _routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", "/api/{method}", self._on_api),
            web.get("/link/", self._sockets.serve),
            web.post("/services/{channel}/{secret}", self._on_webhook),
            web.post("/actions/{key}", self._on_response_url),
            web.post("/upload/{file}", self._on_upload),
        ]

    async def _on_api(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        raw = await request.read()
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        body: Json | None
        if raw and request.content_type == "application/json":
            body = json_object(raw)
        else:
            body = dict(parse_qsl(raw.decode(errors="replace"), keep_blank_values=True))
            token = body.pop("token", token)
        arguments = None if body is None else {**request.query, **body}
        process = partial(web_api.call, self, method, token, arguments)
        if method == "apps.connections.open":
            process = partial(web_api.open_connection, self, request.method, request.headers.get("Authorization", ""))
        return await self._serve(request, method, arguments or {}, process, lambda code: SlackError(code).answer())

    async def _on_webhook(self, request: web.Request) -> web.Response:
        channel = request.match_info["channel"] if request.match_info["secret"] == WEBHOOK_SECRET else None
        body = json_object(await request.read())
        process = partial(messages.post_to_webhook, self, channel, body)
        return await self._serve(request, "webhook", body or {}, process, messages.refusal)

    async def _on_response_url(self, request: web.Request) -> web.Response:
        body = json_object(await request.read())
        process = partial(messages.post_to_response_url, self, request.match_info["key"], body)
        return await self._serve(request, "response_url", body or {}, process, messages.refusal)

    async def _on_upload(self, request: web.Request) -> web.Response:
        file_id = request.match_info["file"]
        process = partial(web_api.receive_upload, self, file_id, await request.read())
        return await self._serve(request, "upload", {"file_id": file_id}, process, messages.refusal)


class _SocketMode:
    """The app's connections, and the envelopes that go down them."""

    def __init__(self, workspace: Workspace, changed: Callable[[], None]) -> None:
        self._workspace = workspace
        self._changed = changed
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
        connection = via or self.open[next(self._turns) % len(self.open)]
        key = envelope["envelope_id"]
        waiting = asyncio.Future[Json | None]()
        connection.awaited[key] = waiting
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


def wrap(payload: Json, retry: int = 0) -> Json:
    """Put a payload in a new Socket Mode envelope."""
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


def signature(secret: str, timestamp: str, body: bytes) -> str:
    return "v0=" + hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256).hexdigest()


def _encode(payload: Json | str | bytes) -> bytes:
    if isinstance(payload, bytes):
        return payload
    if isinstance(payload, str):
        return payload.encode()
    if payload.get("type") in ("event_callback", "url_verification"):
        return json.dumps(payload).encode()
    is_flat_form = "command" in payload or "ssl_check" in payload
    return urlencode(payload if is_flat_form else {"payload": json.dumps(payload)}).encode()


def _wants_retry(reply: Reply) -> bool:
    if not reply.in_time:
        return True
    return not 200 <= reply.status < 300 and reply.headers.get("x-slack-no-retry") != "1"


def _retry_reason(reply: Reply) -> str:
    if reply.timed_out or reply.ok:
        return "http_timeout"
    return "http_error" if reply.status else "connection_failed"
