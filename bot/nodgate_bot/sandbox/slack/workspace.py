"""The state of the workspace, and the changes that several API methods share."""

from collections.abc import Callable

from ..limits import OnePerSecond, SlidingWindow
from ..server import Platform
from ..wire import Json
from .errors import RateLimited, SlackError
from .model import BOT_ID, BOT_USER_ID, Channel, File, Message, ResponseUrl, Trigger, User, Version, View

DEFAULT_SCOPES = frozenset(
    {"chat:write", "commands", "files:write", "im:write", "im:history", "usergroups:read"}
    | {"users:read", "users:read.email", "channels:read", "channels:history", "groups:read", "groups:history"}
)


class Workspace(Platform):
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
        if self.rate_limits and (wait := limiter.wait(key, self.now())):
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
        view.body, view.blocks, view.hash, view.errors = body, body["blocks"], self.new_ts(), {}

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
