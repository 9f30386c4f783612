"""What the gateway does with a verified tap or message, from the app or from the robot."""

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
from nodgate_bot.platforms.taps import reply_text
from nodgate_bot.platforms.text import clip, utf8_length
from nodgate_bot.platforms.wecom.cards import APP, ROBOT, WeComCard, lasting
from nodgate_bot.platforms.wecom.channel import GROUP_CHAT, AppSender, RobotSender
from nodgate_bot.platforms.wecom.directory import RobotMembers
from nodgate_bot.platforms.wecom.settings import WeComSettings
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY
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

_PADDING = PKCS7(256)  # to 32 bytes, twice AES's block

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ODD_TAGS = {"keyname": "KeyName", "id": "Id"}

_FRESH_FOR = 300
_LARGEST_BODY = 64 * 1024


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
        return self._words(key) if key in self._words else reply_text(ruling, self._words)

    async def _say(self, envelope: _Envelope, text: str) -> None:
        await self._robot.say(envelope.address, ROBOT.inert(text))

    def _layout(self, card: Card) -> WeComCard:
        return WeComCard(CardText(card, self._words), ROBOT)


def _selection(tap: dict[str, Any]) -> str | None:
    match tap:
        case {"selected_items": {"selected_item": [{"option_ids": {"option_id": [str(option)]}}]}}:
            return option
    return None


class NotFromWeCom(ValueError):
    """The reason is for our log. The caller is never told which check failed."""


class CallbackCipher:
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
        try:
            decryptor, unpadder = self._cipher.decryptor(), _PADDING.unpadder()
            padded = decryptor.update(base64.b64decode(ciphertext)) + decryptor.finalize()
            plain = unpadder.update(padded) + unpadder.finalize()
        except ValueError:
            raise NotFromWeCom("cannot decrypt; check `wecom.encoding_aes_key`") from None
        end = 20 + int.from_bytes(plain[16:20])
        if end > len(plain) or plain[end:] != self._receive_id:
            raise NotFromWeCom("meant for another company; check `wecom.corp_id`")
        return plain[20:end]

    def seal(self, message: bytes, prefix: bytes | None = None) -> str:
        plain = (prefix or os.urandom(16)) + len(message).to_bytes(4) + message + self._receive_id
        padder, encryptor = _PADDING.padder(), self._cipher.encryptor()
        padded = padder.update(plain) + padder.finalize()
        return base64.b64encode(encryptor.update(padded) + encryptor.finalize()).decode()


def parse_xml(raw: bytes) -> Element:
    try:
        return fromstring(raw, forbid_dtd=True)
    except (ParseError, LookupError) as error:
        raise ValueError("not XML") from error


def to_xml(fields: Mapping[str, Any]) -> bytes:
    """Keys may be written as the JSON API has them: `main_title` becomes `MainTitle`."""
    return _element("xml", fields).encode()


def _element(tag: str, value: Any) -> str:
    if isinstance(value, list):
        return "".join(_element(tag, item) for item in value)
    if isinstance(value, Mapping):
        content = "".join(_element(_tag(key), item) for key, item in value.items())
    elif isinstance(value, str):
        content = "<![CDATA[" + _FORBIDDEN.sub("", value).replace("]]>", "]]]]><![CDATA[>") + "]]>"
    else:
        content = str(int(value))
    return f"<{tag}>{content}</{tag}>"


def _tag(key: str) -> str:
    return _ODD_TAGS.get(key) or "".join(word[:1].upper() + word[1:] for word in key.split("_"))


class WeComEndpoint:
    def __init__(self, settings: WeComSettings, engine: Engine, events: AppEvents, sealer: CallbackCipher) -> None:
        self._settings = settings
        self._engine = engine
        self._events = events
        self._clock = engine.clock
        self._sealer = sealer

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
            # The outer AgentID is not signed; this one is.
            if event.findtext("AgentID") != str(self._settings.agent_id):
                if event.findtext("AgentID") is None and event.findtext("Event") != "template_card_event":
                    return web.Response()
                raise NotFromWeCom("meant for another app; check `wecom.agent_id`")
        except ValueError as error:
            return await self._refuse(error)
        reply = await self._events.answer(event)
        if reply is None:
            return web.Response()
        now, nonce = int(self._clock()), secrets.token_hex(8)
        heading = {
            "ToUserName": event.findtext("FromUserName"),
            "FromUserName": self._settings.corp_id,
            "CreateTime": now,
        }
        sealed = self._sealer.seal(to_xml(heading | reply))
        signature = self._sealer.signature(str(now), nonce, sealed)
        envelope = {"Encrypt": sealed, "MsgSignature": signature, "TimeStamp": now, "Nonce": nonce}
        return web.Response(body=to_xml(envelope), content_type="application/xml", charset="utf-8")

    def _open(self, request: web.Request, ciphertext: str) -> bytes:
        signature, timestamp, nonce = (request.query.get(name, "") for name in ("msg_signature", "timestamp", "nonce"))
        plain = self._sealer.open(signature, timestamp, nonce, ciphertext)
        if abs(int(self._clock()) - int(timestamp)) > _FRESH_FOR:
            raise NotFromWeCom("stale; check this server's clock")
        return plain

    async def _refuse(self, error: ValueError) -> web.Response:
        reason = str(error) if isinstance(error, NotFromWeCom) else "malformed"
        if await self._engine.sign_in.note_stranger(GATEWAY, "wecom", reason):
            _log.warning("wecom.callback_refused", reason=reason)
        return web.Response(status=403, text="refused")
