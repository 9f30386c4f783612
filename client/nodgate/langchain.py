"""Approvals in a LangChain agent."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Unpack

from nodgate._client import Client
from nodgate._protocol import Options
from nodgate._tools import ToolGate, needs_extra

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
    from langchain_core.tools import BaseTool

    from nodgate._graph_tools import GraphTools

__all__ = ["GatedTools"]


class GatedTools(AgentMiddleware):
    """Middleware that gives an agent `tools`, each call of which needs approval. Put it last in the list."""

    def __init__(
        self,
        tools: Sequence[BaseTool],
        *,
        pause: bool = False,
        client: Client | None = None,
        **options: Unpack[Options],
    ) -> None:
        self.tools = list(tools)
        self._gated = GraphTools(ToolGate(client, pause, options), self.tools)

    @property
    def name(self) -> str:
        """An agent refuses two middleware of one name."""
        return "_".join(["GatedTools", *(tool.name for tool in self.tools)])

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return self._gated.call(request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        return await self._gated.call_async(request, handler)
