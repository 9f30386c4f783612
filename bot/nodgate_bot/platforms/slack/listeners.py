"""What is done with a tap, a form, a command or an event that `inbound.py` has verified."""

import re
from functools import partial
from typing import Any

import aiohttp
import structlog
from slack_bolt.async_app import AsyncAck, AsyncApp

from nodgate_bot.background import Background
from nodgate_bot.platforms.card_parts import drawn_aside
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.slack import cards
from nodgate_bot.platforms.slack.blocks import NO_LINKS, Block, console_link, notification_text, section
from nodgate_bot.platforms.slack.cards import Controls, Layout
from nodgate_bot.platforms.slack.client import SlackClient
from nodgate_bot.platforms.slack.details import details_view
from nodgate_bot.platforms.slack.forms import (
    Modal,
    answer_modal,
    changes_modal,
    edit_modal,
    is_drawn_as_we_read,
    notice_view,
)
from nodgate_bot.platforms.slack.rich_text import as_plain
from nodgate_bot.platforms.slack.starts import StartListeners
from nodgate_bot.platforms.taps import TapReply, token_for
from nodgate_bot.words import Words
from nodgate_engine import long_work
from nodgate_engine.access import GATEWAY, Principal
from nodgate_engine.cards import Card
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Conflict, Invalid, TryLater, Unavailable, Undeliverable
from nodgate_engine.people import Actor, Address
from nodgate_engine.records import parse

_log = structlog.get_logger()

Body = dict[str, Any]

_USER_ID = re.compile(r"[A-Za-z0-9]{2,40}")
_DELIVERY_ID = re.compile(r"req_[0-9a-f]{1,64}-[0-9a-f]{1,16}")


class Listeners:
    """Each commits before it acknowledges."""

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
        self._starts = StartListeners(engine, api, words, self._colleague)

    def register(self, app: AsyncApp) -> None:
        app.action(re.compile("^(approve|reject|respond|edit|changes)$"))(
            self._on_tap
        )  # first, as Bolt tries each in turn
        self._starts.register(app)
        app.action("details")(self._on_details)
        app.action("show")(self._on_card_wanted)
        app.action("open")(self._on_link)
        app.view(re.compile("^(respond|edit|changes)$"))(self._on_form)
        app.command(re.compile(".*"))(self._on_command)
        app.event("app_home_opened")(self._on_home_opened)

    async def _on_tap(self, ack: AsyncAck, body: Body) -> None:
        action = body["actions"][0]
        button = action["action_id"]
        token = token_for(button if button in ("approve", "reject") else "respond", action.get("value"))
        reply = await self._tap(body, token)
        if reply.step == "open-form" and reply.card:
            await self._open_form(body, button, reply.card, notice=reply.text if reply.problems else "")
        elif reply.step == "confirm" and reply.card:
            layout = Layout(CardText(reply.card, self._words), _delivery_of(reply.card))
            controls: Controls = "buttons" if await self._was_all_shown(body, reply.card) else "unshown"
            self._say_privately(body, reply.text, await drawn_aside(reply.card, partial(layout.blocks, controls)))
        elif not reply.is_on_every_card or _is_private(body):  # a private card is not among those redrawn
            self._say_privately(body, reply.text, replace=not reply.is_temporary)
        await ack()

    async def _on_details(self, ack: AsyncAck, body: Body) -> None:
        """For whoever can see the card: it takes no right to decide."""
        principal = self._principal(body["user"]["id"])
        delivery_id = str(body["actions"][0].get("value"))
        posted = None
        if _DELIVERY_ID.fullmatch(delivery_id):
            posted = await self._engine.requests.posted_card(principal, delivery_id)
        here = body.get("container", {}).get("channel_id")
        if posted and posted.memo.get("channel", here) == here:
            text = CardText(posted.card, self._words)
            await self._open(body, await drawn_aside(text.card, partial(details_view, text)))
        else:
            self._say_privately(body, self._words("details.gone"), replace=False)
        await ack()

    async def _on_form(self, ack: AsyncAck, body: Body) -> None:
        view = body["view"]
        entered = view["state"]["values"]
        token = token_for("respond", view.get("private_metadata"))
        errors: dict[str, str] = {}
        reply = await self._tap(body, token)  # asks only whether they may answer, and for the card to read by
        if reply.step == "open-form" and reply.card:
            modal = await self._modal(body, view["callback_id"], reply.card)
            if not is_drawn_as_we_read(entered):
                await ack(response_action="update", view=modal.view(self._words("form.redrawn")))
                return
            reply = await self._submit(body, token, modal)
            errors = {} if reply.missed_first_vote else modal.errors(reply.problems)
        if reply.is_temporary and entered:
            errors = {next(iter(entered)): reply.text}  # unlike a new view, an error keeps what was typed

        if reply.step == "done":
            await ack()
        elif errors:
            await ack(response_action="errors", errors=errors)
        elif reply.step == "confirm" and reply.card:
            modal = await self._modal(body, view["callback_id"], reply.card)
            await ack(response_action="update", view=modal.view(reply.text))
        elif reply.missed_first_vote and reply.card:
            modal = await self._modal(body, "approve", reply.card)
            await ack(response_action="update", view=modal.view(reply.text))
        else:
            await ack(response_action="update", view=notice_view(reply.text, self._words))

    async def _on_command(self, ack: AsyncAck, body: Body) -> None:
        principal = self._principal(body["user_id"])
        offers = await self._starts.answer_command(principal, body)
        if offers is None:
            listing = await self._inbox(body["user_id"]) + await self._starts.hint(principal, body["command"])
            await ack(response_type="ephemeral", text=self._words("inbox.title"), blocks=listing)
        elif offers:
            await ack(response_type="ephemeral", text=self._words("start.title"), blocks=offers)
        else:  # a form has opened
            await ack()

    async def _on_home_opened(self, event: Body) -> None:
        if event.get("tab", "home") == "home":
            self._background.run(self._publish_home(_checked_id(event["user"])))

    async def _on_card_wanted(self, ack: AsyncAck, body: Body) -> None:
        colleague = await self._colleague(body)
        notice = await self._send_card(colleague, str(body["actions"][0].get("value")))
        if "response_url" in body:
            self._say_privately(body, notice, replace=False)
        elif colleague:  # on the Home tab
            self._background.run(self._publish_home(body["user"]["id"], notice))
        await ack()

    async def _on_link(self, ack: AsyncAck) -> None:
        await ack()  # Slack reports the tap, and shows a warning sign unless it is acknowledged

    async def _tap(self, body: Body, token: object, answer: Body | None = None) -> TapReply:
        colleague = await self._colleague(body)
        if colleague is None:
            return TapReply.to_outsider(self._words)
        result = await self._engine.requests.tap(colleague, token, answer, wants_decided_card=_is_private(body))
        return TapReply(result, self._words)

    async def _submit(self, body: Body, token: object, modal: Modal) -> TapReply:
        entered = body["view"]["state"]["values"]
        if note := modal.note_to_send_back(entered):
            return await self._send_back(body, token, *note)
        values, problems = await long_work.in_background(modal.read, entered)  # a pattern may be slow
        if problems:
            return TapReply.to_bad_form(modal.card, problems, self._words)
        if modal.callback_id == "respond":
            return await self._tap(body, token, values)
        try:
            result = await self._engine.requests.edit_from_card(self._principal(body["user"]["id"]), token, values)
        except (Conflict, Invalid) as refusal:
            return TapReply.to_bad_form(modal.card, {"": self._words.translate(refusal)}, self._words)
        return TapReply(result, self._words)

    async def _send_back(self, body: Body, token: object, field: str, note: str) -> TapReply:
        result = await self._engine.requests.request_changes_from_card(self._principal(body["user"]["id"]), token, note)
        if result.card and "note" in result.problems:
            return TapReply.to_bad_form(result.card, {field: result.problems["note"]}, self._words)
        return TapReply(result, self._words)

    async def _open_form(self, body: Body, button: str, card: Card, notice: str) -> None:
        if button in ("edit", "changes") and card.changes_requested:
            self._say_privately(body, self._words("vote-result.being-revised"), replace=False)
            return
        if button == "edit" and card.is_over_limit:
            self._say_privately(body, self._words("amount.over-limit"), replace=False)
            return
        if button == "edit" and card.edit == "none":  # a shared card offers it if anyone could
            self._say_privately(body, self._words("edit.impossible"), replace=False)
            return
        modal = await self._modal(body, button, card)
        if button == "edit" and not modal.inputs:
            link = console_link(self._words("open"), card.link, prominent=True)
            self._say_privately(body, self._words("edit.elsewhere"), link, replace=False)
        else:
            await self._open(body, modal.view(notice))

    async def _modal(self, body: Body, button: str, card: Card) -> Modal:
        if button == "edit":
            return edit_modal(card, self._words)
        if button == "changes":
            return changes_modal(card, self._words)
        # Approve and Reject come here only if the answer takes more than a tap.
        approve = {"approve": True, "reject": False}.get(button)
        may_approve = await self._was_all_shown(body, card)
        return await drawn_aside(
            card, lambda: answer_modal(card, self._words, approve=approve, may_approve=may_approve)
        )

    async def _was_all_shown(self, body: Body, card: Card) -> bool:
        """False if Slack would not take a part of the tapped card, such as a file."""
        posted = await self._engine.requests.posted_card(self._principal(body["user"]["id"]), _delivery_of(card))
        return not (posted and posted.memo.get("unshown"))

    async def _colleague(self, body: Body) -> Principal | None:
        """Whoever acted. None for someone from another organisation, who can tap in a shared channel."""
        user = body["user"]
        home = await self._api.installation()
        # On Enterprise Grid colleagues have other teams; there, and where no team is given, the directory decides.
        if user.get("team_id", home.team_id) != home.team_id and not home.enterprise_id:
            await self._engine.sign_in.note_stranger(GATEWAY, "slack", "outsider")
            return None
        return self._principal(user["id"])

    def _principal(self, user_id: str) -> Principal:
        account = Address("slack", "", _checked_id(user_id))
        return self._engine.principal(Actor.from_chat(account, self._credential))

    async def _send_card(self, colleague: Principal | None, request_id: str) -> str:
        """Returns what to tell them."""
        if colleague is None or not request_id.isidentifier():
            return self._words("inbox.gone")
        try:
            sent = await self._engine.requests.send_card(colleague, request_id)
        except Unavailable:
            return self._words("vote-result.directory-down")
        return self._words("inbox.sent" if sent else "inbox.gone")

    async def _inbox(self, user_id: str, notice: str = "") -> list[Block]:
        try:
            waiting = await self._engine.inbox.page(self._principal(user_id))
        except Unavailable:
            return [section(self._words("inbox.unavailable"))]
        console_url = self._engine.config.rules.console_url
        return await long_work.in_background(cards.inbox, waiting, self._words, console_url, notice)

    async def _publish_home(self, user_id: str, notice: str = "") -> None:
        blocks = await self._inbox(user_id, notice) + await self._starts.for_home(self._principal(user_id))
        view = {"type": "home", "blocks": blocks}
        await self._api.call("views.publish", user_id=user_id, view=view)

    async def _open(self, body: Body, view: Block) -> None:
        try:
            await self._api.call("views.open", trigger_id=body["trigger_id"], view=view)
        except (TryLater, Undeliverable) as error:
            _log.warning("slack.form_not_opened", problem=str(error))
            self._say_privately(body, self._words("form.not-opened"), replace=False)

    def _say_privately(self, body: Body, text: str, more: list[Block] | None = None, *, replace: bool = True) -> None:
        """Answer only the person who tapped. A private card may be replaced; a shared one must never be."""
        message = {
            "response_type": "ephemeral",
            "replace_original": replace and _is_private(body),
            **NO_LINKS,
            "text": notification_text(text[:500]),
            "blocks": [section(text), *(more or [])],
        }
        if url := body.get("response_url"):
            self._background.run(self._respond(str(url), message))

    async def _respond(self, url: str, message: Body) -> None:
        async with self._session.post(url, json=message, allow_redirects=False) as response:
            status = response.status
        simpler = as_plain(message["blocks"])
        if status == 400 and simpler != message["blocks"]:
            await self._respond(url, message | {"blocks": simpler})
        elif status >= 400:
            raise Undeliverable(f"Slack refused a private answer with HTTP {status}")


def _checked_id(user_id: str) -> str:
    if not _USER_ID.fullmatch(user_id):
        raise ValueError("not a Slack user id")
    return user_id


def _delivery_of(card: Card) -> str:
    """The id of the delivery that a card's tokens are for."""
    token = parse(next(iter(card.tokens.values()), None))
    return token.delivery_id if token else ""


def _is_private(body: Body) -> bool:
    return bool(body.get("container", {}).get("is_ephemeral"))
