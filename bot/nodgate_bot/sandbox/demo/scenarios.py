"""The made-up company, and the scenarios that a visitor can try in it.

To add a scenario, put its workflow in `examples/workflows/` and list it in SCENARIOS.
"""

import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from aiohttp import web

from nodgate_bot.sandbox.demo.translation import Translation
from nodgate_bot.sandbox.feishu import FeishuSimulator
from nodgate_bot.sandbox.server import Answer, Json, Server
from nodgate_bot.sandbox.shop import Shop
from nodgate_bot.sandbox.slack import SlackSimulator
from nodgate_bot.sandbox.wecom import WeComSimulator

# A wheel carries the examples beside this file. A checkout has them at its top.
_PACKAGED = Path(__file__).with_name("examples")
EXAMPLES = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[4] / "examples"

CHANNEL_ID = "C0APPROVALS"
CHANNEL_NAME = "approvals"
CHAT_ID = "oc_approvals"
CHAT_NAME = "Approvals group"
TEAM_CHANNEL_ID = "C0TEAM"
TEAM_CHANNEL_NAME = "team"
WEBHOOKS = {"wecom": {"team-group": "team"}}
"""By platform, the group to which each connector posts."""
LAPTOP = "laptop-042"
SERVER = "checkout-3"
ORDER = "A-1042"

_MISSING = Answer({"error": "not_found"}, 404)


@dataclass(frozen=True)
class Person:
    name: str
    slack: str
    wecom: str
    feishu: str
    duty: Literal["Approver", "On call", "Not an approver"]
    roles: tuple[str, ...] = ()

    @property
    def accounts(self) -> dict[str, str]:
        return {"slack": self.slack, "wecom": self.wecom, "feishu": self.feishu}


MAYA = Person("Maya Okafor", "U0MAYA", "Maya", "ou_maya", "Approver", ("admin",))
LINA = Person("Li Na", "U0LINA", "LiNa", "ou_lina", "Approver")
SAM = Person("Sam Rivera", "U0SAM", "Sam", "ou_sam", "Not an approver")
NOOR = Person("Noor Haddad", "U0NOOR", "Noor", "ou_noor", "On call", ("operator",))
PEOPLE = {person.name: person for person in (MAYA, LINA, NOOR, SAM)}


@dataclass(frozen=True)
class Action:
    """One thing that the fleet did to a host."""

    id: str
    name: str
    host: str
    key: str | None


class Fleet(Server):
    """A made-up system that manages hosts. It carries out every request that it gets, repeats included.

    Faults go by the names host, lookup, isolate, restart and roll-back.
    """

    def __init__(self) -> None:
        super().__init__(time.time, rate_limits=False)
        self.roles: dict[str, str] = {}
        self.ledger: list[Action] = []

    def _routes(self) -> list[web.RouteDef]:
        return [
            self._route("GET", "/hosts/{host}", self._host, "host"),
            self._route("GET", "/actions/by-key/{sought}", self._look_up, "lookup"),
            self._route("POST", "/hosts/{host}/{action:isolate|restart|roll-back}", self._act),
        ]

    def _route(self, verb: str, path: str, rule: Callable[[Json], Answer], name: str = "") -> web.RouteDef:
        async def handle(request: web.Request) -> web.Response:
            arguments: Json = {**request.match_info, "key": request.headers.get("Idempotency-Key")}
            return await self._serve(request, name or arguments["action"], arguments, lambda: rule(arguments), _refusal)

        return web.route(verb, path, handle)

    def _host(self, arguments: Json) -> Answer:
        return Answer({"role": self.roles[arguments["host"]]}) if arguments["host"] in self.roles else _MISSING

    def _look_up(self, arguments: Json) -> Answer:
        return next((_receipt(action) for action in self.ledger if action.key == arguments["sought"]), _MISSING)

    def _act(self, arguments: Json) -> Answer:
        if arguments["host"] not in self.roles:
            return _MISSING
        self.ledger.append(Action(self.new_id("action-"), arguments["action"], arguments["host"], arguments["key"]))
        return _receipt(self.ledger[-1])


def _receipt(action: Action) -> Answer:
    return Answer({"id": action.id, "state": "done"})


def _refusal(code: str) -> Answer:
    return Answer({"error": code}, 422)


@dataclass(frozen=True)
class Platforms:
    """The company's chat platforms and the systems that it runs."""

    slack: SlackSimulator
    wecom: WeComSimulator
    feishu: FeishuSimulator
    shop: Shop
    fleet: Fleet

    @property
    def chats(self) -> dict[str, Server]:
        return {"slack": self.slack, "wecom": self.wecom, "feishu": self.feishu}

    def clear_faults(self) -> None:
        for server in (*self.chats.values(), self.shop, self.fleet):
            server.faults.clear()


@asynccontextmanager
async def start_platforms(say: Translation) -> AsyncIterator[Platforms]:
    async with (
        SlackSimulator() as slack,
        WeComSimulator() as wecom,
        FeishuSimulator() as feishu,
        Shop() as shop,
        Fleet() as fleet,
    ):
        slack.add_channel(CHANNEL_ID, CHANNEL_NAME)
        slack.add_channel(TEAM_CHANNEL_ID, TEAM_CHANNEL_NAME)
        for person in PEOPLE.values():
            slack.add_user(person.slack, person.name)
            wecom.add_user(person.wecom, person.name)
            feishu.add_user(person.feishu, person.name)
        feishu.add_chat(CHAT_ID, say(CHAT_NAME), list(feishu.users))
        shop.add_order(ORDER, 129_900)
        fleet.roles |= {LAPTOP: "payroll", SERVER: "checkout"}
        yield Platforms(slack, wecom, feishu, shop, fleet)


@dataclass(frozen=True)
class Line:
    action: str
    detail: str
    undoes: bool = False


@dataclass(frozen=True)
class Ledger:
    """What another system says really happened, to set beside the gateway's own account."""

    title: str
    read: Callable[[Platforms], list[Line]]


def _shop_lines(platforms: Platforms) -> list[Line]:
    return [
        Line(entry.action, f"{entry.cents} cents" if entry.cents else entry.order, bool(entry.undoes))
        for entry in platforms.shop.ledger
    ]


def _fleet_lines(platforms: Platforms) -> list[Line]:
    return [Line(action.name, action.host) for action in platforms.fleet.ledger]


SHOP = Ledger("The shop's ledger", _shop_lines)


FLEET = Ledger("The fleet's ledger", _fleet_lines)


@dataclass(frozen=True)
class Switch:
    """A fault that a visitor can ask for when starting a run."""

    label: str
    arm: Callable[[Platforms], object]


@dataclass(frozen=True)
class Scenario:
    workflow: str
    """The file's stem. The page builds its form from that workflow's inputs."""
    sample: Json
    switches: Mapping[str, Switch]
    ledger: Ledger | None = None
    files: Mapping[str, Path] = field(default_factory=dict)
    """What the agent uploads, by input."""


REPORT = Scenario(
    workflow="weekly-report",
    # The table says 12%, so a reviewer has something to find.
    sample={"draft": (EXAMPLES / "report" / "weekly.md").read_text(encoding="utf-8")},
    files={"chart": EXAMPLES / "report" / "orders.png", "figures": EXAMPLES / "report" / "orders.csv"},
    switches={
        "lose-reply": Switch(
            "Lose the group's reply to the send", lambda on: on.wecom.faults.add("webhook/send", "lose-reply")
        )
    },
)

ISOLATION = Scenario(
    workflow="isolate-host",
    sample={"host": LAPTOP, "finding": "An unsigned process renamed 4,000 files in two minutes."},
    switches={
        "busy": Switch("The fleet is busy at first", lambda on: on.fleet.faults.add("isolate", "http", status=503)),
        "lose-reply": Switch("Lose the fleet's reply", lambda on: on.fleet.faults.add("isolate", "lose-reply")),
        "lookup-down": Switch("…and its lookup is down", lambda on: on.fleet.faults.add("lookup", "http", None)),
    },
    ledger=FLEET,
)

CLASSIFICATION = Scenario(
    workflow="classify-ticket",
    sample={"ticket": "I was charged for a login that I never made.", "queue": "billing", "confidence": 0.55},
    switches={
        "slack-refuses": Switch(
            "Slack refuses the card; answer in another chat",
            lambda on: on.slack.faults.add("chat.postMessage", "error", None, code="is_archived"),
        )
    },
)

ESCALATION = Scenario(
    workflow="on-call-escalation",
    sample={"host": SERVER, "alert": "9% of checkouts have failed since release 4.2 went out."},
    switches={
        "busy": Switch("The fleet is busy at first", lambda on: on.fleet.faults.add("roll-back", "http", status=503)),
        "refused": Switch(
            "The fleet refuses to roll back",
            lambda on: on.fleet.faults.add("roll-back", "error", code="release_pinned"),
        ),
    },
    ledger=FLEET,
)

SAGA = Scenario(
    workflow="order-fulfilment",
    sample={"order": ORDER},
    switches={
        "shipping-refuses": Switch("Shipping refuses", lambda on: on.shop.faults.add("ship", "error", code="no_route")),
        "refund-refused": Switch(
            "…and so does the refund", lambda on: on.shop.faults.add("refund", "error", None, code="card_closed")
        ),
        "lose-reply": Switch("Lose the reply to the charge", lambda on: on.shop.faults.add("charge", "lose-reply")),
        "lookup-down": Switch("…and its lookup is down", lambda on: on.shop.faults.add("lookup", "http", None)),
    },
    ledger=SHOP,
)

SCENARIOS = {scenario.workflow: scenario for scenario in (REPORT, ISOLATION, CLASSIFICATION, ESCALATION, SAGA)}
