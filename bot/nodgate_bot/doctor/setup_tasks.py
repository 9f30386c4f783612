"""What `nodgate doctor` does in place of its checks, to help with a set-up: `--verify-on`, `--hold` and `--find`."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Protocol

from aiohttp import web

from nodgate_bot.doctor.checks import Doctors
from nodgate_bot.doctor.findings import Checkup, Finding, fault, from_message, ok
from nodgate_bot.doctor.temporary_servers import listening
from nodgate_engine.errors import NodgateError
from nodgate_engine.names import tidy

_POLL = 0.05
_BETWEEN_QUESTIONS = 5.0
_RUN_DOCTOR = "run `nodgate doctor`"

Say = Callable[[str], None]
"""Tells the user what to do next, or what doctor is waiting for."""


class SetupTask(Protocol):
    def run(self, checkup: Checkup, doctors: Doctors) -> AsyncIterator[Finding]: ...


@dataclass(frozen=True)
class VerifyAddress:
    """`--verify-on PORT`: answers a platform's one call to a public address.

    So a tunnel does not expose the gateway, and there is no change to the configuration to take back.
    """

    port: int
    wait: float
    say: Say

    async def run(self, checkup: Checkup, doctors: Doctors) -> AsyncIterator[Finding]:
        steps = [step for doctor in doctors.values() if (step := doctor.address_step(checkup, self.say))]
        if not steps:
            yield ok("verify", "no platform here needs a temporary public address")
        host = checkup.config.server.host
        for step in steps:
            if settled := await step.outcome():
                yield settled
                continue
            application = web.Application()
            application.add_routes(step.routes())
            async with listening(application, host, self.port, "give --verify-on another port") as port:
                self.say(step.instructions(checkup.config.on_port(port).local_url))
                deadline = checkup.clock() + self.wait
                try:
                    while not settled and checkup.clock() < deadline:
                        await _until(checkup, checkup.clock() + _BETWEEN_QUESTIONS)
                        settled = await step.outcome()
                finally:
                    self.say(step.undoing)
            yield settled or fault("verify", *step.unfinished())


@dataclass(frozen=True)
class HoldConnection:
    """`--hold`: stays connected, for a platform that saves its settings only meanwhile."""

    wait: float
    say: Say

    async def run(self, checkup: Checkup, doctors: Doctors) -> AsyncIterator[Finding]:
        connections = [each for doctor in doctors.values() if (each := doctor.held_connection(checkup))]
        if not connections:
            yield ok("hold", "no platform here needs a connection held")
        for connection in connections:
            if checkup.served:  # a second connection would take some of its taps
                yield ok("hold", f"the running gateway holds the connection. {connection.instructions}")
                continue
            try:
                async with connection.opened:
                    deadline = checkup.clock() + self.wait
                    self.say(f"Connected; waiting {self.wait:.0f} s. {connection.instructions}\nThen press Ctrl-C.")
                    await _until(checkup, deadline)
            except NodgateError as error:
                yield from_message("hold", str(error), "let outbound WebSockets through")
            else:
                yield ok("hold", "the time is up, and the connection is closed")


@dataclass(frozen=True)
class FindIds:
    """`--find NAME`: the ids that a platform's own app does not show."""

    text: str
    say: Say

    async def run(self, checkup: Checkup, doctors: Doctors) -> AsyncIterator[Finding]:
        for platform, doctor in doctors.items():
            try:
                found = await doctor.find_ids(checkup, self.text, self.say)
            except NodgateError as error:
                yield from_message("find", str(error), _RUN_DOCTOR)
                continue
            if found is None:
                yield ok("find", f"{platform} is not searched, as its own app shows its ids")
            elif not found:
                fix = f"try a part of the name, or {_RUN_DOCTOR} to see what the app lacks"
                yield fault("find", f"nothing that the app can see in {platform} is named “{self.text}”", fix)
            for each in found or ():
                yield ok("find", f"{each.address} is {each.kind}, “{tidy(each.name)}”")
        if not doctors:
            yield fault("find", "there is no chat platform to search", "add one with `nodgate init --add`")


async def _until(checkup: Checkup, moment: float) -> None:
    while checkup.clock() < moment:  # noqa: ASYNC110 - the clock may be an injected one
        await asyncio.sleep(_POLL)
