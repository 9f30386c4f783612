"""Slack on the page: the channels, a person's direct messages, and their modal."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from nodgate_bot.sandbox.server import ChatFiles, Json
from nodgate_bot.sandbox.slack import screen
from nodgate_bot.sandbox.slack.simulator import SlackSimulator
from nodgate_bot.sandbox.slack.workspace import Channel, Message
from nodgate_bot.sandbox.window import Gesture, Window, confirm, pick


class Tap(Gesture):
    message: str
    action: str

    async def play(self, window: "SlackWindow", account: str) -> None:
        card = pick("message", {each.ts: each for each in window.messages_seen_by(account)}, self.message)
        # The page may be a moment behind, as a real screen may, and the gateway has an answer for that.
        reply = await window.server.tap(account, card, self.action, stale=True)
        confirm(reply.ok)


class Submit(Gesture):
    values: dict[str, str | list[str]]

    async def play(self, window: "SlackWindow", account: str) -> None:
        reply = await window.server.submit(account, self.values)
        confirm(reply.ok)


class Close(Gesture):
    async def play(self, window: "SlackWindow", account: str) -> None:
        window.server.close_modals(account)


class SlackWindow(Window):
    platform = "slack"
    gestures: ClassVar[Mapping[str, type[Gesture]]] = {"slack-tap": Tap, "slack-submit": Submit, "slack-close": Close}
    server: SlackSimulator

    def accounts(self) -> dict[str, str]:
        return {user.id: user.name for user in self.server.users.values() if not user.bot}

    def seen_by(self, account: str | None, files: ChatFiles) -> Json:
        chats = []
        for channel in self._channels(account):
            messages = screen.messages(self.server, self._messages(channel, account), files)
            if channel.people is None:
                chats.append(self.chat(channel.id, "slackMessage", f"# {channel.name}", messages))
            elif messages or not chats:
                chats.append(self.chat("own", "slackMessage", "", messages))
        modal = self.server.modal(account) if account else None
        return {"chats": chats, "modal": modal and screen.modal(self.server, modal, files)}

    def groups(self, files: ChatFiles) -> list[Json]:
        return [
            self.chat(name, "slackMessage", name, screen.messages(self.server, self.server.messages(channel), files))
            for name, channel in self.webhooks.items()
        ]

    def messages_seen_by(self, account: str) -> Iterator[Message]:
        for channel in self._channels(account):
            for message in self._messages(channel, account):
                yield message
                yield from message.replies

    def _channels(self, account: str | None) -> list[Channel]:
        channels = self.server.channels.values()
        shared = [each for each in channels if each.people is None and each.id not in self.webhooks.values()]
        return [*shared, self.server.direct_channel(account)] if account else shared

    def _messages(self, channel: Channel, account: str | None) -> list[Message]:
        """With the private answers that only this person sees among them."""
        private = self.server.private(account) if account else []
        return [*channel.messages, *(each for each in private if each.channel == channel.id)]
