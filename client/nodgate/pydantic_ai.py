"""Approvals in a Pydantic AI agent."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

from pydantic import BaseModel, ValidationError

from nodgate._client import Client
from nodgate._errors import StillPending
from nodgate._grant import Approval
from nodgate._question import Options
from nodgate._tools import ANSWERS, Gate, extra, for_the_model, succeeded_before, waiting_for

with extra("pydantic-ai"):
    from pydantic_ai import ApprovalRequired, ModelResponse, RunContext, ToolFailed, ToolReturn
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

__all__ = ["gated"]


def gated(
    toolset: AbstractToolset[Any], *, pause: bool = False, client: Client | None = None, **options: Unpack[Options]
) -> AbstractToolset[Any]:
    """The same tools, each call of which needs approval. `pause` defers the call instead of waiting."""
    if not isinstance(toolset, AbstractToolset):
        raise TypeError("give a toolset; make functions into one with `FunctionToolset([...])`")
    return _Gated(toolset, Gate(client, pause, options))


@dataclass
class _Gated(WrapperToolset):
    gate: Gate

    async def get_tools(self, ctx: RunContext[Any]) -> Any:
        tools = await super().get_tools(ctx)
        if tools:
            self.gate.check([name for tool in tools.values() for name in _parameters(tool)])
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        # A resumed run has an id of its own, but the response that made the call stays in the history.
        response = next(each for each in reversed(ctx.messages) if isinstance(each, ModelResponse))
        identity = [response.run_id, response.timestamp.timestamp(), ctx.tool_call_id]
        shown = _as_the_model_names_them(tool, tool_args)
        question = self.gate.question(name, tool.tool_def.description, shown, identity)
        grant = None
        try:
            async with Approval(self.gate.client, question, 0 if self.gate.pause else None) as grant:
                if edited := [key for key, value in grant.arguments.items() if value is not shown[key]]:
                    valid = await _validated(ctx, tool, grant.arguments)
                    tool_args = {**tool_args, **{key: valid[key] for key in edited}} if shown is tool_args else valid
                result = await super().call_tool(name, tool_args, ctx, tool)
                grant.result = result.return_value if isinstance(result, ToolReturn) else result
                return result
        except (StillPending, *ANSWERS) as answer:
            if grant:  # the tool's own error, from another approval inside it
                raise
            if isinstance(answer, StillPending):
                raise ApprovalRequired(waiting_for(answer)) from None
            if succeeded_before(answer):
                return for_the_model(answer)
            raise ToolFailed(for_the_model(answer)) from None


def _parameters(tool: ToolsetTool[Any]) -> Any:
    return tool.tool_def.parameters_json_schema.get("properties", {})


def _as_the_model_names_them(tool: ToolsetTool[Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """A tool whose one parameter is an object takes that object's fields as its arguments."""
    if len(arguments) != 1 or not _parameters(tool) or arguments.keys() <= _parameters(tool).keys():
        return arguments
    (only,) = arguments.values()
    if isinstance(only, BaseModel | Mapping):
        return dict(only)
    return {name: getattr(only, name) for name in getattr(only, "__dataclass_fields__", ())} or arguments


async def _validated(ctx: RunContext[Any], tool: ToolsetTool[Any], arguments: dict[str, Any]) -> Any:
    try:
        valid = tool.args_validator.validate_python(arguments, context=ctx.validation_context)
    except ValidationError as error:
        raise ToolFailed(f"The tool did not run: an approver's edit does not suit it: {error}") from None
    if tool.args_validator_func and inspect.isawaitable(checking := tool.args_validator_func(ctx, **valid)):
        await checking
    return valid
