"""The things in a Slack workspace."""

import copy
from dataclasses import dataclass, field

from ..wire import Json
from . import text as texts
from .block_kit import elements

BOT_USER_ID = "U0BOT"
BOT_ID = "B0BOT"


@dataclass
class User:
    id: str
    name: str
    team: str
    guest: bool = False
    bot: bool = False
    deleted: bool = False
    email: str | None = None


class Surface:
    """Anything made of blocks."""

    blocks: list[Json]

    @property
    def buttons(self) -> dict[str, Json]:
        """Buttons other than `links`, by action id. Where blocks repeat an id, the first one."""
        found: dict[str, Json] = {}
        for button in self._all_buttons():
            if "url" not in button or "value" in button:
                found.setdefault(button["action_id"], button)
        return found

    @property
    def links(self) -> list[Json]:
        """Buttons that open an address. Slack does not fetch it, and tells the app of the tap."""
        return [button for button in self._all_buttons() if "url" in button]

    def _all_buttons(self) -> list[Json]:
        return [element for block in self.blocks for element in elements(block) if element["type"] == "button"]

    @property
    def visible_text(self) -> str:
        """What is read without a tap on "Show more"."""
        return "\n".join(filter(None, texts.visible(list(map(texts.folded, self._content())))))

    @property
    def live(self) -> list[str]:
        """Mentions and links, as `<@U0ANN>`, `<!here>` or `<https://a.example|label>`."""
        return list(texts.live(self._content()))

    def _content(self) -> list[Json]:
        return self.blocks


@dataclass
class Version:
    text: str
    blocks: list[Json]


@dataclass
class Message(Surface):
    channel: str
    ts: str
    text: str = ""
    blocks: list[Json] = field(default_factory=list)
    metadata: Json | None = None
    thread_ts: str | None = None
    user: str = BOT_USER_ID
    only_for: str | None = None
    links_bare_text: bool = True
    links_names: bool = False
    unfurls: bool = True
    deleted: bool = False
    edits: list[Version] = field(default_factory=list, repr=False)
    replies: list["Message"] = field(default_factory=list, repr=False)
    files: list["File"] = field(default_factory=list, repr=False)

    @property
    def live(self) -> list[str]:
        return super().live + (texts.bare_names(self.text) if self.links_names else [])

    @property
    def fetched(self) -> list[str]:
        """The URLs that Slack would GET in order to preview them."""
        targets = [link[1:-1].partition("|")[0] for link in self.live if link.startswith("<http")]
        return targets if self.unfurls else []

    def edit(self, text: str, blocks: list[Json]) -> None:
        self.edits.append(Version(self.text, self.blocks))
        self.text, self.blocks = text, blocks

    def to_wire(self, *, all_metadata: bool = True) -> Json:
        blocks = copy.deepcopy(self.blocks)
        for node in texts.nodes(blocks):
            if node.get("type") == "mrkdwn":
                node["text"] = texts.rewritten(node["text"], verbatim=bool(node.get("verbatim")))
        metadata = self.metadata
        if metadata and not all_metadata:
            metadata = {"event_type": metadata["event_type"]}
        optional = {
            "bot_id": BOT_ID if self.user == BOT_USER_ID else None,
            "blocks": blocks,
            "metadata": metadata,
            "thread_ts": self.ts if self.replies else self.thread_ts,
            "reply_count": len(self.replies),
            "files": [file.to_wire() for file in self.files],
        }
        return {
            "type": "message",
            "ts": self.ts,
            "user": self.user,
            "text": texts.rewritten(self.text, verbatim=not self.links_bare_text),
            **{key: value for key, value in optional.items() if value},
        }

    def _content(self) -> list[Json]:
        return [{"type": "mrkdwn", "text": self.text, "verbatim": not self.links_bare_text}, *self.blocks]


@dataclass
class View(Surface):
    id: str
    user: str
    hash: str
    body: Json
    blocks: list[Json] = field(default_factory=list, repr=False)
    errors: dict[str, str] = field(default_factory=dict)
    edits: list[Version] = field(default_factory=list, repr=False)

    @property
    def inputs(self) -> dict[str, Json]:
        """Input blocks by block id."""
        return {block["block_id"]: block for block in self.blocks if block["type"] == "input"}

    def _content(self) -> list[Json]:
        frame = [self.body[key] for key in ("title", "submit", "close") if key in self.body]
        return [*frame[:1], *self.blocks, *({"text": error} for error in self.errors.values()), *frame[1:]]


@dataclass
class Channel:
    id: str
    name: str
    member: bool = True
    private: bool = False
    shared: bool = False
    archived: bool = False
    # None stands for everybody.
    people: set[str] | None = None
    messages: list[Message] = field(default_factory=list, repr=False)

    @property
    def scope_family(self) -> str:
        if self.id.startswith("D"):
            return "im"
        return "groups" if self.private else "channels"


@dataclass
class File:
    id: str
    filename: str
    length: int
    title: str = ""
    content: bytes = field(default=b"", repr=False)
    channel: str | None = None
    thread_ts: str | None = None

    def to_wire(self) -> Json:
        return {"id": self.id, "name": self.filename, "title": self.title, "size": self.length}


@dataclass
class Trigger:
    user: str
    issued_at: float
    used: bool = False


@dataclass
class ResponseUrl:
    user: str
    channel: str
    original: Message | None
    issued_at: float
    uses: int = 0
