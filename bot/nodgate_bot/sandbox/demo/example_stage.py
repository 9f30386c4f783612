"""The built-in demo: the example workflows, in a made-up company with a shop and a fleet."""

import json
import logging
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from argon2 import PasswordHasher

from nodgate_bot import logs
from nodgate_bot.app import serving
from nodgate_bot.config import load_config
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.config.settings import LOGIN_SETTINGS
from nodgate_bot.sandbox.demo import scenarios
from nodgate_bot.sandbox.demo.scenarios import (
    CHANNEL_ID,
    CHAT_ID,
    EXAMPLES,
    PEOPLE,
    SCENARIOS,
    WEBHOOKS,
    Ledger,
    Platforms,
    Scenario,
    Switch,
)
from nodgate_bot.sandbox.demo.stage import Stage
from nodgate_bot.sandbox.demo.translation import Translation, translated_workflow
from nodgate_bot.sandbox.registry import ADAPTERS
from nodgate_bot.sandbox.server import Json
from nodgate_bot.sandbox.window import Posted, Viewer, pick
from nodgate_bot.words import ENGLISH
from nodgate_engine.access import Principal
from nodgate_engine.engine import Engine
from nodgate_engine.people import Actor
from nodgate_engine.ports import Clock

_AGENT = "agent"


class _Options(Posted):
    switches: tuple[str, ...] = ()


class ExampleStage(Stage):
    """It speaks one language, as its workflows are translated too."""

    def __init__(self, engine: Engine, password: str, platforms: Platforms, say: Translation) -> None:
        windows = [ADAPTERS[name].window(each, WEBHOOKS.get(name, {})) for name, each in platforms.chats.items()]
        super().__init__(engine, password, windows, [say.language])
        self.platforms = platforms
        self._say = say
        self._ledger: Ledger | None = None
        self._earlier_lines = 0

    def viewers(self, say: Translation) -> dict[str, Viewer]:
        return {name: Viewer(name, name, say(each.duty), each.accounts) for name, each in PEOPLE.items()}

    def workflows(self) -> list[str]:
        return list(SCENARIOS)

    def describe(self, workflow: str) -> Json:
        return {"switches": {name: self._say(each.label) for name, each in SCENARIOS[workflow].switches.items()}}

    def setup(self) -> Json:
        return {"stage": "example"}

    def sample(self, workflow: str) -> Json:
        sample = SCENARIOS[workflow].sample
        return {name: self._say(value) if isinstance(value, str) else value for name, value in sample.items()}

    def attached(self, workflow: str) -> Mapping[str, str]:
        return {name: path.name for name, path in SCENARIOS[workflow].files.items()}

    def caller(self, workflow: str, name: str | None) -> Principal:
        return self.engine.principal(Actor.from_key(_AGENT, None))

    async def start_as_set(self, workflow: str, inputs: Json, options: Json) -> str:
        scenario = SCENARIOS[workflow]
        switches = [pick("switch", scenario.switches, each) for each in _Options.model_validate(options).switches]
        return await self.start(scenario, inputs, switches)

    async def start(self, scenario: Scenario, inputs: Json, switches: Sequence[Switch] = ()) -> str:
        self.platforms.clear_faults()  # an earlier run may have ended without meeting its own
        for switch in switches:
            switch.arm(self.platforms)
        earlier_lines = len(scenario.ledger.read(self.platforms)) if scenario.ledger else 0
        agent = self.caller(scenario.workflow, None)
        files = {
            name: await self.upload(agent, path.name, _whole(path.read_bytes()), None)
            for name, path in scenario.files.items()
        }
        run = await self.begin(agent, scenario.workflow, inputs | files)
        self._ledger = scenario.ledger
        self._earlier_lines = earlier_lines
        return run

    def ledger(self) -> Json | None:
        if not self._ledger:
            return None
        lines = list(enumerate(self._ledger.read(self.platforms)))[self._earlier_lines :]
        return {"title": self._ledger.title, "lines": [{"id": index, **asdict(line)} for index, line in lines]}


async def _whole(content: bytes) -> AsyncIterator[bytes]:
    yield content


@asynccontextmanager
async def staged(clock: Clock | None = None, language: str = ENGLISH) -> AsyncIterator[ExampleStage]:
    """Start the simulators and the gateway, in a folder that is thrown away afterwards."""
    async with AsyncExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory(prefix="nodgate-demo-"))) / "nodgate.yml"
        say = Translation(language)
        platforms = await stack.enter_async_context(scenarios.start_platforms(say))
        password = secrets.token_hex(8)
        settings = _settings(platforms, _password_hash(password), language)
        path.write_text(json.dumps(settings), encoding="utf-8")
        _write_workflows(path.with_name("workflows"), say)
        config = load_config(path)
        logs.configure(Redactor(config), logging.WARNING)
        gateway = await stack.enter_async_context(serving(config, clock))
        platforms.slack.request_url = f"{gateway.url}/slack/events"
        platforms.wecom.callback_url = f"{gateway.url}/wecom/callback"
        await platforms.feishu.connected()
        yield ExampleStage(gateway.engine, password, platforms, say)


def _write_workflows(folder: Path, say: Translation) -> None:
    folder.mkdir()
    for example in (*EXAMPLES.glob("workflows/*.yaml"), *EXAMPLES.glob("report/*.yaml")):
        (folder / example.name).write_text(translated_workflow(example, say), encoding="utf-8")


def _settings(platforms: Platforms, hashed: str, language: str) -> Json:
    slack = platforms.slack
    wecom = platforms.wecom
    feishu = platforms.feishu
    return {
        "server": {"port": 0},
        "database": "sqlite:///nodgate.db",
        "workflows": "workflows",
        "signing_keys": [secrets.token_hex(32)],
        "slack": {
            "bot_token": slack.bot_token,
            "signing_secret": slack.signing_secret,
            "api_url": slack.api_url,
            "language": language,
        },
        "wecom": {
            "corp_id": wecom.corp_id,
            "agent_id": wecom.agent_id,
            "secret": wecom.secret,
            "token": wecom.token,
            "encoding_aes_key": wecom.encoding_aes_key,
            "api_url": wecom.api_url,
            "language": language,
        },
        "feishu": {
            "app_id": feishu.app_id,
            "app_secret": feishu.app_secret,
            "api_url": feishu.api_url,
            "language": language,
        },
        "people": {
            person.name: {**person.accounts, "roles": person.roles, "password_hash": hashed}
            for person in PEOPLE.values()
        },
        "policies": {"default": _policy("Approver"), "payments": _policy("Approver"), "on-call": _policy("On call")},
        "console": {key: {"enabled": False} for key in LOGIN_SETTINGS},
        "cases": {"notify": [f"slack:{CHANNEL_ID}"]},
        "api_keys": {_AGENT: {"key": secrets.token_hex(32), "scopes": ["run", "read"]}},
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
    return {"approvers": approvers, "notify": [f"slack:{CHANNEL_ID}", "wecom:approvers", f"feishu:{CHAT_ID}"]}


def _password_hash(password: str) -> str:
    # Cheap, as the password is random and lives only as long as the demo.
    return PasswordHasher(time_cost=1, memory_cost=64, parallelism=1).hash(password)
