"""What a check is given and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import aiohttp

from nodgate_bot.config import Config
from nodgate_bot.config.team_checks import places_to_notify
from nodgate_engine.people import Address, AddressKind
from nodgate_engine.ports import Clock
from nodgate_engine.workflow.catalog import Workflow
from nodgate_engine.workflow.steps import ChatSend, Gate
from nodgate_engine.workflow.steps.slack import APP_PLATFORM

UNREACHABLE = (aiohttp.ClientError, TimeoutError)
TIMEOUT = aiohttp.ClientTimeout(total=8)
RUN_AGAIN = "run doctor again in a minute"
CHECK_THE_PROXY = (
    "check `server.public_url`, its DNS record and certificate, and that the proxy forwards to the gateway"
)


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["ok", "warning", "fault"]
    detail: str
    fix: str | None = None


def ok(check: str, detail: str) -> Finding:
    return Finding(check, "ok", detail)


def warning(check: str, detail: str, fix: str) -> Finding:
    return Finding(check, "warning", detail, fix)


def fault(check: str, detail: str, fix: str) -> Finding:
    return Finding(check, "fault", detail, fix)


def from_message(check: str, message: str, otherwise: str) -> Finding:
    """A fault from one of the gateway's own errors, which read `cause; fix`. `otherwise` is the fix if it has none."""
    cause, separator, fix = message.rpartition("; ")
    return fault(check, cause, fix) if separator else fault(check, message, otherwise)


@dataclass(frozen=True)
class Checkup:
    """One run of doctor."""

    config: Config
    session: aiohttp.ClientSession
    clock: Clock
    served: bool
    """A gateway is running, so doctor must not compete with it for a platform's connection."""
    workflows: Sequence[Workflow] = ()
    group_members: dict[str, list[str]] = field(default_factory=dict)
    """The active accounts of each group that `check_approvers` listed whole. It stops once no policy needs more."""

    def places(self, platform: str, kind: AddressKind = "") -> list[str]:
        """The ids of the platform's accounts and channels to which cards, alerts or reports go."""
        entries = [entry for _, _, addresses in places_to_notify(self.config) for entry in addresses]
        definitions = (workflow.definition for workflow in self.workflows if workflow.definition)
        for _, step in (each for definition in definitions if definition.enabled for each in definition.located()):
            if isinstance(step, ChatSend):
                entries += step.with_.to
            elif isinstance(step, Gate) and (app := step.with_.channels.app):
                # One that is given by its name cannot be looked up.
                entries += [f"{APP_PLATFORM}:{each}" for each in app.channels if each.isalnum() and each.isupper()]
        places = {Address.parse(entry) for entry in entries if "{" not in entry}
        ids = {place.id for place in places if place and (place.platform, place.kind) == (platform, kind)}
        return sorted(ids - {"approvers"})
