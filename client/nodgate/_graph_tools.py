"""Gates tool calls inside a graph, for both LangGraph's tool node and LangChain's middleware."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, messages_from_dict, messages_to_dict
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.pydantic import get_fields
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
from langgraph.runtime import get_runtime
from langgraph.types import Command, interrupt
from pydantic import ValidationError
from pydantic.v1 import ValidationError as ValidationErrorV1

from nodgate._approval import Approval, Grant
from nodgate._arguments import UnfitEdit, defaults_of, input_names, problems_in, result_as_json, with_changes
from nodgate._client import Exchange
from nodgate._errors import NodgateError, StillPending
from nodgate._protocol import Question
from nodgate._tools import ERRORS_FOR_THE_MODEL, ToolGate, ask_to_correct, succeeded_before, tell_the_model, waiting_for

_COMMAND = "nodgate_command"


def current_task_id(pause: bool) -> str:
    """An id that is the same when a node is resumed or retried, and different in any other step or run."""
    task = get_runtime().execution_info
    if pause and task.thread_id is None:
        raise ValueError("a graph can pause only with a checkpointer and a `thread_id`; add them, or leave `pause` out")
    return str(task.task_id)


class GraphApproval(Approval):
    """With `pause`, it interrupts the graph instead of waiting."""

    def __init__(self, gate: ToolGate, question: Question) -> None:
        super().__init__(gate.client, question, 0 if gate.pause else None)

    def _begin(self) -> Exchange[Grant]:
        try:
            return (yield from super()._begin())
        except StillPending as pending:
            while True:  # Only the gateway decides, so pass over resume values until this raises.
                interrupt(waiting_for(pending))


class ToolError(Exception):
    """Carries a failure that the framework has already put into words."""


class _ToolCall:
    """One call of a tool: validated once, as the tool itself would, and then run with what was approved."""

    def __init__(self, request: ToolCallRequest, node: ToolNode) -> None:
        """Raises the tool's own error if the arguments do not fit. `node` knows what to inject."""
        self._request = request
        self._node = node
        tool = request.tool or node.tools_by_name[request.tool_call["name"]]
        self._tool = tool
        self._injected = node._injected_args[tool.name].all_injected_keys
        self.aliases = _aliases(tool)
        self._positional, self._values = self._parsed({})
        self.arguments = {name: value for name, value in self._values.items() if not self._is_injected(name)}

    def validate(self, changes: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._parsed(changes)[1]

    def approved(self, arguments: Mapping[str, Any], edits: Mapping[str, Any]) -> ToolCallRequest:
        """The request for a copy of the tool that validates nothing again, and takes this one call once."""
        call = self._call(edits)
        unused = [self._input(call)]
        values = {**self._values, **arguments}

        def as_approved(given: dict[str, Any], call_id: str | None) -> tuple[tuple[Any, ...], dict[str, Any]]:
            if not unused or unused.pop() != given:
                raise RuntimeError("a middleware changed or repeated an approved call; put `GatedTools` last")
            return (tuple(values.values()), {}) if self._positional else ((), values)

        tool = self._tool.model_copy()
        vars(tool)["_to_args_and_kwargs"] = as_approved
        return self._request.override(tool=tool, tool_call=call)

    def _parsed(self, changes: Mapping[str, Any]) -> tuple[bool, dict[str, Any]]:
        tool = self._tool
        call = self._call(changes)
        args, kwargs = tool._to_args_and_kwargs(self._input(call), call["id"])
        if args:  # a `Tool`, which takes one value under any name
            return True, dict(zip(_parameters(tool) if tool.args_schema else call["args"], args, strict=False))
        if isinstance(tool.args_schema, dict):
            function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
            kwargs = defaults_of(function, _parameters(tool)) | kwargs
        return False, kwargs

    def _is_injected(self, name: str) -> bool:
        return name in self._injected or name in self._tool._injected_args_keys

    def _call(self, changes: Mapping[str, Any]) -> Any:
        call = self._request.tool_call
        return {**call, "args": with_changes(call["args"], changes, self.aliases)}

    def _input(self, call: Any) -> dict[str, Any]:
        return dict(self._node._inject_tool_args(call, self._request.runtime, self._tool)["args"])


class GraphTools:
    """Runs each call of these tools behind an approval, and lets calls of other tools pass."""

    def __init__(self, gate: ToolGate, tools: Sequence[BaseTool]) -> None:
        if not all(isinstance(tool, BaseTool) for tool in tools):
            raise TypeError("give a list of tools; make a function into one with `@tool`")
        gate.check([name for tool in tools for name in _parameters(tool)])
        self._gate = gate
        self._node = ToolNode(tools)

    def call(self, request: ToolCallRequest, run: Callable[[ToolCallRequest], Any]) -> Any:
        if request.tool_call["name"] not in self._node.tools_by_name:
            return run(request)
        call = self._validated(request)
        if isinstance(call, ToolMessage):
            return call
        approval = self._approval(request, call)
        grant = None
        try:
            with approval as grant:
                result = run(_as_approved(call, approval))
                return _keep_result(grant, result)
        except ToolError:
            return result
        except UnfitEdit as error:
            return _message(request, f"The tool did not run: {error}", "error")
        except ERRORS_FOR_THE_MODEL as answer:
            if grant:  # the tool's own error, from another approval inside it
                raise
            return _reply_without_running(request, answer)

    async def call_async(self, request: ToolCallRequest, run: Callable[[ToolCallRequest], Awaitable[Any]]) -> Any:
        if request.tool_call["name"] not in self._node.tools_by_name:
            return await run(request)
        call = self._validated(request)
        if isinstance(call, ToolMessage):
            return call
        approval = self._approval(request, call)
        grant = None
        try:
            async with approval as grant:
                result = await run(_as_approved(call, approval))
                return _keep_result(grant, result)
        except ToolError:
            return result
        except UnfitEdit as error:
            return _message(request, f"The tool did not run: {error}", "error")
        except ERRORS_FOR_THE_MODEL as answer:
            if grant:
                raise
            return _reply_without_running(request, answer)

    def _validated(self, request: ToolCallRequest) -> _ToolCall | ToolMessage:
        """The validated call, or a message that asks the model to correct it.

        People and routing rules must see what the tool will get, not what the model wrote.
        """
        try:
            return _ToolCall(request, self._node)
        except (ValidationError, ValidationErrorV1) as error:
            return _message(request, ask_to_correct(f"{problems_in(error)}, in {request.tool_call['args']}"), "error")
        except ToolException as error:
            return _message(request, ask_to_correct(error), "error")

    def _approval(self, request: ToolCallRequest, call: _ToolCall) -> Approval:
        given = request.tool_call
        tool = self._node.tools_by_name[request.tool_call["name"]]
        identity = [current_task_id(self._gate.pause), given["id"]]
        question = self._gate.question(
            tool.name, tool.description, call.arguments, identity, given["args"], call.aliases
        )
        return GraphApproval(self._gate, question)


def _as_approved(call: _ToolCall, approval: Approval) -> ToolCallRequest:
    return call.approved(approval._edited(call.validate), approval._claim.edits)


def _keep_result(grant: Grant, result: Any) -> Any:
    """Have the gateway store the result, for a node that starts over. Raises ToolError if the tool failed."""
    if isinstance(result, ToolMessage):
        if result.status == "error":
            raise ToolError(result.text)
        grant.result = result.content
    elif isinstance(result, Command):
        grant.result = _stored_command(result)
    return result


def _stored_command(command: Command[Any]) -> dict[str, Any] | None:
    """A Command as JSON, so that a node which starts over loses no update. None if JSON cannot hold it."""
    update = command.update or {}
    if not isinstance(update, dict):
        return None
    lists = {name: value for name, value in update.items() if value and isinstance(value, list)}
    messages = [name for name, value in lists.items() if all(isinstance(each, BaseMessage) for each in value)]
    update = update | {name: messages_to_dict(update[name]) for name in messages}
    stored = {"update": update, "goto": command.goto or [], "graph": command.graph, "messages": messages}
    return {_COMMAND: stored} if result_as_json(stored) == stored else None


def _reply_without_running(request: ToolCallRequest, answer: NodgateError) -> ToolMessage | Command[Any]:
    result = tell_the_model(answer)
    if succeeded_before(answer) and isinstance(result, dict) and _COMMAND in result:
        stored = result[_COMMAND]
        update = stored["update"] | {name: messages_from_dict(stored["update"][name]) for name in stored["messages"]}
        return Command(update=update, goto=stored["goto"], graph=stored["graph"])
    return _message(request, result, "success" if succeeded_before(answer) else "error")


def _message(request: ToolCallRequest, content: Any, status: str) -> ToolMessage:
    return ToolMessage(content, name=request.tool_call["name"], tool_call_id=request.tool_call["id"], status=status)


def _parameters(tool: BaseTool) -> list[str]:
    """The parameters that a model gives, by name and by alias."""
    if isinstance(tool.args_schema, dict):
        return [*tool.args_schema.get("properties", ())]
    aliases = _aliases(tool)
    return [*aliases, *aliases.values(), *tool.args]


def _aliases(tool: BaseTool) -> dict[str, str]:
    return input_names(get_fields(tool.args_schema)) if isinstance(tool.args_schema, type) else {}
