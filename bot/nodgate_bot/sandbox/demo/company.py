"""The made-up company: its people, the two chat platforms that they use, and the systems that it runs."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal

from aiohttp import web

from nodgate_bot.sandbox.server import Answer, Json, Server
from nodgate_bot.sandbox.shop import Shop
from nodgate_bot.sandbox.slack import SlackSimulator
from nodgate_bot.sandbox.wecom import WeComSimulator

CHANNEL_ID = "C0APPROVALS"
CHANNEL_NAME = "approvals"
LAPTOP, SERVER, ORDER = "laptop-042", "checkout-3", "A-1042"

_MISSING = Answer({"error": "not_found"}, 404)


@dataclass(frozen=True)
class Person:
    name: str
    slack: str
    wecom: str
    duty: Literal["Approver", "On call", "Not an approver"]
    roles: tuple[str, ...] = ()


MAYA = Person("Maya Okafor", "U0MAYA", "Maya", "Approver", ("admin",))
LINA = Person("Li Na", "U0LINA", "LiNa", "Approver")
SAM = Person("Sam Rivera", "U0SAM", "Sam", "Not an approver")
NOOR = Person("Noor Haddad", "U0NOOR", "Noor", "On call", ("operator",))
PEOPLE = {person.name: person for person in (MAYA, LINA, NOOR, SAM)}


class Fleet(Server):
    """Faults go by the names host, lookup, isolate, restart and roll-back."""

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
            asked: Json = {**request.match_info, "key": request.headers.get("Idempotency-Key")}
            return await self._serve(request, name or asked["action"], asked, lambda: rule(asked), _refusal)

        return web.route(verb, path, handle)

    def _host(self, asked: Json) -> Answer:
        return Answer({"role": self.roles[asked["host"]]}) if asked["host"] in self.roles else _MISSING

    def _look_up(self, asked: Json) -> Answer:
        return next((_receipt(action) for action in self.ledger if action.key == asked["sought"]), _MISSING)

    def _act(self, asked: Json) -> Answer:
        if asked["host"] not in self.roles:
            return _MISSING
        self.ledger.append(Action(self.new_id("action-"), asked["action"], asked["host"], asked["key"]))
        return _receipt(self.ledger[-1])


@dataclass(frozen=True)
class Platforms:
    slack: SlackSimulator
    wecom: WeComSimulator
    shop: Shop
    fleet: Fleet

    def clear_faults(self) -> None:
        for server in (self.slack, self.wecom, self.shop, self.fleet):
            server.faults.clear()


@asynccontextmanager
async def platforms() -> AsyncIterator[Platforms]:
    async with SlackSimulator() as slack, WeComSimulator() as wecom, Shop() as shop, Fleet() as fleet:
        slack.add_channel(CHANNEL_ID, CHANNEL_NAME)
        for person in PEOPLE.values():
            slack.add_user(person.slack, person.name)
            wecom.add_user(person.wecom, person.name)
        shop.add_order(ORDER, 129_900)
        fleet.roles |= {LAPTOP: "payroll", SERVER: "checkout"}
        yield Platforms(slack, wecom, shop, fleet)


@dataclass(frozen=True)
class Action:
    id: str
    name: str
    host: str
    key: str | None


def _receipt(action: Action) -> Answer:
    return Answer({"id": action.id, "state": "done"})


def _refusal(code: str) -> Answer:
    return Answer({"error": code}, 422)


@dataclass(frozen=True)
class Line:
    action: str
    detail: str
    undoes: bool = False


@dataclass(frozen=True)
class Ledger:
    title: str
    read: Callable[[Platforms], list[Line]]


def _shop(platforms: Platforms) -> list[Line]:
    return [
        Line(entry.action, f"{entry.cents} cents" if entry.cents else entry.order, bool(entry.undoes))
        for entry in platforms.shop.ledger
    ]


def _fleet(platforms: Platforms) -> list[Line]:
    return [Line(action.name, action.host) for action in platforms.fleet.ledger]


SHOP = Ledger("The shop's ledger", _shop)
FLEET = Ledger("The fleet's ledger", _fleet)
