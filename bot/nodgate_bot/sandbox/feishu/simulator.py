"""Feishu on a socket: its HTTP endpoints, and people acting on the app."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from aiohttp import BodyPartReader, web
from yarl import URL

from nodgate_bot.sandbox.feishu import (
    api,
    cards,
    chats,
    contacts,
    envelopes,
    long_connection,
    media,
    messages,
    taps,
    webhook,
)
from nodgate_bot.sandbox.feishu.approvals import Approvals, Instance
from nodgate_bot.sandbox.feishu.envelopes import Envelope, compact
from nodgate_bot.sandbox.feishu.login import Login
from nodgate_bot.sandbox.feishu.taps import TapResult
from nodgate_bot.sandbox.feishu.tenant import FeishuError, Message, Tenant, Upload, Webhook
from nodgate_bot.sandbox.server import Answer, Json, Reply, Server

CALLBACK_SECONDS = 3
URL_CHECK_SECONDS = 1
_SECRETS = ("app_secret", "AppSecret", "client_secret")


class FeishuSimulator(Server, Tenant):
    """A tenant that tests and the demo can act in."""

    def __init__(self, now: Callable[[], float] = time.time, *, rate_limits: bool = True) -> None:
        super().__init__(now, rate_limits)
        self.callback_url = ""
        self.taps_over_http = False
        self.callback_published = True
        self.submits_value = True
        """Whether a submit button's `value` reaches the app. Feishu's pages disagree."""
        self.event_url = ""
        """Where the approval product's events go."""
        self.toasts: defaultdict[str, list[str]] = defaultdict(list)
        """By open id."""
        self.socket = long_connection.LongConnection(self, self._changed)
        self.approvals = Approvals(self)
        self.login = Login()
        self.endpoints = [
            *api.ENDPOINTS,
            *messages.ENDPOINTS,
            *chats.ENDPOINTS,
            *contacts.ENDPOINTS,
            *self.login.endpoints(),
            *media.ENDPOINTS,
            *webhook.ENDPOINTS,
            *self.socket.endpoints(),
            *self.approvals.endpoints(),
        ]

    async def __aexit__(self, *details: object) -> None:
        self.socket.drop()
        await super().__aexit__(*details)

    @property
    def api_url(self) -> str:
        return f"{self.base_url}/open-apis/"

    def webhook(self, name: str = "team") -> Webhook:
        """The custom bot of that name, which is added if need be."""
        return self.webhooks.setdefault(_hook_id(name), Webhook(name))

    def webhook_url(self, name: str = "team", secret: str | None = None) -> str:
        hook = self.webhook(name)
        hook.secret = secret or hook.secret
        return f"{self.api_url}bot/v2/hook/{_hook_id(name)}"

    def group(self, name: str = "team") -> list[Message]:
        """What has been posted through that webhook."""
        return self.webhook(name).messages

    async def connected(self) -> None:
        """Return once a tap would reach the app."""
        await self.until(lambda: self.taps_over_http or self.socket.connected, timeout=20)

    async def tap(
        self, open_id: str, message: Message, button: int | str = 0, form: Json | None = None, *, stale: bool = False
    ) -> TapResult:
        """Fill in the form, press a button, and apply the answer. The arguments are those of `tap_event`."""
        return await self.deliver(self.tap_event(open_id, message, button, form, stale=stale))

    async def double_tap(
        self, open_id: str, message: Message, button: int | str = 0, form: Json | None = None
    ) -> list[TapResult]:
        """Two taps, each with its own id, of which the second does not wait for the answer to the first."""
        events = [self.tap_event(open_id, message, button, form) for _ in range(2)]
        return await asyncio.gather(*map(self.deliver, events))

    def tap_event(
        self, open_id: str, message: Message, button: int | str = 0, form: Json | None = None, *, stale: bool = False
    ) -> Json:
        """`button` is an index, a name or a label. `stale` also finds buttons that an update has removed."""
        card, pressed = taps.find_button(self, message, button, stale)
        action = taps.action(card, pressed, form or {}, self.submits_value)
        return taps.event(self, self.users[open_id], message, action)

    async def deliver(self, event: Json) -> TapResult:
        """Send a tap once, and apply the answer. Its card refuses updates meanwhile."""
        if not self.callback_published:
            return TapResult(Reply(0, "", in_time=False), taps.NOT_SET_UP)
        tapped = self.sent.get(event.get("event", {}).get("context", {}).get("open_message_id"))
        if tapped:
            tapped.open_taps += 1
        try:
            if self.taps_over_http:
                reply = await self.post(self.envelope(event))
            else:
                reply = await self.socket.deliver(compact(event), CALLBACK_SECONDS, self.patience)
        finally:
            if tapped:
                tapped.open_taps -= 1
        result = taps.apply_answer(self, tapped, reply)
        if result.toast:
            self.toasts[event["event"]["operator"]["open_id"]].append(result.toast)
        self._changed()
        return result

    def envelope(self, event: Json, *, encrypt_key: str | None = None) -> Envelope:
        key = encrypt_key or self.encrypt_key
        return envelopes.sign(key, envelopes.encrypt(key, compact(event)), str(int(self.now())), self.new_id(""))

    def old_envelope(self, event: Json) -> Envelope:
        """What also arrives if `card.action.trigger_v1` is subscribed: the tap in the clear."""
        return Envelope(compact(taps.old_event(event)), {"Content-Type": "application/json"})

    async def post(self, envelope: Envelope) -> Reply:
        if not self.callback_url:
            raise RuntimeError("Set callback_url to the app's address first")
        return await self._call_app("POST", URL(self.callback_url), CALLBACK_SECONDS, *envelope)

    def challenge(self, text: str) -> Envelope:
        """It is encrypted, and not signed."""
        plain = compact({"type": "url_verification", "challenge": text, "token": self.verification_token})
        return Envelope(envelopes.encrypt(self.encrypt_key, plain), {"Content-Type": "application/json"})

    async def verify_url(self) -> bool:
        """Check `event_url`, or else `callback_url`, as Feishu does when an admin saves it."""
        text = self.new_id("challenge")
        url = URL(self.event_url or self.callback_url)
        reply = await self._call_app("POST", url, URL_CHECK_SECONDS, *self.challenge(text))
        return reply.ok and reply.json == {"challenge": text}

    def act(self, instance: Instance, move: str, user: str = "", comment: str = "", *, last: bool = True) -> None:
        self.approvals.act(instance, move, user, comment, last=last)

    async def announce(self, instance: Instance, status: str | None = None) -> Reply | None:
        """Send `approval_instance`, if the app has subscribed."""
        if not self.approvals.subscribed:
            return None
        return await self._call_app("POST", URL(self.event_url), CALLBACK_SECONDS, *self.event(instance, status))

    def event(self, instance: Instance, status: str | None = None) -> Envelope:
        event = {
            "type": "approval_instance",
            "app_id": self.app_id,
            "approval_code": self.approvals.code,
            "instance_code": instance.code,
            "status": status or instance.status,
            "uuid": instance.uuid,
        }
        outer = {"type": "event_callback", "uuid": self.new_id("event"), "token": self.verification_token}
        return self.envelope(outer | {"ts": str(self.now()), "event": event})

    def _routes(self) -> list[web.RouteDef]:
        return [web.get(long_connection.PATH, self.socket.serve), web.route("*", "/{path:.+}", self._on_api)]

    async def _on_api(self, incoming: web.Request) -> web.Response:
        for endpoint in self.endpoints:
            if (path := endpoint.match(incoming.method, incoming.path)) is not None:
                request = await _read(incoming, path)
                arguments = {name: value for name, value in request.arguments.items() if name not in _SECRETS}
                process = partial(api.call, self, endpoint, request)
                return await self._serve(incoming, endpoint.name, arguments, process, _refusal)
        self.warnings.append(f"no such endpoint: {incoming.method} {incoming.path}")
        return web.Response(status=404, text="404 page not found")


async def _read(incoming: web.Request, path: dict[str, str]) -> api.Request:
    scheme, _, token = incoming.headers.get("Authorization", "").partition(" ")
    request = api.Request(path, dict(incoming.query), token if scheme == "Bearer" else "", incoming.content_type)
    if incoming.content_type != "multipart/form-data":
        request.raw = await incoming.read()
        return request
    async for part in await incoming.multipart():
        if isinstance(part, BodyPartReader) and part.name:
            content = bytes(await part.read())
            # Feishu's own SDK gives its files no name, so only the field tells them from text.
            is_file = part.name in ("image", "file")
            request.form[part.name] = Upload(part.filename or "", content) if is_file else content.decode()
    return request


def _hook_id(name: str) -> str:
    return f"simulated-hook-{name.encode().hex()}"


def _refusal(code: str) -> Answer:
    """An injected error. That of a card's lock, and that of the rate limit, come in their own shapes."""
    shaped = {cards.OVER_LIMIT: cards.locked(), api.TOO_OFTEN: api.too_often(1)}
    return shaped.get(int(code), FeishuError(int(code), "injected fault")).answer()
