"""What the gateway does with the robot's callbacks: a tap on a card, or a message."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import structlog

from nodgate_bot.background import Background
from nodgate_bot.chat.card_text import CardText, answer_to
from nodgate_bot.chat.wording import PHRASES, Words
from nodgate_bot.wecom.cards import WeComCard, lasting
from nodgate_bot.wecom.conversation import Conversation, member
from nodgate_bot.wecom.media import ROBOT
from nodgate_bot.wecom.robot_members import RobotMembers
from nodgate_bot.wecom.senders import GROUP_CHAT, RobotSender
from nodgate_engine.approvals.deciding import Ruling
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.cards import Card
from nodgate_engine.engine import Engine
from nodgate_engine.errors import TryLater, Unavailable, Undeliverable

_log = structlog.get_logger()

_MOST_REMEMBERED = 1000


@dataclass(frozen=True)
class _Envelope:
    req_id: str
    sender: str
    """As the robot reports it, so perhaps encrypted."""
    group: str | None

    @property
    def address(self) -> str:
        return f"{GROUP_CHAT}{self.group}" if self.group else f"wecom:{self.sender}"


class RobotEvents:
    def __init__(
        self, engine: Engine, robot: RobotSender, members: RobotMembers, words: Words, background: Background
    ) -> None:
        self._engine, self._robot, self._members, self._words = engine, robot, members, words
        self._background = background
        self._conversation = Conversation(engine, words)
        self._recent: deque[str] = deque(maxlen=_MOST_REMEMBERED)

    def hear(self, req_id: str, body: dict[str, Any]) -> None:
        match body:
            case {"msgid": str(msgid), "from": {"userid": str(sender)}} if msgid not in self._recent:
                self._recent.append(msgid)
            case _:
                return
        envelope = _Envelope(req_id, sender, body.get("chatid") if body.get("chattype") == "group" else None)
        match body:
            case {"event": {"eventtype": "template_card_event", "template_card_event": dict(tap)}}:
                self._background.run(self._tapped(envelope, tap))
            case {"msgtype": "event"}:
                pass
            case _ if envelope.group:
                # Nothing personal, such as a list of requests, is told to a group.
                answer = self._words("robot.chat-id", address=envelope.address)
                self._background.run(self._robot.say(envelope.address, answer))
            case {"text": {"content": str(command)}}:
                self._background.run(self._commanded(envelope, command))

    async def _actor(self, envelope: _Envelope) -> Actor | None:
        return member(await self._members.userid(envelope.sender), "WeCom robot connection")

    async def _commanded(self, envelope: _Envelope, command: str) -> None:
        try:
            actor = await self._actor(envelope)
        except Unavailable:
            return await self._say(envelope, self._words("inbox.unavailable"))
        if actor and (reply := await self._conversation.reply(actor, command)):
            await self._say(envelope, reply)
        return None

    async def _tapped(self, envelope: _Envelope, tap: dict[str, Any]) -> None:
        """The decision is durable before the card says so."""
        token, option = tap.get("event_key"), _selection(tap)
        try:
            actor = await self._actor(envelope)
        except Unavailable as error:
            _log.warning("wecom_robot.sender_unknown", problem=str(error))
            return await self._say(envelope, self._words("ruling.directory-down"))
        if actor is None:
            return None
        card = await self._engine.requests.card_for(self._engine.principal(actor), token) if option else None
        ruling = await self._engine.requests.tap(
            self._engine.principal(actor), token, self._layout(card).answer(option) if card else {}
        )
        if ruling.code in ("not-approver", "wrong-card", "ineligible"):
            # An id that could not be converted shows here, for `wecom.robot.userids`.
            _log.info("wecom_robot.tap_refused", sender=envelope.sender, reason=ruling.code)
        if not await self._redraw(envelope, tap, ruling) or ruling.code == "unlinked":
            name = f"{actor.principal.partition(':')[2]}: " if envelope.group else ""
            await self._say(envelope, name + answer_to(ruling, self._words))
        return None

    async def _redraw(self, envelope: _Envelope, tap: dict[str, Any], ruling: Ruling) -> bool:
        """News of the request is for the whole group. A refusal is for whoever tapped, and spares the buttons."""
        card, audience = ruling.card, {}
        if card is None:
            return False
        if card.state != "pending":
            # The token can decide nothing now, and another tap on it fetches the outcome.
            template = self._layout(lasting(card)).template(closed_key=tap["event_key"])
        elif ruling.code == "closed":
            template = self._layout(lasting(card)).template()
        elif ruling.code == "counted" and envelope.group:
            template = self._layout(card).template(selected=_selection(tap))
        else:
            template = self._layout(card).template(self._notice(card, ruling), _selection(tap))
            audience = {"userids": [envelope.sender]} if envelope.group else {}
        update = {"response_type": "update_template_card", "template_card": template | {"task_id": tap.get("task_id")}}
        try:
            await self._robot.connection.call("aibot_respond_update_msg", update | audience, envelope.req_id)
        except (TryLater, Undeliverable):  # such as when its five seconds have passed
            return False
        return True

    def _notice(self, card: Card, ruling: Ruling) -> str:
        if ruling.problems:
            return self._words(f"robot.{self._layout(card).remedy(ruling.problems)}")
        key = f"robot.{ruling.code}"
        return self._words(key) if key in PHRASES else answer_to(ruling, self._words)

    async def _say(self, envelope: _Envelope, text: str) -> None:
        await self._robot.say(envelope.address, ROBOT.inert(text))

    def _layout(self, card: Card) -> WeComCard:
        return WeComCard(CardText(card, self._words), ROBOT)


def _selection(tap: dict[str, Any]) -> str | None:
    match tap:
        case {"selected_items": {"selected_item": [{"option_ids": {"option_id": [str(option)]}}]}}:
            return option
    return None
