"""The same promises, kept by each adapter, against the real framework and the real gateway."""

import asyncio
import importlib
import socket
import sys

import pytest
from sqlalchemy import select

import nodgate
from nodgate_engine.store import tables
from tests.scenarios.adapters.frameworks import PAUSED, LangChain, LangGraph, OpenAI, PydanticAI, openai_model
from tests.scenarios.direct.kit import client_of, decide, edit, expire, pending, state_of

each_framework = pytest.mark.parametrize("kind", [LangGraph, LangChain, OpenAI, PydanticAI])


async def requests(rig):
    return await rig.rows(select(tables.requests))


@each_framework
async def test_waiting_in_place_it_runs_what_was_approved_and_tells_the_model_of_anything_else(lite, kind):
    await lite.start()
    agent = kind(client=client_of(lite), editable=["cents"])

    run = asyncio.create_task(agent.start())
    shown = await state_of(lite, (await pending(lite))["id"])
    assert shown["action"] == {"name": "refund", "arguments": {"order": "A1", "cents": 4200, "note": None}}
    assert agent.ran == []
    approved = await decide(lite)
    assert await run == "paid 4200"
    assert (await state_of(lite, approved))["outcome"] == "succeeded"

    run = asyncio.create_task(agent.start())  # the same call id and arguments, in another run
    await decide(lite, False, "已经退过款")
    assert "did not run: bob rejected refund: 已经退过款" in await run

    run = asyncio.create_task(agent.start())
    await edit(lite, cents=2100)
    await decide(lite)
    assert await run == "paid 2100"

    run = asyncio.create_task(agent.start())
    await expire(lite)
    assert "did not run: the request to run refund expired" in await run
    assert agent.ran == [("A1", 4200), ("A1", 2100)]


@each_framework
async def test_a_paused_run_goes_on_once_decided_and_a_repeated_resume_gets_the_stored_result(lite, kind):
    await lite.start()
    agent = kind(client=client_of(lite), pause=True, editable=["cents"])

    assert [await agent.start(), await agent.resume(), len(await requests(lite))] == [PAUSED, PAUSED, 1]
    await edit(lite, cents=2100)
    assert await agent.resume() is PAUSED
    await decide(lite)
    assert [await agent.resume(), await agent.resume(), await agent.resume(forged=True)] == ["paid 2100"] * 3

    assert await agent.start() is PAUSED
    await decide(lite, False, "Already paid")
    assert "bob rejected refund: Already paid" in await agent.resume(forged=True)

    assert await agent.start() is PAUSED
    await expire(lite)
    assert "expired" in await agent.resume(forged=True)
    assert agent.ran == [("A1", 2100)]


@each_framework
async def test_of_two_calls_in_one_turn_a_forged_resume_runs_only_the_approved_one_and_once(lite, kind):
    await lite.start()
    agent = kind(client=client_of(lite), pause=True)
    agent.calls = [{"order": "A1"}, {"order": "B2"}]
    assert await agent.start() is PAUSED

    first = (await state_of(lite, await decide(lite)))["action"]["arguments"]["order"]
    forged = asyncio.create_task(agent.resume(forged=True))
    if kind is not OpenAI:  # which cannot pause a call that it was told is approved, and so waits
        assert await forged is PAUSED
    await decide(lite, False, "No")
    await forged
    told = await agent.resume()

    assert ("paid 4200" in told, "rejected refund: No" in told) == (True, True)
    assert (agent.ran, len(await requests(lite))) == ([(first, 4200)], 2)


@each_framework
async def test_an_unreachable_gateway_stops_the_run_and_the_approval_is_not_lost(lite, kind, monkeypatch):
    await lite.start()
    client = nodgate.Client(key=lite.key("agent"), patience=0)
    waiting, pausing = kind(client=client), kind(client=client, pause=True)
    monkeypatch.setenv("NODGATE_URL", lite.url)
    assert await pausing.start() is PAUSED
    await decide(lite)

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NODGATE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        for attempt in (waiting.start, pausing.resume, lambda: pausing.resume(forged=True)):
            with pytest.raises(Exception, match="gave no usable answer"):
                await attempt()
    assert waiting.ran + pausing.ran == []

    monkeypatch.setenv("NODGATE_URL", lite.url)
    assert (await pausing.resume(), pausing.ran) == ("paid 4200", [("A1", 4200)])


@each_framework
async def test_a_tool_that_timed_out_is_reported_as_unknown_and_never_run_again(lite, kind):
    await lite.start()
    agent = kind(client=client_of(lite), pause=True, secret=["order"])
    agent.calls, agent.error = [{"order": "hunter2"}], TimeoutError("no answer for hunter2")
    await agent.start()
    approved = await decide(lite)

    await asyncio.gather(agent.resume(), return_exceptions=True)

    state = await state_of(lite, approved)
    assert (state["outcome"], "hunter2" in str(state)) == ("unknown", False)
    assert "may have taken effect" in await agent.resume()
    assert len(agent.ran) == 1


@each_framework
async def test_nobody_is_asked_about_arguments_that_the_tool_does_not_take(lite, kind):
    await lite.start()
    agent = kind(client=client_of(lite), pause=True)
    agent.calls = [{"order": "A1", "cents": "plenty"}]

    assert "plenty" in await agent.start()
    assert (agent.ran, await requests(lite)) == ([], [])


@each_framework
async def test_a_misspelt_secret_is_refused(kind):
    with pytest.raises(TypeError, match="`secret` names `ordre`"):
        await kind(secret=["ordre"], client=nodgate.Client("unusable")).start()


@pytest.mark.parametrize(
    ("module", "package"),
    [
        ("langgraph", "langgraph.prebuilt"),
        ("langchain", "langchain.agents.middleware"),
        ("openai_agents", "agents"),
        ("pydantic_ai", "pydantic_ai"),
    ],
)
def test_a_missing_extra_is_named(module, package, monkeypatch):
    monkeypatch.delitem(sys.modules, f"nodgate.{module}", raising=False)
    monkeypatch.setitem(sys.modules, package, None)

    with pytest.raises(ImportError, match=rf"pip install 'nodgate\[{module.replace('_', '-')}\]'"):
        importlib.import_module(f"nodgate.{module}")


async def test_openai_pauses_on_broken_json_by_itself_and_a_resume_tells_the_model(lite):
    await lite.start()
    agent = OpenAI(client=client_of(lite), pause=True)
    agent.calls = ['{"order": ']

    assert await agent.start() is PAUSED
    assert "Correct its arguments" in await agent.resume()
    assert (agent.ran, await requests(lite)) == ([], [])


async def test_a_graph_that_could_not_be_resumed_asks_nobody(lite):
    await lite.start()
    agent = LangGraph(client=client_of(lite), pause=True)
    agent.graph.checkpointer = None

    with pytest.raises(ValueError, match="only with a checkpointer"):
        await agent.graph.ainvoke({"messages": [("user", "Refund A1")]})
    assert await requests(lite) == []


async def test_pydantic_ai_shows_and_edits_the_fields_of_a_tool_that_takes_one_object(lite):
    from pydantic import BaseModel

    class Refund(BaseModel):
        order: str
        cents: int = 4200

    def refund(wanted: Refund) -> str:
        return f"paid {wanted.cents} for {wanted.order}"

    await lite.start()
    agent = PydanticAI()
    agent.build(refund, {"client": client_of(lite), "pause": True, "secret": ["order"], "editable": ["cents"]})
    agent.calls = [{"order": "hunter2"}]
    await agent.start()
    await edit(lite, cents=2100)
    approved = await decide(lite)

    assert await agent.resume() == "paid 2100 for hunter2"
    assert "hunter2" not in str(await state_of(lite, approved))


async def test_an_error_that_langchain_puts_into_words_is_reported_as_a_failure(lite):
    from langchain_core.tools import ToolException

    await lite.start()
    agent = LangChain(client=client_of(lite), pause=True)
    agent.graph.nodes["tools"].bound.tools_by_name["refund"].handle_tool_error = True
    agent.error = ToolException("no such order")
    await agent.start()
    approved = await decide(lite)

    assert await agent.resume() == "no such order"
    assert (await state_of(lite, approved))["outcome"] == "failed"


async def test_an_openai_tools_own_timeout_still_applies_and_leaves_the_outcome_unknown(lite):
    from agents import Agent, Runner, function_tool

    from nodgate.openai_agents import gated

    @function_tool(timeout=0.01)
    async def refund() -> str:
        await asyncio.Event().wait()

    await lite.start()
    agent = Agent("support", model=openai_model(lambda: [{}]), tools=[gated(refund, client=client_of(lite))])
    result, approved = await asyncio.gather(Runner.run(agent, "Refund A1"), decide(lite))

    assert "timed out" in result.final_output
    assert (await state_of(lite, approved))["outcome"] == "unknown"
