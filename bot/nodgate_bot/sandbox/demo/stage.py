"""The real gateway between the simulators, and the agent that asks it."""

import json
import logging
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
from argon2 import PasswordHasher

from nodgate_bot import logs
from nodgate_bot.app import serving
from nodgate_bot.cli.offline import local_actor
from nodgate_bot.config import load_config
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.console.protection import csrf_token
from nodgate_bot.console.visit import COOKIE
from nodgate_bot.sandbox.demo import scenarios
from nodgate_bot.sandbox.demo.scenarios import CHANNEL_ID, EXAMPLES, PEOPLE, Ledger, Platforms, Scenario, Switch
from nodgate_bot.sandbox.demo.timeline import Event, Timeline
from nodgate_bot.sandbox.demo.translation import Translation, translated_workflow
from nodgate_bot.sandbox.server import Json
from nodgate_bot.words import ENGLISH
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Invalid, Unavailable
from nodgate_engine.ports import Clock


class Agent:
    """The agent's side of the demo. It knows the gateway only by its public API."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def workflow(self, workflow: str) -> Json:
        return await self._call("GET", f"/api/workflows/workflow/{workflow}")

    async def start(self, workflow: str, inputs: Json) -> str:
        started = await self._call("POST", f"/api/workflows/workflow/{workflow}/run", {"inputs": inputs})
        return str(started["workflowExecutionId"])

    async def upload(self, name: str, content: bytes) -> str:
        async with self._session.post("/api/files", params={"name": name}, data=content) as response:
            return str((await _answer(response))["id"])

    async def revise(self, run: str, inputs: Json) -> None:
        await self._call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": inputs})

    async def execution(self, run: str) -> Json:
        return await self._call("GET", f"/api/workflows/executions/{run}")

    async def cases(self, run: str) -> list[Json]:
        return list((await self._call("GET", f"/api/cases?executionId={run}"))["results"])

    async def _call(self, method: str, path: str, body: Json | None = None) -> Json:
        async with self._session.request(method, path, json=body) as response:
            return await _answer(response)


async def _answer(response: aiohttp.ClientResponse) -> Json:
    answer: Json = await response.json()
    if not response.ok:
        raise Invalid(answer["message"])
    return answer


@dataclass
class Stage:
    """Everything that the page and the walkthrough act on."""

    platforms: Platforms
    agent: Agent
    engine: Engine
    say: Translation
    password: str
    """Everyone's, for the console."""
    latest_run: str | None = None
    _ledger: Ledger | None = None
    _earlier_lines: int = 0

    def sample(self, scenario: Scenario) -> Json:
        return {name: self.say(value) if isinstance(value, str) else value for name, value in scenario.sample.items()}

    async def start(self, scenario: Scenario, inputs: Json, switches: Sequence[Switch] = ()) -> str:
        self.platforms.clear_faults()  # an earlier run may have ended without meeting its own
        for switch in switches:
            switch.arm(self.platforms)
        earlier_lines = len(scenario.ledger.read(self.platforms)) if scenario.ledger else 0
        files = {name: await self.agent.upload(path.name, path.read_bytes()) for name, path in scenario.files.items()}
        self.latest_run = await self.agent.start(scenario.workflow, inputs | files)
        self._ledger = scenario.ledger
        self._earlier_lines = earlier_lines
        return self.latest_run

    async def story(self) -> list[Event]:
        run = self.latest_run
        if not run:
            return []
        cases = await self.agent.cases(run)  # first, so that a case is never shown ahead of its cause
        execution = await self.agent.execution(run)
        # The API does not say that a write which has succeeded had to be looked up first.
        records = (await self.engine.runs.get(self.engine.principal(local_actor()), run)).operations
        return Timeline(self.say, {each.id for each in records if each.tries.looks}).events(execution, cases)

    async def changes_requested(self) -> Json | None:
        """Who has sent the latest run back to the agent, and with what note."""
        if not self.latest_run:
            return None
        changes: Json | None = (await self.agent.execution(self.latest_run))["changesRequested"]
        return changes

    def ledger(self) -> Json | None:
        """What the latest run's other system has recorded since that run began."""
        if not self._ledger:
            return None
        lines = list(enumerate(self._ledger.read(self.platforms)))[self._earlier_lines :]
        return {"title": self._ledger.title, "lines": [{"id": index, **asdict(line)} for index, line in lines]}


@asynccontextmanager
async def staged(clock: Clock | None = None, language: str = ENGLISH) -> AsyncIterator[Stage]:
    """Start the simulators and the gateway, in a folder that is thrown away afterwards."""
    async with AsyncExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory(prefix="nodgate-demo-"))) / "nodgate.yml"
        platforms = await stack.enter_async_context(scenarios.start_platforms())
        key = secrets.token_hex(32)
        password = secrets.token_hex(8)
        say = Translation(language)
        settings = _settings(platforms, key, _password_hash(password), language)
        path.write_text(json.dumps(settings), encoding="utf-8")
        _write_workflows(path.with_name("workflows"), say)
        config = load_config(path)
        logs.configure(Redactor(config), logging.WARNING)
        gateway = await stack.enter_async_context(serving(config, clock))
        platforms.slack.request_url = f"{gateway.url}/slack/events"
        platforms.wecom.callback_url = f"{gateway.url}/wecom/callback"
        session = aiohttp.ClientSession(gateway.url, headers={"Authorization": f"Bearer {key}"})
        yield Stage(platforms, Agent(await stack.enter_async_context(session)), gateway.engine, say, password)


async def cookie_for(console_url: str, name: str, password: str) -> str:
    """Sign in to the real console as this person, so that the visitor needs no password."""
    stranger = secrets.token_urlsafe(32)
    form = {"name": name, "password": password, "csrf": csrf_token(stranger)}
    async with (
        aiohttp.ClientSession(headers={"Cookie": f"{COOKIE}={stranger}"}) as session,
        session.post(f"{console_url}/sign-in", data=form, allow_redirects=False) as response,
    ):
        if COOKIE not in response.cookies:
            raise Unavailable("the console refused the sign-in; try again in a minute")
        return response.cookies[COOKIE].value


def _write_workflows(folder: Path, say: Translation) -> None:
    folder.mkdir()
    for example in EXAMPLES.glob("*/*.yaml"):
        (folder / example.name).write_text(translated_workflow(example, say), encoding="utf-8")


def _settings(platforms: Platforms, agent_key: str, hashed: str, language: str) -> Json:
    slack = platforms.slack
    wecom = platforms.wecom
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


def _password_hash(password: str) -> str:
    # Cheap, as the password is random and lives only as long as the demo.
    return PasswordHasher(time_cost=1, memory_cost=64, parallelism=1).hash(password)
