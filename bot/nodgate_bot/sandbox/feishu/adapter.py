"""Feishu in the sandbox. Taps arrive by encrypted callback, also where the real gateway uses the long connection."""

from collections.abc import Sequence
from typing import Any

from pydantic import SecretStr
from yarl import URL

from nodgate_bot.platforms.spec import PlatformSettings
from nodgate_bot.sandbox.feishu import screen
from nodgate_bot.sandbox.feishu.simulator import FeishuSimulator
from nodgate_bot.sandbox.feishu.tenant import ROOT_DEPARTMENT, Department, Message, UserGroup
from nodgate_bot.sandbox.feishu.window import FeishuWindow
from nodgate_bot.sandbox.platforms import Conversation, Drawing, SimulatedPlatform
from nodgate_bot.sandbox.server import ChatFiles, Json
from nodgate_engine.people import Address
from nodgate_engine.ports import Clock

_SENDING_PATHS = ("/open-apis/bot/v2/hook/", "/open-apis/im/v1/messages")


class SimulatedFeishu(SimulatedPlatform):
    name = "feishu"
    window = FeishuWindow
    server: FeishuSimulator

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.server = FeishuSimulator(clock, rate_limits=False)
        self.server.before_call = self._add_recipient

    def settings_for(self, written: Any) -> PlatformSettings:
        server = self.server
        secrets = {
            name: SecretStr(getattr(server, name)) for name in ("app_secret", "encrypt_key", "verification_token")
        }
        settings: PlatformSettings = written.model_copy(update={"app_id": server.app_id, **secrets})
        return settings

    @property
    def api_url(self) -> str:
        return self.server.api_url

    async def connect(self, gateway_url: str) -> None:
        self.server.callback_url = f"{gateway_url}/feishu/callback"
        self.server.taps_over_http = True

    def add_account(self, account_id: str, name: str) -> None:
        if account_id not in self.server.users:
            self.server.add_user(account_id, name)

    def made_up_account(self, number: int) -> str:
        return f"ou_member{number}"

    def add_place(self, place: Address) -> None:
        if place.id.startswith("ou_"):
            self.add_account(place.id, place.id)
        elif place.id.startswith("oc_") and place.id not in self.server.chats:
            self.places[str(place)] = self.server.add_chat(place.id, place.id).name

    def set_members(self, group: Address, account_ids: Sequence[str]) -> None:
        server = self.server
        if group.kind == "group":
            server.groups[group.id] = UserGroup(group.id, list(account_ids))
            return
        if group.id == ROOT_DEPARTMENT:  # everyone is in it
            return
        # A policy may give a department's open id, or the id that its admin chose.
        department = f"od-{group.id.removeprefix('od-')}"
        server.departments.setdefault(department, Department(group.id))
        for open_id, user in server.users.items():
            others = [each for each in user.departments if each != department]
            user.departments = [*others, department] if open_id in account_ids else others

    def add_webhook(self, connector: str) -> None:
        self.webhooks[connector] = self.server.webhook(connector).name

    def webhook_address(self, connector: str, url: URL) -> URL | None:
        return URL(self.server.webhook_url(connector)) if connector in self.webhooks else None

    def acknowledgement(self, url: URL) -> Json | str | None:
        if not url.path.startswith(_SENDING_PATHS):
            return None
        return {"code": 0, "msg": "success", "data": {"message_id": self.server.new_id("om_")}}

    def conversations(self) -> list[Conversation]:
        server = self.server
        found = [Conversation(f"feishu:{place}", server.messages(place)) for place in (*server.chats, *server.users)]
        found += [Conversation(f"connector:{name}", server.group(name)) for name in self.webhooks]
        return [each for each in found if each.messages]

    def text_of(self, message: Message) -> str:
        return screen.text_of(message)

    def drawing(self, conversation: Conversation, files: ChatFiles) -> Drawing:
        drawn = screen.messages(self.server, conversation.messages, files)
        return Drawing("feishu.js", "feishuMessage", "window feishu", drawn)

    def _add_recipient(self, arguments: Json) -> None:
        """A run's inputs may name any chat or person."""
        if isinstance(target := arguments.get("receive_id"), str):
            self.add_place(Address("feishu", "", target))


ADAPTER = SimulatedFeishu
