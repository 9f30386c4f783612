"""Streamable HTTP for the handshake revisions. Only a client with roots needs a session that the server keeps."""

import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp.server import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import Message, Receive, Scope, Send

_HEADER = "mcp-session-id"
_NAME_ONLY = "client-"
_LARGEST_HANDSHAKE = 2**20


class Sessions:
    """Any other client gets just a name, which tells its cancellations from others' and outlasts a restart."""

    def __init__(self, server: Server[Any], security: TransportSecuritySettings) -> None:
        self._stateless = server.streamable_http_app(transport_security=security, stateless_http=True)
        self._stateful = server.streamable_http_app(transport_security=security)
        self._uses_roots = server.get_notification_handler("notifications/roots/list_changed") is not None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await Starlette(lifespan=self._running)(scope, receive, send)
        if session := Headers(scope=scope).get(_HEADER):
            return await (self._stateless if session.startswith(_NAME_ONLY) else self._stateful)(scope, receive, send)
        body, receive = await _peek(receive)
        match _parsed(body):
            case {"method": "initialize", "params": {"capabilities": {"roots": {}}}} if self._uses_roots:
                return await self._stateful(scope, receive, send)
            case {"method": "initialize"}:
                send = _naming(send)
        return await self._stateless(scope, receive, send)

    @asynccontextmanager
    async def _running(self, app: Starlette) -> AsyncIterator[None]:
        async with self._stateless.router.lifespan_context(app), self._stateful.router.lifespan_context(app):
            yield


async def _peek(receive: Receive) -> tuple[bytes, Receive]:
    read, body = [], b""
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


def _naming(send: Send) -> Send:
    async def with_a_name(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message)[_HEADER] = _NAME_ONLY + secrets.token_hex(16)
        await send(message)

    return with_a_name
