"""`/wecom/callback`: the URL check, and encrypted events."""

import secrets

import structlog
from aiohttp import web

from nodgate_bot.config.wecom import WeComSettings
from nodgate_bot.wecom import xml
from nodgate_bot.wecom.crypto import NotFromWeCom, Sealer
from nodgate_bot.wecom.events import Events
from nodgate_engine.access import GATEWAY
from nodgate_engine.engine import Engine

_log = structlog.get_logger()

_FRESH_FOR = 300
_LARGEST_BODY = 64 * 1024


class WeComEndpoint:
    def __init__(self, settings: WeComSettings, engine: Engine, events: Events, sealer: Sealer) -> None:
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
            event = xml.parse(self._open(request, xml.parse(raw).findtext("Encrypt") or ""))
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
        sealed = self._sealer.seal(xml.document(heading | reply))
        signature = self._sealer.signature(str(now), nonce, sealed)
        envelope = {"Encrypt": sealed, "MsgSignature": signature, "TimeStamp": now, "Nonce": nonce}
        return web.Response(body=xml.document(envelope), content_type="application/xml", charset="utf-8")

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
