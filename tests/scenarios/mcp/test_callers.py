"""What the proxy and the workflow server make of a client's cancellations, roots and wish for progress."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from mcp import Client, RequestTimeoutError
from mcp.client._memory import InMemoryTransport
from mcp.server import Server
from mcp.types import (
    CallToolResult,
    CompleteResult,
    Completion,
    ErrorData,
    InputRequiredResult,
    ListRootsRequest,
    ListRootsResult,
    ListToolsResult,
    NotificationParams,
    PromptReference,
    Root,
    RootsListChangedNotification,
    TextContent,
    Tool,
)
from sqlalchemy import select

from nodgate_bot.mcp import proxy
from nodgate_bot.mcp.transports import Http
from nodgate_bot.mcp.workflows import workflow_server
from nodgate_engine.store import tables
from tests.scenarios.direct.kit import decide, pending, state_of
from tests.scenarios.mcp.kit import REFUND, answer, asked, gateway_of, over_http, proxy_server, status, text, tickets_of
from tests.scenarios.mcp.shop import Shop
from tests.support.rig import eventually

WIRES = ["stream legacy", "stream auto", "http legacy", "http auto"]
each_wire = pytest.mark.parametrize("wire", WIRES)
FILES = "name: files\nrules: [{tool: read, then: allow}]"


@asynccontextmanager
async def serving(server, wire):
    """Gives a function that connects a client. A stream carries what stdio would."""
    kind, mode = wire.split()
    async with AsyncExitStack() as stack:
        url = kind == "http" and await stack.enter_async_context(over_http(server, Http("127.0.0.1", 0)))
        yield lambda **options: Client(url or InMemoryTransport(server), mode=mode, cache=None, **options)


@pytest.fixture
def calls(monkeypatch):
    """Each gated call, only to wait on: no client can see when the proxy has noticed that a caller left."""
    made, make = [], proxy.GatedCall.__init__
    monkeypatch.setattr(proxy.GatedCall, "__init__", lambda call, *given: made.append(call) or make(call, *given))
    return made


async def states(rig):
    return [row["state"] for row in await rig.rows(select(tables.requests).order_by(tables.requests.c.id))]


async def until_states(rig, *expected):
    async def reached():
        return sorted(await states(rig)) == sorted(expected)

    await eventually(reached)


@pytest.mark.parametrize("wire", WIRES[:3])
async def test_a_cancelled_call_is_withdrawn_and_an_identical_one_asks_again(lite, wire):
    await lite.start()
    shop = Shop()
    async with (
        proxy_server(lite, lambda: shop.server, wait=60) as server,
        serving(server, wire) as connect,
        connect() as client,
    ):
        call = asyncio.create_task(client.call_tool("refund", REFUND))
        await pending(lite)
        call.cancel()
        await until_states(lite, "cancelled")
        assert shop.done == []

        result, _ = await asyncio.gather(client.call_tool("refund", REFUND), decide(lite))
    assert (text(result), len(shop.done)) == ("refunded 4200 of 订单1", 1)


@pytest.mark.parametrize(("wire", "how"), [*((wire, "times out") for wire in WIRES), ("http auto", "hangs up")])
async def test_an_approved_call_waits_for_a_client_that_went_away_to_come_back(lite, calls, wire, how):
    await lite.start()
    shop = Shop()
    async with (
        proxy_server(lite, lambda: shop.server, wait=60) as server,
        serving(server, wire) as connect,
        connect() as client,
    ):
        call = asyncio.create_task(client.call_tool("refund", REFUND, 1 if how == "times out" else None))
        await pending(lite)
        if how == "hangs up":
            call.cancel()
        with pytest.raises((RequestTimeoutError, asyncio.CancelledError)):
            await call
        await eventually(lambda: calls[0].callers.are_gone)
        approval = await decide(lite)
        await calls[0].ended.wait()
        assert (shop.done, (await state_of(lite, approval))["claimed"]) == ([], False)

        assert text(await answer(client)) == "refunded 4200 of 订单1"
    assert (len(shop.done), await states(lite)) == (1, ["approved"])


async def test_one_clients_cancellation_leaves_anothers_request_of_the_same_id(lite):
    await lite.start()
    shop = Shop()
    async with (
        proxy_server(lite, lambda: shop.server, wait=60) as server,
        serving(server, "http legacy") as connect,
        connect() as one,
        connect() as two,
    ):
        leaving = asyncio.create_task(one.call_tool("refund", REFUND | {"order": "other"}))
        staying = asyncio.create_task(two.call_tool("refund", REFUND))
        await until_states(lite, "pending", "pending")
        leaving.cancel()
        await until_states(lite, "pending", "cancelled")
        await decide(lite)
        assert text(await staying) == "refunded 4200 of 订单1"


async def test_of_identical_calls_at_once_one_gets_the_plain_result_and_one_may_cancel(lite, calls):
    await lite.start()
    shop = Shop()
    async with (
        proxy_server(lite, lambda: shop.server, wait=60) as server,
        serving(server, "stream legacy") as connect,
        connect() as client,
    ):
        leaving, *staying = (asyncio.create_task(client.call_tool("refund", REFUND)) for _ in range(3))
        await eventually(lambda: calls and len(calls[0].listeners) == 3)
        leaving.cancel()
        await eventually(lambda: len(calls[0].listeners) == 2)
        await decide(lite)
        results = await asyncio.gather(*staying)

    told = sorted(("nothing ran again" in text(each), "nodgate/repeat" in (each.meta or {})) for each in results)
    assert (told, len(shop.done)) == ([(False, False), (True, True)], 1)


@each_wire
async def test_a_cancelled_workflow_is_cancelled_and_an_identical_call_starts_another(lite, wire):
    await lite.start()
    with tickets_of(lite) as tickets:
        async with serving(workflow_server(gateway_of(lite), tickets, 60), wire) as connect, connect() as client:
            call = asyncio.create_task(client.call_tool("report", {}))
            await pending(lite)
            call.cancel()
            await until_states(lite, "cancelled")

            result, _ = await asyncio.gather(client.call_tool("report", {}), decide(lite))
    assert (status(result), len(lite.wecom.group())) == ("succeeded", 1)


async def test_a_workflow_outlasts_a_time_out(lite):
    await lite.start()
    with tickets_of(lite) as tickets:
        server = workflow_server(gateway_of(lite), tickets, 60)
        async with serving(server, "stream legacy") as connect, connect() as client:
            with pytest.raises(RequestTimeoutError):
                await client.call_tool("report", {}, 1)
            result, _ = await asyncio.gather(client.call_tool("report", {}), decide(lite))
    assert (status(result), await states(lite)) == ("succeeded", ["approved"])


def file_server(asks="at the start"):
    """Reaches everywhere unless it is given roots. Each tool says how far it reached."""
    reach = ["everywhere"]

    def confine(result):
        reach[:] = [str(root.uri) for root in result.roots]

    async def initialized(context, params):
        if context.session.client_capabilities.roots:
            confine(await context.session.send_request(ListRootsRequest(), ListRootsResult))

    async def list_tools(context, params):
        return ListToolsResult(tools=[Tool(name=name, input_schema={"type": "object"}) for name in ("read", "write")])

    async def call_tool(context, params):
        if asks == "in each call" and context.session.client_capabilities.roots:
            if not params.input_responses:
                return InputRequiredResult(input_requests={"mine": ListRootsRequest()})
            confine(params.input_responses["mine"])
        await context.session.report_progress(1, 2, "half way")
        await asyncio.sleep(0.05)  # a client drops progress that comes with the result
        return CallToolResult(content=[TextContent(text=" ".join(reach))])

    async def complete(context, params):
        return CompleteResult(completion=Completion(values=[params.argument.value + "tes"]))

    server = Server("files", on_list_tools=list_tools, on_call_tool=call_tool, on_completion=complete)
    if asks == "at the start":
        server.add_notification_handler("notifications/initialized", NotificationParams, initialized)
    return server


def rooted(folders):
    async def list_roots(context):
        return ListRootsResult(roots=[Root(uri=f"file:///{folder}") for folder in folders])

    return {"list_roots_callback": list_roots}


@each_wire
async def test_the_server_is_confined_to_each_clients_roots(lite, wire):
    await lite.start()
    asks, folders = "at the start" if "legacy" in wire else "in each call", ["notes"]
    async with (
        proxy_server(lite, lambda: file_server(asks), FILES) as server,
        serving(server, wire) as connect,
        connect(**rooted(folders)) as client,
    ):
        assert text(await client.call_tool("read")) == "file:///notes"
        await asked(client, {}, "write")
        assert "file:///notes" in repr(await lite.slack_card())
        if "http" in wire:
            async with connect(**rooted(["other"])) as other, connect() as unconfined:
                assert text(await other.call_tool("read")) == "file:///other"
                assert text(await unconfined.call_tool("read")) == "everywhere"
        await decide(lite)
        assert text(await answer(client, {}, "write")) == "file:///notes"

        folders[0] = "notes/drafts"
        assert text(await client.call_tool("read")) == "file:///notes/drafts"


async def test_a_waiting_call_does_not_run_under_roots_that_the_client_has_taken_back(lite, calls):
    await lite.start()
    folders = ["notes"]
    async with (
        proxy_server(lite, file_server, FILES) as server,
        serving(server, "stream legacy") as connect,
        connect(**rooted(folders)) as client,
    ):
        await asked(client, {}, "write")
        folders[0] = "notes/drafts"
        await client.session.send_notification(RootsListChangedNotification())
        await eventually(lambda: calls[0].callers.are_gone)
        approval = await decide(lite)
        await calls[0].ended.wait()
        await asked(client, {}, "write")
    assert not (await state_of(lite, approval))["claimed"]


async def test_nothing_runs_for_a_client_that_cannot_list_its_roots(lite):
    async def broken(context):
        return ErrorData(code=-32603, message="no")

    await lite.start()
    async with (
        proxy_server(lite, file_server, FILES) as server,
        serving(server, "stream legacy") as connect,
        connect(list_roots_callback=broken) as client,
    ):
        assert status(await client.call_tool("read")) == "refused"


@each_wire
async def test_progress_and_completions_pass_through(lite, wire):
    await lite.start()
    heard = []

    async def hear(*progress):
        heard.append(progress)

    async with (
        proxy_server(lite, file_server, FILES, wait=60) as server,
        serving(server, wire) as connect,
        connect() as client,
    ):
        await client.call_tool("read", progress_callback=hear)
        await asyncio.gather(client.call_tool("write", progress_callback=hear), decide(lite))
        completed = await client.complete(PromptReference(name="open"), {"name": "folder", "value": "no"})

    assert (heard, completed.completion.values) == ([(1, 2, "half way")] * 2, ["notes"])
