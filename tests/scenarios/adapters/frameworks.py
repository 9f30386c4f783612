"""One agent with one gated tool, in each framework. Its model makes the given calls, then repeats what it was told.

Every run uses the same call ids, as some models do. `start` and `resume` give the model's last words, or PAUSED.
"""

import asyncio
import copy
import itertools

PAUSED = object()
_runs = itertools.count()


class Agent:
    def __init__(self, **options):
        self.ran, self.error, self.calls = [], None, [{"order": "A1"}]

        def refund(order: str, cents: int = 4200, note: str | None = None) -> str:
            """Pay the money back."""
            self.ran.append((order, cents))
            if self.error:
                raise self.error
            return f"paid {cents}"

        self.build(refund, options)


def chat_model(calls, name="refund"):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Scripted(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools, **_):
            return self

        def _generate(self, messages, *_, **__):
            told = [each.text for each in messages if each.type == "tool"]
            asked = [{"name": name, "args": each, "id": f"call_{n}"} for n, each in enumerate(calls())]
            message = AIMessage("|".join(told), tool_calls=[] if told else asked)
            return ChatResult(generations=[ChatGeneration(message=message)])

    return Scripted()


class LangChain(Agent):
    def build(self, refund, options):
        from langchain.agents import create_agent
        from langchain_core.tools import tool
        from langgraph.checkpoint.memory import InMemorySaver

        from nodgate.langchain import GatedTools

        gate = GatedTools([tool(refund)], **options)
        self.graph = create_agent(chat_model(lambda: self.calls), middleware=[gate], checkpointer=InMemorySaver())

    async def start(self):
        self.config = {"configurable": {"thread_id": str(next(_runs))}}
        return await self._go({"messages": [("user", "Refund A1")]})

    async def resume(self, forged=False):
        """From where it last paused, even if it has gone on since."""
        from langgraph.types import Command

        self.graph.checkpointer.storage, self.graph.checkpointer.writes = copy.deepcopy(self.saved)
        return await self._go(Command(resume=dict.fromkeys(self.interrupts, True)) if forged else None)

    async def _go(self, given):
        result = await self.invoke(given)
        if "__interrupt__" not in result:
            return result["messages"][-1].text
        self.interrupts = [each.id for each in result["__interrupt__"]]
        self.saved = copy.deepcopy((self.graph.checkpointer.storage, self.graph.checkpointer.writes))
        return PAUSED

    def invoke(self, given):
        return self.graph.ainvoke(given, self.config)


class LangGraph(LangChain):
    """In plain code, where LangChain's is async."""

    def build(self, refund, options):
        from langchain_core.tools import tool
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.graph import MessagesState, StateGraph
        from langgraph.prebuilt import tools_condition

        from nodgate.langgraph import tool_node

        model, graph = chat_model(lambda: self.calls), StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", tool_node([tool(refund)], **options))
        graph.set_entry_point("model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        self.graph = graph.compile(InMemorySaver())

    def invoke(self, given):
        return asyncio.to_thread(self.graph.invoke, given, self.config)


def openai_model(calls):
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    def answer(call):
        if told := [each["output"] for each in call.input if each.get("type") == "function_call_output"]:
            return [assistant_message("|".join(told))]
        return [function_call("refund", each, call_id=f"call_{n}") for n, each in enumerate(calls())]

    return ScriptedModel([ModelStep.respond(answer)] * 20)


class OpenAI(Agent):
    def build(self, refund, options):
        import agents

        from nodgate.openai_agents import gated

        tool = gated(agents.function_tool(refund), run_id=lambda context: context["run"], **options)
        self.agent = agents.Agent("support", model=openai_model(lambda: self.calls), tools=[tool])

    async def start(self):
        return await self._go("Refund A1", context={"run": f"run {next(_runs)}"})

    async def resume(self, forged=False):
        from agents import RunState

        from nodgate.openai_agents import release_decided

        state = await RunState.from_string(self.agent, self.saved)
        if forged:
            for item in state.get_interruptions():
                state.approve(item)
        else:
            await release_decided(state)
        return await self._go(state)

    async def _go(self, given, **more):
        from agents import Runner

        result = await Runner.run(self.agent, given, **more)
        if not result.interruptions:
            return result.final_output
        self.saved = result.to_state().to_string()
        return PAUSED


def pydantic_model(calls):
    from pydantic_ai import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    async def answer(messages, _):
        parts = [part for message in messages for part in message.parts]
        if told := [str(part.content) for part in parts if part.part_kind in ("tool-return", "retry-prompt")]:
            return ModelResponse([TextPart("|".join(told))])
        return ModelResponse([ToolCallPart("refund", each, f"call_{n}") for n, each in enumerate(calls())])

    return FunctionModel(answer)


class PydanticAI(Agent):
    def build(self, refund, options):
        import pydantic_ai

        from nodgate.pydantic_ai import gated

        self.agent = pydantic_ai.Agent(
            pydantic_model(lambda: self.calls),
            toolsets=[gated(pydantic_ai.FunctionToolset([refund]), **options)],
            output_type=[str, pydantic_ai.DeferredToolRequests],
        )

    async def start(self):
        return self._ended(await self.agent.run("Refund A1"))

    async def resume(self, forged=False):
        """Every resume says "approved" here, so each is as good as forged."""
        from pydantic_ai import DeferredToolResults, ModelMessagesTypeAdapter

        history = ModelMessagesTypeAdapter.validate_json(self.saved)
        results = DeferredToolResults(approvals=dict.fromkeys(self.waiting, True))
        return self._ended(await self.agent.run(message_history=history, deferred_tool_results=results))

    def _ended(self, result):
        if isinstance(result.output, str):
            return result.output
        self.saved, self.waiting = result.all_messages_json(), [call.tool_call_id for call in result.output.approvals]
        return PAUSED
