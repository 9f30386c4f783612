"""What passes between the engine and a connector. None of it holds a secret."""

from operator import not_
from typing import Any, Literal

from pydantic import Field

from nodgate_engine.slots import Slot
from nodgate_engine.values import Record

Verdict = Literal["succeeded", "not-applied", "refused", "accepted", "unknown"]
RateLimit = tuple[int, float]
"""At most this many sends in any window of this many seconds."""
BY_CALLER = "CALL"
"""The method of an action that its caller carries out, rather than a connector."""
ONLY_READ = ("GET", "HEAD")
MAY_ONLY_READ = (*ONLY_READ, "POST")
"""A search is often a POST."""


class Call(Record):
    """A request, rendered and ready to send once the connector adds its address and credentials."""

    connector: str | None
    target: str
    """Changes whenever the connector would send somewhere else."""
    method: str
    path: str
    """What follows the connector's address; without a connector, the whole URL."""
    headers: dict[str, str] = Field(default_factory=dict)
    bodies: tuple[str | None, ...] = (None,)
    """One request is sent for each, in order: a long chat message takes several."""
    where: str
    text: str = ""
    """The body as a person reads it."""
    mentions: tuple[str, ...] = ()
    lane: str
    rate_limits: tuple[RateLimit, ...] = ()
    format: str = Field(default="", exclude_if=not_)
    """The connector's name for how values were escaped, which is also how the answer is judged."""
    slots: tuple[Slot, ...] = Field(default=(), exclude_if=not_)
    """Only a preview has any."""


class Reply(Record):
    """What came of one request, as its connector judges it."""

    verdict: Verdict
    response: dict[str, Any] | None = None
    """`status`, `statusText`, `headers` and `data`, if an answer came."""
    problem: str = ""
    timed_out: bool = False
    retry_after: float | None = None

    @property
    def status(self) -> int | None:
        return self.response["status"] if self.response else None


class ConnectorTerms(Record):
    """What the configuration says about a connector right now."""

    target: str
    idempotent: bool = False
    requires_policy: tuple[str, ...] = ()
    """A write needs an approval under one of these."""
    unapproved_writes: bool = False
