"""What a platform gives `nodgate people import`: its groups' members, and its accounts by id and by email."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from nodgate_engine.errors import TryLater, Unavailable
from nodgate_engine.people import Address
from nodgate_engine.ports import AccountStatus, Clock

T = TypeVar("T")

_TRIES = 5
_LONGEST_WAIT = 300.0


@dataclass(frozen=True)
class Account:
    address: Address
    """With the id as the platform writes it."""
    known: AccountStatus
    emails: tuple[str, ...] = ()


class Roster(Protocol):
    """Each method raises a NodgateError that names the cause and the fix."""

    @property
    def warnings(self) -> list[str]:
        """What has kept it from answering in full, such as a missing scope, each with its fix."""

    async def members(self, group: Address) -> list[Account]:
        """Everyone in the group or in one below it, whatever their status."""

    async def by_id(self, account_id: str) -> Account | None: ...

    async def by_email(self, email: str, *, ask: bool) -> list[Account]:
        """The accounts with this address. Without `ask`, leave out any lookup that the platform rations."""


@dataclass(frozen=True)
class Retrier:
    """Waits out rate limits and short outages, as a command can and a tap cannot."""

    tell: Callable[[str], None]
    clock: Clock = time.time
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep

    async def until_answered(self, call: Callable[[], Awaitable[T]]) -> T:
        tries = 0
        while True:
            try:
                return await call()
            except TryLater as busy:
                tries += 1
                wait = busy.after or float(tries)
                if wait > _LONGEST_WAIT:  # such as after a wrong secret, whose message has the fix
                    raise Unavailable(str(busy)) from None
                if tries == _TRIES:
                    raise Unavailable(f"{busy}; run `nodgate doctor`, or try again in a few minutes") from None
                self.tell(f"{busy}; waiting {wait:.0f} s")
                await self.sleep(wait)


def folded(email: str) -> str:
    """In lower case. Only ASCII is folded: the Kelvin sign must not pass for a K."""
    return email.strip().encode(errors="backslashreplace").lower().decode()
