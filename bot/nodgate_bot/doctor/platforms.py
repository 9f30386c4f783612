"""What doctor needs of each chat platform, which that folder's `doctor.py` gives."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple

from aiohttp import web

from nodgate._network import cause_of
from nodgate_bot.doctor.findings import CHECK_THE_PROXY, TIMEOUT, UNREACHABLE, Checkup, Finding, fault, from_message, ok
from nodgate_engine.people import Address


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


class FoundId(NamedTuple):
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

    async def find_ids(self, checkup: Checkup, text: str, say: Callable[[str], None]) -> list[FoundId] | None:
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
