"""One call of a LangChain tool: validated once, as the tool itself would, and then run with what was approved."""

from collections.abc import Mapping
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.pydantic import get_fields
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode

from nodgate._validation import defaults_of, input_names, with_changes


def parameters(tool: BaseTool) -> list[str]:
    """Those that a model gives, by name and by alias."""
    if isinstance(tool.args_schema, dict):
        return [*tool.args_schema.get("properties", ())]
    aliases = _aliases(tool)
    return [*aliases, *aliases.values(), *tool.args]


def _aliases(tool: BaseTool) -> dict[str, str]:
    return input_names(get_fields(tool.args_schema)) if isinstance(tool.args_schema, type) else {}


class GraphCall:
    def __init__(self, request: ToolCallRequest, node: ToolNode) -> None:
        """Raises the tool's own error if the arguments do not fit. `node` knows what to inject."""
        self._request, self._node = request, node
        self._tool = tool = request.tool or node.tools_by_name[request.tool_call["name"]]
        self._injected = node._injected_args[tool.name].all_injected_keys
        self.aliases = _aliases(tool)
        self._positional, self._values = self._parsed({})
        self.arguments = {name: value for name, value in self._values.items() if not self._is_injected(name)}

    def validate(self, changes: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._parsed(changes)[1]

    def approved(self, arguments: Mapping[str, Any], edits: Mapping[str, Any]) -> ToolCallRequest:
        """The request for a copy of the tool that validates nothing again, and takes this one call once."""
        call = self._call(edits)
        unused, values = [self._input(call)], {**self._values, **arguments}

        def as_approved(given: dict[str, Any], call_id: str | None) -> tuple[tuple[Any, ...], dict[str, Any]]:
            if not unused or unused.pop() != given:
                raise RuntimeError("a middleware changed or repeated an approved call; put `GatedTools` last")
            return (tuple(values.values()), {}) if self._positional else ((), values)

        tool = self._tool.model_copy()
        vars(tool)["_to_args_and_kwargs"] = as_approved
        return self._request.override(tool=tool, tool_call=call)

    def _parsed(self, changes: Mapping[str, Any]) -> tuple[bool, dict[str, Any]]:
        tool, call = self._tool, self._call(changes)
        args, kwargs = tool._to_args_and_kwargs(self._input(call), call["id"])
        if args:  # a `Tool`, which takes one value under any name
            return True, dict(zip(parameters(tool) if tool.args_schema else call["args"], args, strict=False))
        if isinstance(tool.args_schema, dict):
            function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
            kwargs = defaults_of(function, parameters(tool)) | kwargs
        return False, kwargs

    def _is_injected(self, name: str) -> bool:
        return name in self._injected or name in self._tool._injected_args_keys

    def _call(self, changes: Mapping[str, Any]) -> Any:
        call = self._request.tool_call
        return {**call, "args": with_changes(call["args"], changes, self.aliases)}

    def _input(self, call: Any) -> dict[str, Any]:
        return dict(self._node._inject_tool_args(call, self._request.runtime, self._tool)["args"])
