"""Which clients still want a call. MCP has one way to say both "stop" and "I timed out"."""

import asyncio
import re
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from mcp.server import Server, ServerRequestContext
from mcp.types import CancelledNotificationParams
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

STDIO, ANYONE = "stdio", "anyone"
_TIMED_OUT = re.compile(r"timed?[ _-]?out|deadline|-32001", re.IGNORECASE)

Context = ServerRequestContext[Any, Any]


class Request(NamedTuple):
    client: str
    id: str


def client_of(context: Context) -> str:
    """ANYONE where HTTP has no sessions, and so no way to tell one client from another."""
    if context.request is None:
        return STDIO
    if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        return ANYONE
    return f"session {context.request.headers.get('mcp-session-id', '')}"


def request_of(context: Context) -> Request:
    return Request(client_of(context), str(context.request_id))


def on_cancellation(server: Server[Any], tell: Callable[[Request, bool], None]) -> None:
    """`tell` is given the request, and whether its client only timed out."""

    async def handle(context: Context, params: CancelledNotificationParams) -> None:
        tell(Request(client_of(context), str(params.request_id)), bool(_TIMED_OUT.search(params.reason or "")))

    server.add_notification_handler("notifications/cancelled", CancelledNotificationParams, handle)


class Callers:
    """Of one call. A client that was told PENDING counts on it until that client cancels or drops a request."""

    def __init__(self) -> None:
        self._requests: dict[Request, Literal["waiting", "answered", "gone"]] = {}

    @property
    def are_gone(self) -> bool:
        return all(state == "gone" for state in self._requests.values())

    def has_left(self, request: Request) -> bool:
        return self._requests.get(request) == "gone"

    @contextmanager
    def waiting(self, request: Request) -> Iterator[None]:
        others = self._requests.items()
        self._requests = {each: state for each, state in others if each.client != request.client or state == "waiting"}
        self._requests[request] = "waiting"
        try:
            yield
        except asyncio.CancelledError:
            self.leave(request)
            raise
        finally:
            if self._requests.get(request) == "waiting":
                self._requests[request] = "answered"

    def leave(self, request: Request) -> bool:
        """Whether it was one of these, and the last."""
        if request not in self._requests:
            return False
        self._requests[request] = "gone"
        return self.are_gone

    def drop(self, client: str) -> None:
        self._requests |= {each: "gone" for each in self._requests if each.client == client}


class Background:
    """Work that outlives the handler which started it."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
