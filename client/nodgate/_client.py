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
from nodgate._network import proxy_for, setup_fault, through_proxy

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

        from yarl import URL

        address = self._address(send)
        try:
            if proxy_for(URL(address)):
                return self._send_on_a_thread(send)
            # With no handler of errors or redirects, so that the key goes to this address alone.
            opener = request.OpenerDirector()
            for handler in (request.HTTPHandler(), request.HTTPSHandler()):
                opener.add_handler(handler)
            with _opened(send.body) as body:
                message = request.Request(address, body, self._headers(send) | _length(body), method=send.method)  # noqa: S310
                with opener.open(message, timeout=send.timeout) as response:
                    return _parse_answer(send, response.status, response.read())
        except (OSError, http.client.HTTPException) as error:
            return _failure(error)

    def _send_on_a_thread(self, send: Send) -> Answer:
        """For a proxy, since urllib would speak to an https:// one without TLS. The caller may have a loop running."""
        import asyncio
        from concurrent.futures import Future
        from threading import Thread

        answer = Future[Answer]()

        def run() -> None:
            try:
                answer.set_result(asyncio.run(self._send_async(send)))
            except BaseException as error:  # noqa: BLE001 - the caller raises it
                answer.set_exception(error)

        Thread(target=run, daemon=True).start()  # unlike a pool's thread, it does not hold up an exit after Ctrl-C
        return answer.result()

    async def _send_async(self, send: Send) -> Answer:
        import aiohttp

        address = self._address(send)
        headers = self._headers(send)
        timeout = aiohttp.ClientTimeout(send.timeout)
        try:
            with _opened(send.body) as body:
                async with (
                    aiohttp.ClientSession(timeout=timeout, middlewares=[through_proxy]) as session,
                    session.request(
                        send.method, address, data=body, headers=headers, allow_redirects=False
                    ) as response,
                ):
                    return _parse_answer(send, response.status, await response.read())
        except (OSError, aiohttp.ClientError) as error:
            return _failure(error)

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


def _failure(error: Exception) -> Answer:
    return Answer(0, {"message": setup_fault(error) or str(error) or type(error).__name__})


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
