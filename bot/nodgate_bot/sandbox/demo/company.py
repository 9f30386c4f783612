"""The made-up company: its people, the two chat platforms that they use, and the systems that it runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal

from ..shop import Shop
from ..slack import SlackSimulator
from ..wecom import WeComSimulator
from .fleet import Fleet

CHANNEL_ID = "C0APPROVALS"
CHANNEL_NAME = "approvals"
LAPTOP, SERVER, ORDER = "laptop-042", "checkout-3", "A-1042"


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
