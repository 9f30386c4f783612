"""Sets the real gateway up between the simulators, in a folder that is thrown away afterwards."""

import json
import logging
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from nodgate_bot import logs
from nodgate_bot.cli.offline import local_actor
from nodgate_bot.config import load_config
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.gateway import serving
from nodgate_engine.engine import Engine

from ..wire import Json
from . import company
from .agent import Agent
from .company import CHANNEL_ID, PEOPLE, Platforms
from .ledgers import Ledger
from .scenarios import Scenario, Switch
from .signing_in import password_hash
from .timeline import Event, timeline

# A wheel carries the examples beside this file. A checkout has them at its top.
_PACKAGED = Path(__file__).with_name("workflows")
WORKFLOWS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[4] / "examples" / "workflows"


@dataclass
class Stage:
    platforms: Platforms
    agent: Agent
    engine: Engine
    password: str
    """Everyone's, for the console."""
    latest_run: str | None = None
    _ledger: Ledger | None = None
    _earlier_lines: int = 0

    async def start(self, scenario: Scenario, inputs: Json, switches: Sequence[Switch] = ()) -> str:
        self.platforms.clear_faults()  # an earlier run may have ended without meeting its own
        for switch in switches:
            switch.arm(self.platforms)
        earlier_lines = len(scenario.ledger.read(self.platforms)) if scenario.ledger else 0
        self.latest_run = await self.agent.start(scenario.workflow, inputs)
        self._ledger, self._earlier_lines = scenario.ledger, earlier_lines
        return self.latest_run

    async def story(self) -> list[Event]:
        if not (run := self.latest_run):
            return []
        cases = await self.agent.cases(run)  # first, so that a case is never shown ahead of its cause
        execution = await self.agent.execution(run)
        # The API does not say that a write which has succeeded had to be looked up first.
        records = (await self.engine.runs.get(self.engine.principal(local_actor()), run)).operations
        return timeline(execution, cases, {each.id for each in records if each.tries.looks})

    def ledger(self) -> Json | None:
        """What the latest run's other system has recorded since that run began."""
        if not self._ledger:
            return None
        lines = list(enumerate(self._ledger.read(self.platforms)))[self._earlier_lines :]
        return {"title": self._ledger.title, "lines": [{"id": index, **asdict(line)} for index, line in lines]}


@asynccontextmanager
async def staged() -> AsyncIterator[Stage]:
    async with AsyncExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory(prefix="nodgate-demo-"))) / "nodgate.yml"
        platforms = await stack.enter_async_context(company.platforms())
        key, password = secrets.token_hex(32), secrets.token_hex(8)
        path.write_text(json.dumps(_settings(platforms, key, password_hash(password))), encoding="utf-8")
        config = load_config(path)
        logs.configure(Redactor(config), logging.WARNING)
        gateway = await stack.enter_async_context(serving(config))
        platforms.slack.request_url = f"{gateway.url}/slack/events"
        platforms.wecom.callback_url = f"{gateway.url}/wecom/callback"
        session = aiohttp.ClientSession(gateway.url, headers={"Authorization": f"Bearer {key}"})
        yield Stage(platforms, Agent(await stack.enter_async_context(session)), gateway.engine, password)


def _settings(platforms: Platforms, agent_key: str, hashed: str) -> Json:
    slack, wecom = platforms.slack, platforms.wecom
    return {
        "server": {"port": 0},
        "database": "sqlite:///nodgate.db",
        "workflows": str(WORKFLOWS),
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
        "people": {
            person.name: {"slack": person.slack, "wecom": person.wecom, "roles": person.roles, "password_hash": hashed}
            for person in PEOPLE.values()
        },
        "policies": {"default": _policy("Approver"), "payments": _policy("Approver"), "on-call": _policy("On call")},
        "console": {"wecom_login": {"enabled": False}},
        "cases": {"notify": [f"slack:{CHANNEL_ID}"]},
        "api_keys": {"agent": {"key": agent_key, "scopes": ["run", "read"]}},
        "connectors": {
            "team-group": {"type": "wecom-webhook", "url": wecom.webhook_url()},
            "fleet": {"url": platforms.fleet.base_url},
            "inventory": {"url": platforms.shop.base_url, "idempotent": True},
            "payments": {"url": platforms.shop.base_url, "requires_policy": "payments"},
            "shipping": {"url": platforms.shop.base_url},
        },
    }


def _policy(duty: str) -> Json:
    approvers = [person.name for person in PEOPLE.values() if person.duty == duty]
    return {"approvers": approvers, "notify": [f"slack:{CHANNEL_ID}", "wecom:approvers"]}
