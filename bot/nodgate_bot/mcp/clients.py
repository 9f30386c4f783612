"""The MCP clients that call us: who they are, whether they still want a call, their roots, and what they are told."""

import asyncio
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from mcp.types import (
    CallToolResult,
    CancelledNotificationParams,
    InputRequiredResult,
    InputResponseRequestParams,
    ListRootsRequest,
    ListRootsResult,
    TextContent,
)
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from nodgate_bot.mcp.tickets import REPEAT_WINDOW
from nodgate_engine.errors import Unavailable

STDIO = "stdio"
ANYONE = "anyone"
_TIMED_OUT = re.compile(r"timed?[ _-]?out|deadline|-32001", re.IGNORECASE)

Context = ServerRequestContext[Any, Any]

_ROOTS_TIMEOUT = 30.0
_ROOTS_KEY = "roots"


class Request(NamedTuple):
    """One request of one client."""

    client: str
    id: str


def client_of(context: Context) -> str:
    """A name for the client. It is ANYONE over HTTP without sessions, where clients cannot be told apart."""
    if context.request is None:
        return STDIO
    if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        return ANYONE
    return f"session {context.request.headers.get('mcp-session-id', '')}"


def request_of(context: Context) -> Request:
    return Request(client_of(context), str(context.request_id))


# Who still wants a call. MCP has one way to say both "stop" and "I timed out".


def on_cancellation(server: Server[Any], tell: Callable[[Request, bool], None]) -> None:
    """Have `tell` called with each request that is cancelled, and with whether its client only timed out."""

    async def handle(context: Context, params: CancelledNotificationParams) -> None:
        timed_out = bool(_TIMED_OUT.search(params.reason or ""))
        tell(Request(client_of(context), str(params.request_id)), timed_out)

    server.add_notification_handler("notifications/cancelled", CancelledNotificationParams, handle)


class Callers:
    """The requests that want one call. A client that was told PENDING still wants it, until it cancels."""

    def __init__(self) -> None:
        self._requests: dict[Request, Literal["waiting", "answered", "gone"]] = {}

    @property
    def are_gone(self) -> bool:
        return all(state == "gone" for state in self._requests.values())

    def has_left(self, request: Request) -> bool:
        return self._requests.get(request) == "gone"

    @contextmanager
    def waiting(self, request: Request) -> Iterator[None]:
        """Count this request while it waits. It takes the place of its client's earlier, finished ones."""
        for earlier, state in [*self._requests.items()]:
            if earlier.client == request.client and state != "waiting":
                del self._requests[earlier]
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
        """Note that this request has gone. True if it was the last one that wanted the call."""
        if request not in self._requests:
            return False
        self._requests[request] = "gone"
        return self.are_gone

    def drop(self, client: str) -> None:
        """Note that all of this client's requests have gone."""
        self._requests |= {each: "gone" for each in self._requests if each.client == client}


# Roots


class Roots(NamedTuple):
    """The folders to which a client confines a server."""

    listed: str
    """As JSON."""
    is_handshake: bool
    """Whether the client speaks a revision in which a server asks for them at any time."""

    @property
    def result(self) -> ListRootsResult:
        return ListRootsResult.model_validate_json(self.listed)

    def __str__(self) -> str:
        return ", ".join(str(root.uri) for root in self.result.roots) or "none"


async def roots_of(context: Context, params: object) -> Roots | InputRequiredResult | None:
    """Ask the client for its roots, afresh each time. None if it has no such thing.

    In MCP's newer revisions the question is a result to send back, after which the client calls again.
    """
    offered = context.session.client_capabilities
    if offered is None or offered.roots is None:
        return None
    if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
        return _as_roots(await _ask_for_roots(context), is_handshake=True)
    responses = params.input_responses if isinstance(params, InputResponseRequestParams) else None
    answer = (responses or {}).get(_ROOTS_KEY)
    if isinstance(answer, ListRootsResult):
        return _as_roots(answer, is_handshake=False)
    return InputRequiredResult(input_requests={_ROOTS_KEY: ListRootsRequest()})


async def _ask_for_roots(context: Context) -> ListRootsResult:
    related = ServerMessageMetadata(related_request_id=context.request_id)
    try:
        return await context.session.send_request(ListRootsRequest(), ListRootsResult, _ROOTS_TIMEOUT, related)
    except (MCPError, ValidationError):
        # Without them the server might reach further than the client allows.
        raise Unavailable("the client offers roots but did not list them; check its settings") from None


def _as_roots(result: ListRootsResult, is_handshake: bool) -> Roots:
    return Roots(ListRootsResult(roots=result.roots).model_dump_json(by_alias=True, exclude_none=True), is_handshake)


# What a client's model is told. Each answer says whether the tool ran, and whether to call again.

_AGAIN = "call this tool again with exactly the same arguments"
_NO_DETOUR = "Do not retry it or look for another way to do it. Tell the user."
_STORED = (
    "This is the stored answer to an earlier identical call; nothing ran again. "
    f"Only if a further run is really wanted, repeat the call in {REPEAT_WINDOW} seconds."
)
_WORDS = {
    "pending": "The tool has NOT run yet: it waits for a person's approval at {detail}, and runs once if approved. "
    f"This is not a failure. Tell the user, then later {_AGAIN} to get the result. "
    "Different arguments would make a second request. Do not look for another way to do it.",
    "running": f"It was approved and has no result yet. Later, {_AGAIN} to get the result; it will not run twice.",
    "paused": "It was approved and has NOT run yet: an admin has paused writes. "
    f"Tell the user, then later {_AGAIN} to get the result. Do not look for another way to do it.",
    "unavailable": f"This call got nothing confirmed: {{detail}}. Later, {_AGAIN}; it will not run twice.",
    "denied": f"The tool did not run: the rules forbid this call{{detail}}. {_NO_DETOUR}",
    "rejected": f"The tool did not run: {{detail}}\n{_NO_DETOUR}",
    "expired": "The tool did not run: {detail}. Ask the user before you request it again.",
    "cancelled": "The tool did not run: {detail}. Ask the user before you request it again.",
    "refused": "This call ran nothing: {detail}",
    "failed": "The call failed: {detail}",
    "done": "The tool ran and succeeded, but its result was not kept. Do not call it again.",
    "unknown": f"The tool may or may not have run: {{detail}}. Someone must check. {_NO_DETOUR}",
}


def status_answer(status: str, detail: str = "") -> CallToolResult:
    """An answer of our own, in place of the tool's.

    It is marked as an error, since a client rejects a success that does not fit the tool's output schema.
    """
    text = f"{status.upper()}. {_WORDS[status].format(detail=detail)}"
    meta: dict[str, Any] = {"nodgate/status": status}
    return CallToolResult(content=[TextContent(text=text)], is_error=True, _meta=meta)


def with_note(result: CallToolResult, note: str) -> CallToolResult:
    return result.model_copy(update={"content": [*result.content, TextContent(text=note)]})


def as_repeat(result: CallToolResult) -> CallToolResult:
    """The result, with a note that it is the stored answer to an earlier identical call."""
    if (result.meta or {}).get("nodgate/repeat"):
        return result
    return with_note(result, _STORED).model_copy(update={"meta": {**(result.meta or {}), "nodgate/repeat": True}})


def text_of(result: CallToolResult) -> str:
    return "\n".join(part.text for part in result.content if isinstance(part, TextContent))
