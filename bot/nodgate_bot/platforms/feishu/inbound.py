"""What Feishu sends us, and what we answer.

Over HTTP, `CallbackEndpoint` verifies the signature and the age; `long_connection.py` is the other way in. Both hand
the envelope to `Dispatcher`, which checks the app and the tenant, and passes each tap once to `Taps`.
"""

import asyncio
import re
from collections import OrderedDict
from contextlib import suppress
from typing import Any, NoReturn

import structlog
from aiohttp import web

from nodgate_bot.background import Background
from nodgate_bot.platforms.feishu.callbacks import is_same, is_url_check, open_callback
from nodgate_bot.platforms.feishu.client import FeishuClient, Json
from nodgate_bot.platforms.feishu.taps import Tap, Taps
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Forbidden, TryLater, Unavailable, Undeliverable
from nodgate_engine.ports import Clock
from nodgate_engine.values import parse_json

_log = structlog.get_logger()

CALLBACK_PATH = "/feishu/callback"
LARGEST_BODY = 512 * 1024
ANSWER_WITHIN = 2.6
"""Feishu waits three seconds, in which the tap and the answer must also travel."""
_FRESH_FOR = 300
_MOST_REMEMBERED = 10_000

_TAP = "card.action.trigger"
_OLD_TAP = "card.action.trigger_v1"
_REMOVE_OLD_TAP = f"a tap of the old kind; remove `{_OLD_TAP}` from the app's callbacks, and publish a new version"


class Dispatcher:
    def __init__(
        self, app_id: str, engine: Engine, api: FeishuClient, taps: Taps, words: Words, background: Background
    ) -> None:
        self._app_id = app_id
        self._engine = engine
        self._api = api
        self._taps = taps
        self._words = words
        self._background = background
        self._recent: OrderedDict[str, asyncio.Task[Json]] = OrderedDict()
        """By `event_id`. A repeat gets the first one's answer, and does nothing."""

    async def answer(self, envelope: Json) -> Json:
        """Whatever the answer says was decided is committed. Raises Forbidden or Unavailable."""
        header = _object_in(envelope, "header")
        if _is_old_tap(envelope):
            await self.refuse(_REMOVE_OLD_TAP)
        if header and header.get("app_id") != self._app_id:
            await self.refuse("meant for another app; check `feishu.app_id`")
        if header.get("event_type") != _TAP:
            return {}  # an event that nothing listens to, which Feishu would otherwise keep sending
        event_id = header.get("event_id")
        if not isinstance(event_id, str) or not 0 < len(event_id) <= 200:
            await self.refuse("malformed")
        deciding = self._once(event_id, envelope)
        # A slow directory or database must not cut the decision short, so this only stops waiting for it.
        await asyncio.wait([deciding], timeout=ANSWER_WITHIN)
        if deciding.done():
            return deciding.result()
        _log.warning("feishu.tap_slow", problem="it was not decided within Feishu's three seconds, and goes on")
        return {"toast": {"type": "warning", "content": self._words("feishu.tap-slow").plain}}

    async def refuse(self, reason: str) -> NoReturn:
        """The reason is for our log. The sender is never told which check failed."""
        if await self._engine.sign_in.note_stranger(GATEWAY, "feishu", reason):
            _log.warning("feishu.callback_refused", reason=reason)
        raise Forbidden("refused")

    def _once(self, event_id: str, envelope: Json) -> asyncio.Task[Json]:
        earlier = self._recent.get(event_id)
        has_failed = earlier and earlier.done() and (earlier.cancelled() or earlier.exception())
        if earlier and not has_failed:
            return earlier
        deciding = self._recent[event_id] = self._background.run(self._decide(envelope))
        if len(self._recent) > _MOST_REMEMBERED:
            self._recent.popitem(last=False)
        return deciding

    async def _decide(self, envelope: Json) -> Json:
        try:
            ours = await self._api.tenant()
        except (TryLater, Undeliverable) as error:
            raise Unavailable(str(error)) from None
        event = _object_in(envelope, "event")
        tenants = (envelope["header"].get("tenant_key"), _object_in(event, "operator").get("tenant_key"))
        if tenants != (ours, ours):
            return await self._taps.answer_outsider()
        try:
            tap = Tap.of(event)
        except ValueError:
            await self.refuse("malformed")
        return await self._taps.answer(tap)


class CallbackEndpoint:
    """`/feishu/callback`: the URL check, and encrypted taps."""

    def __init__(self, dispatcher: Dispatcher, encrypt_key: str, verification_token: str, clock: Clock) -> None:
        self._dispatcher = dispatcher
        self._key = encrypt_key
        self._token = verification_token
        self._clock = clock

    async def handle(self, request: web.Request) -> web.Response:
        body = await request.clone(client_max_size=LARGEST_BODY).read()
        envelope = open_callback(self._key, self._token, request.headers, body)
        if envelope is None:
            await self._dispatcher.refuse(_why_unopened(body))
        if is_url_check(envelope):
            return web.json_response({"challenge": envelope.get("challenge")})
        header = _object_in(envelope, "header")
        if header.get("event_type") == _TAP:
            if not is_same(header.get("token"), self._token):
                await self._dispatcher.refuse("wrong token; check `feishu.verification_token`")
            if not self._is_fresh(header.get("create_time")):
                await self._dispatcher.refuse("stale; check this server's clock")
        return web.json_response(await self._dispatcher.answer(envelope))

    def _is_fresh(self, create_time: object) -> bool:
        """A tap's time is in microseconds and an event's in milliseconds. In either, ten digits are the seconds."""
        digits = str(create_time)
        return bool(re.fullmatch(r"[0-9]{10,19}", digits)) and abs(self._clock() - int(digits[:10])) <= _FRESH_FOR


def _why_unopened(body: bytes) -> str:
    """Advice for the operator. It goes by the body's outside alone, so it tells nothing of a decryption."""
    outside = None
    with suppress(ValueError):
        outside = parse_json(body)
    if not isinstance(outside, dict):
        return "malformed"
    if _is_old_tap(outside):
        return _REMOVE_OLD_TAP
    if "encrypt" not in outside:
        return "not encrypted; set `feishu.encrypt_key` as the app's Encrypt Key too"
    return "bad signature; check `feishu.encrypt_key` and `feishu.verification_token`"


def _is_old_tap(envelope: Json) -> bool:
    is_flat = "action" in envelope and "open_message_id" in envelope
    return is_flat or _object_in(envelope, "header").get("event_type") == _OLD_TAP


def _object_in(parent: Json, name: str) -> dict[str, Any]:
    """Empty if it is missing, or is something else."""
    value = parent.get(name)
    return value if isinstance(value, dict) else {}
