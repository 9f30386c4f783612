"""The code on each framework's page runs as printed."""

import ast
import asyncio
import inspect
import re

import pytest

from tests.scenarios.adapters.frameworks import chat_model, openai_model, pydantic_model
from tests.scenarios.direct.kit import decide
from tests.support.paths import ROOT


@pytest.fixture
async def follow(lite, monkeypatch):
    """Runs a page's blocks: one that waits in place, one that pauses, one that resumes, and any others."""
    await lite.start()
    monkeypatch.setenv("NODGATE_URL", lite.url)
    monkeypatch.setenv("NODGATE_KEY", lite.key("agent"))

    async def follow(page, model, **names):
        text, paid = (ROOT / "docs/guides" / page).read_text(encoding="utf-8"), []
        waits, pauses, resumes, *others = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
        names["model"] = model(lambda: [{"order": "A1", "cents": 4200}])
        names["pay"] = lambda order, cents: paid.append(order) or f"paid {cents}"

        async def run(block):
            code = compile(block, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(running := await asyncio.to_thread(eval, code, names)):
                await running

        await asyncio.gather(run(waits), decide(lite))
        await run(pauses)
        assert paid == ["A1"]
        await decide(lite)
        for block in (resumes, resumes, *others):
            await run(block)
        assert paid == ["A1", "A1"]
        return names

    return follow


async def test_langgraph(follow, lite):
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import StateGraph

    with SqliteSaver.from_conn_string(":memory:") as saver:
        names = await follow("langgraph.md", chat_model, checkpointer=saver)
        assert names["result"]["messages"][-1].text == "paid 4200"

        graph = StateGraph(dict).add_node(names["settle"]).set_entry_point("settle").compile(saver)
        thread = {"configurable": {"thread_id": "own"}}
        assert "__interrupt__" in await asyncio.to_thread(graph.invoke, {"order": "B2"}, thread)
        await decide(lite)
        assert await asyncio.to_thread(graph.invoke, None, thread) == {"receipt": "paid 4200"}


async def test_openai_agents(follow):
    assert (await follow("openai-agents.md", openai_model))["result"].final_output == "paid 4200"


async def test_pydantic_ai(follow):
    assert (await follow("pydantic-ai.md", pydantic_model))["result"].output == "paid 4200"
