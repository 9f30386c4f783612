"""A stand-in for any other system: it keeps what it is sent, and answers as a test tells it to."""

import asyncio
import json
from collections import defaultdict
from dataclasses import dataclass

from aiohttp import web
from aiohttp.test_utils import TestServer
from multidict import CIMultiDict

LOSE_REPLY = "lose the reply"
HANG = "hang until released"


@dataclass
class Received:
    method: str
    url: str
    path: str
    """As on the wire, with the query."""
    headers: CIMultiDict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    def __init__(self):
        self.received = []
        self.release = asyncio.Event()
        self._scripts = defaultdict(list)
        app = web.Application(client_max_size=2**25)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._server = TestServer(app, host="127.0.0.1")

    async def __aenter__(self):
        await self._server.start_server()
        self.url = f"http://127.0.0.1:{self._server.port}"
        return self

    async def __aexit__(self, *_):
        self.release.set()
        await self._server.close()

    def answer(self, path, *replies):
        """Each reply is used once, and the last one for good: a status, a JSON value,
        a tuple of status, JSON value and headers, LOSE_REPLY or HANG."""
        self._scripts[path] = list(replies)

    @property
    def writes(self):
        return [each for each in self.received if each.method != "GET"]

    async def _handle(self, request):
        body = await request.read()
        self.received.append(
            Received(request.method, self.url + request.raw_path, request.raw_path, request.headers, body)
        )
        script = self._scripts[request.path] or [200]
        reply = script.pop(0) if len(script) > 1 else script[0]
        if reply == HANG:
            await self.release.wait()
            reply = 200
        if reply == LOSE_REPLY:
            request.transport.abort()
            reply = 200
        if not isinstance(reply, tuple):
            reply = (reply, {"ok": reply < 300}, {}) if isinstance(reply, int) else (200, reply, {})
        status, value, headers = reply
        return web.json_response(value, status=status, headers=headers)
