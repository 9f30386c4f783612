"""Whichever call meets a certificate that is not trusted, its error names SSL_CERT_FILE."""

import asyncio

import pytest
from mcp import Client

import nodgate
from nodgate_bot.cli.remote import Remote
from nodgate_bot.mcp import upstream
from nodgate_engine.errors import Unavailable
from tests.scenarios.network.test_proxies import write_to
from tests.support.receiver import Receiver

FIX = "set SSL_CERT_FILE"


@pytest.fixture
async def untrusted(network, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    async with Receiver() as system:
        yield await network.with_tls(system.url)


async def test_each_platform_names_it(untrusted, lite):
    robot = {"bot_id": "a-robot", "secret": "a-secret-of-the-robot", "url": untrusted.replace("https", "wss")}
    await lite.start(slack={"api_url": untrusted}, wecom={"api_url": untrusted, "robot": robot})

    states = await lite.parts.platforms["slack"].states() | await lite.parts.platforms["wecom"].states()

    assert [part for part, state in states.items() if FIX in state] == ["slack", "wecom", "wecom_robot"]


async def test_a_write_names_it_and_is_known_not_to_be_applied(untrusted):
    reply = await write_to(untrusted)
    assert reply.verdict == "not-applied"
    assert FIX in reply.problem


async def test_the_proxys_own_certificate_is_told_apart(untrusted, network):
    await network.use_proxy("https")
    assert "the certificate of 127.0.0.1 was refused" in (await write_to("https://other.invalid")).problem


async def test_a_file_that_is_missing_is_pointed_out(untrusted, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    assert "SSL_CERT_FILE names no file" in (await write_to(untrusted)).problem


async def test_the_client_names_it_from_plain_and_async_code(untrusted):
    client = nodgate.Client(untrusted, "a-key", patience=0)
    with pytest.raises(nodgate.Unreachable, match=FIX):
        await asyncio.to_thread(nodgate.approval("refund", client=client, wait=0).__enter__)
    with pytest.raises(nodgate.Unreachable, match=FIX):
        await nodgate.approval("refund", client=client, wait=0).__aenter__()


async def test_a_command_names_it(untrusted):
    with pytest.raises(Unavailable, match=FIX):
        await asyncio.to_thread(Remote(untrusted, "a-key").get, "/api/workflows")


async def test_the_mcp_proxy_names_it(untrusted):
    with pytest.raises(Exception) as failure:
        async with Client(upstream.http_target(untrusted, "")):
            pass
    assert FIX in upstream._safe_description(failure.value)
