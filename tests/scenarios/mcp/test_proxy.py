"""A gated tool runs once or not at all, and the model is told which."""

import asyncio
import json

import pytest
from mcp import Client, RequestTimeoutError
from sqlalchemy import select

from nodgate_engine.store import tables
from tests.scenarios.direct.kit import decide, edit, expire, pending, state_of
from tests.scenarios.mcp.kit import REFUND, answer, asked, from_the_manual, proxied, proxy_server, restart, status, text
from tests.scenarios.mcp.shop import Shop
from tests.support.rig import eventually

ONCE = [("订单1", 4200)]


@pytest.fixture
async def shop(lite):
    await lite.start()
    return Shop()


async def requests(rig):
    return await rig.rows(select(tables.requests))


async def outcome(rig, approval):
    async def reported():
        return (await state_of(rig, approval))["outcome"]

    return await eventually(reported)


async def test_rules_allow_deny_and_ask_and_the_rest_passes_through(lite, shop):
    async with proxied(lite, shop) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == {"refund", "get_environment", "restock"}
        assert text(await client.call_tool("refund", {"order": "A", "cents": 5})) == "refunded 5 of A"
        assert "go through finance" in text(await client.call_tool("refund", {"order": "A", "cents": 100001}))
        assert status(await client.call_tool("wipe")) == "denied"
        assert status(await client.call_tool("WIPE")) == "refused"
        assert await requests(lite) == []
        assert "exactly the same arguments" in text(await asked(client, {}, "restock"))

        assert [each.name for each in (await client.list_resources()).resources] == ["hours"]
        assert (await client.read_resource("shop://hours")).contents[0].text == "九点到五点"
        assert [each.name for each in (await client.list_prompts()).prompts] == ["apology"]
        assert (await client.get_prompt("apology", {"name": "Li"})).messages[0].content.text == "Apologise to Li"
    assert shop.done == [("A", 5)]


async def test_identical_calls_through_two_proxies_run_the_tool_once(lite, shop):
    async with proxied(lite, shop) as one, proxied(lite, shop) as two:
        await asyncio.gather(*(asked(client) for client in (one, two) * 5))
        await decide(lite)
        results = await asyncio.gather(*(answer(client, dict(reversed(REFUND.items()))) for client in (one, two) * 5))

    assert [each.structured_content for each in results] == [{"result": "refunded 4200 of 订单1"}] * 10
    assert (shop.done, len(await requests(lite))) == (ONCE, 1)


async def test_a_client_that_gives_up_does_not_stop_or_repeat_a_tool_that_has_started(lite, shop):
    shop.open.clear()
    async with proxied(lite, shop, wait=60) as client:
        call = asyncio.create_task(client.call_tool("refund", REFUND))
        approval = await decide(lite)
        await eventually(lambda: shop.done)
        call.cancel()
        with pytest.raises(RequestTimeoutError):
            await client.call_tool("refund", REFUND, read_timeout_seconds=0.05)
        shop.open.set()
        assert await outcome(lite, approval) == "succeeded"
        lite.clock.ahead += 600

        assert text(await answer(client)) == "refunded 4200 of 订单1"
    assert shop.done == ONCE


async def test_a_result_outlives_the_proxy_until_a_minute_after_it_is_collected(lite, shop):
    async with proxied(lite, shop) as client:
        await asked(client)
    approval = await decide(lite)
    async with proxied(lite, shop) as client:
        await answer(client)
        await outcome(lite, approval)
    await restart(lite)
    async with proxied(lite, shop) as client:
        repeat = await answer(client)
        assert repeat.structured_content == {"result": "refunded 4200 of 订单1"}
        assert "nothing ran again" in text(repeat)
        lite.clock.ahead += 61
        await asked(client)

    assert (shop.done, len(await requests(lite))) == (ONCE, 2)


async def test_a_result_is_given_while_the_gateway_is_down_and_stored_when_it_is_back(lite, shop):
    shop.open.clear()
    async with proxied(lite, shop) as client:
        await asked(client)
        approval = await decide(lite)
        await eventually(lambda: shop.done)
        await lite.stop()
        shop.open.set()
        result, other = await asyncio.gather(answer(client), client.call_tool("restock"))
        assert (text(result), status(other)) == ("refunded 4200 of 订单1", "unavailable")
        await restart(lite)
        assert await outcome(lite, approval) == "succeeded"
    assert shop.done == ONCE


async def test_a_rejection_gives_its_reason_and_neither_it_nor_an_expiry_lasts_for_ever(lite, shop):
    async with proxied(lite, shop) as client:
        await asked(client)
        await decide(lite, approved=False, notes="已经退过 {twice}")
        lite.clock.ahead += 600
        for _ in range(2):
            result = await answer(client)
            assert status(result) == "rejected"
            assert "已经退过 {twice}" in text(result)
        lite.clock.ahead += 61
        await asked(client)
        await expire(lite)
        assert status(await answer(client)) == "expired"
    assert shop.done == []


async def test_an_edit_runs_the_edited_arguments_and_says_so(lite, shop):
    async with proxied(lite, shop) as client:
        await asked(client)
        await edit(lite, cents=900)
        await decide(lite)
        for _ in range(2):
            assert '{"cents": 900}' in text(await answer(client))
    assert shop.done == [("订单1", 900)]


@pytest.mark.parametrize(("then", "told"), [("deny", "denied"), ("ask\n    policy: finance", "refused")])
async def test_an_edit_cannot_get_past_a_stricter_rule(lite, shop, then, told):
    rules = from_the_manual("yaml").replace("deny\n    reason", f"{then}\n    reason")
    async with proxied(lite, shop, rules=rules) as client:
        await asked(client)
        await edit(lite, cents=200000)
        await decide(lite)
        assert status(await answer(client)) == told
    assert shop.done == []


async def test_a_condition_sees_the_default_of_an_argument_that_was_left_out(lite, shop):
    rules = """name: shop\nrules: [{tool: refund, when: '${{ arguments.card == "" }}', then: deny, reason: no card}]"""
    async with proxied(lite, shop, rules=rules) as client:
        assert "no card" in text(await client.call_tool("refund", REFUND))


async def test_a_rules_policy_is_put_to_the_gateway(lite, shop):
    async with proxied(lite, shop, rules="name: shop\nrules: [{tool: refund, then: ask, policy: finance}]") as client:
        assert "may not name the policy `finance`" in text(await answer(client))


async def test_a_secret_argument_reaches_the_tool_and_nothing_else(lite, shop):
    arguments = REFUND | {"card": "4111-1111-1111"}
    async with proxied(lite, shop) as client:
        await asked(client, arguments)
        card = await lite.slack_card()
        approval = await decide(lite)
        assert "4111-1111" in text(await answer(client, arguments))
        await outcome(lite, approval)

    assert "4111-1111" not in json.dumps([await state_of(lite, approval), await lite.audit(), repr(card)])
    assert not any(b"4111-1111" in path.read_bytes() for path in lite.folder.glob("*.db*"))


async def test_a_tools_own_error_is_a_failure_and_is_kept(lite, shop):
    arguments = REFUND | {"order": "gone"}
    async with proxied(lite, shop) as client:
        await asked(client, arguments)
        assert await outcome(lite, await decide(lite)) == "failed"
    async with proxied(lite, shop) as client:
        result = await answer(client, arguments)

    assert result.is_error
    assert "no such order" in text(result)


@pytest.mark.parametrize("cause", ["proxy stops", "call times out"])
async def test_a_lost_outcome_is_unknown_and_is_not_asked_again(lite, shop, cause):
    shop.open.clear()
    rules = "name: shop\n" + ("call_timeout: 50ms" if cause == "call times out" else "")
    async with proxied(lite, shop, rules=rules) as client:
        await asked(client)
        approval = await decide(lite)
        await eventually(lambda: shop.done)
        if cause == "call times out":
            assert status(await answer(client)) == "unknown"
    assert await outcome(lite, approval) == "unknown"
    async with proxied(lite, shop, rules=rules) as client:
        for _ in range(2):
            assert status(await answer(client)) == "unknown"
            lite.clock.ahead += 61

    assert (shop.done, len(await requests(lite))) == (ONCE, 1)


async def test_an_approval_is_not_spent_while_the_server_is_down(lite, shop):
    down = []

    async def failing(context, proceed):
        if down:
            raise ConnectionError
        return await proceed(context)

    shop.server._lowlevel_server.middleware.append(failing)
    async with proxy_server(lite, lambda: shop.server) as server, Client(server) as client:
        await asked(client)
        approval = (await pending(lite))["id"]
        down.append(True)
        await decide(lite)
        assert status(await answer(client, past=("pending", "running"))) == "unavailable"
        assert not (await state_of(lite, approval))["claimed"]
        down.clear()
        assert not (await answer(client)).is_error
    assert shop.done == ONCE
