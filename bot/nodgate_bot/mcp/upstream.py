"""The server behind the proxy: one connection, opened again when it breaks."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, Literal

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult, Tool

from nodgate._client import is_this_machine
from nodgate_bot.mcp.answers import say
from nodgate_engine.errors import Invalid, Unavailable

Outcome = Literal["succeeded", "failed", "unknown"]

_STARTING = 60.0
_LARGEST_MESSAGE = 32 * 1024 * 1024


def command(words: Sequence[str], passed: Sequence[str], key: str) -> StdioServerParameters:
    """The SDK adds only a few harmless variables, such as PATH and HOME, to those named."""
    for name in passed:
        if name not in os.environ:
            raise Invalid("--env names a variable that is not set; give only its name, and set it for the proxy")
        if name.upper().startswith("NODGATE_") or key in os.environ[name]:
            raise Invalid(f"--env {name} would give the server the proxy's own settings or key; leave it out")
    return StdioServerParameters(command=words[0], args=[*words[1:]], env={name: os.environ[name] for name in passed})


@asynccontextmanager
async def address(url: str, token: str) -> AsyncIterator[Any]:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    # Given a transport, the client reads no proxy from the environment.
    direct = httpx2.AsyncHTTPTransport() if is_this_machine(httpx2.URL(url).host) else None
    async with (
        httpx2.AsyncClient(headers=headers, transport=direct, timeout=httpx2.Timeout(30, read=None)) as http,
        streamable_http_client(url, http_client=http, max_sse_event_size=_LARGEST_MESSAGE) as streams,
    ):
        yield streams


class Upstream:
    def __init__(self, identity: Sequence[str], target: Callable[[], Any]) -> None:
        """`target` makes what the SDK's Client connects to."""
        self.identity, self._target = list(identity), target
        self.tools: dict[str, Tool] = {}
        self._client: Client | None = None
        self._holder: asyncio.Task[None] | None = None
        self._closing, self._lock = asyncio.Event(), asyncio.Lock()
        self._trusted = False

    async def client(self) -> Client:
        return self._client if self._client and self._trusted else await self.refresh()

    async def refresh(self) -> Client:
        """Reads the tools, which also shows that the server is there."""
        async with self._lock:
            problem = ""
            for _ in range(2 if self._client else 1):
                try:
                    async with asyncio.timeout(_STARTING):
                        client = self._client or await self._open()
                        self.tools = {tool.name: tool async for tool in _tools(client)}
                except Exception as error:  # noqa: BLE001 - transports raise all kinds
                    problem = _brief(error)
                    await self.close()
                else:
                    self._trusted = True
                    return client
            raise Unavailable(f"the server behind the proxy does not answer ({problem}); check its command or address")

    async def call(
        self, client: Client, tool: str, arguments: dict[str, Any], timeout: float
    ) -> tuple[Outcome, CallToolResult]:
        """Never repeats: anything short of an answer may have come after the effect."""
        try:
            result = await client.session.call_tool(tool, arguments, timeout)
        except Exception as error:  # noqa: BLE001
            self._trusted = False
            if isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
                return "failed", say("failed", error.message)
            return "unknown", say("unknown", f"the server gave no result ({_brief(error)})")
        return "failed" if result.is_error else "succeeded", result

    async def read(self, send: Callable[[Client], Awaitable[Any]]) -> Any:
        try:
            return await send(await self.client())
        except Unavailable as error:
            raise MCPError(INTERNAL_ERROR, str(error)) from None
        except Exception:
            self._trusted = False
            raise

    async def close(self) -> None:
        holder, self._holder = self._holder, None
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
        """A task of its own, as the SDK's client must be left by the task that entered it."""
        try:
            async with Client(self._target(), cache=None, validate_tool_results=False) as client:
                opened.set_result(client)
                await closing.wait()
        except Exception as error:  # noqa: BLE001
            self._trusted = False
            if not opened.done():
                opened.set_exception(error)


async def _tools(client: Client) -> AsyncIterator[Tool]:
    cursor, more = None, client.server_capabilities.tools is not None
    while more:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            yield tool
        cursor, more = page.next_cursor, bool(page.next_cursor)


def _brief(error: BaseException) -> str:
    """Other errors' words may quote the address, which may hold a secret."""
    if isinstance(error, BaseExceptionGroup):
        return _brief(error.exceptions[0])
    return error.message if isinstance(error, MCPError) else getattr(error, "strerror", None) or type(error).__name__
