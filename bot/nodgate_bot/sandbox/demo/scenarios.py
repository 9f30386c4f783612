"""What a visitor can try. To add a scenario, put its workflow in `workflows/` and list it in SCENARIOS."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field

from ..wire import Json
from .company import Platforms

Service = Callable[[Platforms], AbstractAsyncContextManager[Json]]
"""Runs whatever a connector talks to for as long as the demo does, and yields the connector's settings."""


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
    connectors: Mapping[str, Service]
    policies: Mapping[str, Json] = field(default_factory=dict)
    switches: Mapping[str, Switch] = field(default_factory=dict)


@asynccontextmanager
async def _team_group(platforms: Platforms) -> AsyncIterator[Json]:
    yield {"type": "wecom-webhook", "url": platforms.wecom.webhook_url()}


REPORT = Scenario(
    workflow="weekly-report",
    sample={"draft": "Week 32: orders rose 12% to 4,180, and refunds fell to 1.4%. The new checkout ships on Monday."},
    connectors={"team-group": _team_group},
    switches={
        "lose-reply": Switch(
            "Lose the group's reply to the send",
            lambda platforms: platforms.wecom.faults.add("webhook/send", "lose-reply"),
        )
    },
)

SCENARIOS = {scenario.workflow: scenario for scenario in (REPORT,)}
