"""What WeCom sends us, and what we answer: taps and messages, from the app and from the robot.

The app's events come to `WeComEndpoint`, encrypted, and are answered in the HTTP reply. The robot's come over its
long connection (see `client.py`), and are answered on it.
"""

import base64
import hashlib
import hmac
import os
import re
import secrets
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import structlog
from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7
from defusedxml.ElementTree import fromstring

from nodgate_bot.background import Background
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.taps import TapReply
from nodgate_bot.platforms.text import clip, utf8_length
from nodgate_bot.platforms.wecom.cards import APP, ROBOT, Medium, Selection, WeComCard, lasting
from nodgate_bot.platforms.wecom.channel import AppSender, RobotSender
from nodgate_bot.platforms.wecom.directory import RobotMembers
from nodgate_bot.platforms.wecom.settings import WeComSettings
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY, Principal
from nodgate_engine.cards import Card
from nodgate_engine.engine import Engine
from nodgate_engine.errors import TryLater, Unavailable, Undeliverable
from nodgate_engine.people import Actor, Address

_log = structlog.get_logger()

_FRESH_FOR = 300
_LARGEST_BODY = 64 * 1024
_MOST_REMEMBERED = 1000
_MOST_LISTED = 10
_LIST_COMMAND = re.compile(r"/?(?:approvals|待办|待辦|审批)\s*([0-9]{1,2})?", re.IGNORECASE)
_USERID = re.compile(r"[^|\s\x00-\x1f]{1,128}")
_PADDING = PKCS7(256)  # to 32 bytes, twice AES's block
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ODD_TAGS = {"keyname": "KeyName", "id": "Id"}


class WeComEndpoint:
    """`/wecom/callback`: the URL check, and encrypted events."""

    def __init__(self, settings: WeComSettings, engine: Engine, events: "AppEvents", cipher: "CallbackCipher") -> None:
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
            event = _parse_xml(self._open(request, _parse_xml(raw).findtext("Encrypt") or ""))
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
        sealed = self._cipher.seal(_to_xml(heading | reply))
        signature = self._cipher.signature(str(now), nonce, sealed)
        envelope = {"Encrypt": sealed, "MsgSignature": signature, "TimeStamp": now, "Nonce": nonce}
        return web.Response(body=_to_xml(envelope), content_type="application/xml", charset="utf-8")

    async def _refuse(self, error: ValueError) -> web.Response:
        reason = str(error) if isinstance(error, NotFromWeCom) else "malformed"
        if await self._engine.sign_in.note_stranger(GATEWAY, "wecom", reason):
            _log.warning("wecom.callback_refused", reason=reason)
        return web.Response(status=403, text="refused")


class AppEvents:
    """Answers a verified event of the app."""

    def __init__(self, engine: Engine, app: AppSender, words: Words, background: Background) -> None:
        self._app = app
        self._background = background
        self._conversation = _Conversation(engine, words, APP, "encrypted WeCom callback")
        self._recent: deque[tuple[str | None, ...]] = deque(maxlen=_MOST_REMEMBERED)

    async def answer(self, event: Element) -> dict[str, Any] | None:
        """The passive reply, if there is one. Whatever the event decided is durable by then."""
        member = _member(event.findtext("FromUserName") or "")
        if member is None:
            return None
        kind = event.findtext("MsgType")
        if kind == "event" and event.findtext("Event") == "template_card_event":
            return await self._on_tap(member, event)
        if kind == "text" and self._is_new(event):
            self._background.run(self._on_message(member, event.findtext("Content") or ""))
        return None

    async def _on_tap(self, member: Address, event: Element) -> dict[str, Any] | None:
        conversation = self._conversation
        option_id = event.findtext(".//OptionId") or event.findtext(".//OpitonId")  # one SDK reports it misspelt
        selection = Selection(event.findtext(".//QuestionKey") or "", option_id) if option_id else None
        reply, answer = await conversation.tap(member, event.findtext("EventKey"), selection)
        if reply.needs_message and self._is_new(event):
            self._background.run(self._say(member, reply.text))

        if reply.keeps_buttons and reply.card is None:
            return None  # any reply would disable them
        if reply.keeps_buttons and reply.card:
            template = conversation.with_notice(reply.card, reply, answer)
        elif reply.is_final and reply.card:
            template = conversation.layout(lasting(reply.card)).template()
        else:
            return {"MsgType": "update_button", "Button": {"ReplaceName": reply.text}}
        return {"MsgType": "update_template_card", "TemplateCard": template}

    async def _on_message(self, member: Address, text: str) -> None:
        if reply := await self._conversation.reply_to(member, text):
            await self._say(member, reply)

    async def _say(self, member: Address, text: str) -> None:
        await self._app.say(member, clip(APP.inert(text), APP.text_bytes, utf8_length))

    def _is_new(self, event: Element) -> bool:
        """False for WeCom's retry of an event that is answered by a message, which must not be sent twice."""
        key = tuple(event.findtext(tag) for tag in ("FromUserName", "CreateTime", "MsgId", "TaskId", "EventKey"))
        if key in self._recent:
            return False
        self._recent.append(key)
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
        self._robot = robot
        self._members = members
        self._words = words
        self._background = background
        self._conversation = _Conversation(engine, words, ROBOT, "WeCom robot connection")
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
            case {"event": {"eventtype": "template_card_event", "template_card_event": dict(tap)}}:
                self._background.run(self._on_tap(origin, tap))
            case {"msgtype": "event"}:
                pass
            case _ if origin.group:
                # Nothing personal, such as a list of requests, is told to a group.
                answer = self._words("robot.chat-id", address=str(origin.chat))
                self._background.run(self._robot.say(origin.chat, answer))
            case {"text": {"content": str(text)}}:
                self._background.run(self._on_message(origin, text))

    async def _on_tap(self, origin: _Origin, tap: dict[str, Any]) -> None:
        """The decision is durable before the card says so."""
        try:
            member = _member(await self._members.userid(origin.sender))
        except Unavailable as error:
            _log.warning("wecom_robot.sender_unknown", problem=str(error))
            await self._say(origin, self._words("vote-result.directory-down"))
            return
        if member is None:
            return
        reply, answer = await self._conversation.tap(member, tap.get("event_key"), _selection_in(tap))
        if reply.step == "refused":  # an id that could not be converted shows here, for `wecom.robot.userids`
            _log.info("wecom_robot.tap_refused", sender=origin.sender, reason=reply.reason)
        redrawn = await self._redraw(origin, tap, reply, answer)
        if reply.needs_message or not redrawn:
            await self._say(origin, f"{member.id}: {reply.text}" if origin.group else reply.text)

    async def _redraw(self, origin: _Origin, tap: dict[str, Any], reply: TapReply, answer: dict[str, Any]) -> bool:
        """News of the request is for the whole group. A refusal is for whoever tapped, and spares the buttons."""
        conversation = self._conversation
        update: dict[str, Any] = {"response_type": "update_template_card"}
        if reply.card is None:
            return False
        if reply.card.state != "pending":
            # The token can decide nothing any more, and another tap on it fetches the outcome.
            template = conversation.layout(lasting(reply.card)).template(closed_key=tap["event_key"])
        elif reply.is_final:
            template = conversation.layout(lasting(reply.card)).template()
        elif reply.step == "done" and origin.group:
            template = conversation.layout(reply.card).template(answer=answer)
        else:
            template = conversation.with_notice(reply.card, reply, answer)
            if origin.group:
                update["userids"] = [origin.sender]
        update["template_card"] = template | {"task_id": tap.get("task_id")}
        try:
            await self._robot.connection.call("aibot_respond_update_msg", update, origin.req_id)
        except (TryLater, Undeliverable):  # such as when its five seconds have passed
            return False
        return True

    async def _on_message(self, origin: _Origin, text: str) -> None:
        try:
            member = _member(await self._members.userid(origin.sender))
        except Unavailable:
            await self._say(origin, self._words("inbox.unavailable"))
            return
        if member and (reply := await self._conversation.reply_to(member, text)):
            await self._say(origin, reply)

    async def _say(self, origin: _Origin, text: str) -> None:
        await self._robot.say(origin.chat, ROBOT.inert(text))


class _Conversation:
    """What the app and the robot alike do with a member's tap or message."""

    def __init__(self, engine: Engine, words: Words, medium: Medium, credential: str) -> None:
        self._engine = engine
        self._words = words
        self._medium = medium
        self._credential = credential

    async def tap(self, member: Address, token: object, selection: Selection | None) -> tuple[TapReply, dict[str, Any]]:
        """The reply, and the answer that the drop-down gave."""
        principal = self._principal(member)
        answer: dict[str, Any] = {}
        if selection and (card := await self._engine.requests.card_for(principal, token)):
            answer = self.layout(card).answer(selection)
        result = await self._engine.requests.tap(principal, token, answer)
        return TapReply(result, self._words), answer

    def layout(self, card: Card) -> WeComCard:
        return WeComCard(CardText(card, self._words), self._medium)

    def with_notice(self, card: Card, reply: TapReply, answer: dict[str, Any]) -> dict[str, Any]:
        """The card with the reply under its title, and its drop-down as it was left."""
        layout = self.layout(card)
        pickable = layout.drop_down.name if layout.drop_down else None
        return layout.template(reply.notice(self._medium.subtitle, pickable=pickable), answer)

    async def reply_to(self, member: Address, text: str) -> str | None:
        """What to say back, unless a card is the answer."""
        command = _LIST_COMMAND.fullmatch(text.strip())
        if not command:
            return self._words("inbox.help")
        try:
            return await self._list_or_send(self._principal(member), int(command[1] or 0))
        except Unavailable:
            return self._words("inbox.unavailable")

    async def _list_or_send(self, principal: Principal, wanted: int) -> str | None:
        """Send the card that has this number in their list. Any other number gets the list."""
        words = self._words
        waiting = await self._engine.requests.inbox(principal)
        cards = waiting.cards[:_MOST_LISTED]
        if 0 < wanted <= len(cards):
            sent = await self._engine.requests.send_card(principal, cards[wanted - 1].request_id)
            return None if sent else words("inbox.gone")
        if not cards:
            return words("inbox.empty")
        lines: list[str] = [words("inbox.title")]
        for number, card in enumerate(cards, 1):
            text = CardText(card, words)
            lines.append(f"{number}. {clip(text.title, 108, utf8_length)} · {text.deadline}")
        if waiting.more or len(waiting.cards) > _MOST_LISTED:
            lines.append(words("inbox.more"))
        return "\n".join([*lines, words("inbox.hint")])

    def _principal(self, member: Address) -> Principal:
        return self._engine.principal(Actor.from_chat(member, self._credential))


class NotFromWeCom(ValueError):
    """The reason is for our log. The caller is never told which check failed."""


class CallbackCipher:
    """The signature and encryption of the app's callbacks, and of our replies to them."""

    def __init__(self, token: str, encoding_aes_key: str, receive_id: str) -> None:
        key = base64.b64decode(encoding_aes_key + "=")
        self._cipher = Cipher(algorithms.AES(key), modes.CBC(key[:16]))
        self._token = token
        self._receive_id = receive_id.encode()

    def signature(self, timestamp: str, nonce: str, ciphertext: str) -> str:
        signed = "".join(sorted([self._token, timestamp, nonce, ciphertext]))
        return hashlib.sha1(signed.encode()).hexdigest()  # noqa: S324 - WeCom's choice

    def open(self, signature: str, timestamp: str, nonce: str, ciphertext: str) -> bytes:
        if not hmac.compare_digest(signature.encode(), self.signature(timestamp, nonce, ciphertext).encode()):
            raise NotFromWeCom("bad signature; check `wecom.token`")
        decryptor = self._cipher.decryptor()
        unpadder = _PADDING.unpadder()
        try:
            padded = decryptor.update(base64.b64decode(ciphertext)) + decryptor.finalize()
            plain = unpadder.update(padded) + unpadder.finalize()
        except ValueError:
            raise NotFromWeCom("cannot decrypt; check `wecom.encoding_aes_key`") from None
        # 16 random bytes, the message's length in 4, the message, and the id of the company that it is for.
        end = 20 + int.from_bytes(plain[16:20])
        if end > len(plain) or plain[end:] != self._receive_id:
            raise NotFromWeCom("meant for another company; check `wecom.corp_id`")
        return plain[20:end]

    def seal(self, message: bytes, prefix: bytes | None = None) -> str:
        plain = (prefix or os.urandom(16)) + len(message).to_bytes(4) + message + self._receive_id
        padder = _PADDING.padder()
        encryptor = self._cipher.encryptor()
        padded = padder.update(plain) + padder.finalize()
        return base64.b64encode(encryptor.update(padded) + encryptor.finalize()).decode()


def _member(userid: str) -> Address | None:
    """None unless the id names one person."""
    return Address("wecom", "", userid) if _USERID.fullmatch(userid) and userid != "@all" else None


def _selection_in(tap: dict[str, Any]) -> Selection | None:
    match tap.get("selected_items"):
        case {"selected_item": [{"question_key": str(key), "option_ids": {"option_id": [str(option_id)]}}]}:
            return Selection(key, option_id)
    return None


def _parse_xml(raw: bytes) -> Element:
    try:
        return fromstring(raw, forbid_dtd=True)
    except (ParseError, LookupError) as error:
        raise ValueError("not XML") from error


def _to_xml(fields: Mapping[str, Any]) -> bytes:
    """Keys may be written as the JSON API has them: `main_title` becomes `MainTitle`."""
    return _element("xml", fields).encode()


def _element(tag: str, value: Any) -> str:
    if isinstance(value, list):
        return "".join(_element(tag, item) for item in value)
    if isinstance(value, Mapping):
        content = "".join(_element(_tag(key), item) for key, item in value.items())
    elif isinstance(value, str):
        content = "<![CDATA[" + _NOT_IN_XML.sub("", value).replace("]]>", "]]]]><![CDATA[>") + "]]>"
    else:
        content = str(int(value))
    return f"<{tag}>{content}</{tag}>"


def _tag(key: str) -> str:
    return _ODD_TAGS.get(key) or "".join(word[:1].upper() + word[1:] for word in key.split("_"))
