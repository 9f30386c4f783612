"""Outbound HTTP: the session for everything that the gateway sends, and a request that is sent exactly once."""

import io
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any
from urllib.request import getproxies

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from aiohttp.connector import Connection
from yarl import URL

from nodgate._network import setup_fault, through_proxy
from nodgate_engine import bulk, large_json, long_work
from nodgate_engine.calls import Reply, Verdict
from nodgate_engine.expressions.rendering import MASK, REDACTED
from nodgate_engine.records import deadline_has_passed
from nodgate_engine.values import dump_json

MAX_RESPONSE_BYTES = 10 * 1024 * 1024
_LARGEST_AT_ONCE = 1024 * 1024
_QUICK_TO_READ = 64 * 1024
_LONGEST_CONNECT = 10.0
_NOT_APPLIED = (408, 429, 503)
_REDIRECT_AFTER_WORK = (302, 303)

Redact = Callable[[Any], Any]
"""Masks the configuration's secrets in text or parsed JSON."""


def new_session(*, direct: bool = False) -> aiohttp.ClientSession:
    """It uses the environment's proxy, unless `direct` is set or the host is this machine."""
    proxied = not direct and bool(getproxies().keys() & {"http", "https", "ws", "wss"})
    # A connection that the other side is just closing makes a write's outcome unknown, so none idles long.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=1)
    return session_on(connector, [through_proxy] if proxied else [])


def session_on(
    connector: aiohttp.BaseConnector, middlewares: Sequence[aiohttp.ClientMiddlewareType]
) -> aiohttp.ClientSession:
    """The same session, for a caller that decides where its connections go."""
    return aiohttp.ClientSession(
        connector=connector,
        request_class=_Request,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=15),
        json_serialize=dump_json,
        middlewares=[_never_resend, *middlewares],
        headers={"User-Agent": "nodgate"},
    )


class ConnectionLost(aiohttp.ClientError):
    """The request may or may not have arrived."""


class _TooLate(aiohttp.ConnectionTimeoutError):
    """Like any failure to connect in time, it means that no byte has left."""

    strerror = "the gateway was held up until it was too late to send"


class _Request(aiohttp.ClientRequest):
    """Checks the job's deadline once the connection stands, with no wait between that and the first byte."""

    async def send(self, conn: Connection) -> aiohttp.ClientResponse:
        if deadline_has_passed():
            raise _TooLate
        return await super().send(conn)

    async def write_bytes(
        self, writer: AbstractStreamWriter, conn: Connection, content_length: int | None = None
    ) -> None:
        # The headers wait for the body, which is written by a task of its own.
        if deadline_has_passed() and conn.protocol is not None:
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


def payload_of(body: bytes | None) -> io.BytesIO | bytes | None:
    """A large body is written in pieces, so that other work gets its turn."""
    return io.BytesIO(body) if body and len(body) > _LARGEST_AT_ONCE else body


async def send_once(
    session: aiohttp.ClientSession,
    method: str,
    url: URL,
    headers: Mapping[str, str],
    body: bytes | None,
    *,
    timeout: float,
    is_write: bool,
    redact: Redact,
    now: float,
) -> Reply:
    """Never raises. The verdict says what is known: applied, certainly not applied, refused, or unknown."""
    # Connecting gives up first, so that a request which never left is known not to have been applied.
    limits = aiohttp.ClientTimeout(total=timeout, connect=min(_LONGEST_CONNECT, timeout * 0.8), ceil_threshold=1e9)
    payload = payload_of(body)
    try:
        async with session.request(
            method, url, headers=headers, data=payload, timeout=limits, allow_redirects=False
        ) as response:
            content = await read_limited(response)
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        reason = "TLS failed" if isinstance(error, aiohttp.ClientSSLError) else getattr(error, "strerror", None)
        reason = setup_fault(error) or reason or "timed out"
        return Reply(verdict="not-applied", problem=f"could not connect to {url.host}: {reason}")
    except aiohttp.ClientHttpProxyError as error:
        return Reply(verdict="not-applied", problem=f"the proxy would not connect to {url.host}: [{error.status}]")
    except aiohttp.InvalidURL:
        return Reply(verdict="refused", problem=f"`{url.host}` is not a usable host; correct the address")
    except TimeoutError:
        return Reply(verdict="unknown", problem=f"{url.host} did not answer in {timeout:g} s", timed_out=True)
    except (aiohttp.ClientError, OSError, ValueError):
        return Reply(verdict="unknown", problem=f"the connection to {url.host} broke before a whole answer came")

    read = partial(_reply, response, content, is_write=is_write, redact=redact, now=now)
    return read() if len(content) <= _QUICK_TO_READ else await long_work.in_background(read)


def _reply(
    response: aiohttp.ClientResponse, content: bytearray, *, is_write: bool, redact: Redact, now: float
) -> Reply:
    verdict = _verdict(response.status, is_write=is_write)
    problem = "" if verdict in ("succeeded", "accepted") else f"[{response.status}] {_clean(response.reason or '')}"
    if 300 <= response.status < 400:
        problem += "; redirects are not followed, so use the final address"
    try:
        data = _data(content, response)
        if len(content) > bulk.LEAST:
            data = bulk.marked(data)
    except ValueError as unreadable:
        data = None
        if not is_write:  # a write has happened or not, whatever becomes of its answer
            verdict = "refused"
            problem = str(unreadable)
    answer = {
        "status": response.status,
        "statusText": _clean(response.reason or ""),
        "headers": {
            _clean(name): _clean(value) for name, value in response.headers.items() if name.lower() != "set-cookie"
        },
        "data": data,
    }
    retry_after = _retry_after(response.headers.get("Retry-After", ""), now)
    return Reply(verdict=verdict, response=_redacted(answer, redact), problem=redact(problem), retry_after=retry_after)


def _redacted(answer: dict[str, Any], redact: Redact) -> dict[str, Any]:
    """An answer that holds the mask's text also says whether we put it there, as the other system's stays usable."""
    clean = redact(answer)
    if clean is not answer:
        clean["data"] = bulk.marked(clean["data"])
    said = {REDACTED: clean != answer} if MASK in dump_json(clean) else {}
    return {**clean, "headers": {name.lower(): value for name, value in clean["headers"].items()}, **said}


def _verdict(status: int, *, is_write: bool) -> Verdict:
    if 200 <= status < 300:
        return "accepted" if status == 202 else "succeeded"
    if status in _NOT_APPLIED:
        return "not-applied"
    if status >= 500 or (is_write and status in _REDIRECT_AFTER_WORK):
        return "unknown"
    return "refused"


async def read_limited(response: aiohttp.ClientResponse) -> bytearray:
    """Stops once past the limit."""
    content = bytearray()
    while len(content) <= MAX_RESPONSE_BYTES and (chunk := await response.content.readany()):
        content += chunk
    return content


def _clean(text: str) -> str:
    return text.encode(errors="replace").decode()  # aiohttp keeps stray bytes as surrogates, which JSON cannot hold


def _data(content: bytearray, response: aiohttp.ClientResponse) -> Any:
    if len(content) > MAX_RESPONSE_BYTES:
        raise ValueError("the answer is over the limit of 10 MiB")
    try:
        text = content.decode(response.charset or "utf-8", errors="replace").removeprefix("\ufeff")
    except LookupError:
        raise ValueError("the answer names an unknown character set") from None
    text = text if text.isascii() else _clean(text)
    if "json" in response.content_type or text.lstrip()[:1] in ("{", "["):
        with suppress(ValueError):
            return large_json.parse(text)
    return text


def _retry_after(header: str, now: float) -> float | None:
    try:
        return float(int(header)) if header.isdecimal() else parsedate_to_datetime(header).timestamp() - now
    except (ValueError, OverflowError):
        return None
