"""The two ways to send: as the app, or as the robot. Text must be inert for the sender's medium."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from nodgate_bot.wecom import codes
from nodgate_bot.wecom.app_api import AppApi, Refused
from nodgate_bot.wecom.media import APP, ROBOT
from nodgate_bot.wecom.robot_connection import RobotConnection
from nodgate_engine.calls import RateLimit
from nodgate_engine.errors import Undeliverable

Pace = Callable[[str, Sequence[RateLimit]], Awaitable[None]]

GROUP_CHAT = "wecom-chat:"
DEPARTMENT = "wecom-department:"
# For each member or chat. The app drops the excess and says nothing.
_LIMITS = ((30, 60.0), (1000, 3600.0))
_SILENT_FAILURES = {
    "invaliduser": "WeCom does not know this member, or the app is hidden from them",
    "unlicenseduser": "this member has no API licence",
    "invalidparty": "WeCom does not know this department, or the app is hidden from it",
}


class AppSender:
    medium = APP

    def __init__(self, api: AppApi, pace: Pace) -> None:
        self._api, self._pace = api, pace

    async def say(self, address: str, text: str) -> None:
        await self._send(address, "text", {"content": text})

    async def post(self, address: str, template: dict[str, Any]) -> str | None:
        """The code that allows one edit."""
        return (await self._send(address, "template_card", template)).get("response_code")

    async def edit(self, code: str, template: dict[str, Any]) -> bool:
        """False if the code is spent or more than 72 hours old."""
        body = {"agentid": self._api.agent_id, "response_code": code, "atall": 1, "template_card": template}
        try:
            await self._api.call("message/update_template_card", body)
        except Refused:
            return False
        return True

    async def _send(self, address: str, kind: str, content: dict[str, Any]) -> dict[str, Any]:
        await self._pace(address.casefold(), _LIMITS)
        to = {"toparty" if address.startswith(DEPARTMENT) else "touser": address.partition(":")[2]}
        sent = await self._api.call(
            "message/send", {**to, "agentid": self._api.agent_id, "msgtype": kind, kind: content}
        )
        for field, problem in _SILENT_FAILURES.items():
            if sent.get(field) and (field == "invalidparty" or "touser" in to):
                raise Undeliverable(f"{problem} ({field})")
        return sent


class NotAcquainted(Undeliverable):
    """The robot may write only where someone has written to it."""


class RobotSender:
    medium = ROBOT

    def __init__(self, connection: RobotConnection, pace: Pace) -> None:
        self.connection, self._pace = connection, pace

    async def say(self, address: str, text: str) -> None:
        await self._send(address, "markdown", {"content": text})

    async def post(self, address: str, template: dict[str, Any]) -> str | None:
        """No code, as a robot's card changes only in answer to a tap."""
        await self._send(address, "template_card", template)
        return None

    async def _send(self, address: str, kind: str, content: dict[str, Any]) -> None:
        await self.connection.ready()
        await self._pace(f"robot {address.casefold()}", _LIMITS)
        in_group = address.startswith(GROUP_CHAT)
        to = {"chatid": address.partition(":")[2], "chat_type": 2 if in_group else 1}
        try:
            await self.connection.call("aibot_send_msg", {**to, "msgtype": kind, kind: content})
        except Refused as refusal:
            # WeCom does not document its code for a chat that it has never heard from.
            if refusal.code in codes.BAD_MESSAGE:
                raise
            fix = (
                "add the robot to the group, @-mention it there, and check the chat id against its answer"
                if in_group
                else "this member must first send the robot a message"
            )
            raise NotAcquainted(f"{refusal}; {fix}") from None


Sender = AppSender | RobotSender
