"""WeCom on the page: what a person has from the app and from the robot, and the robot's group chats."""

from collections.abc import Mapping
from typing import ClassVar

from nodgate_bot.sandbox.server import ChatFiles, Json
from nodgate_bot.sandbox.wecom import Message, WeComSimulator, screen
from nodgate_bot.sandbox.wecom.robot import GROUP, RobotMessage
from nodgate_bot.sandbox.window import Gesture, Window, confirm, pick

_OWN = "own"
_IN_GROUP = "group:"


class Tap(Gesture):
    message: str
    button: int
    option: str | None = None

    async def play(self, window: "WeComWindow", account: str) -> None:
        cards = {each.msgid: each for messages in window.chats(account).values() for each in messages if each.card}
        card = pick("card", cards, self.message)
        if isinstance(card, RobotMessage):
            await window.server.robot.tap(account, card, self.button, selected=self.option)
        else:
            reply = await window.server.tap(account, card, self.button, selected=self.option, stale=True)
            confirm(reply.ok)


class Say(Gesture):
    text: str
    chat: str = _OWN

    async def play(self, window: "WeComWindow", account: str) -> None:
        server = window.server
        messages = pick("chat", window.chats(account), self.chat)
        # It answers whichever of the app and the robot wrote last.
        is_for_robot = isinstance(messages[-1], RobotMessage) if messages else server.robot.connected
        if self.chat != _OWN:
            await server.robot.say(account, self.text, group=self.chat.removeprefix(_IN_GROUP))
        elif is_for_robot:
            await server.robot.say(account, self.text)
        else:
            reply = await server.say(account, self.text)
            confirm(reply.ok)


class WeComWindow(Window):
    platform = "wecom"
    gestures: ClassVar[Mapping[str, type[Gesture]]] = {"wecom-tap": Tap, "wecom-say": Say}
    is_phone = True
    home_language = "zh"
    own_chat = "Approvals"
    when_empty = "No messages. Only approvers are sent a card."
    server: WeComSimulator

    def accounts(self) -> dict[str, str]:
        return {user.userid: user.name for user in self.server.users.values()}

    def seen_by(self, account: str | None, files: ChatFiles) -> Json:
        chats = []
        for chat_id, messages in self.chats(account).items():
            seen = [_as_seen(each, account) for each in messages]
            title = "" if chat_id == _OWN else chat_id.removeprefix(_IN_GROUP)
            chats.append(self.chat(chat_id, "phoneMessage", title, screen.messages(seen, files)))
        return {"chats": chats, "mayWrite": account is not None}

    def groups(self, files: ChatFiles) -> list[Json]:
        return [
            self.chat(name, "groupMessage", name, screen.group_messages(self.server.group(group), files))
            for name, group in self.webhooks.items()
        ]

    def chats(self, account: str | None) -> dict[str, list[Message]]:
        robot = self.server.robot
        found: dict[str, list[Message]] = {}
        if account:
            both = [*self.server.inbox(account), *robot.messages(account)]
            found[_OWN] = sorted(both, key=lambda message: message.msgid)
        for kind, group in robot.chats.by_id:
            if kind == GROUP:
                found[_IN_GROUP + group] = list(robot.messages(group))
        return found


def _as_seen(message: Message, account: str | None) -> Message:
    """The robot can redraw a group's card for one member alone."""
    return message.seen_by(account) if account and message.card and isinstance(message, RobotMessage) else message
