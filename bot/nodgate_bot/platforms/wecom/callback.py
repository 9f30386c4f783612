"""`/wecom/callback`: the URL check, and encrypted events."""

import base64
import hashlib
import hmac
import os
import re
import secrets
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import structlog
from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7
from defusedxml.ElementTree import fromstring

from nodgate_bot.platforms.wecom.inbound import AppEvents
from nodgate_bot.platforms.wecom.settings import WeComSettings
from nodgate_engine.access import GATEWAY
from nodgate_engine.engine import Engine

_PADDING = PKCS7(256)  # to 32 bytes, twice AES's block

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ODD_TAGS = {"keyname": "KeyName", "id": "Id"}

_log = structlog.get_logger()

_FRESH_FOR = 300
_LARGEST_BODY = 64 * 1024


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
