"""Every call that leaves the machine takes the environment's proxy, whatever its kind, and no login from `.netrc`."""

import asyncio
from base64 import b64encode

import pytest
from yarl import URL

import nodgate
from nodgate._network import proxy_for
from nodgate_bot.outbound import new_session, send_once
from tests.scenarios.direct.test_proxies import ask_from_plain_and_async_code
from tests.scenarios.slack.test_socket_mode import log_of
from tests.support.receiver import Receiver

LOGIN = "ann:p%40ss%E5%AF%86@"
LOGIN_AS_SENT = "Basic " + b64encode("ann:p@ss密".encode()).decode()


async def write_to(url):
    async with new_session() as session:
        return await send_once(
            session, "POST", URL(url), {}, b"{}", timeout=5, is_write=True, redact=lambda x: x, now=0
        )


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_both_platforms_and_the_robot_are_reached_through_the_proxy(network, netrc, lite, scheme):
    network.trust()
    await network.use_proxy(scheme)
    robot = {"bot_id": lite.wecom.robot.bot_id, "secret": lite.wecom.robot.secret}
    robot["url"] = await network.outside("robot", lite.wecom.robot.url)
    await lite.start(
        slack={"api_url": await network.outside("slack", lite.slack.api_url)},
        wecom={"api_url": await network.outside("wecom", lite.wecom.api_url), "robot": robot},
    )

    states = (await lite.call("GET", "/readyz", key=None)).body

    assert [states[part] for part in ("slack", "wecom", "wecom_robot")] == ["ok"] * 3
    assert network.hosts == {"slack.invalid", "wecom.invalid", "robot.invalid"}


@pytest.mark.parametrize("scheme", ["http", "https", ""])
async def test_a_system_gets_neither_the_proxys_login_nor_one_from_netrc(network, netrc, scheme):
    network.trust()
    await network.use_proxy(scheme, LOGIN)
    async with Receiver() as system:
        reply = await write_to(await network.outside("other", system.url))

    assert reply.verdict == "succeeded"
    assert LOGIN_AS_SENT in network.tunnels[0][1]
    assert [name for name in system.received[0].headers if "authorization" in name.lower()] == []


async def test_a_call_without_tls_gives_the_proxy_its_login(monkeypatch):
    async with Receiver() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", f"//{LOGIN}"))
        monkeypatch.setenv("no_proxy", "")
        await write_to("http://other.invalid/pay")
    assert proxy.received[0].headers["Proxy-Authorization"] == LOGIN_AS_SENT


async def test_the_client_takes_an_https_proxy_from_plain_and_async_code(network, netrc, lite):
    await lite.start()
    network.trust()
    await network.use_proxy("https")
    client = nodgate.Client(await network.outside("gate", lite.url), lite.key("agent"), patience=0)

    await ask_from_plain_and_async_code(client, nodgate.StillPending)


async def test_the_proxys_refusal_is_told_without_its_password(network):
    await network.use_proxy("http", "ann:hunter2@")
    client = nodgate.Client("https://gate.invalid", "a-key", patience=0)

    with pytest.raises(nodgate.Unreachable, match="the proxy answered 403") as refusal:
        await asyncio.to_thread(nodgate.approval("refund", client=client, wait=0).__enter__)

    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "setting",
    [
        "socks5://ann:hunter2@127.0.0.1:1",
        "http://ann:hunter2@127.0.0.1:port",
        "http://",
        "http://127.0.0.1:1/hunter2@127.0.0.1:1",
    ],
)
async def test_a_proxy_that_cannot_be_used_is_named_and_not_gone_round(monkeypatch, setting):
    monkeypatch.setenv("https_proxy", setting)
    monkeypatch.setenv("no_proxy", "")

    reply = await write_to("https://other.invalid")

    assert reply.verdict == "not-applied"
    assert "HTTPS_PROXY is not usable" in reply.problem
    assert "hunter2" not in reply.problem


def test_no_proxy_exempts_a_domain_or_one_port(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", ".corp.invalid, hr.invalid:8443,2001:db8::1")
    direct = ["wss://a.corp.invalid", "https://hr.invalid:8443", "https://[2001:db8::1]", "wss://localhost"]
    proxied = ["https://hr.invalid", "wss://notcorp.invalid"]
    assert [url for url in direct + proxied if proxy_for(URL(url)) is None] == direct


async def test_traces_take_the_proxy_and_the_authority_and_keep_their_own_key(network, netrc, lite, monkeypatch):
    network.trust()
    await network.use_proxy()
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", await network.outside("other", lite.other.url))
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20ours")
    await lite.start()
    await lite.call("GET", "/api/workflows")
    await lite.stop()
    assert lite.other.received[0].headers["Authorization"] == "Bearer ours"


async def test_a_socks_proxy_stops_the_traces_and_not_the_gateway(lite, monkeypatch, capsys):
    log = log_of(capsys)
    for variable in ("all_proxy", "https_proxy"):
        monkeypatch.setenv(variable, "socks5://ann:hunter2@127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "https://other.invalid")

    await lite.start()

    assert (await lite.call("GET", "/readyz", key=None)).status == 200
    assert "HTTPS_PROXY is not usable" in log()
    assert "hunter2" not in log()
