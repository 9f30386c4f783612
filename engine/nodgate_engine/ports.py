"""What the engine needs from the world outside it."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, get_args

from nodgate_engine.calls import Call, ConnectorTerms, Outgoing, RateLimit, Reply, Upload
from nodgate_engine.cards import Alert, Card
from nodgate_engine.files import File
from nodgate_engine.flood_cards import FloodCard

Clock = Callable[[], float]
"""Seconds since the epoch."""
Prover = Callable[[str, str, bytes], str]
"""Signs a method, URL and body as approved."""
Chunks = Callable[[], AsyncIterator[bytes]]
"""Reads a file from its start. It is called again if an upload has to be repeated."""
Spending = Literal["posts", "edits"]
LIFE = "life"
"""In a card's memo: when the card stops working. This key, and those that begin with it, are the engine's."""


class Share(Protocol):
    """One caller's share of a platform's rate limits. Each method counts one call, or raises TryLater."""

    async def spend(self, what: Spending) -> None:
        """For a platform that limits its posts or its edits as a whole. Call it before each."""

    async def pace(self, name: str, limits: Sequence[RateLimit]) -> None:
        """For limits that we must count ourselves, in the window of this name. The last of each is kept for others."""


async def _never_folded() -> bool:
    return False


@dataclass(frozen=True)
class CardPlace:
    """One copy of a card, in one place."""

    id: str
    address: str
    """Where it goes, as the text of an `Address`."""
    created_at: float
    """Of this edition."""
    memo: dict[str, Any]
    """The channel's own notes, such as message ids. Changes are kept even when the channel raises."""
    retried: bool
    """An earlier attempt may have got through without being noted."""
    share: Share
    is_too_late: bool = False
    """Its request ended unanswered while it waited its turn. If it was never posted, it is no longer worth it."""
    fold_ending: Callable[[], Awaitable[bool]] = _never_folded
    """Call before sending a card's ending as a new message. True if a flood's card will count it: then send nothing."""
    is_personal: bool = False
    """It goes to one person for their part in the request, and not to someone who is only notified."""
    edition: int = 0
    """How many cards have grown too old here. A later edition is always worth posting, and is no repeat of the last."""

    def lasts_until(self, ends_at: float) -> None:
        """Call on posting a card that can be tapped and edited only until then. It takes a `RenewingChannel`."""
        self.memo[LIFE] = ends_at


class Channel(Protocol):
    async def show(self, card: Card, copy: CardPlace) -> bool:
        """Post the card, or redraw it. False if it was never posted and is no longer worth it.

        Raises NotYet, TryLater or Undeliverable.
        """

    async def show_flood(self, card: FloodCard, place: CardPlace) -> bool:
        """As `show`, for a flood's card. It is called when there is news, and after the first minute twice a minute."""

    async def tell(self, alert: Alert, address: str, share: Share) -> None:
        """Raises TryLater or Undeliverable. Telling twice is harmless."""


class RenewingChannel(Channel, Protocol):
    """Its cards last some days. Before one ends, or when `show` raises CardTooOld, the next edition is shown."""

    async def retire(self, card: Card | FloodCard, old: CardPlace) -> None:
        """Redraw the old card to say only that a newer one has taken its place. Doing so twice is harmless.

        Raises TryLater or Undeliverable.
        """


@dataclass(frozen=True)
class AccountStatus:
    status: Literal["active", "guest", "outsider", "bot", "never-activated", "deactivated", "unknown"]
    groups: frozenset[str] = frozenset()
    """Groups that the platform lists on the person rather than the other way round."""
    name: str = ""
    """As their profile has it, so it is untrusted."""


class Directory(Protocol):
    """A platform's word on its people. Both methods raise Unavailable rather than guess."""

    async def account_status(self, account: str) -> AccountStatus: ...

    async def members(self, group: str) -> frozenset[str]:
        """Accounts, and groups that the platform cannot list (see `AccountStatus.groups`)."""


# Each is also the kind of the audit entry from which it is made.
EventType = Literal[
    "request.opened",
    "request.voted",
    "request.changes_requested",
    "request.approved",
    "request.rejected",
    "request.expired",
    "request.superseded",
    "request.cancelled",
    "operation.succeeded",
    "operation.failed",
    "operation.unknown",
    "operation.withheld",
    "run.finished",
    "case.opened",
    "case.closed",
]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)


class Receiver(Protocol):
    """An outside party that is told of events."""

    @property
    def types(self) -> Collection[str]: ...

    @property
    def policies(self) -> Collection[str] | None:
        """None for every event, whatever its policy."""

    async def send(self, event_id: str, body: str) -> None:
        """Raises TryLater unless the receiver has taken it."""


class Reports(Protocol):
    """Delivers the reports of `chat.send`. Only `prepare` raises."""

    def prepare(
        self,
        to: Sequence[str],
        markdown: str,
        files: Sequence[File],
        mention: Sequence[str],
        context: Mapping[str, Any],
    ) -> list[Call]:
        """A call for each destination, with all its parts. Only `markdown` is still a template. Raises StepError."""

    async def upload(self, call: Call, file: File, chunks: Chunks) -> Upload:
        """Hand over the file of the call's part, if it has its digest. Nobody sees it, so repeating is harmless."""

    async def send(self, outgoing: Outgoing, prove: Prover | None) -> Reply:
        """Send the call's part, once."""

    async def find(self, outgoing: Outgoing, since: float) -> Reply:
        """Search for a part. In the reply's data, `found` is true, false if it is surely absent, or else missing."""


class Connectors(Protocol):
    @property
    def reports(self) -> Reports: ...

    def within(self, team: str) -> "Connectors":
        """Only this team's connectors, and the chat platforms' apps, which all teams share."""

    def prepare(self, connector: str | None, kind: str, params: Mapping[str, Any], context: Mapping[str, Any]) -> Call:
        """Render a step of type `kind`, keeping untrusted values inert where they land. Raises StepError."""

    def terms(self, call: Call) -> ConnectorTerms | None:
        """None if the configuration no longer allows this call."""

    async def send(self, call: Call, part: int, key: str | None, timeout: float, prove: Prover | None) -> Reply:
        """Send one of the call's bodies, once, under the idempotency key. Never raises."""
