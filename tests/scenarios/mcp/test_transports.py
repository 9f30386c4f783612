"""The commands as they are run, over stdio and HTTP, with the official client."""

import asyncio
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

from nodgate_bot.cli import app
from nodgate_bot.mcp import upstream
from nodgate_bot.mcp.transports import Http
from nodgate_engine.errors import Invalid, Unavailable
from tests.scenarios.direct.kit import decide
from tests.scenarios.mcp import shop
from tests.scenarios.mcp.kit import (
    REFUND,
    answer,
    asked,
    from_the_manual,
    over_http,
    proxy_server,
    restart,
    rules_of,
    status,
    text,
)
from tests.scenarios.mcp.shop import Shop

TOKEN = "a-token-for-the-tests"


async def test_the_manuals_proxy_runs_a_tool_once_when_approval_comes_after_a_gateway_restart(lite):
    await lite.start()
    rules_of(lite.folder)
    shutil.copy(shop.__file__, lite.folder)
    entry = json.loads(from_the_manual("json"))["mcpServers"]["shop"]
    entry["env"] |= {"NODGATE_URL": lite.url, "NODGATE_KEY": lite.key("agent"), "HOME": str(lite.folder)}
    entry["env"]["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    async with Client(StdioServerParameters(**entry, cwd=lite.folder)) as client:
        await client.list_tools()
        first = await client.call_tool("refund", REFUND, read_timeout_seconds=5)
        assert (status(first), first.is_error) == ("pending", True)
        await restart(lite)
        assert not (lite.folder / "book.txt").exists()
        await lite.slack.tap("U0BOB", await lite.slack_card(), "approve")
        result = await answer(client)
        assert (result.is_error, result.structured_content) == (False, {"result": "refunded 4200 of 订单1"})
        assert (await answer(client)).structured_content == result.structured_content

        crash = REFUND | {"order": "crash"}
        waiting = asyncio.create_task(answer(client, crash))
        await decide(lite)
        assert status(await waiting) == "unknown"
        environment = text(await client.call_tool("get_environment"))  # from the server, started again

    assert (lite.folder / "book.txt").read_text(encoding="utf-8") == "订单1 4200\ncrash 4200\n"
    assert "SHOP_BOOK=" in environment
    assert lite.key("agent") not in environment


async def test_the_manuals_server_speaks_http_and_stops_cleanly(lite):
    await lite.start()
    words = [*from_the_manual("sh").split()[1:], "--port", "0", "--wait", "0.1", "--state", lite.folder / "mcp.db"]
    env = os.environ | {"NODGATE_URL": lite.url, "NODGATE_KEY": lite.key("agent")}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "nodgate_bot", *words, env=env, stderr=asyncio.subprocess.PIPE
    )
    try:
        url = re.search(r"http://127\.0\.0\.1:\d+/mcp", (await process.stderr.readline()).decode())[0]
        async with Client(url, read_timeout_seconds=5) as client:
            await asked(client, {}, "report")
            await decide(lite)
            assert status(await answer(client, {}, "report")) == "succeeded"
    finally:
        process.terminate()
        _, errors = await process.communicate()
    assert (process.returncode, errors, len(lite.wecom.group())) == (0, b"", 1)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_proxy_over_http_before_a_url_carries_on_through_a_gateway_restart(lite, mode):
    await lite.start()
    behind = Shop()
    async with (
        over_http(behind.server._lowlevel_server, Http("127.0.0.1", 0, token=TOKEN)) as inner,
        proxy_server(lite, lambda: upstream.http_target(inner, TOKEN)) as server,
        over_http(server, Http("127.0.0.1", 0)) as url,
        Client(url, read_timeout_seconds=5, mode=mode) as client,
    ):
        await asked(client)
        await restart(lite)
        await decide(lite)
        assert text(await answer(client)) == "refunded 4200 of 订单1"
        assert (await client.read_resource("shop://hours")).contents[0].text == "九点到五点"
    assert behind.done == [("订单1", 4200)]


async def test_http_wants_its_token_and_a_known_host_and_origin(lite):
    good = {"Authorization": f"Bearer {TOKEN}", "Accept": "application/json, text/event-stream"}
    changes = [
        {},
        {"Host": "mcp.example"},
        {"Authorization": "Bearer x"},
        {"Host": "x.example"},
        {"Origin": "http://x"},
    ]
    statuses = []
    async with over_http(Shop().server._lowlevel_server, Http("127.0.0.1", 0, ["mcp.example"], TOKEN)) as url:
        for change in changes:
            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            async with lite.http.post(url, json=ping, headers=good | change) as response:
                statuses.append(response.status)
    assert statuses == [200, 200, 401, 421, 403]


@pytest.mark.parametrize("settings", [("0.0.0.0", 0), ("", 0), ("127.0.0.1", 0, ["mcp.example"]), ("::1", 0, [], "x")])
def test_http_beyond_loopback_needs_a_good_token(settings):
    with pytest.raises(Invalid, match="NODGATE_MCP_TOKEN"):
        Http(*settings)


@pytest.mark.parametrize("name", ["NODGATE_MCP_TOKEN", "COPY", "NOT_SET_ANYWHERE"])
def test_the_key_cannot_be_passed_on(monkeypatch, name):
    monkeypatch.setenv("NODGATE_MCP_TOKEN", TOKEN)
    monkeypatch.setenv("COPY", "Bearer the-key")
    with pytest.raises(Invalid, match="--env"):
        upstream.stdio_target(["shop"], [name], "the-key")


async def test_a_command_that_is_not_there_is_a_plain_error(tmp_path):
    missing = upstream.stdio_target([str(tmp_path / "nothing")], [], "the-key")
    with pytest.raises(Unavailable, match="No such file"):
        await upstream.Upstream([], lambda: missing).refresh()


def test_a_missing_extra_names_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert "pip install 'nodgate[mcp]'" in str(CliRunner().invoke(app, ["mcp", "serve"]).exception)
