"""Gates tool calls inside a graph, for both LangGraph's tool node and LangChain's middleware."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import get_runtime
from langgraph.types import interrupt
from pydantic import ValidationError

from nodgate._client import Talk
from nodgate._errors import NodgateError, StillPending
from nodgate._grant import Approval, Grant
from nodgate._question import Question
from nodgate._tools import ANSWERS, Gate, for_the_model, succeeded_before, waiting_for


def this_task(pause: bool) -> str:
    """The same when a node is resumed or retried, and different in any other step or run."""
    task = get_runtime().execution_info
    if pause and task.thread_id is None:
        raise ValueError("a graph can pause only with a checkpointer and a `thread_id`; add them, or leave `pause` out")
    return str(task.task_id)


class GraphApproval(Approval):
    def __init__(self, gate: Gate, question: Question) -> None:
        super().__init__(gate.client, question, 0 if gate.pause else None)

    def _begin(self) -> Talk[Grant]:
        try:
            return (yield from super()._begin())
        except StillPending as pending:
            while True:  # Only the gateway decides, so pass over resume values until this raises.
                interrupt(waiting_for(pending))


class ToolError(Exception):
    """Carries a failure that the framework has already put into words."""


class GraphTools:
    def __init__(self, gate: Gate, tools: Sequence[BaseTool]) -> None:
        if not all(isinstance(tool, BaseTool) for tool in tools):
            raise TypeError("give a list of tools; make a function into one with `@tool`")
        gate.check([name for tool in tools for name in tool.args])
        self._gate, self._tools = gate, {tool.name: tool for tool in tools}

    def call(self, request: ToolCallRequest, run: Callable[[ToolCallRequest], Any]) -> Any:
        if request.tool_call["name"] not in self._tools:
            return run(request)
        if not isinstance(approval := self._prepare(request), Approval):
            return approval
        grant = None
        try:
            with approval as grant:
                return _kept(grant, result := run(_as_approved(request, grant)))
        except ToolError:
            return result
        except ANSWERS as answer:
            if grant:  # the tool's own error, from another approval inside it
                raise
            return _told(request, answer)

    async def call_async(self, request: ToolCallRequest, run: Callable[[ToolCallRequest], Awaitable[Any]]) -> Any:
        if request.tool_call["name"] not in self._tools:
            return await run(request)
        if not isinstance(approval := self._prepare(request), Approval):
            return approval
        grant = None
        try:
            async with approval as grant:
                return _kept(grant, result := await run(_as_approved(request, grant)))
        except ToolError:
            return result
        except ANSWERS as answer:
            if grant:
                raise
            return _told(request, answer)

    def _prepare(self, request: ToolCallRequest) -> Approval | ToolMessage:
        call, tool = request.tool_call, self._tools[request.tool_call["name"]]
        schema = tool.tool_call_schema
        try:
            # People and routing rules must see converted values and defaults, not what the model wrote.
            arguments = call["args"] if isinstance(schema, dict) else dict(schema.model_validate(call["args"]))
        except ValidationError as error:
            return _message(request, f"The tool did not run. Correct its arguments: {error}", "error")
        identity = [this_task(self._gate.pause), call["id"]]
        return GraphApproval(self._gate, self._gate.question(tool.name, tool.description, arguments, identity))


def _as_approved(request: ToolCallRequest, grant: Grant) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": grant.arguments})


def _kept(grant: Grant, result: Any) -> Any:
    if isinstance(result, ToolMessage):
        if result.status == "error":
            raise ToolError(result.text)
        grant.result = result.content
    return result


def _told(request: ToolCallRequest, answer: NodgateError) -> ToolMessage:
    return _message(request, for_the_model(answer), "success" if succeeded_before(answer) else "error")


def _message(request: ToolCallRequest, content: Any, status: str) -> ToolMessage:
    return ToolMessage(content, name=request.tool_call["name"], tool_call_id=request.tool_call["id"], status=status)
