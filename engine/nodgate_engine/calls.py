"""What passes between the engine and a connector. None of it holds a secret."""

from operator import not_
from typing import Any, Literal

from pydantic import Field

from nodgate_engine.cards import Destination
from nodgate_engine.files import File
from nodgate_engine.passages import Passage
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


def app_connector(platform: str) -> str:
    """The connector through which a chat platform's configured app posts. It is stored in operations."""
    return f"{platform}:app"


def platform_of_app(connector: str | None) -> str | None:
    """The reverse of `app_connector`. None for any other connector, as no name in the configuration has a colon."""
    return connector.removesuffix(":app") if connector and connector.endswith(":app") else None


class ReportPart(Record):
    """One message of a report, or one of its files."""

    message: dict[str, Any] = Field(default_factory=dict)
    """In its platform's form. A file has none until it has been uploaded."""
    file: File | None = None
    """One with no id is not stored: it is `text`, the whole of a long report."""
    text: str
    """By which an operator can tell it from the other parts."""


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
    passages: tuple[Passage, ...] = Field(default=(), exclude_if=not_)
    """Set if the message is Markdown, which a card draws as the chat will."""
    mentions: tuple[str, ...] = ()
    lane: str
    rate_limits: tuple[RateLimit, ...] = ()
    format: str = Field(default="", exclude_if=not_)
    """The connector's name for how values were escaped, which is also how the answer is judged."""
    slots: tuple[Slot, ...] = Field(default=(), exclude_if=not_)
    """Only a preview has any."""

    # Of a report.
    destination: Destination | None = Field(default=None, exclude_if=not_)
    files: tuple[File, ...] = Field(default=(), exclude_if=not_)
    parts: tuple[ReportPart, ...] = Field(default=(), exclude_if=not_)
    """In place of `bodies`. This call sends the first, and each of the rest gets an operation of its own."""
    can_be_found: bool = Field(default=False, exclude_if=not_)
    """Its platform can be searched for a part whose answer was lost."""
    key_lasts: float = Field(default=0.0, exclude_if=not_)
    """For so many seconds, its platform shows only one message for all the tries at a part."""
    rate_window: str = Field(default="", exclude_if=not_)
    """The name under which `rate_limits` are counted, if cards share them. Otherwise it is the lane's."""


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


class Upload(Record):
    """A file that a platform has been given, and does not show yet."""

    content: dict[str, Any] = Field(default_factory=dict)
    """What the message that shows it needs."""
    reference: str = ""
    """By which that message could be found afterwards."""
    failure: Reply | None = None
    """Set if the upload failed, and so nothing is to be sent."""


class Outgoing(Record):
    """One try at one part of a report."""

    call: Call
    key: str
    """The id of its operation."""
    timeout: float
    first_reply: Any = None
    """What the platform answered to the report's first part, which later parts may follow up."""
    upload: Upload | None = None
    """Set if the part is a file."""

    @property
    def message(self) -> dict[str, Any]:
        return self.call.parts[0].message


class ConnectorTerms(Record):
    """What the configuration says about a connector right now."""

    target: str
    idempotent: bool = False
    requires_policy: tuple[str, ...] = ()
    """A write needs an approval under one of these."""
    unapproved_writes: bool = False
