"""The manual's rules, and the official client before a proxy or a server."""

import asyncio
import re
from contextlib import asynccontextmanager, closing

from mcp import Client

import nodgate
from nodgate_bot.mcp.proxy import open_proxy
from nodgate_bot.mcp.rules import Rules
from nodgate_bot.mcp.tickets import Tickets
from nodgate_bot.mcp.upstream import Upstream
from tests.support.paths import ROOT
from tests.support.rig import eventually

REFUND = {"order": "订单1", "cents": 4200}


def from_the_manual(language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs/guides/mcp.md").read_text(encoding="utf-8"), re.DOTALL)[
        1
    ]


def rules_of(folder, text=None):
    (folder / "rules.yml").write_text(text or from_the_manual("yaml"), encoding="utf-8")
    return Rules(folder / "rules.yml")


def gateway_of(rig, key="agent"):
    return nodgate.Client(rig.url, rig.key(key), patience=60)


def tickets_of(rig):
    return closing(Tickets(rig.folder / "mcp.db", rig.key("agent"), rig.clock))


async def restart(rig):
    await rig.start(server={"port": int(rig.url.rpartition(":")[2])})


@asynccontextmanager
async def proxy_server(rig, target, rules=None, wait=0.05):
    with tickets_of(rig) as tickets:
        upstream = Upstream(["shop"], target)
        async with open_proxy(gateway_of(rig), tickets, wait, upstream, rules_of(rig.folder, rules)) as server:
            yield server


@asynccontextmanager
async def proxied(rig, shop, **options):
    async with proxy_server(rig, lambda: shop.server, **options) as server, Client(server) as client:
        yield client


@asynccontextmanager
async def over_http(server, http):
    with http.listen() as listener:
        web, port = http.web_server(server), listener.getsockname()[1]
        task = asyncio.create_task(web.serve([listener]))
        try:
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            web.should_exit = True
            await task


def status(result):
    return (result.meta or {}).get("nodgate/status")


def text(result):
    return "\n".join(part.text for part in result.content)


async def answer(client, arguments=REFUND, tool="refund", past=("pending", "running", "unavailable")):
    """Calls again, as a model is told to, until the answer is another."""

    async def other():
        result = await client.call_tool(tool, arguments, read_timeout_seconds=5)
        return None if status(result) in past else result

    return await eventually(other)


async def asked(client, arguments=REFUND, tool="refund"):
    result = await answer(client, arguments, tool, past=("unavailable", "running"))
    assert status(result) == "pending", text(result)
    return result
