"""A WeCom company: its people, their messages and their sign-ins."""

import base64
import hashlib
import re
import secrets
from collections import UserDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from yarl import URL

from nodgate_bot.sandbox.server import Answer, Json, Link, PlatformState, SlidingWindow
from nodgate_bot.sandbox.wecom import dialects

ACTIVE = 1
LEFT = 5
INTERACTIVE_CARDS = ("button_interaction", "vote_interaction", "multiple_interaction")
_READABLE_FIELDS = {"title", "desc", "sub_title_text", "quote_text", "keyname", "value", "text"}
_MASKED_LINK = re.compile(r"""\]\(\s*([^)\s]+)[^)]*\)|<a\s[^>]*?href\s*=\s*["']?([^"'\s>]+)""", re.IGNORECASE)

CODE_SECONDS = 300
_IN_APP = {"response_type": "code", "scope": "snsapi_base"}
_BY_QR = {"login_type": "CorpApp"}


class WeComError(Exception):
    """WeCom's way of saying no: HTTP 200 with an errcode."""

    def __init__(self, code: int, message: str, **details: object) -> None:
        super().__init__(f"{code} {message}")
        self.body = {"errcode": code, "errmsg": message, **details}

    def answer(self) -> Answer:
        return Answer(self.body)


@dataclass
class User:
    userid: str
    name: str
    status: int = ACTIVE
    departments: tuple[int, ...] = (1,)
    licensed: bool = True
    # Whether the app's visible range includes this person.
    visible: bool = True
    leader: str | None = None
    # No answer to the app has either. It can only ask whose address one is.
    company_email: str = ""
    email: str = ""


class Users(UserDict[str, User]):
    """Members by userid, in any case."""

    def __getitem__(self, userid: str) -> User:
        return self.data[userid.lower()]

    def __setitem__(self, userid: str, user: User) -> None:
        self.data[userid.lower()] = user

    def __delitem__(self, userid: str) -> None:
        del self.data[userid.lower()]

    def __contains__(self, userid: object) -> bool:
        return str(userid).lower() in self.data


@dataclass
class Tag:
    name: str
    users: list[str] = field(default_factory=list)
    departments: list[int] = field(default_factory=list)


@dataclass
class Department:
    name: str
    parent: int = 1
    visible: bool = True


@dataclass
class Media:
    filename: str
    content: bytes = field(repr=False)


class Content:
    """What is made of a message's text."""

    msgtype: str
    content: str

    @property
    def dialect(self) -> str:
        return self.msgtype if self.msgtype.startswith("markdown") else "text"

    @property
    def shown(self) -> str:
        return dialects.shown(self.dialect, self.content)

    @property
    def hyperlinks(self) -> list[Link]:
        return dialects.hyperlinks(self.dialect, self.content)


@dataclass
class Message(Content):
    """One person's copy of a message. `card` is empty unless it is a template card."""

    msgid: str
    userid: str
    msgtype: str
    content: str = ""
    card: Json = field(default_factory=dict)
    task_id: str = ""
    forwarded: bool = False
    edits: list[Json] = field(default_factory=list, repr=False)
    media: Media | None = None
    """What an `image` or a `file` message carries."""

    @property
    def notified(self) -> list[str]:
        """Whether a mention works outside a webhook is unconfirmed, so it is taken to."""
        return dialects.mentioned(self.content)

    @property
    def buttons(self) -> list[Json]:
        return buttons_of(self.card)

    @property
    def visible_text(self) -> str:
        if not self.card:
            return self.content
        shown = dict(self.card)
        if label := shown.get("replace_text"):
            shown.pop("submit_button", None)
            shown["button_list"] = [{"text": label}]
        return "\n".join(_readable(shown))

    @property
    def links(self) -> list[str]:
        return masked_links(self.content)

    def show(self, card: Json) -> None:
        self.edits.append(self.card)
        self.card = card


@dataclass
class Delivery:
    """One accepted `message/send`, with its copies by lower-cased userid."""

    msgid: str
    sent_at: float
    card: Json
    copies: dict[str, Message] = field(default_factory=dict)


@dataclass
class ResponseCode:
    delivery: Delivery
    issued_at: float


@dataclass
class GroupMessage(Content):
    """What a group got through its webhook."""

    msgtype: str
    content: str
    # Who was pinged: userids and mobile numbers as written, and "@all".
    notified: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    media: Media | None = None


class Company(PlatformState):
    """The state of the company, and the changes that several endpoints share."""

    def __init__(self, now: Callable[[], float], rate_limits: bool) -> None:
        super().__init__(now, rate_limits)
        self.corp_id = "ww00sandbox00corp1"
        self.agent_id = 1000002
        self.secret = "sandbox-app-secret"  # noqa: S105
        self.token = "SandboxCallbackToken"  # noqa: S105
        self.encoding_aes_key = "SandboxOnlyKey0123456789abcdefghijABCDEFGHx"
        self.callback_url: str | None = None
        # The company starts with an app that was set up long ago. `AdminConsole` has the way there.
        self.trusted_ip = True
        self.trusted_from = 0.0
        # WeCom does not say whether a passive reply uses up the click's response code.
        self.reply_spends_code = True

        self.users = Users()
        self.login = Login(self)
        self.tags: dict[int, Tag] = {}
        self.departments: dict[int, Department] = {1: Department("Sandbox", parent=0)}
        self.open_userids: dict[str, str] = {}

        self.inboxes: dict[str, list[Message]] = {}
        self.deliveries: dict[str, Delivery] = {}
        self.forwarded: dict[tuple[str, str], Message] = {}
        self.task_ids: set[str] = set()
        self.response_codes: dict[str, ResponseCode] = {}
        self.recent_sends: dict[str, Delivery] = {}
        self.webhooks: dict[str, list[GroupMessage]] = {}
        # Each with its time, by owner, type and media id.
        self.uploads: dict[tuple[str, str, str], tuple[Media, float]] = {}

        self.access_token = ""
        self.token_expiry: dict[str, float] = {}
        self.blocked_until = 0.0
        self.wrong_secret_rate = SlidingWindow(5, 3600)
        # WeCom bars the lookup for a day after many addresses that are nobody's, and does not say how many.
        self.unknown_emails_left = 60
        self.endpoint_rates = [SlidingWindow(10_000, 60), SlidingWindow(150_000, 3600)]
        self.member_rates = [SlidingWindow(30, 60), SlidingWindow(1000, 3600)]
        self.webhook_rate = SlidingWindow(20, 60)

    def add_user(
        self,
        userid: str,
        name: str,
        *,
        status: int = ACTIVE,
        departments: Iterable[int] = (1,),
        licensed: bool = True,
    ) -> User:
        self.users[userid] = User(userid, name, status, tuple(departments), licensed)
        for department in self.users[userid].departments:
            self.departments.setdefault(department, Department(f"Department {department}"))
        return self.users[userid]

    def open_userid(self, userid: str) -> str:
        """The encrypted id by which a robot may know this member. Its case matters."""
        opaque = "wo" + base64.urlsafe_b64encode(hashlib.sha256(userid.lower().encode()).digest()).decode()[:30]
        self.open_userids[opaque] = userid
        return opaque

    def revoke_tokens(self) -> None:
        self.token_expiry.clear()

    def inbox(self, userid: str) -> list[Message]:
        """What this person got from the app, oldest first."""
        return list(self.inboxes.get(userid.lower(), ()))

    def cards(self, userid: str) -> list[Message]:
        return [message for message in self.inboxes.get(userid.lower(), ()) if message.card]

    def group(self, name: str = "team") -> list[GroupMessage]:
        return list(self.webhooks.get(webhook_key(name), ()))

    def visible_user(self, userid: str) -> User | None:
        user = self.users.get(userid)
        return user if user and user.visible else None

    def receive(self, message: Message) -> Message:
        self.inboxes.setdefault(message.userid.lower(), []).append(message)
        return message

    def new_response_code(self, delivery: Delivery) -> str:
        code = self.new_id("rc_")
        self.response_codes[code] = ResponseCode(delivery, self.now())
        return code

    def over_limit(self, key: str, *windows: SlidingWindow) -> bool:
        return self.rate_limits and any(window.wait(key, self.now()) for window in windows)


class Login:
    """WeCom's login pages, and the exchange of their codes."""

    def __init__(self, company: Company) -> None:
        self.trusted_domain: str | None = None
        """With its port. WeCom takes no IP address here; on loopback there is nothing else."""
        self.holder: str | None = None
        """Who holds the phone: a userid, `CorpId/userid` from a linked company, or else an outsider."""
        self._company = company
        self._codes: dict[str, tuple[str, float]] = {}

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/connect/oauth2/authorize", self._in_app), web.get("/wwlogin/sso/login", self._by_qr)]

    def exchange(self, code: str) -> Json:
        who, issued_at = self._codes.pop(code, (None, 0.0))
        if who is None or self._company.now() - issued_at > CODE_SECONDS:
            raise WeComError(40029, "invalid code")
        if who in self._company.users:
            return {"userid": self._company.users[who].userid}
        return {"userid": who} if "/" in who else {"openid": f"o{secrets.token_hex(13)}"}

    async def _in_app(self, request: web.Request) -> web.Response:
        if "wxwork" not in request.headers.get("User-Agent", ""):
            return web.Response(status=403, text="Open this link in WeCom")
        return self._answer(request.query, _IN_APP, lambda who: True)

    async def _by_qr(self, request: web.Request) -> web.Response:
        return self._answer(request.query, _BY_QR, lambda who: self._company.visible_user(who) is not None)

    def _answer(self, query: Mapping[str, str], fixed: dict[str, str], admits: Callable[[str], bool]) -> web.Response:
        company = self._company
        back = URL(query.get("redirect_uri", ""))
        wanted = fixed | {"appid": company.corp_id, "agentid": str(company.agent_id)}
        if wrong := [name for name, value in wanted.items() if query.get(name) != value]:
            return web.Response(status=400, text=f"invalid {wrong[0]}")
        if not re.fullmatch(r"[A-Za-z0-9]{0,128}", query.get("state", "")):
            return web.Response(status=400, text="invalid state")
        if back.host_port_subcomponent is None or back.host_port_subcomponent != self.trusted_domain:
            return web.Response(status=400, text="50001 redirect_uri is not on the trusted domain")
        if self.holder is None:
            return web.Response(text="Waiting for a scan")
        if not admits(self.holder):
            return web.Response(status=403, text="This app is not open to you")
        code = secrets.token_urlsafe(32)
        self._codes[code] = (self.holder, company.now())
        location = back.update_query(code=code, state=query.get("state", ""))
        return web.Response(status=302, headers={"Location": str(location)})


def webhook_key(group: str) -> str:
    return f"sandbox-key-{group}"


def buttons_of(card: Json) -> list[Json]:
    if card.get("replace_text") or card.get("card_type") not in INTERACTIVE_CARDS:
        return []
    return list(card["button_list"]) if card["card_type"] == "button_interaction" else [card["submit_button"]]


def masked_links(content: str) -> list[str]:
    """The targets of links and images that show something other than their address."""
    return [markdown or anchor for markdown, anchor in _MASKED_LINK.findall(content)]


def _readable(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for child in node:
            yield from _readable(child)
    elif isinstance(node, dict):
        for key, child in node.items():
            if key in _READABLE_FIELDS and isinstance(child, str):
                yield child
            else:
                yield from _readable(child)
