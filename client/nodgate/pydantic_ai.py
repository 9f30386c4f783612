"""Approvals in a Pydantic AI agent."""

import inspect
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

from nodgate._approval import Approval
from nodgate._arguments import UnfitEdit, defaults_of, fields_of, input_names, with_changes, with_fields
from nodgate._client import Client
from nodgate._errors import StillPending
from nodgate._protocol import Options
from nodgate._tools import ERRORS_FOR_THE_MODEL, ToolGate, needs_extra, succeeded_before, tell_the_model, waiting_for

with needs_extra("pydantic-ai"):
    from pydantic_ai import ApprovalRequired, ModelResponse, RunContext, ToolFailed, ToolReturn
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

__all__ = ["gated"]


def gated(
    toolset: AbstractToolset[Any], *, pause: bool = False, client: Client | None = None, **options: Unpack[Options]
) -> AbstractToolset[Any]:
    """The same tools, each call of which needs approval. `pause` defers the call instead of waiting."""
    if not isinstance(toolset, AbstractToolset):
        raise TypeError("give a toolset; make functions into one with `FunctionToolset([...])`")
    return _Gated(toolset, ToolGate(client, pause, options))


@dataclass
class _Gated(WrapperToolset):
    gate: ToolGate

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
        call = _Call(ctx, tool, tool_args, response)
        call.require_named(self.gate.secrets)
        description = tool.tool_def.description
        question = self.gate.question(name, description, call.arguments, identity, call.source, call.aliases)
        approval = Approval(self.gate.client, question, 0 if self.gate.pause else None)
        grant = None
        try:
            async with approval as grant:
                approved = call.tool_args(approval._edited(call.validate))
                check = tool.args_validator_func if approval._claim.edits else None
                checking = check(ctx, **approved) if check else None
                if inspect.isawaitable(checking):
                    await checking
                result = await super().call_tool(name, approved, ctx, tool)
                grant.result = result.return_value if isinstance(result, ToolReturn) else result
                return result
        except UnfitEdit as error:
            raise ToolFailed(f"The tool did not run: {error}") from None
        except (StillPending, *ERRORS_FOR_THE_MODEL) as answer:
            if grant:  # the tool's own error, from another approval inside it
                raise
            if isinstance(answer, StillPending):
                raise ApprovalRequired(waiting_for(answer)) from None
            if succeeded_before(answer):
                return tell_the_model(answer)
            raise ToolFailed(tell_the_model(answer)) from None


class _Call:
    """One call, which the framework has validated. A tool whose one parameter is an object shows that one's fields."""

    def __init__(
        self, ctx: RunContext[Any], tool: ToolsetTool[Any], valid: dict[str, Any], response: ModelResponse
    ) -> None:
        self._ctx = ctx
        self._tool = tool
        self._valid = valid
        schema = _function_schema(tool)
        self._only = schema.single_arg_name if schema else _only_object(tool, valid)
        self.arguments = defaults_of(schema and schema.function, _properties(tool)) if _is_untyped(schema) else {}
        self.arguments |= self._shown(valid)
        if self._only:
            self.aliases = input_names(getattr(type(valid[self._only]), "__pydantic_fields__", {}))
        else:
            self.aliases = {name: alias for alias, name in (schema.parameter_names if schema else {}).items()}
        written = next((each for each in response.tool_calls if each.tool_call_id == ctx.tool_call_id), None)
        self._is_text = written is not None and isinstance(written.args, str)
        self._given = written.args_as_dict() if written else with_changes({}, self.arguments, self.aliases)
        if self._only and self._given.keys() == {self._only} and self._only not in _properties(tool):
            self._given = self._given[self._only]

    @property
    def source(self) -> Any:
        """What the model wrote, and the names that validation left alone.

        The names keep `override_args` on a resume from being taken for a repeat.
        """
        usual = {name: each["default"] for name, each in _properties(self._tool).items() if "default" in each}
        given = usual | self._given
        kept = [name for name, value in self.arguments.items() if given.get(self.aliases.get(name, name)) == value]
        return [self._given, sorted(kept)]

    def require_named(self, secrets: Collection[str]) -> None:
        renamed = self._given.keys() - {*self.arguments, *self.aliases.values()}
        lost = renamed & set(secrets)
        if lost:
            raise TypeError(f"validation renames the secret `{min(lost)}`, so it would be shown; make it a SecretStr")

    def validate(self, changes: Mapping[str, Any]) -> Mapping[str, Any]:
        given = with_changes(self._given, changes, self.aliases)
        context = self._ctx.validation_context
        if self._is_text:  # a strict type takes from JSON what it refuses from Python
            return self._shown(self._tool.args_validator.validate_json(json.dumps(given), context=context))
        return self._shown(self._tool.args_validator.validate_python(given, context=context))

    def tool_args(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {self._only: with_fields(self._valid[self._only], arguments)} if self._only else arguments

    def _shown(self, valid: dict[str, Any]) -> dict[str, Any]:
        if not self._only:
            return valid
        only = valid[self._only]
        return dict(only) if isinstance(only, Mapping) else fields_of(only) or {}


def _function_schema(tool: ToolsetTool[Any]) -> Any:
    """The schema of the tool's function. None if it was not made from one."""
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return schema if hasattr(schema, "single_arg_name") else None


def _is_untyped(schema: Any) -> bool:
    """Whether the tool came from `Tool.from_schema`."""
    return bool(schema and not schema.parameter_fields and not schema.single_arg_name)


def _properties(tool: ToolsetTool[Any]) -> Any:
    return tool.tool_def.parameters_json_schema.get("properties", {})


def _parameters(tool: ToolsetTool[Any]) -> list[str]:
    return [*_properties(tool), *getattr(_function_schema(tool), "parameter_fields", ())]


def _only_object(tool: ToolsetTool[Any], valid: dict[str, Any]) -> str | None:
    """The name of the tool's one parameter, if the model gives that object's fields in its place."""
    if len(valid) != 1 or not _properties(tool) or valid.keys() <= _properties(tool).keys():
        return None
    ((name, only),) = valid.items()
    return name if isinstance(only, Mapping) or fields_of(only) else None
