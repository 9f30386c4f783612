"""The state of the company, and the changes that several endpoints share."""

import base64
import hashlib
from collections.abc import Callable, Iterable

from ..limits import SlidingWindow
from ..server import Platform
from .login import Login
from .model import ACTIVE, Delivery, GroupMessage, Message, ResponseCode, Tag, User, Users


class Company(Platform):
    def __init__(self, now: Callable[[], float], rate_limits: bool) -> None:
        super().__init__(now, rate_limits)
        self.corp_id = "ww00sandbox00corp1"
        self.agent_id = 1000002
        self.secret = "sandbox-app-secret"  # noqa: S105
        self.token = "SandboxCallbackToken"  # noqa: S105
        self.encoding_aes_key = "SandboxOnlyKey0123456789abcdefghijABCDEFGHx"
        self.callback_url: str | None = None
        self.trusted_ip = True
        # WeCom does not say whether a passive reply uses up the click's response code.
        self.reply_spends_code = True

        self.users = Users()
        self.login = Login(self)
        self.tags: dict[int, Tag] = {}
        self.open_userids: dict[str, str] = {}

        self.inboxes: dict[str, list[Message]] = {}
        self.deliveries: dict[str, Delivery] = {}
        self.forwarded: dict[tuple[str, str], Message] = {}
        self.task_ids: set[str] = set()
        self.response_codes: dict[str, ResponseCode] = {}
        self.recent_sends: dict[str, Delivery] = {}
        self.webhooks: dict[str, list[GroupMessage]] = {}

        self.access_token = ""
        self.token_expiry: dict[str, float] = {}
        self.blocked_until = 0.0
        self.wrong_secret_rate = SlidingWindow(5, 3600)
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


def webhook_key(group: str) -> str:
    return f"sandbox-key-{group}"
