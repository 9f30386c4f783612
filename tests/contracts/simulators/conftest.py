from dataclasses import dataclass

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from slack_sdk.web.async_client import AsyncWebClient

from nodgate_bot.sandbox.feishu import FeishuSimulator
from nodgate_bot.sandbox.slack import SlackSimulator
from nodgate_bot.sandbox.wecom import WeComSimulator
from tests.contracts.simulators import feishu_kit


@dataclass
class Clock:
    time: float = 1_800_000_000

    def __call__(self):
        return self.time


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    """Slack's SDK obeys these even for loopback."""
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session


@pytest.fixture
async def serve():
    """Put a handler on a loopback socket and return its URL."""
    servers = []

    async def start(handler):
        app = web.Application()
        app.router.add_route("*", "/", handler)
        servers.append(TestServer(app, host="127.0.0.1"))
        await servers[-1].start_server()
        return str(servers[-1].make_url("/"))

    yield start
    for server in servers:
        await server.close()


@pytest.fixture
async def slack(clock):
    async with SlackSimulator(now=clock) as simulator:
        simulator.add_user("U0ANN", "ann")
        simulator.add_user("U0OUT", "olga", team="T0OTHER")
        simulator.add_channel("C0OPS", "ops")
        yield simulator


@pytest.fixture
def client(slack):
    return AsyncWebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
async def wecom(clock):
    async with WeComSimulator(now=clock) as simulator:
        simulator.add_user("LiNa", "李娜")
        simulator.add_user("WangWei", "王伟", departments=[2])
        yield simulator


@pytest.fixture
async def feishu(clock):
    async with FeishuSimulator(now=clock) as simulator:
        simulator.add_user("ou_ann", "安", email="ann@example.com")
        simulator.add_user("ou_olga", "Olga", tenant_key="t_other", user_id="ann", union_id="")
        simulator.add_chat("oc_ops", "ops", ["ou_ann", "ou_olga"])
        yield simulator


@pytest.fixture
async def feishu_app(feishu, http):
    app = feishu_kit.App(feishu, http)
    await app.log_in()
    return app
