"""Sends one message as the app or as the robot, inside WeCom's rate limits."""

from collections.abc import AsyncIterator
from typing import Any

from nodgate_bot.platforms.pacing import Pace
from nodgate_bot.platforms.uploads import ReadFile
from nodgate_bot.platforms.wecom import rates, uploads
from nodgate_bot.platforms.wecom.client import BAD_MESSAGE, Refused, WeComClient
from nodgate_bot.platforms.wecom.directory import WeComDirectory
from nodgate_bot.platforms.wecom.long_connection import RobotConnection
from nodgate_bot.platforms.wecom.medium import APP, ROBOT, Attachment, Markdown, Message, Template, Text
from nodgate_engine.errors import TryLater, Unavailable, Undeliverable
from nodgate_engine.people import Address

# Recipients that WeCom lists as left out of a send that it calls a success.
_LEFT_OUT_MEMBERS = {
    "invaliduser": "WeCom does not know this member, or the app is hidden from them",
    "unlicenseduser": "this member has no API licence",
}
_LEFT_OUT_DEPARTMENTS = {"invalidparty": "WeCom does not know this department, or the app is hidden from it"}
_MOST_DEPARTMENTS = 100


class AppSender:
    """Sends to a member or a department."""

    medium = APP

    def __init__(self, api: WeComClient, pace: Pace, read: ReadFile) -> None:
        self._api = api
        self._pace = pace
        self._read = read

    def paced_by(self, pace: Pace) -> "AppSender":
        return AppSender(self._api, pace, self._read)

    async def send(self, to: Address, message: Message) -> str | None:
        """For a card, returns the code that allows one edit."""
        await self._pace(rates.app_window(to), rates.LIMITS)
        kind, content = await self._content(message)
        to_department = to.kind == "department"
        recipient = {"toparty": await self._with_those_below(to.id)} if to_department else {"touser": to.id}
        body = {**recipient, "agentid": self._api.agent_id, "msgtype": kind, kind: content}
        sent = await self._api.call("message/send", body)
        for field, problem in (_LEFT_OUT_DEPARTMENTS if to_department else _LEFT_OUT_MEMBERS).items():
            left_out = str(sent.get(field) or "")
            if left_out and (not to_department or to.id in left_out.split("|")):
                raise Undeliverable(f"{problem} ({field})")
        return sent.get("response_code")

    async def edit(self, code: str, template: dict[str, Any]) -> bool:
        """False if the code is spent or more than 72 hours old."""
        body = {"agentid": self._api.agent_id, "response_code": code, "atall": 1, "template_card": template}
        try:
            await self._api.call("message/update_template_card", body)
        except Refused:
            return False
        return True

    async def _with_those_below(self, department: str) -> str:
        """Their members may approve too, and WeCom does not promise to pass a message down."""
        try:
            below = await WeComDirectory(self._api).departments_from(department)
        except Unavailable as error:
            raise TryLater(str(error)) from None
        return "|".join(list(dict.fromkeys([department, *below]))[:_MOST_DEPARTMENTS])

    async def _content(self, message: Message) -> tuple[str, dict[str, Any]]:
        match message:
            case Text(content):
                return "text", {"content": content}
            case Markdown(content):
                return "markdown", {"content": content}
            case Template(card):
                return "template_card", card
            case Attachment(file, made):
                media_id = await uploads.for_app(self._api, file, lambda: _whole(made) if made else self._read(file))
                return uploads.kind_of(file), {"media_id": media_id}


class UnknownChat(Undeliverable):
    """The robot may write only where someone has written to it."""


class RobotSender:
    """Sends to a member or a group chat."""

    medium = ROBOT

    def __init__(self, connection: RobotConnection, pace: Pace) -> None:
        self.connection = connection
        self._pace = pace

    def paced_by(self, pace: Pace) -> "RobotSender":
        return RobotSender(self.connection, pace)

    async def send(self, to: Address, message: Message) -> str | None:
        """Returns no edit code, as a robot's card changes only in answer to a tap."""
        match message:
            case Text(content) | Markdown(content):
                await self._send(to, "markdown", {"content": content})
            case Template(card):
                await self._send(to, "template_card", card)
            case Attachment():
                raise Undeliverable("the robot cannot send a file")
        return None

    async def _send(self, to: Address, kind: str, content: dict[str, Any]) -> None:
        await self.connection.ready()
        await self._pace(rates.robot_window(to), rates.LIMITS)
        in_group = to.kind == "chat"
        body = {"chatid": to.id, "chat_type": 2 if in_group else 1, "msgtype": kind, kind: content}
        try:
            await self.connection.call("aibot_send_msg", body)
        except Refused as refusal:
            # WeCom does not document its code for a chat that it has never heard from.
            if refusal.code in BAD_MESSAGE:
                raise
            fix = "this member must first send the robot a message"
            if in_group:
                fix = "add the robot to the group, @-mention it there, and check the chat id against its answer"
            raise UnknownChat(f"{refusal}; {fix}") from None


Sender = AppSender | RobotSender


async def _whole(content: bytes) -> AsyncIterator[bytes]:
    yield content
