"""The real gateway between the simulators, and the timeline of the latest run on it."""

import json
import logging
import secrets
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict, dataclass
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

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
from nodgate_bot.sandbox.demo.scenarios import CHANNEL_ID, PEOPLE, Ledger, Platforms, Scenario, Switch
from nodgate_bot.sandbox.server import Json
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Invalid, Unavailable
from nodgate_engine.ports import Clock

# A wheel carries the examples beside this file. A checkout has them at its top.
_PACKAGED = Path(__file__).with_name("workflows")
WORKFLOWS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[4] / "examples" / "workflows"

Tone = Literal["done", "waiting", "stopped", "doubtful", "undone"]

_SURFACES = {"slack": "in Slack", "wecom": "in WeCom"}
_OPERATIONS: dict[str, tuple[Tone, str]] = {
    "succeeded": ("done", "Sent"),
    "accepted": ("waiting", "Received, outcome awaited"),
    "reconciling": ("doubtful", "No clear reply, so asking what happened"),
    "unknown": ("doubtful", "Outcome unknown, so not sent again"),
    "failed": ("stopped", "Failed"),
    "withheld": ("stopped", "Withheld"),
    "cancelled": ("stopped", "Not sent"),
    "skipped": ("stopped", "Skipped by an operator"),
}


_COMPENSATIONS: dict[str, tuple[Tone, str]] = _OPERATIONS | {
    "succeeded": ("undone", "Undone"),
    "pending": ("waiting", "Undoing"),
    "sending": ("waiting", "Undoing"),
    "failed": ("stopped", "Could not be undone"),
}
_NOT_CALLED_FOR = ("registered", "cancelled")


@dataclass(frozen=True)
class Event:
    """One line of the timeline."""

    tone: Tone
    title: str
    detail: str = ""


class Agent:
    """The agent's side of the demo. It knows the gateway only by its public API."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def workflow(self, workflow: str) -> Json:
        return await self._call("GET", f"/api/workflows/workflow/{workflow}")

    async def start(self, workflow: str, inputs: Json) -> str:
        started = await self._call("POST", f"/api/workflows/workflow/{workflow}/run", {"inputs": inputs})
        return str(started["workflowExecutionId"])

    async def execution(self, run: str) -> Json:
        return await self._call("GET", f"/api/workflows/executions/{run}")

    async def cases(self, run: str) -> list[Json]:
        return list((await self._call("GET", f"/api/cases?executionId={run}"))["results"])

    async def _call(self, method: str, path: str, body: Json | None = None) -> Json:
        async with self._session.request(method, path, json=body) as response:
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
        return timeline(execution, cases, {each.id for each in records if each.tries.looks})

    def ledger(self) -> Json | None:
        """What the latest run's other system has recorded since that run began."""
        if not self._ledger:
            return None
        lines = list(enumerate(self._ledger.read(self.platforms)))[self._earlier_lines :]
        return {"title": self._ledger.title, "lines": [{"id": index, **asdict(line)} for index, line in lines]}


@asynccontextmanager
async def staged(clock: Clock | None = None) -> AsyncIterator[Stage]:
    """Start the simulators and the gateway, in a folder that is thrown away afterwards."""
    async with AsyncExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory(prefix="nodgate-demo-"))) / "nodgate.yml"
        platforms = await stack.enter_async_context(scenarios.start_platforms())
        key = secrets.token_hex(32)
        password = secrets.token_hex(8)
        path.write_text(json.dumps(_settings(platforms, key, _password_hash(password))), encoding="utf-8")
        config = load_config(path)
        logs.configure(Redactor(config), logging.WARNING)
        gateway = await stack.enter_async_context(serving(config, clock))
        platforms.slack.request_url = f"{gateway.url}/slack/events"
        platforms.wecom.callback_url = f"{gateway.url}/wecom/callback"
        session = aiohttp.ClientSession(gateway.url, headers={"Authorization": f"Bearer {key}"})
        yield Stage(platforms, Agent(await stack.enter_async_context(session)), gateway.engine, password)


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


def timeline(execution: Json, cases: Sequence[Json] = (), looked_up: Collection[str] = ()) -> list[Event]:
    """Tell a run's story from the public API's record of it.

    `looked_up` holds the ids of the operations whose outcome the other system was asked for.
    """
    started = Event("done", f"Started by {execution['executedBy']}", execution["workflowId"])
    decisions = [event for request in execution["requests"] for event in _request_events(request)]
    sends = [_operation_event(each, _OPERATIONS, each["id"] in looked_up) for each in execution["operations"]]
    # Work is mostly undone in reverse, and the API lists compensations as they were registered.
    due = [each for each in reversed(execution["compensations"]) if each["status"] not in _NOT_CALLED_FOR]
    undoings = [_operation_event(each, _COMPENSATIONS, each["id"] in looked_up) for each in due]
    kept = [Event("stopped", "Not undone", f"step {step}") for step in execution["notUndone"]]
    # A run has no times for its operations, so only reads are known to come before a gate.
    early = len(list(takewhile(lambda each: each["method"] == "GET", execution["operations"])))
    story = [started, *sends[:early], *decisions, *sends[early:], *undoings, *kept]
    return [*story, *map(_case_event, cases), *_ending_events(execution)]


def _settings(platforms: Platforms, agent_key: str, hashed: str) -> Json:
    slack = platforms.slack
    wecom = platforms.wecom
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


def _password_hash(password: str) -> str:
    # Cheap, as the password is random and lives only as long as the demo.
    return PasswordHasher(time_cost=1, memory_cost=64, parallelism=1).hash(password)


def _request_events(request: Json) -> Iterator[Event]:
    yield Event("done", "Action frozen", f"fingerprint {request['fingerprint'][:12]}")
    for vote in request["votes"]:
        where = _SURFACES.get(vote["via"], f"via {vote['via']}")
        if "approved" not in request["form"].get("properties", {"approved": True}):
            yield Event("done", f"Answered by {vote['by']}", where)
        elif vote["approved"]:
            yield Event("done", f"Approved by {vote['by']}", where)
        else:
            yield Event("stopped", f"Rejected by {vote['by']}", where)
    if request["status"] == "pending":
        posted = sum(card["state"] == "posted" for card in request["cards"])
        yield Event("waiting", "Waiting for an approver", f"{posted} of {len(request['cards'])} cards delivered")
    elif request["status"] not in ("approved", "rejected"):
        yield Event("stopped", f"Request {request['status']}")


def _operation_event(operation: Json, wording: dict[str, tuple[Tone, str]], looked_up: bool) -> Event:
    tone, title = wording.get(operation["status"], ("waiting", "Sending"))
    if operation["status"] == "succeeded" and looked_up:
        title = f"{title}, and confirmed by a lookup"
    elif operation["status"] == "succeeded" and operation["method"] == "GET":
        title = "Read"
    return Event(tone, title, f"step {operation['stepId']} · attempts: {operation['tries']}")


def _case_event(case: Json) -> Event:
    return Event("doubtful", "A case is open for an operator", f"{case['errorClass']} · step {case['stepId']}")


def _ending_events(execution: Json) -> Iterator[Event]:
    outcome = execution["outcome"]
    if outcome:
        problem = (execution["error"] or {}).get("message", "")
        outputs = " · ".join(f"{name}: {value}" for name, value in (execution["outputs"] or {}).items())
        yield Event("done" if outcome == "succeeded" else "stopped", f"Run {outcome}", problem or outputs)
