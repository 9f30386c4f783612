"""The server behind the proxy, and the connections to it."""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, Literal

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.dispatcher import ProgressFnT
from mcp.types import INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult, ListRootsResult, Tool
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from nodgate._network import is_this_machine, setup_fault
from nodgate_bot.mcp.clients import Roots, status_answer
from nodgate_engine.errors import Invalid, Unavailable

Outcome = Literal["succeeded", "failed", "unknown"]

_START_TIMEOUT = 60.0
_WAIT_FOR_ROOTS_REQUEST = 1.0
_WAIT_FOR_ROOTS_TO_APPLY = 0.25
_LARGEST_MESSAGE = 32 * 1024 * 1024

MOST_OVER_HTTP = 8


class Upstream:
    """One connection to the server, opened when it is first needed and again when it breaks."""

    def __init__(self, identity: Sequence[str], target: Callable[[], Any], roots: Roots | None = None) -> None:
        """`target` makes what the SDK's Client connects to."""
        self.identity = list(identity)
        self._target = target
        self._roots = roots
        self.tools: dict[str, Tool] = {}
        self._client: Client | None = None
        self._holder: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()
        self._lock = asyncio.Lock()
        self._is_healthy = False

    def with_roots(self, roots: Roots | None) -> "Upstream":
        """Another connection to the same server, which opens when it is first needed."""
        other = Upstream(self.identity, self._target, roots)
        other.tools = self.tools
        return other

    def with_defaults(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments with the server's declared defaults filled in, so that leaving one out dodges no rule."""
        declared = self.tools[tool].input_schema.get("properties", {}) if tool in self.tools else {}
        defaults = {
            name: each["default"] for name, each in declared.items() if isinstance(each, dict) and "default" in each
        }
        return defaults | arguments

    async def client(self) -> Client:
        if self._client and self._is_healthy:
            return self._client
        return await self.refresh()

    async def refresh(self) -> Client:
        """Read the list of tools, which shows that the server is there. A broken connection is opened anew, once."""
        async with self._lock:
            problem = ""
            tries = 2 if self._client else 1
            for _ in range(tries):
                try:
                    async with asyncio.timeout(_START_TIMEOUT):
                        client = self._client or await self._open()
                        self.tools = {tool.name: tool async for tool in _list_tools(client)}
                except Exception as error:  # noqa: BLE001 - transports raise all kinds
                    problem = _safe_description(error)
                    await self.close()
                else:
                    self._is_healthy = True
                    return client
            raise Unavailable(f"the server behind the proxy does not answer ({problem}); check its command or address")

    async def call(
        self, client: Client, tool: str, arguments: dict[str, Any], timeout: float, progress: ProgressFnT
    ) -> tuple[Outcome, CallToolResult]:
        """Call a tool once, and never again: any failure short of an answer may have come after the effect."""
        try:
            result = await client.call_tool(tool, arguments, timeout, progress)
        except Exception as error:  # noqa: BLE001
            self._is_healthy = False
            if isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
                return "failed", status_answer("failed", error.message)
            return "unknown", status_answer("unknown", f"the server gave no result ({_safe_description(error)})")
        outcome: Outcome = "failed" if result.is_error else "succeeded"
        return outcome, result

    async def read(self, send: Callable[[Client], Awaitable[Any]]) -> Any:
        """Send a request that changes nothing."""
        try:
            return await send(await self.client())
        except Unavailable as error:
            raise MCPError(INTERNAL_ERROR, str(error)) from None
        except Exception:
            self._is_healthy = False
            raise

    async def close(self) -> None:
        holder = self._holder
        self._holder = None
        if holder:
            self._closing.set()
            if self._client is None:  # still opening
                holder.cancel()
            self._client = None
            await asyncio.wait([holder])

    async def _open(self) -> Client:
        await self.close()
        opened: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._holder = asyncio.create_task(self._hold(opened, self._closing))
        self._client = await opened
        return self._client

    async def _hold(self, opened: asyncio.Future[Client], closing: asyncio.Event) -> None:
        """Hold the connection in a task of its own: the SDK's client must be closed by the task that opened it."""
        try:
            async with AsyncExitStack() as stack:
                opened.set_result(await self._connect(stack))
                await closing.wait()
        except Exception as error:  # noqa: BLE001
            self._is_healthy = False
            if not opened.done():
                opened.set_exception(error)

    async def _connect(self, stack: AsyncExitStack) -> Client:
        connect = partial(Client, cache=None, validate_tool_results=False)
        roots = self._roots
        if roots is None:
            return await stack.enter_async_context(connect(self._target()))
        asked = asyncio.Event()

        async def list_roots(context: object) -> ListRootsResult:
            asked.set()
            return roots.result

        connect = partial(connect, list_roots_callback=list_roots)
        client = None
        if roots.is_handshake:  # a server that speaks both could not ask in the way that this client expects
            with suppress(Exception):
                client = await stack.enter_async_context(connect(self._target(), mode="legacy"))
        client = client or await stack.enter_async_context(connect(self._target()))
        if client.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            # Many servers ask once, just after the handshake, and nothing says when they have taken the answer in.
            with suppress(TimeoutError):
                await asyncio.wait_for(asked.wait(), _WAIT_FOR_ROOTS_REQUEST)
                await asyncio.sleep(_WAIT_FOR_ROOTS_TO_APPLY)
        return client


class Connections:
    """One connection for each set of roots, since a server keeps the roots that it was given."""

    def __init__(self, first: Upstream) -> None:
        """`first` has no roots, and was opened to check the rules."""
        self.first = first
        self.most = 1
        self._open: dict[Roots | None, Upstream] = {None: first}
        self._busy: Counter[Roots | None] = Counter()
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def using(self, roots: Roots | None) -> AsyncIterator[Upstream]:
        self._busy[roots] += 1
        try:
            async with self._lock:
                upstream = self._open.pop(roots, None) or self.first.with_roots(roots)
                self._open[roots] = upstream  # last in the order, as the one most recently used
                await self._make_room()
            yield upstream
        finally:
            self._busy[roots] -= 1

    async def close(self) -> None:
        for upstream in [*self._open.values()]:
            await upstream.close()

    async def _make_room(self) -> None:
        """Close idle connections, oldest first, before a new one opens: two copies of a server may not get on."""
        for roots in [*self._open]:
            was_never_used = roots not in self._busy
            if was_never_used or (len(self._open) > self.most and not self._busy[roots]):
                self._busy.pop(roots, None)
                await self._open.pop(roots).close()


def stdio_target(words: Sequence[str], passed: Sequence[str], key: str) -> StdioServerParameters:
    """How to start the server. Beside the variables in `passed`, it gets only harmless ones, such as PATH and HOME."""
    for name in passed:
        if name not in os.environ:
            raise Invalid("--env names a variable that is not set; give only its name, and set it for the proxy")
        if name.upper().startswith("NODGATE_") or key in os.environ[name]:
            raise Invalid(f"--env {name} would give the server the proxy's own settings or key; leave it out")
    return StdioServerParameters(command=words[0], args=[*words[1:]], env={name: os.environ[name] for name in passed})


@asynccontextmanager
async def http_target(url: str, token: str) -> AsyncIterator[Any]:
    """The streams to a server at a URL."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    # Given a transport, the client reads no proxy from the environment.
    direct = httpx2.AsyncHTTPTransport() if is_this_machine(httpx2.URL(url).host) else None
    async with (
        httpx2.AsyncClient(headers=headers, transport=direct, timeout=httpx2.Timeout(30, read=None)) as http,
        streamable_http_client(url, http_client=http, max_sse_event_size=_LARGEST_MESSAGE) as streams,
    ):
        yield streams


async def _list_tools(client: Client) -> AsyncIterator[Tool]:
    cursor = None
    more = client.server_capabilities.tools is not None
    while more:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            yield tool
        cursor = page.next_cursor
        more = bool(page.next_cursor)


def _safe_description(error: BaseException) -> str:
    """What went wrong, in words that are safe to show. Most errors' own may quote the address, and a secret in it."""
    if isinstance(error, BaseExceptionGroup):
        return _safe_description(error.exceptions[0])
    if isinstance(error, MCPError):
        return error.message
    return setup_fault(error) or getattr(error, "strerror", None) or type(error).__name__
