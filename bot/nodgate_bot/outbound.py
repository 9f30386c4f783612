"""The HTTP client session for everything that the gateway sends."""

from urllib.request import getproxies

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from aiohttp.connector import Connection

from nodgate._client import is_this_machine
from nodgate_engine.operations import send
from nodgate_engine.values import dump_json


class ConnectionLost(aiohttp.ClientError):
    """The request may or may not have arrived."""


class _TooLate(aiohttp.ConnectionTimeoutError):
    """Like any failure to connect in time, it means that no byte has left."""

    strerror = "the gateway was held up until it was too late to send"


class _Request(aiohttp.ClientRequest):
    """Checks the job's deadline once the connection stands, with no wait between that and the first byte."""

    async def send(self, conn: Connection) -> aiohttp.ClientResponse:
        if send.deadline_has_passed():
            raise _TooLate
        return await super().send(conn)

    async def write_bytes(
        self, writer: AbstractStreamWriter, conn: Connection, content_length: int | None = None
    ) -> None:
        # The headers wait for the body, which is written by a task of its own.
        if send.deadline_has_passed() and conn.protocol is not None:
            conn.protocol.set_exception(_TooLate())
        else:
            await super().write_bytes(writer, conn, content_length)


async def _never_resend(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    # Left to itself, aiohttp sends a PUT or DELETE again when the connection drops.
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise ConnectionLost(type(error).__name__) from None


async def _loopback_direct(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    if is_this_machine(request.url.host):
        request.proxy = None
    return await send(request)


def new_session(*, direct: bool = False) -> aiohttp.ClientSession:
    proxied = not direct and bool(getproxies().keys() & {"http", "https"})
    return aiohttp.ClientSession(
        # A connection that the other side is just closing makes a write's outcome unknown, so none idles long.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=1),
        request_class=_Request,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=15),
        json_serialize=dump_json,
        middlewares=[_never_resend, _loopback_direct] if proxied else [_never_resend],
        trust_env=proxied,
        headers={"User-Agent": "nodgate"},
    )
