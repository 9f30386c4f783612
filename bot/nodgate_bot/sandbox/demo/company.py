"""The made-up company: its people, and the two platforms that they use."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ..slack import SlackSimulator
from ..wecom import WeComSimulator

CHANNEL_ID = "C0APPROVALS"
CHANNEL_NAME = "approvals"


@dataclass(frozen=True)
class Person:
    name: str
    slack: str
    wecom: str
    approver: bool


MAYA = Person("Maya Okafor", "U0MAYA", "Maya", approver=True)
LINA = Person("Li Na", "U0LINA", "LiNa", approver=True)
SAM = Person("Sam Rivera", "U0SAM", "Sam", approver=False)
PEOPLE = {person.name: person for person in (MAYA, LINA, SAM)}


@dataclass(frozen=True)
class Platforms:
    slack: SlackSimulator
    wecom: WeComSimulator

    def clear_faults(self) -> None:
        self.slack.faults.clear()
        self.wecom.faults.clear()


@asynccontextmanager
async def platforms() -> AsyncIterator[Platforms]:
    async with SlackSimulator() as slack, WeComSimulator() as wecom:
        slack.add_channel(CHANNEL_ID, CHANNEL_NAME)
        for person in PEOPLE.values():
            slack.add_user(person.slack, person.name)
            wecom.add_user(person.wecom, person.name)
        yield Platforms(slack, wecom)
