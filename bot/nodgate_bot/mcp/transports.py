"""Serves over standard input and output, or over streamable HTTP."""

import hmac
import ipaddress
import json
import secrets
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import structlog
import uvicorn
from mcp import stdio_server
from mcp.server import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nodgate_engine.errors import Invalid

_log = structlog.get_logger()

_SHORTEST_TOKEN = 16
_SESSION_HEADER = "mcp-session-id"
_NAME_ONLY_PREFIX = "client-"
_LARGEST_HANDSHAKE = 2**20


@dataclass(frozen=True)
class Http:
    """Where to listen, and who may call. Anything but loopback needs a token."""

    host: str
    port: int
    names: Sequence[str] = ()
    """Other host names that clients use."""
    token: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if not self.token and (self.names or not _is_loopback(self.host)):
            raise Invalid("other machines could call this; set NODGATE_MCP_TOKEN to a bearer token for its clients")
        if self.token and len(self.token) < _SHORTEST_TOKEN:
            raise Invalid(f"NODGATE_MCP_TOKEN is too short; use {_SHORTEST_TOKEN} random characters or more")

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            raise Invalid(f"cannot listen: {error.strerror}; choose another --host or --port") from None

    def web_server(self, server: Server[Any]) -> uvicorn.Server:
        names = [_in_url(name) for name in ("127.0.0.1", "localhost", "::1", self.host)] + [*self.names]
        hosts = [each for name in names for each in (name, f"{name}:*")]
        origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
        security = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
        app = _SessionRouter(server, security)
        guarded = _require_token(self.token, app) if self.token else app
        return uvicorn.Server(uvicorn.Config(guarded, log_config=None, ws="none", timeout_graceful_shutdown=2))


async def serve(server: Server[Any], http: Http | None) -> None:
    """Serve until stopped: over HTTP if that is given, and otherwise over standard input and output."""
    if http is None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())
        return
    with http.listen() as listener:
        _log.info("listening", url=f"http://{_in_url(http.host)}:{listener.getsockname()[1]}/mcp")
        await http.web_server(server).serve([listener])


def _require_token(token: str, app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")
        has_token = scheme.lower() == b"bearer" and hmac.compare_digest(given, token.encode())
        if has_token or scope["type"] == "lifespan":
            await app(scope, receive, send)
        else:
            refusal = PlainTextResponse("send NODGATE_MCP_TOKEN as a bearer token", 401, {"WWW-Authenticate": "Bearer"})
            await refusal(scope, receive, send)

    return guarded


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


# Sessions over HTTP


class _SessionRouter:
    """Keeps a session only for a client that has roots and speaks a revision of MCP with a handshake.

    Other such clients get just a name, which tells its cancellations from others', and outlasts a restart.
    """

    def __init__(self, server: Server[Any], security: TransportSecuritySettings) -> None:
        self._stateless = server.streamable_http_app(transport_security=security, stateless_http=True)
        self._stateful = server.streamable_http_app(transport_security=security)
        self._uses_roots = server.get_notification_handler("notifications/roots/list_changed") is not None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await Starlette(lifespan=self._running)(scope, receive, send)
        session = Headers(scope=scope).get(_SESSION_HEADER)
        if session:
            app = self._stateless if session.startswith(_NAME_ONLY_PREFIX) else self._stateful
            return await app(scope, receive, send)
        body, receive = await _peek(receive)
        match _parsed(body):
            case {"method": "initialize", "params": {"capabilities": {"roots": {}}}} if self._uses_roots:
                return await self._stateful(scope, receive, send)
            case {"method": "initialize"}:
                send = _send_with_name(send)
        return await self._stateless(scope, receive, send)

    @asynccontextmanager
    async def _running(self, app: Starlette) -> AsyncIterator[None]:
        async with self._stateless.router.lifespan_context(app), self._stateful.router.lifespan_context(app):
            yield


async def _peek(receive: Receive) -> tuple[bytes, Receive]:
    """Read the start of the body, and give a `receive` that yields the whole of it again."""
    read = []
    body = b""
    while len(body) <= _LARGEST_HANDSHAKE:
        read.append(await receive())
        body += read[-1].get("body", b"")
        if not read[-1].get("more_body"):
            break

    async def from_the_start() -> Message:
        return read.pop(0) if read else await receive()

    return body, from_the_start


def _parsed(body: bytes) -> object:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):  # for the SDK to refuse
        return None


def _send_with_name(send: Send) -> Send:
    """A `send` that gives the client a name, in the header of a session."""

    async def with_a_name(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message)[_SESSION_HEADER] = _NAME_ONLY_PREFIX + secrets.token_hex(16)
        await send(message)

    return with_a_name
