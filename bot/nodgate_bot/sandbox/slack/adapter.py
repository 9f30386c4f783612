"""Slack in the sandbox. Taps arrive by signed callback, also where the real gateway uses Socket Mode."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import SecretStr
from yarl import URL

from nodgate_bot.platforms.spec import PlatformSettings
from nodgate_bot.sandbox.platforms import Conversation, Drawing, SimulatedPlatform
from nodgate_bot.sandbox.server import ChatFiles, Json
from nodgate_bot.sandbox.slack import screen
from nodgate_bot.sandbox.slack.simulator import SlackSimulator
from nodgate_bot.sandbox.slack.window import SlackWindow
from nodgate_bot.sandbox.slack.workspace import Message
from nodgate_engine.people import Address
from nodgate_engine.ports import Clock

_METHOD_FAMILIES = ("chat.", "files.", "views.")


class SimulatedSlack(SimulatedPlatform):
    name = "slack"
    window = SlackWindow
    server: SlackSimulator

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.server = SlackSimulator(clock, rate_limits=False)
        self.server.before_call = self._add_recipients

    def settings_for(self, written: Any) -> PlatformSettings:
        server = self.server
        own = {"bot_token": SecretStr(server.bot_token), "signing_secret": SecretStr(server.signing_secret)}
        settings: PlatformSettings = written.model_copy(update=own | {"app_token": None, "app_id": None})
        return settings

    @property
    def api_url(self) -> str:
        return self.server.api_url

    async def connect(self, gateway_url: str) -> None:
        self.server.request_url = f"{gateway_url}/slack/events"

    def add_account(self, account_id: str, name: str) -> None:
        if account_id not in self.server.users:
            self.server.add_user(account_id, name)

    def made_up_account(self, number: int) -> str:
        return f"U0MEMBER{number}"

    def add_place(self, place: Address) -> None:
        self._add_target(place.id)

    def set_members(self, group: Address, account_ids: Sequence[str]) -> None:
        self.server.groups[group.id] = list(account_ids)

    def add_webhook(self, connector: str) -> None:
        channel = self.server.add_channel(f"C0WEBHOOK{len(self.webhooks) + 1}", connector)
        self.webhooks[connector] = channel.id

    def webhook_address(self, connector: str, url: URL) -> URL | None:
        return URL(self.server.webhook_url(self.webhooks[connector])) if connector in self.webhooks else None

    def acknowledgement(self, url: URL) -> Json | str | None:
        if url.host in ("hooks.slack.com", "hooks.slack-gov.com"):
            return "ok"
        return {"ok": True, "ts": self.server.new_ts()} if url.name.startswith(_METHOD_FAMILIES) else None

    def conversations(self) -> list[Conversation]:
        connectors = {channel: f"connector:{name}" for name, channel in self.webhooks.items()}
        return [
            Conversation(connectors.get(each.id) or f"slack:{min(each.people or [each.id])}", each.messages)
            for each in self.server.channels.values()
            if each.messages
        ]

    def text_of(self, message: Message) -> str:
        # Beside blocks, `text` is only for the notification.
        shown = replace(message, text="") if message.blocks else message
        return "\n".join([shown.visible_text, *(file.filename for file in message.files)]).strip()

    def drawing(self, conversation: Conversation, files: ChatFiles) -> Drawing:
        return Drawing("slack.js", "slackMessage", "window", screen.messages(self.server, conversation.messages, files))

    def _add_recipients(self, arguments: Json) -> None:
        """A run's inputs may name any channel or person."""
        for name in ("channel", "channel_id", "users"):
            if isinstance(target := arguments.get(name), str) and target:
                self._add_target(target)

    def _add_target(self, target: str) -> None:
        server = self.server
        if target in server.users or target in server.channels:
            return
        if target.startswith(("U", "W")):
            self.add_account(target, target)
        elif not any(target == f"#{each.name}" for each in server.channels.values()):
            channel_id = server.new_id("C") if target.startswith("#") else target
            self.places[f"slack:{channel_id}"] = server.add_channel(channel_id, target.removeprefix("#")).name


ADAPTER = SimulatedSlack
