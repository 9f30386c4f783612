"""The HTTP client session for everything that the gateway sends."""

from urllib.request import getproxies

import aiohttp

from nodgate_engine.values import dump_json


class ConnectionLost(aiohttp.ClientError):
    """The request may or may not have arrived."""


async def _never_resend(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    # Left to itself, aiohttp sends a PUT or DELETE again when the connection drops.
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise ConnectionLost(type(error).__name__) from None


async def _loopback_direct(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    # A proxy would take these to mean its own machine.
    if request.url.host in ("localhost", "127.0.0.1", "::1"):
        request.proxy = None
    return await send(request)


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # A connection that the other side is just closing makes a write's outcome unknown, so none idles long.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=1),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=15),
        json_serialize=dump_json,
        middlewares=[_never_resend, _loopback_direct],
        trust_env=bool(getproxies().keys() & {"http", "https"}),
        headers={"User-Agent": "nodgate"},
    )
