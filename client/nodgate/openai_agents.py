"""Approvals in an agent of the OpenAI Agents SDK."""

import copy
import inspect
import json
from collections.abc import Callable
from typing import Any, Unpack

from jsonschema import Draft202012Validator, ValidationError
from referencing import Registry

from nodgate import _conversation as conversation
from nodgate._client import Client, Talk
from nodgate._grant import Approval
from nodgate._question import Options, Question
from nodgate._tools import ANSWERS, Gate, extra, for_the_model

with extra("openai-agents"):
    from agents import FunctionTool, RunContextWrapper, RunState, ToolTimeoutError
    from agents import tool as sdk
    from agents.tool_context import ToolContext

__all__ = ["gated", "release_decided"]


def gated(
    tool: FunctionTool,
    *,
    run_id: Callable[[Any], str] | None = None,
    pause: bool = False,
    client: Client | None = None,
    **options: Unpack[Options],
) -> FunctionTool:
    """A copy of the tool, each call of which needs approval. `pause` interrupts the run instead of waiting.

    `run_id` is given the run's context, and returns what tells this run from all others. The SDK has no such id.
    """
    if not isinstance(tool, FunctionTool):
        raise TypeError("give a function tool; make a function into one with `@function_tool`")
    if pause and run_id is None:
        raise TypeError("`pause` needs `run_id`, such as `lambda context: context['run']`, to find its request again")
    if pause and tool.needs_approval:
        raise TypeError(f"`pause` takes the place of `needs_approval`; remove that from {tool.name}")
    calls, outer = _Calls(tool, Gate(client, pause, options), run_id), copy.copy(tool)
    outer.on_invoke_tool, outer.timeout_seconds = calls.invoke, None  # a tool's timeout is not for the approver
    if pause:
        outer.needs_approval = calls.undecided
    return outer


async def release_decided(state: RunState[Any]) -> None:
    """Lets each paused call go on once the gateway has an answer for it. Other interruptions are left alone."""
    for item in state.get_interruptions():
        for tool in item.agent.tools:
            calls = getattr(getattr(tool, "needs_approval", None), "__self__", None)
            if not isinstance(calls, _Calls) or tool.qualified_name != item.qualified_name:
                continue
            try:
                arguments = _parsed(item.arguments or "")
            except ValueError:
                arguments = None  # released, so that the model is told to correct them
            if not await calls.undecided(state._context, arguments, item.call_id):
                state.approve(item)


class _Calls:
    def __init__(self, tool: FunctionTool, gate: Gate, run_id: Callable[[Any], str] | None) -> None:
        gate.check(tool.params_json_schema.get("properties", {}))
        self._tool, self._gate, self._run_id = tool, gate, run_id
        # The SDK turns errors into text for the model, which would be reported as a success.
        self._raising = sdk.set_function_tool_failure_error_function(copy.copy(tool), None)
        self._raising.timeout_behavior = "raise_exception"

    async def undecided(self, run: RunContextWrapper[Any], arguments: Any, call_id: str) -> bool:
        """This only chooses when to go on: `invoke` holds the gate."""
        try:
            question = self._question(run, self._checked(arguments), call_id)
        except ValidationError:
            return False
        return await self._gate.client._run_async(_pending(self._gate.client, question))

    async def invoke(self, call: ToolContext[Any], text: str) -> Any:
        try:
            arguments = self._checked(_parsed(text))
        except (ValueError, ValidationError) as error:
            return f"The tool did not run. Correct its arguments: {getattr(error, 'message', error)}"
        grant = None
        try:
            async with Approval(self._gate.client, self._question(call, arguments, call.tool_call_id), None) as grant:
                call.tool_arguments = json.dumps(grant.arguments)
                result = await sdk.invoke_function_tool(
                    function_tool=self._raising, context=call, arguments=call.tool_arguments
                )
                grant.result = result if self._run_id else None
                return result
        except Exception as error:
            if grant is None and isinstance(error, ANSWERS):
                return for_the_model(error)
            if grant is None or (words := await self._in_words(call, error)) is None:
                raise
            return words

    def _checked(self, arguments: Any) -> Any:
        """With defaults, and of the declared types: the SDK would turn "9000" into a number that no rule has seen."""
        schema = self._tool.params_json_schema
        if isinstance(arguments, dict):
            for name, each in schema.get("properties", {}).items():
                # A strict schema leaves out a default of None.
                if "default" in each or (self._tool.strict_json_schema and {"type": "null"} in each.get("anyOf", ())):
                    arguments = {**arguments, name: arguments.get(name, each.get("default"))}
        Draft202012Validator({**schema, "type": "object"}, registry=Registry()).validate(arguments)
        return arguments

    def _question(self, run: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> Question:
        identity = [self._run_id(run.context), call_id] if self._run_id else None
        if identity and not identity[0]:
            raise ValueError("`run_id` returned nothing; it must return an id that no other run has")
        return self._gate.question(self._tool.qualified_name, self._tool.description, arguments, identity)

    async def _in_words(self, call: ToolContext[Any], error: Exception) -> Any:
        """What the tool's own settings make of its error. None if they let it stop the run."""
        tool = self._tool
        if not isinstance(error, ToolTimeoutError):
            return await sdk.maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=call, error=error
            )
        if tool.timeout_behavior == "raise_exception":
            return None
        words = tool.timeout_error_function(call, error) if tool.timeout_error_function else str(error)
        return await words if inspect.isawaitable(words) else words


def _parsed(text: str) -> Any:
    return json.loads(text.strip() or "{}")


def _pending(client: Client, question: Question) -> Talk[bool]:
    state = yield from conversation.ask(client, question)
    state = yield from conversation.wait(client, state, deadline=0)
    return bool(state["status"] == "pending")
