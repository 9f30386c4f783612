"""What the gateway does with a verified tap or message, from the app or from the robot."""

import re
from collections import deque
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

import structlog

from nodgate_bot.background import Background
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.taps import reply_text
from nodgate_bot.platforms.text import clip, utf8_length
from nodgate_bot.platforms.wecom.cards import APP, ROBOT, WeComCard, lasting
from nodgate_bot.platforms.wecom.channel import GROUP_CHAT, AppSender, RobotSender
from nodgate_bot.platforms.wecom.directory import RobotMembers
from nodgate_bot.words import PHRASES, Words
from nodgate_engine.approvals.decide import VoteResult
from nodgate_engine.cards import Card
from nodgate_engine.engine import Engine
from nodgate_engine.errors import TryLater, Unavailable, Undeliverable
from nodgate_engine.people import Actor

_LIST_COMMAND = re.compile(r"/?(?:approvals|待办|待辦|审批)\s*([0-9]{1,2})?", re.IGNORECASE)
_USERID = re.compile(r"[^|\s\x00-\x1f]{1,128}")
_MOST_LISTED = 10

# These leave the buttons alive, since the same person may well succeed with another tap.
_TRY_AGAIN = ("stale", "invalid-answer", "directory-down", "behind", "requester", "unlinked")
_MOST_REMEMBERED = 1000

_log = structlog.get_logger()


def member(userid: str, credential: str) -> Actor | None:
    """None unless the id names one person."""
    if not _USERID.fullmatch(userid) or userid == "@all":
        return None
    return Actor(principal=f"wecom:{userid}", via="wecom", credential=credential)


class Conversation:
    def __init__(self, engine: Engine, words: Words) -> None:
        self._engine, self._words = engine, words

    async def reply(self, actor: Actor, command: str) -> str | None:
        """What to say back, unless a card is the answer."""
        try:
            return await self._obey(actor, command.strip())
        except Unavailable:
            return self._words("inbox.unavailable")

    async def _obey(self, actor: Actor, command: str) -> str | None:
        words, wanted = self._words, _LIST_COMMAND.fullmatch(command)
        if not wanted:
            return words("inbox.help")
        waiting = await self._engine.requests.inbox(self._engine.principal(actor))
        cards = waiting.cards[:_MOST_LISTED]
        if wanted[1] and 0 < int(wanted[1]) <= len(cards):
            sent = await self._engine.requests.send_card(
                self._engine.principal(actor), cards[int(wanted[1]) - 1].request_id
            )
            return None if sent else words("inbox.gone")
        if not cards:
            return words("inbox.empty")
        lines = [
            f"{number}. {clip(CardText(card, words).title, 108, utf8_length)}"
            f" · {words('expires')} {words.time(card.expires_at)}"
            for number, card in enumerate(cards, 1)
        ]
        more = [words("inbox.more")] if waiting.more or waiting.cards[_MOST_LISTED:] else []
        return "\n".join([words("inbox.title"), *lines, *more, words("inbox.hint")])


class AppEvents:
    def __init__(self, engine: Engine, app: AppSender, words: Words, background: Background) -> None:
        self._engine = engine
        self._app = app
        self._conversation = Conversation(engine, words)
        self._words = words
        self._background = background
        self._recent: deque[tuple[str | None, ...]] = deque(maxlen=_MOST_REMEMBERED)

    async def answer(self, event: Element) -> dict[str, Any] | None:
        """The passive reply, if there is one. Whatever the event decided is durable by then."""
        kind, userid = (event.findtext("MsgType"), event.findtext("Event")), event.findtext("FromUserName") or ""
        actor = member(userid, "encrypted WeCom callback")
        if actor is None:
            return None
        if kind == ("event", "template_card_event"):
            return await self._tapped(actor, event)
        if kind[0] == "text" and self._is_new(event):
            self._background.run(self._commanded(actor, event.findtext("Content") or ""))
        return None

    async def _tapped(self, actor: Actor, event: Element) -> dict[str, Any] | None:
        token = event.findtext("EventKey")
        # One SDK reports the tag misspelt.
        option = event.findtext(".//OptionId") or event.findtext(".//OpitonId")
        answer: dict[str, Any] = {}
        if option and (card := await self._engine.requests.card_for(self._engine.principal(actor), token)):
            answer = self._layout(card).answer(option)
        ruling = await self._engine.requests.tap(self._engine.principal(actor), token, answer)
        if ruling.code in ("bad-token", "unlinked") and self._is_new(event):  # too long for the card
            self._background.run(self._app.say(actor.principal, reply_text(ruling, self._words)))
        if ruling.code == "bad-token":  # a reply would disable buttons that may be sound
            return None
        if ruling.card and ruling.code in _TRY_AGAIN:
            layout = self._layout(ruling.card)
            notice = self._words(f"retry.{layout.remedy(ruling.problems) if ruling.problems else ruling.code}")
            return {"MsgType": "update_template_card", "TemplateCard": layout.template(notice, option)}
        if ruling.card and ruling.code in ("decided", "closed"):
            return {"MsgType": "update_template_card", "TemplateCard": self._layout(lasting(ruling.card)).template()}
        return {"MsgType": "update_button", "Button": {"ReplaceName": reply_text(ruling, self._words)}}

    def _layout(self, card: Card) -> WeComCard:
        return WeComCard(CardText(card, self._words))

    def _is_new(self, event: Element) -> bool:
        """False for WeCom's retry of an event that is answered by a message, which must not be sent twice."""
        key = tuple(event.findtext(tag) for tag in ("FromUserName", "CreateTime", "MsgId", "TaskId", "EventKey"))
        if key in self._recent:
            return False
        self._recent.append(key)
        return True

    async def _commanded(self, actor: Actor, command: str) -> None:
        if reply := await self._conversation.reply(actor, command):
            await self._app.say(actor.principal, clip(APP.inert(reply), APP.text_bytes, utf8_length))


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
            await self._say(envelope, name + reply_text(ruling, self._words))
        return None

    async def _redraw(self, envelope: _Envelope, tap: dict[str, Any], ruling: VoteResult) -> bool:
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

    def _notice(self, card: Card, ruling: VoteResult) -> str:
        if ruling.problems:
            return self._words(f"robot.{self._layout(card).remedy(ruling.problems)}")
        key = f"robot.{ruling.code}"
        return self._words(key) if key in PHRASES else reply_text(ruling, self._words)

    async def _say(self, envelope: _Envelope, text: str) -> None:
        await self._robot.say(envelope.address, ROBOT.inert(text))

    def _layout(self, card: Card) -> WeComCard:
        return WeComCard(CardText(card, self._words), ROBOT)


def _selection(tap: dict[str, Any]) -> str | None:
    match tap:
        case {"selected_items": {"selected_item": [{"option_ids": {"option_id": [str(option)]}}]}}:
            return option
    return None
