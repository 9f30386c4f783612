"""Sends cards to WeCom members and groups, and tells each how the request ended."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from nodgate_bot.platforms.card_text import CardText, alert_lines
from nodgate_bot.platforms.wecom import client
from nodgate_bot.platforms.wecom.cards import APP, ROBOT, WeComCard
from nodgate_bot.platforms.wecom.client import Refused, RobotConnection, WeComClient
from nodgate_bot.words import Words
from nodgate_engine.calls import RateLimit
from nodgate_engine.cards import Alert, Card
from nodgate_engine.errors import NotYet, TryLater, Undeliverable
from nodgate_engine.ports import CardPlace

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

# WeCom does not say who wins when the reply to a tap races an edit, and only the edit knows the outcome.
_HEAD_START_OF_REPLY = 1.0


class AppSender:
    medium = APP

    def __init__(self, api: WeComClient, pace: Pace) -> None:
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


class UnknownChat(Undeliverable):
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
            if refusal.code in client.BAD_MESSAGE:
                raise
            fix = (
                "add the robot to the group, @-mention it there, and check the chat id against its answer"
                if in_group
                else "this member must first send the robot a message"
            )
            raise UnknownChat(f"{refusal}; {fix}") from None


Sender = AppSender | RobotSender


class WeComChannel:
    def __init__(
        self,
        app: AppSender,
        robot: RobotSender | None,
        words: Words,
        clock: Callable[[], float],
        *,
        app_hears_taps: bool,
    ) -> None:
        self._app, self._robot, self._app_hears_taps = app, robot, app_hears_taps
        self._words, self._clock = words, clock
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def show(self, card: Card, copy: CardPlace) -> bool:
        text, sender = CardText(card, self._words), self._sender(copy.address)
        layout, memo = WeComCard(text, sender.medium), copy.memo
        worth_saying = "said" in memo or copy.retried or card.purpose in ("ask", "result")
        if card.state == "pending" and "said" not in memo:
            try:
                await self._offer(sender, layout, copy)
            except UnknownChat:
                await self._introduce_robot(text, copy)
                raise
        elif not card.settled or memo.get("said") == text.state or not worth_saying:
            return "said" in memo
        elif not await self._edit(card, text, memo):
            try:
                await sender.say(copy.address, layout.summary())
            except UnknownChat:
                if copy.address.startswith(GROUP_CHAT):
                    raise
                await self._app.say(copy.address, WeComCard(text).summary())
        memo["said"] = text.state
        return True

    async def tell(self, alert: Alert, address: str) -> None:
        try:
            await self._alert(self._sender(address), alert, address)
        except (UnknownChat, TryLater):
            if address.startswith(GROUP_CHAT) or self._sender(address) is self._app:
                raise
            await self._alert(self._app, alert, address)

    @property
    def robot_addresses(self) -> tuple[str, ...]:
        """The prefixes of the addresses that are reached through the robot."""
        if not self._robot:
            return ()
        return (GROUP_CHAT,) if self._app_hears_taps else (GROUP_CHAT, "wecom:")

    def _sender(self, address: str) -> Sender:
        if self._robot and address.startswith(self.robot_addresses):
            return self._robot
        if address.startswith(GROUP_CHAT):
            raise Undeliverable(f"`{address}` needs `wecom.robot`")
        return self._app

    async def _alert(self, sender: Sender, alert: Alert, address: str) -> None:
        *facts, next_step = alert_lines(alert, self._words)
        await sender.say(address, sender.medium.inert("\n".join(facts)) + f"\n{next_step}")

    async def _offer(self, sender: Sender, layout: WeComCard, copy: CardPlace) -> None:
        if layout.obstacle:
            return await sender.say(copy.address, layout.summary())
        if sender is self._app and not self._app_hears_taps:  # a department, which the robot cannot address
            return await sender.say(copy.address, layout.summary(self._words("robot.write-first")))
        # A member who is over their own limit would lose a part in silence, and could get the buttons all the same.
        if layout.cut and copy.address.startswith(DEPARTMENT):
            return await sender.say(copy.address, layout.summary(self._words("cut.ask")))
        # The full text goes first, so that no button exists before all of it can be read.
        # One request at a time, so that the text above a card is that card's.
        async with self._turns.setdefault(copy.address.casefold(), asyncio.Lock()):
            for part in layout.remaining_text(copy.memo.get("parts", 0)):
                await sender.say(copy.address, part)
                copy.memo["parts"] = copy.memo.get("parts", 0) + 1
            return await self._send_card(sender, layout, copy)

    async def _send_card(self, sender: Sender, layout: WeComCard, copy: CardPlace) -> None:
        try:
            copy.memo["edit_code"] = await sender.post(copy.address, layout.template() | {"task_id": copy.id})
        except Refused as refusal:
            if refusal.code != client.TASK_ID_USED:  # else an earlier try got through, and its edit code is lost
                raise

    async def _introduce_robot(self, text: CardText, copy: CardPlace) -> None:
        """The card has failed all the same, but the app can tell the member how to get it."""
        if not copy.address.startswith(GROUP_CHAT) and "introduced" not in copy.memo:
            with suppress(TryLater, Undeliverable):
                await self._app.say(copy.address, WeComCard(text).summary(self._words("robot.write-first")))
                copy.memo["introduced"] = True

    async def _edit(self, card: Card, text: CardText, memo: dict[str, Any]) -> bool:
        """An app's card has one edit, which is kept for its ending. False if there is none to spend."""
        if not memo.get("edit_code"):
            return False
        since_vote = self._clock() - card.last_vote_at.get("wecom", 0.0)
        # A vote far in the future means that the clock was set back, and is not waited for.
        if abs(since_vote) < _HEAD_START_OF_REPLY:
            raise NotYet(_HEAD_START_OF_REPLY - since_vote)
        edited = await self._app.edit(memo["edit_code"], WeComCard(text).template())
        del memo["edit_code"]
        return edited
