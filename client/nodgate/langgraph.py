"""Approvals in a LangGraph graph."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from nodgate._approval import Approval
from nodgate._client import Client
from nodgate._protocol import Options
from nodgate._tools import ToolGate, needs_extra

with needs_extra("langgraph"):
    from langchain_core.tools import BaseTool
    from langgraph.prebuilt import ToolNode

    from nodgate._graph_tools import GraphApproval, GraphTools, current_task_id

__all__ = ["approval", "tool_node"]


def tool_node(
    tools: Sequence[BaseTool],
    *,
    ungated: Sequence[BaseTool] = (),
    pause: bool = False,
    client: Client | None = None,
    **options: Unpack[Options],
) -> ToolNode:
    """A ToolNode in which each call of one of `tools` needs approval. `pause` interrupts instead of waiting."""
    gated = GraphTools(ToolGate(client, pause, options), tools)
    return ToolNode([*ungated, *tools], wrap_tool_call=gated.call, awrap_tool_call=gated.call_async)


def approval(
    name: str,
    arguments: Mapping[str, Any] | None = None,
    *,
    pause: bool = False,
    client: Client | None = None,
    **options: Unpack[Options],
) -> Approval:
    """`nodgate.approval` inside a node, which finds the same request when the node is resumed or retried."""
    gate = ToolGate(client, pause, options)
    gate.check(arguments or {})
    return GraphApproval(gate, gate.question(name, None, arguments or {}, [current_task_id(pause)]))
