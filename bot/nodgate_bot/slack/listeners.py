"""What the Bolt app does with a verified tap, form, command or event. Each commits before it acknowledges."""

import re
from typing import Any

import aiohttp
import structlog
from slack_bolt.async_app import AsyncAck, AsyncApp

from nodgate_bot.background import Background
from nodgate_bot.chat.card_text import CardText, answer_to
from nodgate_bot.chat.wording import Words
from nodgate_bot.slack import blocks, cards, forms, views
from nodgate_bot.slack.blocks import Block
from nodgate_bot.slack.text import NO_LINKS, preview
from nodgate_bot.slack.web_api import WebApi
from nodgate_engine.access import GATEWAY
from nodgate_engine.approvals import tokens
from nodgate_engine.approvals.deciding import Ruling
from nodgate_engine.approvals.inbox import Inbox
from nodgate_engine.approvals.requests import Actor
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Conflict, Invalid, TryLater, Unavailable, Undeliverable

_log = structlog.get_logger()

Body = dict[str, Any]
_USER_ID = re.compile(r"[A-Za-z0-9]{2,40}")


class Listeners:
    def __init__(
        self,
        engine: Engine,
        api: WebApi,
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
            await self._open(body, (views.edit_modal if button == "edit" else views.answer_modal)(card, words))
        elif card and ruling.code == "invalid-answer":  # this answer takes more than a tap
            notice = answer_to(ruling, words)
            await self._open(body, views.answer_modal(card, words, notice=notice, approve=button == "approve"))
        elif card and ruling.code == "stale":
            self._whisper(body, answer_to(ruling, words), cards.draw(CardText(card, words)).blocks)
        elif ruling.code != "decided" or ruling.repeated or _is_private(body):
            self._whisper(body, answer_to(ruling, words), replace=ruling.code not in ("directory-down", "behind"))
        await ack()

    async def _submitted(self, ack: AsyncAck, body: Body) -> None:
        view, words = body["view"], self._words
        editing, token = view["callback_id"] == "edit", _token_for("respond", view.get("private_metadata"))
        # The form is read by our record's schema, never by the blocks that came back.
        ruling = await self._rule(body, token)
        fields: list[forms.Field] = []
        edited = False
        if ruling.card and ruling.code == "entitled":
            fields = views.edit_fields(ruling.card) if editing else views.answer_fields(ruling.card, words)
            values, problems = forms.read_all(fields, view["state"]["values"], words)
            if problems:
                ruling = Ruling("invalid-answer", ruling.card, problems)
            else:
                ruling = await (self._edit(body, token, values) if editing else self._rule(body, token, values))
                edited = editing and ruling.code == "changed"
        if edited or ruling.code in ("decided", "counted"):
            await ack()
        elif ruling.code == "invalid-answer" and fields:
            await ack(response_action="errors", errors=forms.beside_fields(fields, ruling.problems, words))
        elif ruling.code in ("directory-down", "behind") and (first := next(iter(view["state"]["values"]), None)):
            await ack(response_action="errors", errors={first: answer_to(ruling, words)})  # keeps what was typed
        elif ruling.code == "stale" and ruling.card:
            modal = views.edit_modal if editing else views.answer_modal
            await ack(response_action="update", view=modal(ruling.card, words, notice=answer_to(ruling, words)))
        else:
            await ack(response_action="update", view=views.notice_modal(answer_to(ruling, words), words))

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

    async def _rule(self, body: Body, token: object, answer: Body | None = None) -> Ruling:
        actor = await self._actor(body)
        return (
            await self._engine.requests.tap(self._engine.principal(actor), token, answer)
            if actor
            else Ruling("ineligible")
        )

    async def _edit(self, body: Body, token: object, values: Body) -> Ruling:
        try:
            return await self._engine.requests.edit_from_card(
                self._engine.principal(self._as_actor(body["user"]["id"])), token, values
            )
        except (Conflict, Invalid) as refusal:
            return Ruling("invalid-answer", problems={"": str(refusal)})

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
            return [blocks.section(self._words("inbox.unavailable"))]
        return views.inbox(waiting, self._words, self._engine.setup.rules.console_url, notice)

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
            "text": preview(text[:500]),
            "blocks": [blocks.section(text), *(more or [])],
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
