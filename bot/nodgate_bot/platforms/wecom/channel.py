"""Sends cards to WeCom members and groups, as the app or as the robot, and tells each how the request ended.

An app's card can be edited once, within 72 hours, so that edit is kept for the ending. A robot's card can be changed
only within five seconds of a tap, so its ending is a message.

A delivery's memo holds:

    said            the state that was last told; absent until the card has been sent
    parts           how many parts of the full text have been sent
    edit_code       the code for the one edit that an app's card allows
    introduced      the app has told the member to write to the robot
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from nodgate_bot.platforms.card_text import CardText, alert_lines
from nodgate_bot.platforms.wecom.cards import APP, ROBOT, WeComCard
from nodgate_bot.platforms.wecom.client import BAD_MESSAGE, TASK_ID_USED, Refused, RobotConnection, WeComClient
from nodgate_bot.words import Words
from nodgate_engine.calls import RateLimit
from nodgate_engine.cards import Alert, Card
from nodgate_engine.errors import NotYet, TryLater, Undeliverable
from nodgate_engine.people import Address
from nodgate_engine.ports import CardPlace, Clock

Pace = Callable[[str, Sequence[RateLimit]], Awaitable[None]]

# For each member or chat. The app drops the excess and says nothing.
_LIMITS = ((30, 60.0), (1000, 3600.0))
# Recipients that WeCom lists as left out of a send that it calls a success.
_LEFT_OUT_MEMBERS = {
    "invaliduser": "WeCom does not know this member, or the app is hidden from them",
    "unlicenseduser": "this member has no API licence",
}
_LEFT_OUT_DEPARTMENTS = {"invalidparty": "WeCom does not know this department, or the app is hidden from it"}
# WeCom does not say who wins when the reply to a tap races an edit, and only the edit knows the outcome.
_HEAD_START_OF_REPLY = 1.0


class WeComChannel:
    def __init__(
        self, app: "AppSender", robot: "RobotSender | None", words: Words, clock: Clock, *, app_hears_taps: bool
    ) -> None:
        self._app = app
        self._robot = robot
        self._words = words
        self._clock = clock
        self._app_hears_taps = app_hears_taps
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def show(self, card: Card, place: CardPlace) -> bool:
        text = CardText(card, self._words)
        to = Address.of(place.address)
        sender = self._sender(to)
        memo = place.memo
        worth_telling = "said" in memo or place.retried or card.purpose in ("ask", "result")
        if card.state == "pending" and "said" not in memo:
            try:
                await self._ask(sender, to, text, place)
            except UnknownChat:
                await self._introduce_robot(to, text, memo)
                raise
        elif card.settled and worth_telling and memo.get("said") != text.state:
            await self._tell_ending(sender, to, text, memo)
        else:
            return "said" in memo
        memo["said"] = text.state
        return True

    async def tell(self, alert: Alert, address: str) -> None:
        to = Address.of(address)
        sender = self._sender(to)
        try:
            await self._send_alert(sender, to, alert)
        except (UnknownChat, TryLater):
            if to.kind == "chat" or sender is self._app:
                raise
            await self._send_alert(self._app, to, alert)

    @property
    def robot_lanes(self) -> tuple[str, ...]:
        """The kinds of lane whose cards go through the robot: what comes before the colon in their addresses."""
        if not self._robot:
            return ()
        return ("wecom-chat",) if self._app_hears_taps else ("wecom-chat", "wecom")

    def _sender(self, to: Address) -> "Sender":
        if self._robot and (to.kind == "chat" or (to.kind == "" and not self._app_hears_taps)):
            return self._robot
        if to.kind == "chat":
            raise Undeliverable(f"`{to}` needs `wecom.robot`")
        return self._app

    async def _ask(self, sender: "Sender", to: Address, text: CardText, place: CardPlace) -> None:
        """Send the card, or else a message that says how to decide."""
        layout = WeComCard(text, sender.medium)
        if layout.obstacle:
            await sender.say(to, layout.summary())
        elif sender is self._app and not self._app_hears_taps:  # a department, which the robot cannot address
            await sender.say(to, layout.summary(self._words("robot.write-first")))
        elif layout.cut and to.kind == "department":
            # A member who is over their own limit would lose a part in silence, and get the buttons all the same.
            await sender.say(to, layout.summary(self._words("cut.ask")))
        else:
            # One request at a time, so that the text above a card is that card's.
            async with self._turns.setdefault(str(to).casefold(), asyncio.Lock()):
                await self._send_card(sender, to, layout, place)

    async def _send_card(self, sender: "Sender", to: Address, layout: WeComCard, place: CardPlace) -> None:
        """The full text goes first, so that no button exists before all of it can be read."""
        memo = place.memo
        for part in layout.remaining_text(memo.get("parts", 0)):
            await sender.say(to, part)
            memo["parts"] = memo.get("parts", 0) + 1
        try:
            memo["edit_code"] = await sender.post(to, layout.template() | {"task_id": place.id})
        except Refused as refusal:
            if refusal.code != TASK_ID_USED:  # else an earlier try got through, and its edit code is lost
                raise

    async def _introduce_robot(self, to: Address, text: CardText, memo: dict[str, Any]) -> None:
        """The card has failed all the same, but the app can tell the member how to get it."""
        if to.kind != "chat" and "introduced" not in memo:
            with suppress(TryLater, Undeliverable):
                await self._app.say(to, WeComCard(text).summary(self._words("robot.write-first")))
                memo["introduced"] = True

    async def _tell_ending(self, sender: "Sender", to: Address, text: CardText, memo: dict[str, Any]) -> None:
        if await self._edit(text, memo):
            return
        try:
            await sender.say(to, WeComCard(text, sender.medium).summary())
        except UnknownChat:
            if to.kind == "chat":
                raise
            await self._app.say(to, WeComCard(text).summary())

    async def _edit(self, text: CardText, memo: dict[str, Any]) -> bool:
        """Spend the card's one edit. False if there is none to spend."""
        if not memo.get("edit_code"):
            return False
        since_vote = self._clock() - text.card.last_vote_at.get("wecom", 0.0)
        # A vote far in the future means that the clock was set back, and is not waited for.
        if abs(since_vote) < _HEAD_START_OF_REPLY:
            raise NotYet(_HEAD_START_OF_REPLY - since_vote)
        edited = await self._app.edit(memo["edit_code"], WeComCard(text).template())
        del memo["edit_code"]
        return edited

    async def _send_alert(self, sender: "Sender", to: Address, alert: Alert) -> None:
        *facts, what_to_do = alert_lines(alert, self._words)
        await sender.say(to, sender.medium.inert("\n".join(facts)) + f"\n{what_to_do}")


class AppSender:
    """Sends as the app, to a member or a department. Text must already be inert for its `medium`."""

    medium = APP

    def __init__(self, api: WeComClient, pace: Pace) -> None:
        self._api = api
        self._pace = pace

    async def say(self, to: Address, text: str) -> None:
        await self._send(to, "text", {"content": text})

    async def post(self, to: Address, template: dict[str, Any]) -> str | None:
        """Returns the code that allows one edit."""
        return (await self._send(to, "template_card", template)).get("response_code")

    async def edit(self, code: str, template: dict[str, Any]) -> bool:
        """False if the code is spent or more than 72 hours old."""
        body = {"agentid": self._api.agent_id, "response_code": code, "atall": 1, "template_card": template}
        try:
            await self._api.call("message/update_template_card", body)
        except Refused:
            return False
        return True

    async def _send(self, to: Address, kind: str, content: dict[str, Any]) -> dict[str, Any]:
        await self._pace(str(to).casefold(), _LIMITS)
        to_department = to.kind == "department"
        recipient = {"toparty" if to_department else "touser": to.id}
        body = {**recipient, "agentid": self._api.agent_id, "msgtype": kind, kind: content}
        sent = await self._api.call("message/send", body)
        for field, problem in (_LEFT_OUT_DEPARTMENTS if to_department else _LEFT_OUT_MEMBERS).items():
            if sent.get(field):
                raise Undeliverable(f"{problem} ({field})")
        return sent


class UnknownChat(Undeliverable):
    """The robot may write only where someone has written to it."""


class RobotSender:
    """Sends as the robot, to a member or a group chat. Text must already be inert for its `medium`."""

    medium = ROBOT

    def __init__(self, connection: RobotConnection, pace: Pace) -> None:
        self.connection = connection
        self._pace = pace

    async def say(self, to: Address, text: str) -> None:
        await self._send(to, "markdown", {"content": text})

    async def post(self, to: Address, template: dict[str, Any]) -> str | None:
        """Returns no edit code, as a robot's card changes only in answer to a tap."""
        await self._send(to, "template_card", template)
        return None

    async def _send(self, to: Address, kind: str, content: dict[str, Any]) -> None:
        await self.connection.ready()
        await self._pace(f"robot {str(to).casefold()}", _LIMITS)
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
