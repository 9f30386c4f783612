"""What a check is given and what it gives back, and the base of a chat platform's own checks."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import aiohttp
from aiohttp import web

from nodgate._network import cause_of
from nodgate_bot.config import Config
from nodgate_bot.config.team_checks import places_to_notify
from nodgate_engine.errors import Unavailable
from nodgate_engine.people import Address, AddressKind, is_group, platform_of
from nodgate_engine.ports import Clock, Directory
from nodgate_engine.workflow.catalog import Workflow
from nodgate_engine.workflow.steps import ChatSend, Gate
from nodgate_engine.workflow.steps.slack import APP_PLATFORM

UNREACHABLE = (aiohttp.ClientError, TimeoutError)
TIMEOUT = aiohttp.ClientTimeout(total=8)
CHECK_THE_PROXY = (
    "check `server.public_url`, its DNS record and certificate, and that the proxy forwards to the gateway"
)

_LOOKUP_TRIES = 3
_INACTIVE = {
    "deactivated": ("is deactivated", "activate the account, or remove it"),
    "never-activated": ("was never activated", "have its owner sign in to it, or remove it"),
    "guest": ("is a guest", "make them a full member, or remove the account"),
    "bot": ("is a bot", "name a person's account"),
    "outsider": ("belongs to another organisation", "name an account in your own"),
}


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


class AddressStep(ABC):
    """A step of a platform's set-up in which it calls a public address, which is not needed afterwards."""

    undoing: str
    """What to take down once it is over, however it ended."""

    @abstractmethod
    async def outcome(self) -> Finding | None:
        """Ask the platform. None while the step is still to be done."""

    @abstractmethod
    def routes(self) -> list[web.RouteDef]:
        """All that the public address serves."""

    @abstractmethod
    def instructions(self, local_url: str) -> str:
        """`local_url` is where the routes are served."""

    @abstractmethod
    def unfinished(self) -> tuple[str, str]:
        """How far it got in the time, and the fix."""


class HeldConnection(NamedTuple):
    """A platform's long connection, with no gateway behind it."""

    opened: AbstractAsyncContextManager[object]
    """It is entered once the connection stands. Raises a NodgateError that names the cause and the fix."""
    instructions: str
    """What to do meanwhile."""


class Named(NamedTuple):
    address: Address
    name: str
    """As the platform has it, so it is untrusted."""
    kind: str
    """Such as `a person` or `a department`."""


class PlatformDoctor(ABC):
    """Checks one configured chat platform, and knows the fixes for its faults."""

    blocking_checks: tuple[str, ...] = ()
    """After a fault in one of these no card could go out, so `--send` is not tried."""
    connection_fix = ""
    """For a running gateway that reports the platform's held connection as down."""
    no_tap_hint = ""
    """What else can keep a tap from arriving."""
    recipient_fix = "check that the app may reach them"
    callback_fix = ""
    """For a refused callback whose reason names no fix."""

    @property
    @abstractmethod
    def mode(self) -> str:
        """How taps arrive, in a word, for the report."""

    @property
    @abstractmethod
    def takes_callbacks(self) -> bool:
        """Whether the platform needs the gateway's public address."""

    @abstractmethod
    def check(self, checkup: Checkup) -> AsyncIterator[Finding]:
        """Try the credentials, places and approvers, and post nothing. `check_approvers` does the last."""

    async def check_callback(self, checkup: Checkup) -> Finding | None:
        """Call the running gateway as the platform would, if it `takes_callbacks`. See `check_echo`."""
        return None

    def address_step(self, checkup: Checkup, say: Callable[[str], None]) -> AddressStep | None:
        """For `--verify-on`, if the platform must call a public address once, and this gateway has none."""
        return None

    def held_connection(self, checkup: Checkup) -> HeldConnection | None:
        """For `--hold`, if the platform saves its settings only while something is connected."""
        return None

    async def find_ids(self, checkup: Checkup, text: str, say: Callable[[str], None]) -> list[Named] | None:
        """For `--find`: all that has this text in its name. None if the platform's own app shows its ids."""
        return None

    def undelivered(self, place: str, problem: str) -> Finding:
        """Why the card of `--send` did not reach one of the platform's places."""
        return from_message("send", f"no card reached {place}: {problem}", self.recipient_fix)


async def check_echo(checkup: Checkup, check: str, method: str, path: str, challenge: str, **request: Any) -> Finding:
    """Make a platform's own check of its callback address: a signed request, whose challenge must come back."""
    url = checkup.config.public_url + path
    try:
        async with checkup.session.request(method, url, timeout=TIMEOUT, allow_redirects=False, **request) as reply:
            if reply.status == 200 and challenge.encode() in await reply.read():
                return ok(check, f"{url} passes a signed check")
    except UNREACHABLE as error:
        return fault(check, f"{url} does not answer ({cause_of(error)})", CHECK_THE_PROXY)
    fix = "restart the gateway if its secrets changed, and have the proxy leave the query, headers and body alone"
    return fault(check, f"{url} fails a signed check (HTTP {reply.status})", fix)


async def check_approvers(
    checkup: Checkup,
    platform: str,
    directory: Directory,
    *,
    notified: Iterable[str],
    unknown: tuple[str, str],
    group_kinds: Iterable[AddressKind] = (),
) -> AsyncIterator[Finding]:
    """Whether a tap would count from each of the platform's accounts and groups that the configuration names.

    `notified` holds the ids of the accounts among `Checkup.places`.
    `unknown` is the cause and the fix for an account that the directory does not have.
    `group_kinds` holds the kinds of group to which a report can go.
    """
    entries = _named_approvers(checkup.config)
    for each in notified:
        entries.setdefault(str(Address(platform, "", each)), "notify, or a workflow")
    for kind in group_kinds:
        for each in checkup.places(platform, kind):
            entries.setdefault(str(Address(platform, kind, each)), "a workflow")
    check = f"{platform}.approvers"
    resolved = 0
    for entry, where in entries.items():
        if platform_of(entry) != platform:
            continue
        if finding := await _look_up(checkup, check, directory, entry, f"`{entry}` ({where})", unknown):
            yield finding
        else:
            resolved += 1
    if resolved:
        yield ok(check, f"{resolved} account(s) and group(s) resolve")


def _named_approvers(config: Config) -> dict[str, str]:
    """Each account and group, with the first entry of the file that names it."""
    entries = {account: f"people.{name}" for name, person in config.people.items() for account in person.accounts}
    for name, policy in config.policies.items():
        for entry in (*policy.escalation, *policy.everyone):
            if Address.parse(entry):
                entries.setdefault(entry, f"policies.{name}")
    for entry in (entry for each in config.starters.values() for entry in each if Address.parse(entry)):
        entries.setdefault(entry, "starters")
    return entries


async def _look_up(
    checkup: Checkup, check: str, directory: Directory, entry: str, label: str, unknown: tuple[str, str]
) -> Finding | None:
    """It is tried several times, as a directory gives up within a tap's deadline, which one slow answer can pass."""
    for _ in range(_LOOKUP_TRIES):
        try:
            if is_group(entry):
                return await _check_group(checkup, check, directory, entry, label)
            status = (await directory.account_status(entry)).status
        except Unavailable as error:
            problem = str(error)
            continue
        if status == "active":
            return None
        cause, fix = _INACTIVE.get(status, unknown)
        return fault(check, f"{label} {cause}", fix)
    return from_message(check, f"{label} could not be looked up: {problem}", "run doctor again in a minute")


async def _check_group(checkup: Checkup, check: str, directory: Directory, group: str, label: str) -> Finding | None:
    members = sorted(await directory.members(group))
    if not members:
        return fault(
            check, f"{label} does not exist, or has no member that the app can see", "correct its id, or add members"
        )
    rules = checkup.config.rules
    most_votes = max(sum(stage.quorum for stage in policy.all_stages) for policy in rules.policies.values())
    active: dict[str, str] = {}
    for member in members:
        if len(active) == most_votes:
            return None
        if not is_group(member) and (await directory.account_status(member)).status == "active":
            active[rules.identify(member).key] = member
    if any(map(is_group, members)):
        fix = "prove it with `doctor --send`"
        return None if active else warning(check, f"{label} rests on a department, which is not listed", fix)
    if not active:
        return fault(check, f"{label} has no active full member", "add one to the group")
    checkup.group_members[group] = list(active.values())
    return None
