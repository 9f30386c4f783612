"""What a platform gives so that `chat.send` can reach it: a `Recipient` for each kind of place.

A recipient has two halves. The first says what the place can take, and draws a report for it. That runs before anyone
is asked, and calls nothing. The second sends one part through a `Wire`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from nodgate_engine.calls import Outgoing, RateLimit, Reply, ReportPart, Upload

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    import aiohttp
    from yarl import URL

    from nodgate_bot.markdown import Document
    from nodgate_bot.platforms.spec import Platform
    from nodgate_engine.files import File
    from nodgate_engine.ports import Chunks

Message = dict[str, Any]
"""In the platform's own form. It is stored, so it holds no secret."""


class Post(Protocol):
    async def __call__(self, path: str, body: Message, headers: Mapping[str, str] | None = None) -> Reply:
        """`headers` are for a token that the connector does not hold. They are never stored."""


@dataclass(frozen=True)
class Wire:
    """The way to one destination."""

    post: Post
    """Sends JSON to a path under the connector's address, once, with its credentials and the proof of approval."""
    url: URL
    headers: Mapping[str, str]
    session: aiohttp.ClientSession
    platform: Platform | None
    """None if the platform has no section, which a webhook does not need."""


class Recipient(ABC):
    kind: Literal["channel", "person", "department", "group"] = "group"
    format: str
    """The name of the `Format` that reads the answers to `Wire.post`."""
    most_messages = 3
    """A report that needs more goes as its opening and a file, if the place takes files."""
    rate_limits: tuple[RateLimit, ...] = ()
    rate_window = ""
    """The name under which cards to this place are counted, if they share its limits."""
    lane = ""
    """Only if a particular replica must send. Otherwise each place has a serial lane."""
    can_be_found = False
    """Whether it has `find`."""
    key_lasts = 0.0
    """For how many seconds the place shows one message for all sends of one `Outgoing.key`, if it does."""

    why_no_files = ""
    """Set if it takes no file at all: the reason and the fix."""
    why_no_mentions = ""
    """Set if nobody can be mentioned there: the reason and the fix."""

    def file_problem(self, file: File) -> str | None:
        """Why it will not take this particular file, with the fix."""
        return None

    @abstractmethod
    def messages(self, document: Document) -> list[ReportPart]:
        """The report, in parts that are each within the platform's limit."""

    def mention(self, text: str, accounts: Sequence[str], *, everyone: bool) -> Message:
        """The message that follows a report to notify these accounts. `text` is the gateway's own."""
        raise NotImplementedError

    async def upload(self, wire: Wire, file: File, chunks: Chunks) -> Upload:
        """Hand a file over without showing it. Raises TryLater or Undeliverable."""
        raise NotImplementedError

    async def send(self, wire: Wire, outgoing: Outgoing) -> Reply:
        """Send a message, or show an upload, once. Raise TryLater or Undeliverable only if nothing has left."""
        return await wire.post("", outgoing.upload.content if outgoing.upload else outgoing.message)

    async def find(self, wire: Wire, outgoing: Outgoing, since: float) -> dict[str, Any]:
        """Search for a part whose answer was lost. Raises TryLater or Undeliverable.

        `found` is true, false only if it is certainly not there, and otherwise left out. The rest of the answer
        stands in for the one that was lost.
        """
        raise NotImplementedError


def answer(data: Any) -> Reply:
    """A success that did not come as an HTTP response."""
    return Reply(verdict="succeeded", response={"status": 200, "statusText": "OK", "headers": {}, "data": data})


def field_of(reply: Reply, name: str) -> Any:
    """Of the answer's JSON, if it has that."""
    data = reply.response["data"] if reply.response else None
    return data.get(name) if isinstance(data, dict) else None
