"""A Feishu tenant: its people, chats and messages, and how its admin has set up the app."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from nodgate_bot.sandbox.feishu import dialect, elements
from nodgate_bot.sandbox.server import Answer, Json, Link, PlatformState, SlidingWindow

HOME = "t_home"
ROOT_DEPARTMENT = "0"
BAD_PARAMETER = 230001
SCOPES = (
    "im:message:send_as_bot",
    "im:resource",
    "im:chat:readonly",
    "contact:contact.base:readonly",
    "contact:user.base:readonly",
    "contact:user.department:readonly",
    "contact:user.email:readonly",
    "contact:user.employee:readonly",
    "contact:user.employee_id:readonly",
    "contact:user.id:readonly",
    "contact:department.base:readonly",
    "contact:group:readonly",
    "tenant:tenant:readonly",
)


class FeishuError(Exception):
    """A refusal, with Feishu's code."""

    def __init__(self, code: int, message: str, status: int = 400, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
        self.headers = headers or {}

    def answer(self) -> Answer:
        return Answer({"code": self.code, "msg": str(self)}, self.status, self.headers)


@dataclass
class User:
    open_id: str
    name: str
    user_id: str
    union_id: str
    email: str = ""
    company_email: str = ""
    """A mailbox of Feishu's own."""
    tenant_key: str = HOME
    departments: list[str] = field(default_factory=list)
    leader: str = ""
    """An open id."""
    available: bool = True
    """In the app's availability range, and so able to get its messages."""
    visible: bool = True
    """In the app's contacts range."""
    is_activated: bool = True
    is_frozen: bool = False
    is_resigned: bool = False
    is_exited: bool = False
    is_unjoin: bool = False
    opted_out: bool = False
    """Has told the bot to stop writing."""


@dataclass
class Department:
    name: str
    parent: str = ROOT_DEPARTMENT
    visible: bool = True


@dataclass
class UserGroup:
    name: str
    users: list[str] = field(default_factory=list)
    departments: list[str] = field(default_factory=list)
    visible: bool = True


@dataclass
class Chat:
    chat_id: str
    name: str
    members: list[str] = field(default_factory=list)
    has_bot: bool = True
    external: bool = False
    muted: bool = False
    allows_at_all: bool = True
    dissolved: bool = False


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes = field(repr=False)


@dataclass(eq=False)
class Message:
    """What the app or a webhook has posted. It changes in place, and every reader sees the same."""

    message_id: str
    place: str
    """A chat's id, a person's open id, or a webhook's name."""
    chat_id: str
    msg_type: str
    content: Json
    sent_at: float
    parent_id: str = ""
    in_thread: bool = False
    file: Upload | None = None
    """What a `file` or `image` message carries."""
    recalled: bool = False
    edits: list[Json] = field(default_factory=list, repr=False)
    """Its earlier cards, oldest first."""
    open_taps: int = 0

    @property
    def card(self) -> Json:
        return self.content if self.msg_type == "interactive" else {}

    @property
    def text(self) -> str:
        if self.file:
            return self.file.name
        return "\n".join(elements.texts(self.card)) if self.card else str(self.content.get("text", ""))

    @property
    def visible_text(self) -> str:
        """What a reader sees before opening a panel."""
        return replace(self, content=elements.folded(self.content)).shown

    @property
    def reading(self) -> dialect.Reading:
        return dialect.read_card(self.card) if self.card else dialect.read_text(self.text)

    @property
    def shown(self) -> str:
        return self.reading.shown

    @property
    def pinged(self) -> list[str]:
        return self.reading.pinged

    @property
    def hyperlinks(self) -> list[Link]:
        return self.reading.hyperlinks

    @property
    def buttons(self) -> list[Json]:
        return elements.tagged(self.card, "button")

    @property
    def labels(self) -> list[str]:
        """Those of its buttons."""
        return [elements.label(button) for button in self.buttons]

    def replace_card(self, card: Json) -> None:
        self.edits.append(self.content)
        self.content = card


@dataclass
class Webhook:
    """A custom bot in a group."""

    name: str
    secret: str | None = None
    keyword: str | None = None
    allows_our_address: bool = True
    messages: list[Message] = field(default_factory=list)


@dataclass
class CardToken:
    """The token in a tap, with which the app may update that card."""

    message: Message
    issued_at: float
    uses: int = 0


class Tenant(PlatformState):
    """Change an attribute to change the set-up."""

    app_id = "cli_simulated0001"
    app_secret = "simulated-feishu-app-secret"  # noqa: S105
    encrypt_key = "simulated-feishu-encrypt-key"
    verification_token = "simulated-feishu-verification-token"  # noqa: S105
    tenant_key = HOME

    def __init__(self, now: Callable[[], float], rate_limits: bool) -> None:
        super().__init__(now, rate_limits)
        self.scopes = set(SCOPES)
        self.app_enabled = True
        self.bot_enabled = True
        self.allows_our_address = True
        self.shares_outside = False
        self.calls_left: int | None = None
        """Of a free tenant's monthly quota."""
        self.filters_data_loss = False
        """Refuse messages that hold a phone number or an email address."""
        self.recall_seconds = 24 * 3600
        self.users: dict[str, User] = {}
        self.departments: dict[str, Department] = {}
        self.groups: dict[str, UserGroup] = {}
        self.chats: dict[str, Chat] = {}
        self.webhooks: dict[str, Webhook] = {}
        """By the secret id in the address."""
        self.tokens: dict[str, float] = {}
        """When each one expires."""
        self.card_tokens: dict[str, CardToken] = {}
        self.images: dict[str, Upload] = {}
        self.files: dict[str, Upload] = {}
        self.sent: dict[str, Message] = {}
        self.by_uuid: dict[str, Message] = {}
        self._windows: dict[tuple[int, float], SlidingWindow] = {}

    def add_user(self, open_id: str, name: str, **details: object) -> User:
        stem = open_id.removeprefix("ou_")
        fields: Json = {"user_id": stem, "union_id": f"on_{stem}", **details}
        self.users[open_id] = User(open_id, name, **fields)
        return self.users[open_id]

    def add_chat(self, chat_id: str, name: str, members: list[str] | None = None, **details: bool) -> Chat:
        self.chats[chat_id] = Chat(chat_id, name, list(members or ()), **details)
        return self.chats[chat_id]

    def messages(self, place: str) -> list[Message]:
        """What is to be seen in a chat, or in a person's chat with the bot."""
        return [each for each in self.sent.values() if each.place == place and not each.recalled]

    def cards(self, place: str) -> list[Message]:
        return [each for each in self.messages(place) if each.card]

    def require_scope(self, scope: str) -> None:
        if scope not in self.scopes:
            raise FeishuError(99991672, f"Access denied. One of the following scopes is required: [{scope}]")

    def wait_for_room(self, key: str, limit: int, seconds: float) -> float:
        """Count one call against a rate limit and return 0, or return the seconds until there is room."""
        if not self.rate_limits:
            return 0
        return self._windows.setdefault((limit, seconds), SlidingWindow(limit, seconds)).wait(key, self.now())
