"""What a check is given, and what it gives back."""

from dataclasses import dataclass
from typing import Literal

import aiohttp

from nodgate_bot.config import Config
from nodgate_engine.ports import Clock

UNREACHABLE = (aiohttp.ClientError, TimeoutError)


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
    """The gateway's own errors read `cause; fix`."""
    cause, separator, fix = message.rpartition("; ")
    return fault(check, cause, fix) if separator else fault(check, message, otherwise)


@dataclass(frozen=True)
class Checkup:
    config: Config
    session: aiohttp.ClientSession
    clock: Clock
    served: bool
    """A gateway is running, so doctor must not compete with it for a platform's connection."""

    def places(self, kind: str) -> list[str]:
        """The ids of that kind to which cards or alerts go."""
        policies, prefix = self.config.policies.values(), f"{kind}:"
        named = {*(place for policy in policies for place in policy.notify or ()), *(self.config.cases.notify or ())}
        return sorted({place.removeprefix(prefix) for place in named if place.startswith(prefix)} - {"approvers"})
