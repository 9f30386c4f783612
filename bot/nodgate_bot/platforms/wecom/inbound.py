"""What WeCom sends us, and what we answer: taps and messages, from the app and from the robot.

The app's events come to `WeComEndpoint`, encrypted, and are answered in the HTTP reply. The robot's come over its
long connection (see `long_connection.py`), and are answered on it.
"""

import asyncio
import re
import secrets
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

import structlog
from aiohttp import web

from nodgate_bot.background import Background
from nodgate_bot.platforms.wecom.buttons import Key
from nodgate_bot.platforms.wecom.callbacks import CallbackCipher, NotFromWeCom, parse_xml, to_xml
from nodgate_bot.platforms.wecom.choices import Selection
from nodgate_bot.platforms.wecom.client import RATE_LIMIT_WAIT
from nodgate_bot.platforms.wecom.conversation import Conversation, Response, Tap
from nodgate_bot.platforms.wecom.directory import RobotMembers
from nodgate_bot.platforms.wecom.medium import APP, ROBOT, Message, Text
from nodgate_bot.platforms.wecom.senders import AppSender, RobotSender, Sender
from nodgate_bot.platforms.wecom.settings import WeComSettings
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY
from nodgate_engine.engine import Engine
from nodgate_engine.errors import TryLater, Unavailable, Undeliverable
from nodgate_engine.people import Actor, Address

_log = structlog.get_logger()

_FRESH_FOR = 300
_LARGEST_BODY = 64 * 1024
_MOST_REMEMBERED = 1000
# A message in a group begins with the robot's name. A phone ends that with U+2005, so there it may hold a space.
_MENTION = re.compile(r"\A\s*@(?:[^\u2005\n]{1,64}\u2005|\S+)")
_USERID = re.compile(r"[^|\s\x00-\x1f]{1,128}")


class WeComEndpoint:
    """`/wecom/callback`: the URL check, and encrypted events."""

    def __init__(self, settings: WeComSettings, engine: Engine, events: "AppEvents", cipher: CallbackCipher) -> None:
        self._settings = settings
        self._engine = engine
        self._events = events
        self._cipher = cipher

    async def check_url(self, request: web.Request) -> web.Response:
        try:
            # A proxy that has decoded the query once leaves a `+`, which then reads as a space.
            echo = self._open(request, request.query.get("echostr", "").replace(" ", "+"))
            if b"<xml" in echo:  # events are signed alike, so this would decrypt one for whoever had seen it
                raise NotFromWeCom("an event sent as a URL check")
        except ValueError as error:
            return await self._refuse(error)
        return web.Response(body=echo)

    async def handle(self, request: web.Request) -> web.Response:
        raw = await request.clone(client_max_size=_LARGEST_BODY).read()
        try:
            event = parse_xml(self._open(request, parse_xml(raw).findtext("Encrypt") or ""))
            agent_id = event.findtext("AgentID")  # the outer one is not signed; this one is
            if agent_id is None and event.findtext("Event") != "template_card_event":
                return web.Response()
            if agent_id != str(self._settings.agent_id):
                raise NotFromWeCom("meant for another app; check `wecom.agent_id`")
        except ValueError as error:
            return await self._refuse(error)
        reply = await self._events.answer(event)
        return self._sealed(reply, to=event.findtext("FromUserName")) if reply else web.Response()

    def _open(self, request: web.Request, ciphertext: str) -> bytes:
        signature, timestamp, nonce = (request.query.get(name, "") for name in ("msg_signature", "timestamp", "nonce"))
        plain = self._cipher.open(signature, timestamp, nonce, ciphertext)
        if abs(int(self._engine.clock()) - int(timestamp)) > _FRESH_FOR:
            raise NotFromWeCom("stale; check this server's clock")
        return plain

    def _sealed(self, reply: dict[str, Any], to: str | None) -> web.Response:
        now = int(self._engine.clock())
        nonce = secrets.token_hex(8)
        heading = {"ToUserName": to, "FromUserName": self._settings.corp_id, "CreateTime": now}
        sealed = self._cipher.seal(to_xml(heading | reply))
        signature = self._cipher.signature(str(now), nonce, sealed)
        envelope = {"Encrypt": sealed, "MsgSignature": signature, "TimeStamp": now, "Nonce": nonce}
        return web.Response(body=to_xml(envelope), content_type="application/xml", charset="utf-8")

    async def _refuse(self, error: ValueError) -> web.Response:
        reason = str(error) if isinstance(error, NotFromWeCom) else "malformed"
        if await self._engine.sign_in.note_stranger(GATEWAY, "wecom", reason):
            _log.warning("wecom.callback_refused", reason=reason)
        return web.Response(status=403, text="refused")


class AppEvents:
    """Answers a verified event of the app."""

    def __init__(self, engine: Engine, app: AppSender, words: Words, background: Background) -> None:
        self._engine = engine
        self._app = app
        self._words = words
        self._background = background
        self._recent: deque[tuple[str | None, ...]] = deque(maxlen=_MOST_REMEMBERED)

    async def answer(self, event: Element) -> dict[str, Any] | None:
        """The passive reply, if there is one. Whatever the event decided or typed is durable by then."""
        member = _member(event.findtext("FromUserName") or "")
        if member is None:
            return None
        conversation = Conversation(self._engine, self._words, APP, Actor.from_chat(member, "encrypted WeCom callback"))
        kind = event.findtext("MsgType")
        if kind == "event" and event.findtext("Event") == "template_card_event":
            return await self._on_tap(conversation, member, event)
        if kind == "text" and _identity(event) not in self._recent:
            await self._on_message(conversation, member, event)
        return None

    async def _on_tap(self, conversation: Conversation, member: Address, event: Element) -> dict[str, Any] | None:
        option_id = event.findtext(".//OptionId") or event.findtext(".//OpitonId")  # one SDK reports it misspelt
        selection = Selection(event.findtext(".//QuestionKey") or "", option_id) if option_id else None
        tap = Tap(Key.read(event.findtext("EventKey")), event.findtext("TaskId") or "", selection)
        response = await conversation.tap(tap)
        if response.messages and self._is_new(event):
            self._background.run(_send_all(self._app, member, response.messages))
        if response.last_word:
            return {"MsgType": "update_button", "Button": {"ReplaceName": response.last_word}}
        if response.template is None:
            return None  # any reply would disable the buttons
        return {"MsgType": "update_template_card", "TemplateCard": response.template}

    async def _on_message(self, conversation: Conversation, member: Address, event: Element) -> None:
        text = (event.findtext("Content") or "").strip()
        about_a_note = await conversation.take_note(text)

        async def reply() -> None:
            await _send_all(self._app, member, about_a_note or await conversation.answer_command(text))

        if self._is_new(event) or about_a_note:
            self._background.run(reply())

    def _is_new(self, event: Element) -> bool:
        """False for WeCom's retry of an event that is answered by a message, which must not be sent twice."""
        if _identity(event) in self._recent:
            return False
        self._recent.append(_identity(event))
        return True


@dataclass(frozen=True)
class _Origin:
    """Where one of the robot's callbacks comes from."""

    req_id: str
    sender: str
    """As the robot reports it, so perhaps encrypted."""
    group: str | None

    @property
    def chat(self) -> Address:
        return Address("wecom", "chat", self.group) if self.group else Address("wecom", "", self.sender)


class RobotEvents:
    """Answers a callback of the robot."""

    def __init__(
        self, engine: Engine, robot: RobotSender, members: RobotMembers, words: Words, background: Background
    ) -> None:
        self._engine = engine
        self._robot = robot
        self._members = members
        self._words = words
        self._background = background
        self._recent: deque[str] = deque(maxlen=_MOST_REMEMBERED)

    def hear(self, req_id: str, body: dict[str, Any]) -> None:
        """Start on a callback, unless it is a repeat."""
        match body:
            case {"msgid": str(msgid), "from": {"userid": str(sender)}} if msgid not in self._recent:
                self._recent.append(msgid)
            case _:
                return
        origin = _Origin(req_id, sender, body.get("chatid") if body.get("chattype") == "group" else None)
        match body:
            case {"event": {"eventtype": "template_card_event", "template_card_event": dict(click)}}:
                tap = Tap(Key.read(click.get("event_key")), str(click.get("task_id", "")), _selection_in(click))
                self._background.run(self._on_tap(origin, tap))
            case {"msgtype": "event"}:
                pass
            case {"text": {"content": str(text)}}:
                self._background.run(self._on_message(origin, text))
            case _ if origin.group:
                self._background.run(self._tell_address(origin))

    async def _on_tap(self, origin: _Origin, tap: Tap) -> None:
        """The decision is durable before the card says so."""
        try:
            conversation = await self._conversation(origin)
        except Unavailable as error:
            _log.warning("wecom_robot.sender_unknown", problem=str(error))
            await self._say(origin, self._words("vote-result.directory-down"))
            return
        if conversation is None:
            return
        response = await conversation.tap(tap)
        if response.refusal:  # an id that could not be converted shows here, for `wecom.robot.userids`
            _log.info("wecom_robot.tap_refused", sender=origin.sender, reason=response.refusal)
        messages = response.messages
        if not await self._redraw(origin, tap, response) and not messages and response.if_not_redrawn:
            messages = [conversation.said(response.if_not_redrawn)]
        await _send_all(self._robot, origin.chat, messages)

    async def _redraw(self, origin: _Origin, tap: Tap, response: Response) -> bool:
        """News of the request is for the whole group. The rest is for whoever tapped, and spares others' buttons."""
        if response.template is None:
            return False
        update: dict[str, Any] = {
            "response_type": "update_template_card",
            "template_card": response.template | {"task_id": tap.task_id},
        }
        if origin.group and not response.is_news:
            update["userids"] = [origin.sender]
        try:
            await self._robot.connection.call("aibot_respond_update_msg", update, origin.req_id)
        except (TryLater, Undeliverable):  # such as when its five seconds have passed
            return False
        return True

    async def _on_message(self, origin: _Origin, text: str) -> None:
        try:
            conversation = await self._conversation(origin)
        except Unavailable:
            await self._say(origin, self._words("inbox.unavailable"))
            if origin.group:  # which needs no directory, and is how a set-up begins
                await self._tell_address(origin)
            return
        if conversation is None:
            return
        text = (_MENTION.sub("", text) if origin.group else text).strip()
        if about_a_note := await conversation.take_note(text):
            await _send_all(self._robot, origin.chat, about_a_note)
        elif origin.group:  # nothing personal, such as a list of requests, is told to a group
            await self._tell_address(origin)
        else:
            await _send_all(self._robot, origin.chat, await conversation.answer_command(text))

    async def _conversation(self, origin: _Origin) -> Conversation | None:
        """Raises Unavailable. None unless the sender is one person."""
        began = time.monotonic()
        member = _member(await self._members.userid(origin.sender))
        if member is None:
            return None
        actor = Actor.from_chat(member, "WeCom robot connection")
        group = origin.chat if origin.group else None
        return Conversation(self._engine, self._words, ROBOT, actor, group=group, began=began)

    async def _tell_address(self, origin: _Origin) -> None:
        await self._robot.send(origin.chat, Text(self._words("robot.chat-id", address=str(origin.chat))))

    async def _say(self, origin: _Origin, text: str) -> None:
        await self._robot.send(origin.chat, Text(ROBOT.inert(text)))


async def _send_all(sender: Sender, to: Address, messages: Sequence[Message]) -> None:
    """An answer waits out the minute's rate limit, which a long request may just have used up."""
    for message in messages:
        try:
            await sender.send(to, message)
        except TryLater as busy:
            if not busy.after or busy.after > RATE_LIMIT_WAIT:
                raise
            await asyncio.sleep(busy.after)
            await sender.send(to, message)


def _identity(event: Element) -> tuple[str | None, ...]:
    return tuple(event.findtext(tag) for tag in ("FromUserName", "CreateTime", "MsgId", "TaskId", "EventKey"))


def _member(userid: str) -> Address | None:
    """None unless the id names one person."""
    return Address("wecom", "", userid) if _USERID.fullmatch(userid) and userid != "@all" else None


def _selection_in(tap: dict[str, Any]) -> Selection | None:
    match tap.get("selected_items"):
        case {"selected_item": [{"question_key": str(key), "option_ids": {"option_id": [str(option_id)]}}]}:
            return Selection(key, option_id)
    return None
