"""Feishu on the page: the bot's group chats, and a person's own chat with it."""

from collections.abc import Mapping
from typing import ClassVar

from nodgate_bot.sandbox.feishu import screen
from nodgate_bot.sandbox.feishu.simulator import FeishuSimulator
from nodgate_bot.sandbox.feishu.tenant import Message
from nodgate_bot.sandbox.server import ChatFiles, Json
from nodgate_bot.sandbox.window import Gesture, Window, confirm, pick


class Tap(Gesture):
    message: str
    button: str
    """Its name, or else its label."""
    form: dict[str, str | list[str] | bool] = {}

    async def play(self, window: "FeishuWindow", account: str) -> Json:
        server = window.server
        cards = {each.message_id: each for place in (*server.chats, account) for each in server.cards(place)}
        result = await server.tap(account, pick("card", cards, self.message), self.button, self.form, stale=True)
        confirm(result.ok)
        return {"toast": result.toast, "tone": result.toast_type}


class FeishuWindow(Window):
    platform = "feishu"
    gestures: ClassVar[Mapping[str, type[Gesture]]] = {"feishu-tap": Tap}
    home_language = "zh"
    server: FeishuSimulator

    def accounts(self) -> dict[str, str]:
        return {user.open_id: user.name for user in self.server.users.values()}

    def seen_by(self, account: str | None, files: ChatFiles) -> Json:
        server = self.server
        chats = [self._chat(key, each.name, server.messages(key), files) for key, each in server.chats.items()]
        if account and (server.messages(account) or not chats):
            chats.append(self._chat("own", "", server.messages(account), files))
        return {"chats": chats, "account": account}

    def groups(self, files: ChatFiles) -> list[Json]:
        return [self._chat(name, name, self.server.group(group), files) for name, group in self.webhooks.items()]

    def _chat(self, chat_id: str, title: str, posted: list[Message], files: ChatFiles) -> Json:
        return self.chat(chat_id, "feishuMessage", title, screen.messages(self.server, posted, files))
