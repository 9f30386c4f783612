"""What Slack sends us: verified, then answered."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import aiohttp
import structlog
from aiohttp import web
from slack_bolt import BoltResponse
from slack_bolt.adapter.aiohttp import to_aiohttp_response
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.request.async_request import AsyncBoltRequest
from slack_sdk.signature import Clock as SlackClock
from slack_sdk.signature import SignatureVerifier
from yarl import URL

from nodgate_bot.background import Background
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.slack import cards, forms
from nodgate_bot.platforms.slack.cards import NO_LINKS, Block, notification_text
from nodgate_bot.platforms.slack.client import Installation, SlackClient
from nodgate_bot.platforms.slack.settings import SlackSettings
from nodgate_bot.platforms.taps import reply_text
from nodgate_bot.words import Words
from nodgate_engine.access import GATEWAY
from nodgate_engine.approvals import tokens
from nodgate_engine.approvals.decide import VoteResult
from nodgate_engine.approvals.queries import Inbox
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Conflict, Invalid, TryLater, Unavailable, Undeliverable
from nodgate_engine.people import Actor
from nodgate_engine.ports import Clock

_log = structlog.get_logger()

Body = dict[str, Any]
_USER_ID = re.compile(r"[A-Za-z0-9]{2,40}")

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


class Listeners:
    def __init__(
        self,
        engine: Engine,
        api: SlackClient,
        words: Words,
        session: aiohttp.ClientSession,
        background: Background,
        credential: str,
    ) -> None:
        self._engine = engine
        self._api = api
        self._words = words
        self._session = session
        self._background = background
        self._credential = credential

    def register(self, app: AsyncApp) -> None:
        app.action(re.compile("^(approve|reject|respond|edit)$"))(self._tapped)
        app.action("show")(self._card_wanted)
        app.action("open")(self._link_followed)
        app.view(re.compile("^(respond|edit)$"))(self._submitted)
        app.command(re.compile(".*"))(self._commanded)
        app.event("app_home_opened")(self._home_opened)

    async def _tapped(self, ack: AsyncAck, body: Body) -> None:
        button, token = body["actions"][0]["action_id"], body["actions"][0].get("value")
        ruling = await self._rule(body, _token_for("respond" if button == "edit" else button, token))
        card, words = ruling.card, self._words
        if card and ruling.code == "entitled":
            await self._open(body, (forms.edit_modal if button == "edit" else forms.answer_modal)(card, words))
        elif card and ruling.code == "invalid-answer":  # this answer takes more than a tap
            notice = reply_text(ruling, words)
            await self._open(body, forms.answer_modal(card, words, notice=notice, approve=button == "approve"))
        elif card and ruling.code == "stale":
            self._whisper(body, reply_text(ruling, words), cards.draw(CardText(card, words)).blocks)
        elif ruling.code != "decided" or ruling.repeated or _is_private(body):
            self._whisper(body, reply_text(ruling, words), replace=ruling.code not in ("directory-down", "behind"))
        await ack()

    async def _submitted(self, ack: AsyncAck, body: Body) -> None:
        view, words = body["view"], self._words
        editing, token = view["callback_id"] == "edit", _token_for("respond", view.get("private_metadata"))
        # The form is read by our record's schema, never by the blocks that came back.
        ruling = await self._rule(body, token)
        fields: list[forms.Input] = []
        edited = False
        if ruling.card and ruling.code == "entitled":
            fields = forms.edit_fields(ruling.card) if editing else forms.answer_fields(ruling.card, words)
            values, problems = forms.read_all(fields, view["state"]["values"], words)
            if problems:
                ruling = VoteResult("invalid-answer", ruling.card, problems)
            else:
                ruling = await (self._edit(body, token, values) if editing else self._rule(body, token, values))
                edited = editing and ruling.code == "changed"
        if edited or ruling.code in ("decided", "counted"):
            await ack()
        elif ruling.code == "invalid-answer" and fields:
            await ack(response_action="errors", errors=forms.beside_fields(fields, ruling.problems, words))
        elif ruling.code in ("directory-down", "behind") and (first := next(iter(view["state"]["values"]), None)):
            await ack(response_action="errors", errors={first: reply_text(ruling, words)})  # keeps what was typed
        elif ruling.code == "stale" and ruling.card:
            modal = forms.edit_modal if editing else forms.answer_modal
            await ack(response_action="update", view=modal(ruling.card, words, notice=reply_text(ruling, words)))
        else:
            await ack(response_action="update", view=forms.notice_modal(reply_text(ruling, words), words))

    async def _commanded(self, ack: AsyncAck, body: Body) -> None:
        listing = await self._inbox(self._as_actor(body["user_id"]))
        await ack(response_type="ephemeral", text=self._words("inbox.title"), blocks=listing)

    async def _home_opened(self, event: Body) -> None:
        if event.get("tab", "home") == "home":
            self._background.run(self._publish_home(self._as_actor(event["user"])))

    async def _card_wanted(self, ack: AsyncAck, body: Body) -> None:
        actor, request_id = await self._actor(body), str(body["actions"][0].get("value"))
        try:
            sent = (
                actor is not None
                and request_id.isidentifier()
                and await self._engine.requests.send_card(self._engine.principal(actor), request_id)
            )
            notice = self._words("inbox.sent" if sent else "inbox.gone")
        except Unavailable:
            notice = self._words("ruling.directory-down")
        if "response_url" in body:
            self._whisper(body, notice, replace=False)
        elif actor:
            self._background.run(self._publish_home(actor, notice))
        await ack()

    async def _link_followed(self, ack: AsyncAck) -> None:
        await ack()  # Slack reports the tap, and shows a warning sign unless it is acknowledged

    async def _rule(self, body: Body, token: object, answer: Body | None = None) -> VoteResult:
        actor = await self._actor(body)
        return (
            await self._engine.requests.tap(self._engine.principal(actor), token, answer)
            if actor
            else VoteResult("ineligible")
        )

    async def _edit(self, body: Body, token: object, values: Body) -> VoteResult:
        try:
            return await self._engine.requests.edit_from_card(
                self._engine.principal(self._as_actor(body["user"]["id"])), token, values
            )
        except (Conflict, Invalid) as refusal:
            return VoteResult("invalid-answer", problems={"": str(refusal)})

    async def _actor(self, body: Body) -> Actor | None:
        """None for someone from another organisation, who can tap in a shared channel."""
        user, home = body["user"], await self._api.installation()
        # On Enterprise Grid colleagues have other teams; there, and where no team is given, the directory decides.
        if user.get("team_id", home.team_id) != home.team_id and not home.enterprise_id:
            await self._engine.sign_in.note_stranger(GATEWAY, "slack", "outsider")
            return None
        return self._as_actor(user["id"])

    def _as_actor(self, user_id: str) -> Actor:
        if not _USER_ID.fullmatch(user_id):
            raise ValueError("not a Slack user id")
        return Actor(principal=f"slack:{user_id}", via="slack", credential=self._credential)

    async def _inbox(self, actor: Actor, notice: str = "") -> list[Block]:
        try:
            waiting: Inbox = await self._engine.requests.inbox(self._engine.principal(actor))
        except Unavailable:
            return [cards.section(self._words("inbox.unavailable"))]
        return forms.inbox(waiting, self._words, self._engine.setup.rules.console_url, notice)

    async def _publish_home(self, actor: Actor, notice: str = "") -> None:
        view = {"type": "home", "blocks": await self._inbox(actor, notice)}
        await self._api.call("views.publish", user_id=actor.principal.removeprefix("slack:"), view=view)

    async def _open(self, body: Body, modal: Block) -> None:
        try:
            await self._api.call("views.open", trigger_id=body["trigger_id"], view=modal)
        except (TryLater, Undeliverable) as error:
            _log.warning("slack.form_not_opened", problem=str(error))
            self._whisper(body, self._words("form.not-opened"), replace=False)

    def _whisper(self, body: Body, text: str, more: list[Block] | None = None, *, replace: bool = True) -> None:
        """Answers only the person who tapped. A private card is replaced; a shared one must never be."""
        message = {
            "response_type": "ephemeral",
            "replace_original": replace and _is_private(body),
            **NO_LINKS,
            "text": notification_text(text[:500]),
            "blocks": [cards.section(text), *(more or [])],
        }
        if url := body.get("response_url"):
            self._background.run(self._respond(str(url), message))

    async def _respond(self, url: str, message: Body) -> None:
        async with self._session.post(url, json=message, allow_redirects=False) as response:
            if not response.ok:
                raise Undeliverable(f"Slack refused a private answer with HTTP {response.status}")


def _token_for(choice: str, value: object) -> object:
    """None unless the token is for this control, so that Reject can never carry an approval."""
    token = tokens.parse(value)
    return value if token and token.choice == choice else None


def _is_private(body: Body) -> bool:
    return bool(body.get("container", {}).get("is_ephemeral"))


class Dispatcher:
    def __init__(self, settings: SlackSettings, engine: Engine, api: SlackClient, listeners: Listeners) -> None:
        self._settings = settings
        self._engine = engine
        self._api = api
        logger = logging.getLogger("nodgate.bolt")
        logger.setLevel(logging.ERROR)
        with _without_oauth_variables():
            self._app = AsyncApp(
                name="nodgate",  # or Bolt inspects the stack for one, which walks every loaded module
                client=api.client,
                logger=logger,
                authorize=lambda: self._authorize(),  # Bolt would pass a bound method a second `self`
                process_before_response=True,  # commit first, answer Slack second
                request_verification_enabled=False,  # done by the endpoint, as Bolt would parse the body first
                ignoring_self_events_enabled=False,
            )
        self._app.error(_on_error)
        listeners.register(self._app)

    async def dispatch(self, request: AsyncBoltRequest) -> BoltResponse:
        """200 means that whatever it decided is committed. Raises Unavailable, or one of MALFORMED."""
        try:
            if not self._is_ours(request.body, await self._api.installation()):
                return await self.refuse(403, "from another workspace or app")
            return await self._app.async_dispatch(request)
        except (TryLater, Undeliverable) as error:
            raise Unavailable(str(error)) from None

    async def refuse(self, status: int, reason: str) -> BoltResponse:
        if await self._engine.sign_in.note_stranger(GATEWAY, "slack", reason):
            _log.warning("slack.callback_refused", reason=reason)
        return BoltResponse(status=status, body="refused")

    def _is_ours(self, body: dict[str, Any], home: Installation) -> bool:
        if self._settings.app_id and body.get("api_app_id") != self._settings.app_id:
            return False
        if home.enterprise_id and home.enterprise_id in (
            (body.get("enterprise") or {}).get("id"),
            body.get("enterprise_id"),
        ):
            return True
        # In a form that an outsider submits, `team` is theirs.
        installed = (
            (body.get("view") or {}).get("app_installed_team_id") if body.get("type") == "view_submission" else None
        )
        return home.team_id == (installed or (body.get("team") or {}).get("id") or body.get("team_id"))

    async def _authorize(self) -> AuthorizeResult:
        home = await self._api.installation()
        return AuthorizeResult(
            enterprise_id=home.enterprise_id,
            team_id=home.team_id,
            bot_id=home.bot_id,
            bot_user_id=home.bot_user_id,
            bot_token=self._api.client.token,
        )


async def _on_error(error: Exception) -> BoltResponse:
    """Anything but 200 makes Slack tell the person that it did not work."""
    if isinstance(error, Unavailable):
        _log.error("slack.not_recorded", problem=str(error))
        return BoltResponse(status=503, body="try again")
    _log.warning("slack.payload_not_understood", exc_info=error)
    return BoltResponse(status=400 if isinstance(error, MALFORMED) else 500, body="refused")


@contextmanager
def _without_oauth_variables() -> Iterator[None]:
    # Bolt turns itself into an OAuth app when it sees this, which another program may have set.
    hidden = os.environ.pop("SLACK_CLIENT_ID", None)
    try:
        yield
    finally:
        if hidden is not None:
            os.environ["SLACK_CLIENT_ID"] = hidden


class _InjectedClock(SlackClock):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def now(self) -> float:
        return self._clock()


class SlackEndpoint:
    def __init__(self, dispatcher: Dispatcher, secret: str, clock: Clock) -> None:
        self._dispatcher = dispatcher
        self._verifier = SignatureVerifier(secret, _InjectedClock(clock))

    async def handle(self, request: web.Request) -> web.Response:
        return await to_aiohttp_response(await self._answer(request))

    async def _answer(self, request: web.Request) -> BoltResponse:
        raw, refuse = await request.read(), self._dispatcher.refuse
        if b"ssl_check=1" in raw.split(b"&"):  # Slack is not known to sign this, and it asks for nothing
            return BoltResponse(status=200)
        signature = [request.headers.get(name) for name in ("X-Slack-Request-Timestamp", "X-Slack-Signature")]
        try:
            if not self._verifier.is_valid(raw, *signature):
                return await refuse(401, "bad or stale signature; check `slack.signing_secret` and the clock")
            bolt_request = AsyncBoltRequest(body=_payload(raw.decode()), headers=dict(request.headers))
            if bolt_request.body.get("type") == "url_verification":
                return BoltResponse(status=200, body={"challenge": str(bolt_request.body["challenge"])})
            return await self._dispatcher.dispatch(bolt_request)
        except MALFORMED:
            return await refuse(400, "malformed payload")


def _payload(body: str) -> str:
    """A tap carries its whole card as a form field, which yarl decodes many times faster than Bolt would."""
    return URL.build(query_string=body, encoded=True).query["payload"] if body.startswith("payload=%7B") else body
