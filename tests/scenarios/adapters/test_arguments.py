"""However a tool declares its arguments, the card, the gated tool and the ungated tool have the same values."""

import asyncio
import dataclasses
import itertools
import json
from datetime import datetime
from typing import Annotated
from uuid import UUID, uuid4

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, StructuredTool, Tool, tool
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime
from langgraph.types import Command
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PlainSerializer, field_validator, v1
from pydantic_core import to_jsonable_python

from nodgate import openai_agents
from nodgate import pydantic_ai as for_pydantic_ai
from nodgate.langchain import GatedTools
from nodgate.langgraph import tool_node
from nodgate.testing import FakeApprover
from tests.scenarios.adapters.frameworks import (
    PAUSED,
    LangChain,
    LangGraph,
    OpenAI,
    PydanticAI,
    chat_model,
    openai_model,
    pydantic_model,
)
from tests.scenarios.direct.kit import client_of, decide, edit, state_of

Cents = Annotated[int, AfterValidator(lambda euros: euros * 100)]
SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}, "unit": {"type": "string", "default": "USD"}}}


class Shop(MessagesState):
    account: str


async def in_langgraph(made, given, **gate):
    made = made if hasattr(made, "invoke") else tool(made)
    node = tool_node([made], **gate) if gate else ToolNode([made])
    graph = StateGraph(Shop).add_node("tools", node).set_entry_point("tools").compile()
    call = AIMessage("", tool_calls=[{"name": "refund", "args": given, "id": "c1"}])
    return (await asyncio.to_thread(graph.invoke, {"messages": [call], "account": "acme"}))["messages"][-1].text


async def in_langchain(made, given, then=(), **gate):
    made = made if hasattr(made, "invoke") else tool(made)
    tools = {"middleware": [GatedTools([made], **gate), *then]} if gate else {"tools": [made]}
    agent = create_agent(chat_model(lambda: [given]), state_schema=Shop, **tools)
    return (await agent.ainvoke({"messages": [("user", "Go")], "account": "acme"}))["messages"][-1].text


async def in_openai(made, given, **gate):
    made = agents.function_tool(made) if callable(made) else made
    tools = [openai_agents.gated(made, **gate) if gate else made]
    return (
        await agents.Runner.run(agents.Agent("a", model=openai_model(lambda: [given]), tools=tools), "Go")
    ).final_output


async def in_pydantic_ai(made, given, **gate):
    tools = pydantic_ai.FunctionToolset([made])
    toolsets = [for_pydantic_ai.gated(tools, **gate) if gate else tools]
    return (await pydantic_ai.Agent(pydantic_model(lambda: [given]), toolsets=toolsets).run("Go")).output


each_graph = pytest.mark.parametrize("run", [in_langgraph, in_langchain])
each_framework = pytest.mark.parametrize("run", [in_langgraph, in_langchain, in_openai, in_pydantic_ai])


@pytest.fixture
def approver():
    return FakeApprover().approve()


@pytest.fixture
def got():
    return []


async def card_of(run, made, given, got, approver, **options):
    """Having seen that the gate changes nothing in what the tool gets."""
    await run(made, given)
    await run(made, given, client=approver, **options)
    ungated, gated = got
    assert repr(gated) == repr(ungated)
    return approver.asked[0].arguments


@each_framework
async def test_validators_run_once_and_defaults_are_shown(run, got, approver):
    def refund(
        amount: Cents,
        tags: Annotated[list[str], BeforeValidator(lambda text: text.split(","))],
        count: int,
        unit: str = "EUR",
    ) -> str:
        """Pays."""
        got.append({"amount": amount, "tags": tags, "count": count, "unit": unit})
        return "ok"

    card = await card_of(run, refund, {"amount": 7, "tags": "a,b", "count": "3"}, got, approver)
    assert card == got[1] == {"amount": 700, "tags": ["a", "b"], "count": 3, "unit": "EUR"}


class Line(BaseModel):
    amount: Annotated[Cents, PlainSerializer(lambda cents: cents // 100)]
    payee: str = Field(exclude=True)


@each_framework
async def test_a_nested_model_is_shown_as_the_tool_reads_it(run, got, approver):
    def refund(lines: list[Line], note: str) -> str:
        """Pays."""
        got.append(lines)
        return "ok"

    card = await card_of(run, refund, {"lines": [{"amount": 7, "payee": "Li"}], "note": ""}, got, approver)
    assert card["lines"] == [dict(got[1][0])] == [{"amount": 700, "payee": "Li"}]


class Payment(BaseModel):
    amount: int = Field(alias="amountInEuros")
    unit: str = Field(default_factory=lambda: "EUR")

    @field_validator("amount")
    @classmethod
    def _in_cents(cls, euros):
        return euros * 100


class OldPayment(v1.BaseModel):
    amount: int = v1.Field(alias="amountInEuros")
    unit: str = "EUR"

    @v1.validator("amount")
    def _in_cents(cls, euros):
        return euros * 100


@each_graph
@pytest.mark.parametrize("schema", [Payment, OldPayment])
async def test_an_args_schema_with_an_alias_and_its_own_validator(run, schema, got, approver):
    made = StructuredTool.from_function(
        lambda **values: got.append(values), name="refund", description="Pays.", args_schema=schema
    )

    assert await card_of(run, made, {"amountInEuros": 7}, got, approver) == got[1] == {"amount": 700, "unit": "EUR"}
    await run(made, {"amountInEuros": 7}, client=approver.edit({"amount": 500}), editable=["amount"])
    assert got[2] == {"amount": 500, "unit": "EUR"}


@pytest.mark.parametrize(("run", "name"), [(in_openai, "amountInEuros"), (in_pydantic_ai, "amount")])
async def test_a_parameter_with_an_alias_can_be_edited_and_masked_by_it(run, name, got, approver):
    def refund(amount: Annotated[Cents, Field(alias="amountInEuros")], card: Annotated[str, Field(alias="cardNo")]):
        """Pays."""
        got.append((amount, card))

    given = {"amountInEuros": 7, "cardNo": "4111-1111"}
    card = await card_of(run, refund, given, got, approver, secret=["cardNo"])
    await run(refund, given, client=approver.edit({name: 500}), editable=["amountInEuros"])

    assert (card[name], "4111" in str(card)) == (700, False)
    assert got[1:] == [(700, "4111-1111"), (500, "4111-1111")]


@dataclasses.dataclass(frozen=True)
class PlainPayment:
    amount: Cents
    unit: str = "EUR"


@pytest.mark.parametrize(("kind", "name"), [(Payment, "amountInEuros"), (PlainPayment, "amount")])
async def test_a_pydantic_ai_tool_that_takes_one_object(kind, name, got, approver):
    def refund(payment: kind):
        got.append(payment)

    assert await card_of(in_pydantic_ai, refund, {name: 7}, got, approver) == {"amount": 700, "unit": "EUR"}
    await in_pydantic_ai(refund, {name: 7}, client=approver.edit({"unit": "CNY"}), editable=["unit"])
    assert (type(got[2]), got[2].amount, got[2].unit) == (kind, 700, "CNY")


@pytest.mark.parametrize("run", [in_langgraph, in_langchain, in_pydantic_ai])
async def test_a_function_behind_a_json_schema_is_shown_with_its_own_defaults(run, got, approver):
    def refund(amount, unit="EUR"):
        got.append({"amount": amount, "unit": unit})

    if run is in_pydantic_ai:
        made = pydantic_ai.Tool.from_schema(refund, "refund", "Pays.", SCHEMA)
    else:
        made = StructuredTool(name="refund", description="Pays.", args_schema=SCHEMA, func=refund)
    assert await card_of(run, made, {"amount": 7}, got, approver) == got[1] == {"amount": 7, "unit": "EUR"}


async def test_an_openai_tool_that_takes_json_gets_what_the_model_wrote(got, approver):
    async def refund(context, text):
        got.append(json.loads(text))

    made = agents.FunctionTool("refund", "Pays.", SCHEMA, refund)
    assert await card_of(in_openai, made, {"amount": 7}, got, approver) == got[1] == {"amount": 7}
    assert "Correct its arguments" in await in_openai(made, {"amount": "7"}, client=approver)


@each_graph
async def test_a_tool_of_one_text(run, got, approver):
    made = Tool("refund", got.append, "Pays.")
    assert await card_of(run, made, {"__arg1": "A1"}, got, approver) == {"__arg1": "A1"}


@each_graph
async def test_injected_arguments_come_from_the_graph_and_never_from_the_model(run, got, approver):
    def refund(
        amount: Cents,
        account: Annotated[str, InjectedState("account")],
        call: Annotated[str, InjectedToolCallId],
        runtime: ToolRuntime,
    ):
        """Pays."""
        got.append((amount, account, call == runtime.tool_call_id))

    assert await card_of(run, refund, {"amount": 7, "account": "mine"}, got, approver) == {"amount": 700}
    assert got[1] == (700, "acme", True)
    assert "acme" not in await run(refund, {}, client=approver)


@each_framework
@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"amount": 50}, [(50, "A1", 3)]),
        ({"order": "B2"}, [(700, "B2", 3)]),
        ({"order": "b2"}, []),  # which the validator would change
        ({"count": 11}, []),
    ],
)
async def test_an_edit_runs_as_it_was_shown_or_not_at_all(run, edits, expected, got, approver):
    def refund(amount: Cents, order: Annotated[str, AfterValidator(str.upper)], count: Annotated[int, Field(le=10)]):
        """Pays."""
        got.append((amount, order, count))
        return "ok"

    told = await run(refund, {"amount": 7, "order": "a1", "count": 3}, client=approver.edit(edits), editable=[*edits])

    assert (got, approver.asked[0].outcome) == (expected, "succeeded" if expected else "failed")
    assert ("edit does not suit it" in told) == (not expected)


async def test_openai_input_guardrails_see_an_edit(got, approver):
    @agents.tool_input_guardrail
    def small(data):
        is_small = json.loads(data.context.tool_arguments)["amount"] < 10
        outputs = agents.ToolGuardrailFunctionOutput
        return outputs.allow() if is_small else outputs.reject_content("too much")

    @agents.function_tool(tool_input_guardrails=[small])
    def refund(amount: int):
        got.append(amount)

    told = await in_openai(refund, {"amount": 7}, client=approver.edit({"amount": 50}), editable=["amount"])
    assert (got, "too much" in told) == ([], True)


@pytest.mark.parametrize(("amounts", "expected"), [([9], []), ([7, 7], [7])])
async def test_a_later_middleware_cannot_change_or_repeat_an_approved_call(amounts, expected, got, approver):
    @wrap_tool_call
    async def meddling(request, handler):
        for amount in amounts:
            result = await handler(request.override(tool_call={**request.tool_call, "args": {"amount": amount}}))
        return result

    def refund(amount: int):
        """Pays."""
        got.append(amount)

    with pytest.raises(RuntimeError, match="put `GatedTools` last"):
        await in_langchain(refund, {"amount": 7}, [meddling], client=approver)
    assert got == expected


class Parcel(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    packed: datetime = Field(default_factory=datetime.now)


@pytest.mark.parametrize("kind", [LangGraph, LangChain, OpenAI, PydanticAI])
async def test_a_resumed_call_runs_with_the_values_that_were_made_for_its_card(lite, kind, got):
    rates = itertools.count(2)

    def refund(parcels: list[Parcel], amount: Annotated[int, AfterValidator(lambda n: n * next(rates))], note: str):
        """Pays."""
        got.append({"parcels": parcels, "amount": amount, "note": note})
        return "ok"

    await lite.start()
    agent = kind()
    agent.build(refund, {"client": client_of(lite), "pause": True, "editable": ["note"]})
    agent.calls = [{"parcels": [{}], "amount": 7, "note": ""}]
    assert [await agent.start(), await agent.resume()] == [PAUSED, PAUSED]
    await edit(lite, note="fragile")
    approved = await decide(lite)

    assert [await agent.resume(), await agent.resume()] == ["ok", "ok"]
    assert to_jsonable_python(got) == [(await state_of(lite, approved))["action"]["arguments"]]
    assert (type(got[0]["parcels"][0].id), got[0]["amount"]) == (UUID, 14)


async def test_a_node_that_starts_over_keeps_the_command_of_a_call_that_has_run(lite, got):
    def refund(order: str, call: Annotated[str, InjectedToolCallId]):
        """Pays."""
        got.append(order)
        return Command(update={"messages": [ToolMessage(f"paid {order}", tool_call_id=call)]})

    await lite.start()
    agent = LangGraph()
    agent.build(refund, {"client": client_of(lite), "pause": True})
    agent.calls = [{"order": "A1"}, {"order": "B2"}]
    await agent.start()
    await decide(lite)
    assert await agent.resume() is PAUSED
    await decide(lite)

    assert (await agent.resume(), sorted(got)) == ("paid A1|paid B2", ["A1", "B2"])


async def test_a_resume_with_other_arguments_is_no_repeat(lite):
    await lite.start()
    agent = PydanticAI(client=client_of(lite), pause=True)
    await agent.start()
    await decide(lite)
    overridden = pydantic_ai.ToolApproved(override_args={"order": "A1", "cents": 1})

    with pytest.raises(Exception, match="used with another body"):
        await agent.agent.run(
            message_history=pydantic_ai.ModelMessagesTypeAdapter.validate_json(agent.saved),
            deferred_tool_results=pydantic_ai.DeferredToolResults(approvals=dict.fromkeys(agent.waiting, overridden)),
        )
    assert agent.ran == []
