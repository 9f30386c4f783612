"""Sets the real gateway up between the simulators, in a folder that is thrown away afterwards."""

import json
import logging
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from nodgate_bot import logs
from nodgate_bot.config import load_config
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.gateway import serving

from ..wire import Json
from . import company
from .agent import Agent
from .company import CHANNEL_ID, PEOPLE, Platforms
from .scenarios import SCENARIOS, Scenario, Switch

_WORKFLOWS = Path(__file__).with_name("workflows")


@dataclass
class Stage:
    platforms: Platforms
    agent: Agent
    latest_run: str | None = None

    async def start(self, scenario: Scenario, inputs: Json, switches: Sequence[Switch] = ()) -> str:
        self.platforms.clear_faults()  # an earlier run may have ended without meeting its own
        for switch in switches:
            switch.arm(self.platforms)
        self.latest_run = await self.agent.start(scenario.workflow, inputs)
        return self.latest_run


@asynccontextmanager
async def staged() -> AsyncIterator[Stage]:
    async with AsyncExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory(prefix="nodgate-demo-"))) / "nodgate.yml"
        platforms = await stack.enter_async_context(company.platforms())
        services = {name: service for each in SCENARIOS.values() for name, service in each.connectors.items()}
        connectors = {name: await stack.enter_async_context(service(platforms)) for name, service in services.items()}
        key = secrets.token_hex(32)
        path.write_text(json.dumps(_settings(platforms, connectors, key)), encoding="utf-8")
        config = load_config(path)
        logs.configure(Redactor(config), logging.WARNING)
        gateway = await stack.enter_async_context(serving(config))
        platforms.slack.request_url = f"{gateway.url}/slack/events"
        platforms.wecom.callback_url = f"{gateway.url}/wecom/callback"
        session = aiohttp.ClientSession(gateway.url, headers={"Authorization": f"Bearer {key}"})
        yield Stage(platforms, Agent(await stack.enter_async_context(session)))


def _settings(platforms: Platforms, connectors: Json, agent_key: str) -> Json:
    slack, wecom = platforms.slack, platforms.wecom
    default_policy = {
        "approvers": [person.name for person in PEOPLE.values() if person.approver],
        "notify": [f"slack:{CHANNEL_ID}", "wecom:approvers"],
    }
    policies = {name: policy for each in SCENARIOS.values() for name, policy in each.policies.items()}
    return {
        "server": {"port": 0},
        "database": "sqlite:///nodgate.db",
        "workflows": str(_WORKFLOWS),
        "signing_keys": [secrets.token_hex(32)],
        "slack": {"bot_token": slack.bot_token, "signing_secret": slack.signing_secret, "api_url": slack.api_url},
        "wecom": {
            "corp_id": wecom.corp_id,
            "agent_id": wecom.agent_id,
            "secret": wecom.secret,
            "token": wecom.token,
            "encoding_aes_key": wecom.encoding_aes_key,
            "api_url": wecom.api_url,
            "language": "en",
        },
        "people": {person.name: {"slack": person.slack, "wecom": person.wecom} for person in PEOPLE.values()},
        "policies": {"default": default_policy, **policies},
        "api_keys": {"agent": {"key": agent_key, "scopes": ["run", "read"]}},
        "connectors": connectors,
    }
