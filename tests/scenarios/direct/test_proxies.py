"""What is meant for this machine never goes to HTTP_PROXY, which would see its key."""

import asyncio

import pytest
from aiohttp import test_utils, web
from mcp import Client

import nodgate
from nodgate._network import is_this_machine
from nodgate_bot.cli.remote import Remote
from nodgate_bot.mcp import upstream
from nodgate_bot.mcp.transports import Http
from tests.scenarios.mcp.kit import over_http
from tests.scenarios.mcp.shop import Shop
from tests.support.receiver import Receiver


async def ask_from_plain_and_async_code(client, raises):
    def plain():
        with nodgate.approval("refund", client=client, wait=0):
            pass

    with pytest.raises(raises):
        await asyncio.to_thread(plain)
    with pytest.raises(raises):
        async with nodgate.approval("refund", client=client, wait=0):
            pass


@pytest.fixture
async def proxy(monkeypatch):
    async with Receiver() as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("no_proxy", "")
        yield proxy


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_client_reaches_a_loopback_gateway_directly(lite, proxy, host):
    await lite.start()
    client = nodgate.Client(lite.url.replace("127.0.0.1", host), lite.key("agent"))

    await ask_from_plain_and_async_code(client, nodgate.StillPending)

    assert proxy.received == []


async def test_another_machines_gateway_is_still_reached_through_the_proxy(proxy):
    client = nodgate.Client("http://gate.invalid", "a-key")
    await ask_from_plain_and_async_code(client, nodgate.Unreachable)  # the proxy answers, and is no gateway
    assert len(proxy.received) == 2


async def test_the_command_line_reaches_any_loopback_address_directly(proxy):
    async def answer(request):
        return web.json_response({"from": "the gateway"})

    async with test_utils.RawTestServer(answer, host="127.0.0.2") as gateway:
        found = await asyncio.to_thread(Remote(f"http://127.0.0.2:{gateway.port}", "a-key").get, "/api/workflows")
    assert (proxy.received, found) == ([], {"from": "the gateway"})


async def test_the_mcp_proxy_reaches_a_loopback_server_directly(proxy):
    token = "a-token-for-the-tests"
    async with (
        # The MCP library has no public way to its low-level server.
        over_http(Shop().server._lowlevel_server, Http("127.0.0.1", 0, token=token)) as url,
        Client(upstream.http_target(url, token)) as client,
    ):
        assert (await client.list_tools()).tools
    assert proxy.received == []


async def test_traces_reach_a_loopback_collector_directly(lite, proxy, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", lite.other.url)
    await lite.start()
    await lite.call("GET", "/api/workflows")
    await lite.stop()
    assert (proxy.received, lite.other.received[0].path) == ([], "/v1/traces")


def test_each_spelling_of_this_machine_is_known():
    local = ["LOCALHOST.", "gate.localhost", "127.8.9.1", "127.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::"]
    elsewhere = ["localhost.example", "127.0.0.1.example", "notlocalhost", "192.0.2.1", "2001:db8::1", "", None]
    assert [host for host in local + elsewhere if is_this_machine(host)] == local
