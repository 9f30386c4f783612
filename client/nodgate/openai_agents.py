"""Approvals in an agent of the OpenAI Agents SDK."""

import copy
import inspect
import json
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, Unpack

from jsonschema import Draft202012Validator, ValidationError
from referencing import Registry

from nodgate import _protocol
from nodgate._approval import Approval
from nodgate._arguments import UnfitEdit, input_names, problems_in, with_changes
from nodgate._client import Client, Exchange
from nodgate._protocol import Options, Question
from nodgate._tools import ERRORS_FOR_THE_MODEL, ToolGate, ask_to_correct, needs_extra, tell_the_model

with needs_extra("openai-agents"):
    from agents import (
        FunctionTool,
        RunContextWrapper,
        RunState,
        ToolInputGuardrailData,
        ToolInputGuardrailTripwireTriggered,
        ToolTimeoutError,
    )
    from agents import tool as sdk
    from agents._function_tool_arguments import PreparedFunctionArguments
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
    gated_tool = _GatedTool(tool, ToolGate(client, pause, options), run_id)
    outer = copy.copy(tool)
    outer.on_invoke_tool = gated_tool.invoke
    outer.timeout_seconds = None  # a tool's timeout is not for the approver
    if pause:
        outer.needs_approval = gated_tool.undecided
    return outer


async def release_decided(state: RunState[Any]) -> None:
    """Lets each paused call go on once the gateway has an answer for it. Other interruptions are left alone."""
    for item in state.get_interruptions():
        for tool in item.agent.tools:
            gated_tool = getattr(getattr(tool, "needs_approval", None), "__self__", None)
            if not isinstance(gated_tool, _GatedTool) or tool.qualified_name != item.qualified_name:
                continue
            try:
                arguments = _parsed(item.arguments or "")
            except ValueError:
                arguments = None  # released, so that the model is told to correct them
            if not await gated_tool.undecided(state._context, arguments, item.call_id):
                state.approve(item)


class _Call:
    """One call, validated once as the tool itself would. Raises ValueError if the arguments do not fit."""

    def __init__(self, tool: FunctionTool, given: Any) -> None:
        if not isinstance(given, dict):
            raise ValueError("they are not a JSON object")
        self._tool = tool
        self.given = given
        # Only a tool that was made from a function has these. Any other is handed the JSON itself.
        prepare = getattr(tool.on_invoke_tool, "prepare_arguments", None)
        self._owner = getattr(prepare and prepare("", tool.name), "owner", None)
        self._schema = inspect.getclosurevars(self._owner).nonlocals["schema"] if self._owner else None
        self.arguments = self.validate({})

    def validate(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        given = with_changes(self.given, changes, {})
        if self._schema:
            model = self._schema.params_pydantic_model(**given)
            return {shown: vars(model)[name] for name, shown in self._names().items()}
        try:
            schema = {**self._tool.params_json_schema, "type": "object"}
            Draft202012Validator(_with_optional_defaults(schema), registry=Registry()).validate(given)
        except ValidationError as error:
            raise ValueError(error.message) from None
        return given

    def prepared(self, arguments: Mapping[str, Any], text: str) -> PreparedFunctionArguments | None:
        """The arguments in the form that the SDK does not validate again."""
        if not self._schema:
            return None
        values = SimpleNamespace(**{name: arguments[shown] for name, shown in self._names().items()})
        args, kwargs = self._schema.to_call_args(values)
        return PreparedFunctionArguments(owner=self._owner, arguments=text, args=args, kwargs=kwargs)

    def _names(self) -> dict[str, str]:
        """Each parameter, as the model names it."""
        fields = self._schema.params_pydantic_model.model_fields if self._schema else {}
        return {name: name for name in fields} | input_names(fields)


class _GatedTool:
    """The hooks that take the place of a tool's own."""

    def __init__(self, tool: FunctionTool, gate: ToolGate, run_id: Callable[[Any], str] | None) -> None:
        gate.check(tool.params_json_schema.get("properties", {}))
        self._tool = tool
        self._gate = gate
        self._run_id = run_id
        # The SDK turns errors into text for the model, which would be reported as a success.
        self._raising = sdk.set_function_tool_failure_error_function(copy.copy(tool), None)
        self._raising.timeout_behavior = "raise_exception"

    async def undecided(self, run: RunContextWrapper[Any], arguments: Any, call_id: str) -> bool:
        """Whether the run should stay paused. This only chooses when to go on: `invoke` holds the gate."""
        try:
            call = _Call(self._tool, arguments)
        except ValueError:
            return False
        return await self._gate.client._run_async(_is_pending(self._gate.client, self._question(run, call, call_id)))

    async def invoke(self, context: ToolContext[Any], text: str) -> Any:
        try:
            call = _Call(self._tool, _parsed(text))
        except ValueError as error:
            return ask_to_correct(f"{problems_in(error)}, in {text}")
        approval = Approval(self._gate.client, self._question(context, call, context.tool_call_id), None)
        grant = None
        try:
            async with approval as grant:
                result = await self._run(context, call, approval)
                grant.result = result if self._run_id else None
                return result
        except UnfitEdit as error:
            return f"The tool did not run: {error}"
        except ToolInputGuardrailTripwireTriggered:
            raise
        except Exception as error:
            if grant is None and isinstance(error, ERRORS_FOR_THE_MODEL):
                return tell_the_model(error)
            if grant is None:
                raise
            words = await self._error_as_text(context, error)
            if words is None:
                raise
            return words

    async def _run(self, context: ToolContext[Any], call: _Call, approval: Approval) -> Any:
        arguments = approval._edited(call.validate)
        edits = approval._claim.edits
        text = json.dumps({**call.given, **edits})
        context.tool_arguments = text
        if edits:
            await self._run_guardrails(context)
        context._function_tool_arguments = call.prepared(arguments, text)
        return await sdk.invoke_function_tool(function_tool=self._raising, context=context, arguments=text)

    async def _run_guardrails(self, context: ToolContext[Any]) -> None:
        """Run the input guardrails again, as the SDK ran them before the edit."""
        for guardrail in self._tool.tool_input_guardrails or ():
            output = await guardrail.run(ToolInputGuardrailData(context=context, agent=context.agent))
            if output.behavior["type"] == "raise_exception":
                raise ToolInputGuardrailTripwireTriggered(guardrail=guardrail, output=output)
            if output.behavior["type"] == "reject_content":
                raise UnfitEdit(output.behavior["message"])

    def _question(self, run: RunContextWrapper[Any], call: _Call, call_id: str) -> Question:
        identity = [self._run_id(run.context), call_id] if self._run_id else None
        if identity and not identity[0]:
            raise ValueError("`run_id` returned nothing; it must return an id that no other run has")
        tool = self._tool
        return self._gate.question(tool.qualified_name, tool.description, call.arguments, identity, call.given)

    async def _error_as_text(self, call: ToolContext[Any], error: Exception) -> Any:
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


def _with_optional_defaults(schema: dict[str, Any]) -> dict[str, Any]:
    """Make properties with a default optional.

    A strict schema requires every property, even one with a default, and leaves out a default of None.
    """
    properties = schema.get("properties", {}).items()
    optional = [name for name, each in properties if "default" in each or {"type": "null"} in each.get("anyOf", ())]
    return schema | {"required": [name for name in schema.get("required", ()) if name not in optional]}


def _parsed(text: str) -> Any:
    return json.loads(text.strip() or "{}")


def _is_pending(client: Client, question: Question) -> Exchange[bool]:
    state = yield from _protocol.ask(client, question)
    state = yield from _protocol.wait(client, state, deadline=0)
    return bool(state["status"] == "pending")
