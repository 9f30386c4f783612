"""A Slack workspace: its people, channels, messages and views."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field

from nodgate_bot.sandbox.server import Json, Link, OnePerSecond, PlatformState, SlidingWindow, image_type
from nodgate_bot.sandbox.slack import text as slack_text
from nodgate_bot.sandbox.slack.block_kit import elements
from nodgate_bot.sandbox.slack.wire import RateLimited, SlackError

DEFAULT_SCOPES = frozenset(
    {"chat:write", "commands", "files:write", "im:write", "im:history", "usergroups:read"}
    | {"users:read", "users:read.email", "channels:read", "channels:history", "groups:read", "groups:history"}
)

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


@dataclass
class File:
    id: str
    filename: str
    length: int
    title: str = ""
    content: bytes = field(default=b"", repr=False)
    channel: str | None = None
    thread_ts: str | None = None

    @property
    def media_type(self) -> str | None:
        """Set if Slack shows it as a picture."""
        return image_type(self.content)

    def to_wire(self) -> Json:
        return {"id": self.id, "name": self.filename, "title": self.title, "size": self.length}


class Surface:
    """Anything made of blocks."""

    blocks: list[Json]

    @property
    def buttons(self) -> dict[str, Json]:
        """Buttons other than `links` and Details, which only show more, by action id. Of a repeated id, the first."""
        found: dict[str, Json] = {}
        for button in self._all_buttons():
            if ("url" not in button or "value" in button) and button["action_id"] != "details":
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
        return "\n".join(filter(None, slack_text.visible_texts(list(map(slack_text.folded, self._content())))))

    @property
    def live(self) -> list[str]:
        """Mentions and links, as `<@U0ANN>`, `<!here>` or `<https://a.example|label>`."""
        return list(slack_text.mentions_and_links(self._content()))

    @property
    def pinged(self) -> list[str]:
        """Those of `live` that notify someone."""
        return [each for each in self.live if each.startswith(("<@", "<!")) and not each.startswith("<!date^")]

    @property
    def hyperlinks(self) -> list[Link]:
        return list(slack_text.hyperlinks(self._content()))

    def _content(self) -> list[Json]:
        return self.blocks


@dataclass
class Version:
    """What a message or view held before an edit."""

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
    files: list[File] = field(default_factory=list, repr=False)

    @property
    def live(self) -> list[str]:
        return super().live + (slack_text.bare_names(self.text) if self.links_names else [])

    @property
    def fetched(self) -> list[str]:
        """The URLs that Slack would GET in order to preview them."""
        targets = [link[1:-1].partition("|")[0] for link in self.live if link.startswith("<http")]
        return targets if self.unfurls else []

    def edit(self, text: str, blocks: list[Json]) -> None:
        self.edits.append(Version(self.text, self.blocks))
        self.text = text
        self.blocks = blocks

    def to_wire(self, *, all_metadata: bool = True) -> Json:
        blocks = copy.deepcopy(self.blocks)
        for node in slack_text.nodes(blocks):
            if node.get("type") == "mrkdwn":
                node["text"] = slack_text.rewritten(node["text"], verbatim=bool(node.get("verbatim")))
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
            "text": slack_text.rewritten(self.text, verbatim=not self.links_bare_text),
            **{key: value for key, value in optional.items() if value},
        }

    def _content(self) -> list[Json]:
        return [{"type": "mrkdwn", "text": self.text, "verbatim": not self.links_bare_text}, *self.blocks]


@dataclass
class View(Surface):
    """A modal or a Home tab."""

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
class Trigger:
    """A `trigger_id`: the right to open one modal, soon after a person's tap."""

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


class Workspace(PlatformState):
    """The state of the workspace, and the changes that several API methods share."""

    def __init__(self, now: Callable[[], float], rate_limits: bool) -> None:
        super().__init__(now, rate_limits)
        self.team_id = "T0HOME"
        self.app_id = "A0GATE"
        self.bot_id = BOT_ID
        self.bot_user_id = BOT_USER_ID
        self.bot_token = "xoxb-sandbox"  # noqa: S105
        self.signing_secret = "sandbox-signing-secret"  # noqa: S105
        self.scopes = set(DEFAULT_SCOPES)
        self.app_token = "xapp-1-sandbox"  # noqa: S105
        self.app_token_scopes = {"connections:write"}
        # The switch in the app's settings. While it is on, nothing goes to the request URL.
        self.socket_mode = False
        # Lower it to get short pages, which Slack may send at any time.
        self.page_size = 999

        self.users: dict[str, User] = {}
        self.channels: dict[str, Channel] = {}
        self.groups: dict[str, list[str]] = {}
        self.group_names: dict[str, str] = {}
        self.files: list[File] = []
        self.homes: dict[str, View] = {}

        self.posted: dict[tuple[str, str], Message] = {}
        self.ephemerals: dict[str, list[Message]] = {}
        self.modal_stacks: dict[str, list[View]] = {}
        self.views: dict[str, View] = {}
        self.uploads: dict[str, File] = {}
        self.tickets: dict[str, float] = {}
        self.triggers: dict[str, Trigger] = {}
        self.response_urls: dict[str, ResponseUrl] = {}

        self.channel_rate = OnePerSecond(burst=10)
        self.posting_rate = SlidingWindow(300, 60)
        self.tier_rates = {2: SlidingWindow(20, 60), 3: SlidingWindow(50, 60), 4: SlidingWindow(100, 60)}
        self._last_microsecond = 0
        self.add_user(BOT_USER_ID, "approvals", bot=True)

    def add_user(
        self,
        id: str,  # noqa: A002
        name: str,
        *,
        team: str | None = None,
        guest: bool = False,
        bot: bool = False,
        deleted: bool = False,
        email: str | None = None,
    ) -> User:
        """Add a person. Another `team` makes them a Slack Connect outsider."""
        self.users[id] = User(id, name, team or self.team_id, guest, bot, deleted, email)
        return self.users[id]

    def add_channel(self, id: str, name: str, member: bool = True) -> Channel:  # noqa: A002
        """Add a channel; `member` says whether the bot has joined it."""
        self.channels[id] = Channel(id, name, member)
        return self.channels[id]

    def messages(self, channel_or_user: str) -> list[Message]:
        """Top-level messages, oldest first."""
        if channel_or_user in self.users:
            return list(self.direct_channel(channel_or_user).messages)
        return list(self.channels[channel_or_user].messages)

    def thread(self, message: Message) -> list[Message]:
        """The replies under a message, oldest first."""
        return list(message.replies)

    def private(self, user: str) -> list[Message]:
        """The ephemeral messages that this person sees, oldest first."""
        return list(self.ephemerals.get(user, ()))

    def modal(self, user: str) -> View | None:
        stack = self.modal_stacks.get(user)
        return stack[-1] if stack else None

    def direct_channel(self, user: str) -> Channel:
        channel_id = f"D{user[1:]}"
        if channel_id not in self.channels:
            self.channels[channel_id] = Channel(channel_id, "directmessage", private=True, people={user})
        return self.channels[channel_id]

    def find_channel(self, channel_id: object) -> Channel:
        channel = self.channels.get(str(channel_id))
        if channel is None or (channel.private and not channel.member):
            raise SlackError("channel_not_found")
        return channel

    def require_scope(self, scope: str) -> None:
        if scope not in self.scopes:
            raise SlackError("missing_scope", needed=scope, provided=",".join(sorted(self.scopes)))

    def throttle(self, limiter: OnePerSecond | SlidingWindow, key: str) -> None:
        wait = limiter.wait(key, self.now()) if self.rate_limits else 0
        if wait:
            raise RateLimited(wait)

    def new_ts(self) -> str:
        self._last_microsecond = max(self._last_microsecond, int(self.now() * 1_000_000)) + 1
        return "{}.{:06d}".format(*divmod(self._last_microsecond, 1_000_000))

    def publish(self, message: Message) -> Message:
        parent = self.posted.get((message.channel, message.thread_ts or ""))
        if parent:
            message.thread_ts = parent.thread_ts or parent.ts
        elif message.thread_ts:
            self.warnings.append(f"thread {message.thread_ts} is not in {message.channel}; posted at top level")
            message.thread_ts = None
        self._neighbours(message).append(message)
        if not message.only_for:
            self.posted[message.channel, message.ts] = message
        return message

    def delete(self, message: Message) -> None:
        if not message.deleted:
            message.deleted = True
            self._neighbours(message).remove(message)

    def _neighbours(self, message: Message) -> list[Message]:
        """The list that holds this message."""
        if message.only_for:
            return self.ephemerals.setdefault(message.only_for, [])
        if message.thread_ts:
            return self.posted[message.channel, message.thread_ts].replies
        return self.channels[message.channel].messages

    def new_view(self, user: str, body: Json) -> View:
        view = View(self.new_id("V"), user, self.new_ts(), body, body["blocks"])
        self.views[view.id] = view
        return view

    def redraw(self, view: View, body: Json) -> None:
        view.edits.append(Version("", view.blocks))
        view.body = body
        view.blocks = body["blocks"]
        view.hash = self.new_ts()
        view.errors = {}

    def close_modals(self, user: str, keep: int = 0) -> None:
        stack = self.modal_stacks.get(user, [])
        while len(stack) > keep:
            del self.views[stack.pop().id]

    def view_to_wire(self, view: View) -> Json:
        return {
            **view.body,
            "id": view.id,
            "hash": view.hash,
            "team_id": self.team_id,
            "app_id": self.app_id,
            "app_installed_team_id": self.team_id,
            "bot_id": self.bot_id,
            "state": {"values": {}},
        }
