"""The Client: it sends requests to the gateway, from plain or async code. `_protocol` decides what to send.

Libraries are imported where they are used, so that `import nodgate` stays quick.
"""

import json
import os
import time
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, BinaryIO, NamedTuple, TypeVar

from nodgate._attachments import Attachment
from nodgate._errors import Refused

T = TypeVar("T")

_DEFAULT_URL = "http://127.0.0.1:8080"


class Send(NamedTuple):
    """One HTTP request to the gateway."""

    method: str
    path: str
    body: bytes | Attachment | None
    headers: dict[str, str]
    timeout: float


class Answer(NamedTuple):
    """The gateway's reply to one request."""

    status: int
    """0 if none came."""
    body: dict[str, Any]


Exchange = Generator[Send | float, Answer, T]
"""A generator that yields a request to send or seconds to sleep, and is sent each answer.

It does no I/O itself, so the same one serves plain and async callers.
"""

_NO_ANSWER = Answer(0, {})


class Client:
    """Where the gateway is. Left out, `url` and `key` are read from NODGATE_URL and NODGATE_KEY at each call.

    `patience` is how many seconds the gateway may stay unreachable, as in a restart, before Unreachable is raised.
    """

    def __init__(self, url: str | None = None, key: str | None = None, *, patience: float = 30.0) -> None:
        self._url = url
        self._key = key
        self.patience = patience

    @property
    def url(self) -> str:
        return (self._url or os.environ.get("NODGATE_URL") or _DEFAULT_URL).strip().rstrip("/")

    def _routed(self, exchange: Exchange[T]) -> Exchange[T]:
        """The part of an exchange that goes over the network. A FakeApprover answers all of it itself."""
        return exchange

    def _run(self, exchange: Exchange[T]) -> T:
        """Carry out an exchange, and return its result."""
        exchange = self._routed(exchange)
        try:
            step = next(exchange)
            while True:
                if isinstance(step, Send):
                    answer = self._send(step)
                else:
                    time.sleep(step)
                    answer = _NO_ANSWER
                step = exchange.send(answer)
        except StopIteration as done:
            result: T = done.value
            return result

    async def _run_async(self, exchange: Exchange[T]) -> T:
        import asyncio

        exchange = self._routed(exchange)
        try:
            step = next(exchange)
            while True:
                if isinstance(step, Send):
                    answer = await self._send_async(step)
                else:
                    await asyncio.sleep(step)
                    answer = _NO_ANSWER
                step = exchange.send(answer)
        except StopIteration as done:
            result: T = done.value
            return result

    def _send(self, send: Send) -> Answer:
        import http.client
        from urllib import request
        from urllib.parse import urlsplit

        # With no handler of errors or redirects, so that the key goes to this address alone.
        opener = request.OpenerDirector()
        address = self._address(send)
        proxies = request.ProxyHandler({} if is_this_machine(urlsplit(address).hostname) else None)
        for handler in (proxies, request.HTTPHandler(), request.HTTPSHandler()):
            opener.add_handler(handler)
        try:
            with _opened(send.body) as body:
                message = request.Request(address, body, self._headers(send) | _length(body), method=send.method)  # noqa: S310
                with opener.open(message, timeout=send.timeout) as response:
                    return _parse_answer(send, response.status, response.read())
        except (OSError, http.client.HTTPException) as error:
            return Answer(0, {"message": str(error) or type(error).__name__})

    async def _send_async(self, send: Send) -> Answer:
        from urllib.request import getproxies, proxy_bypass

        import aiohttp
        from yarl import URL

        address = URL(self._address(send))
        headers = self._headers(send)
        # Not `trust_env`, with which a login in .netrc clashes with the key.
        is_direct = is_this_machine(address.host) or proxy_bypass(address.authority)
        proxy = None if is_direct else getproxies().get(address.scheme)
        try:
            with _opened(send.body) as body:
                async with (
                    aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(send.timeout), proxy=proxy) as session,
                    session.request(
                        send.method, address, data=body, headers=headers, allow_redirects=False
                    ) as response,
                ):
                    return _parse_answer(send, response.status, await response.read())
        except (OSError, aiohttp.ClientError) as error:
            return Answer(0, {"message": str(error) or type(error).__name__})

    def _address(self, send: Send) -> str:
        from yarl import URL

        try:
            base = URL(self.url)
        except ValueError:
            base = URL()
        if base.scheme not in ("http", "https") or not base.host or base.user:
            raise Refused("the gateway's address is not usable; set NODGATE_URL to one such as https://gate.example")
        return str(base).rstrip("/") + send.path

    def _headers(self, send: Send) -> dict[str, str]:
        key = (self._key or os.environ.get("NODGATE_KEY", "")).strip()
        if not key or not key.isascii() or not key.isprintable():
            raise Refused("there is no usable API key; set NODGATE_KEY to a key from `api_keys` with the scope `run`")
        return {"Authorization": f"Bearer {key}", "Content-Type": "application/json", **send.headers}


def is_this_machine(host: str | None) -> bool:
    """Whether the host is loopback, in any spelling.

    Such a host must be reached directly: a proxy would take it to mean its own machine, and would see the key.
    """
    import ipaddress
    import socket

    name = (host or "").lower().rstrip(".")
    try:
        # Unlike `ipaddress`, `inet_aton` reads short forms such as 127.1, as a connection does.
        address = ipaddress.ip_address(name if ":" in name else socket.inet_aton(name))
    except (OSError, ValueError):
        return name.rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _opened(body: bytes | Attachment | None) -> AbstractContextManager[bytes | BinaryIO | None]:
    """Each try reads a file afresh."""
    return body.open() if isinstance(body, Attachment) else nullcontext(body)


def _length(body: bytes | BinaryIO | None) -> dict[str, str]:
    """urllib would send a file in chunks, which some proxies refuse."""
    if body is None or isinstance(body, bytes):
        return {}
    size = body.seek(0, os.SEEK_END)
    body.seek(0)
    return {"Content-Length": str(size)}


def _parse_answer(send: Send, status: int, raw: bytes) -> Answer:
    if (send.method, status, raw) == ("POST", 200, b""):  # a command with nothing to tell
        return Answer(status, {})
    try:
        body = json.loads(raw)
    except ValueError:
        body = None
    if not isinstance(body, dict):
        return Answer(0, {"message": f"a {status} that is not JSON"})
    return Answer(status, body)
