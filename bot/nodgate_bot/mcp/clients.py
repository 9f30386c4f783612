"""The MCP clients that call us: who they are, whether they still want a call, and their roots."""

import asyncio
import re
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from mcp.types import (
    CancelledNotificationParams,
    InputRequiredResult,
    InputResponseRequestParams,
    ListRootsRequest,
    ListRootsResult,
)
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from nodgate_engine.errors import Unavailable

STDIO, ANYONE = "stdio", "anyone"
_TIMED_OUT = re.compile(r"timed?[ _-]?out|deadline|-32001", re.IGNORECASE)

Context = ServerRequestContext[Any, Any]

_ANSWER_WITHIN = 30.0
_KEY = "roots"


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


class Roots(NamedTuple):
    listed: str
    """As JSON."""
    is_handshake: bool
    """Whether the client speaks a revision in which a server asks for them at any time."""

    @property
    def result(self) -> ListRootsResult:
        return ListRootsResult.model_validate_json(self.listed)

    def __str__(self) -> str:
        return ", ".join(str(root.uri) for root in self.result.roots) or "none"


def has_roots(context: Context) -> bool:
    offered = context.session.client_capabilities
    return offered is not None and offered.roots is not None


async def roots_of(context: Context, params: object) -> Roots | InputRequiredResult | None:
    """Asked afresh each time. In the newer revisions the question is a result, and the client calls again."""
    if not has_roots(context):
        return None
    if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
        return _as_roots(await _ask(context), is_handshake=True)
    responses = params.input_responses if isinstance(params, InputResponseRequestParams) else None
    if isinstance(answer := (responses or {}).get(_KEY), ListRootsResult):
        return _as_roots(answer, is_handshake=False)
    return InputRequiredResult(input_requests={_KEY: ListRootsRequest()})


async def _ask(context: Context) -> ListRootsResult:
    related = ServerMessageMetadata(related_request_id=context.request_id)
    try:
        return await context.session.send_request(ListRootsRequest(), ListRootsResult, _ANSWER_WITHIN, related)
    except (MCPError, ValidationError):
        # Without them the server might reach further than the client allows.
        raise Unavailable("the client offers roots but did not list them; check its settings") from None


def _as_roots(result: ListRootsResult, is_handshake: bool) -> Roots:
    return Roots(ListRootsResult(roots=result.roots).model_dump_json(by_alias=True, exclude_none=True), is_handshake)
