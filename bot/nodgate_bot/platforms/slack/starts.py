"""Starting a workflow from Slack: the list in Home and in the command's answer, and the modal of its inputs."""

import re
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import structlog
from slack_bolt.async_app import AsyncAck, AsyncApp

from nodgate_bot.platforms.card_parts import one_line
from nodgate_bot.platforms.inputs import file_fields, input_fields, without_files
from nodgate_bot.platforms.slack.blocks import Block, button, console_link, context, header, json_length, plain, section
from nodgate_bot.platforms.slack.client import SlackClient
from nodgate_bot.platforms.slack.forms import input_errors, input_for, is_drawn_as_we_read, modal_view, read_inputs
from nodgate_bot.platforms.text import clip, visible
from nodgate_bot.words import Words
from nodgate_engine.access import Principal
from nodgate_engine.engine import Engine
from nodgate_engine.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    OverLimit,
    TryLater,
    Unavailable,
    Undeliverable,
)
from nodgate_engine.records import Offer
from nodgate_engine.values import dump_json, fingerprint, parse_json
from nodgate_engine.workflow.schemas import defaults, problems

_log = structlog.get_logger()

Body = dict[str, Any]

_COMMAND = re.compile(r"\s*(?:start|发起)(?:\s+(.*?))?\s*", re.IGNORECASE | re.DOTALL)
_MOST_LISTED = 12
_MOST_INPUTS = 45
_LONGEST_BUTTON = 24


class StartListeners:
    def __init__(
        self, engine: Engine, api: SlackClient, words: Words, colleague: Callable[[Body], Awaitable[Principal | None]]
    ) -> None:
        """`colleague` says who sent a tap or a form, or None for an outsider."""
        self._engine = engine
        self._api = api
        self._words = words
        self._colleague = colleague

    def register(self, app: AsyncApp) -> None:
        app.action("start")(self._on_tap)
        app.view("start")(self._on_form)

    async def for_home(self, principal: Principal) -> list[Block]:
        """Nothing for someone who may start nothing."""
        offers = await self._offered(principal)
        return self._listing(offers) if offers else []

    async def hint(self, principal: Principal, command: str) -> list[Block]:
        """For the foot of the command's usual answer, which has no room for a second list."""
        return [context(self._words("start.hint", command=command))] if await self._offered(principal) else []

    async def answer_command(self, principal: Principal, body: Body) -> list[Block] | None:
        """For `start` or `start NAME`: what to answer, which is nothing if the form has opened. Otherwise None."""
        command = _COMMAND.fullmatch(str(body.get("text", "")))
        if command is None:
            return None
        try:
            offers = await self._engine.starts.offered(principal)
        except Unavailable:
            return [section(self._words("inbox.unavailable"))]
        wanted = (command[1] or "").casefold()
        named = [offer for offer in offers if wanted in (offer.id.casefold(), offer.name.casefold())]
        if len(named) == 1 and await self._open(body, _StartModal(named[0], self._words).view()):
            return []
        return self._listing(offers) if offers else [section(self._words("start.none"))]

    async def _on_tap(self, ack: AsyncAck, body: Body) -> None:
        try:
            _, offer = await self._offer(body, str(body["actions"][0].get("value")))
            view = _StartModal(offer, self._words).view()
        except (Forbidden, NotFound, Unavailable) as refusal:
            view = self._notice(self._words.translate(refusal).plain)
        await self._open(body, view)
        await ack()

    async def _on_form(self, ack: AsyncAck, body: Body) -> None:
        entered = body["view"]["state"]["values"]
        try:
            await ack(**await self._submit(body, entered))
        except (Invalid, OverLimit, Unavailable) as refusal:
            text = self._words.translate(refusal).plain
            # Unlike a new view, an error keeps what was typed.
            await ack(**(_errors({next(iter(entered)): text}) if entered else _update(self._notice(text))))
        except (Forbidden, NotFound) as refusal:
            await ack(**_update(self._notice(self._words.translate(refusal).plain)))

    async def _submit(self, body: Body, entered: Mapping[str, Any]) -> Body:
        """The answer to Slack. The form is read by the workflow as it is now, never by the blocks that came back."""
        words = self._words
        workflow_id, drawn_from, form_id = map(str, parse_json(body["view"]["private_metadata"]))
        principal, offer = await self._offer(body, workflow_id)
        modal = _StartModal(offer, words)
        if drawn_from != modal.digest or not is_drawn_as_we_read(entered):
            return _update(modal.view(words("form.redrawn")))
        values, unreadable = read_inputs(modal.inputs, entered, words)
        found = problems(offer.form, defaults(offer.form) | values) | unreadable
        if errors := input_errors(modal.inputs, found, words):
            return _errors(errors)
        try:
            run_id = await self._engine.starts.start(principal, offer.id, values, form_id)
        except Conflict:
            return _update(modal.view(words("start.used")))
        link = console_link(words("started.follow"), f"{self._engine.config.rules.console_url}/started/{run_id}")
        return _update(self._notice(words("start.done", name=one_line(offer.name)), link))

    async def _offer(self, body: Body, workflow_id: str) -> tuple[Principal, Offer]:
        principal = await self._colleague(body)
        if principal is None:
            raise Forbidden(self._words("start.none"))
        return principal, await self._engine.starts.offer(principal, workflow_id)

    async def _offered(self, principal: Principal) -> list[Offer]:
        try:
            return await self._engine.starts.offered(principal)
        except Unavailable:
            return []  # the list above it says that the directory is down

    def _listing(self, offers: list[Offer]) -> list[Block]:
        words = self._words
        blocks = [header(words("start.title"))]
        for offer in offers[:_MOST_LISTED]:
            lines = (clip(one_line(each), 120, json_length) for each in (offer.name, offer.description) if each)
            blocks.append(section("\n".join(lines)) | {"accessory": button("start", words("start.submit"), offer.id)})
        if len(offers) > _MOST_LISTED:
            (link,) = console_link(words("start.all"), f"{self._engine.config.rules.console_url}/start")
            blocks.append(link | {"block_id": "workflows"})
        return blocks

    def _notice(self, text: str, more: list[Block] | None = None) -> Block:
        return modal_view(self._words("start.title"), [section(text), *(more or [])], self._words)

    async def _open(self, body: Body, view: Block) -> bool:
        try:
            await self._api.call("views.open", trigger_id=body["trigger_id"], view=view)
        except (TryLater, Undeliverable) as error:
            _log.warning("slack.form_not_opened", problem=str(error))
            return False
        return True


class _StartModal:
    def __init__(self, offer: Offer, words: Words) -> None:
        self._offer = offer
        self._words = words
        self._files = file_fields(offer.form)
        self.inputs = [input_for(field, words) for field in input_fields(without_files(offer.form))]
        self.digest = fingerprint(offer.form)[:16]

    def view(self, notice: str = "") -> Block:
        """The form or, if Slack cannot take all that it needs, the way to the console's."""
        words = self._words
        offer = self._offer
        blocks = [header(one_line(offer.name))]
        blocks += [section(visible(text)) for text in (notice, offer.description) if text]
        needs_file = any(field.required for field in self._files)
        if needs_file or len(self.inputs) > _MOST_INPUTS or any(each.too_long for each in self.inputs):
            blocks.append(section(words("start.needs-file" if needs_file else "start.too-large")))
            blocks += console_link(words("start.in-console"), offer.link, prominent=True)
            return modal_view(words("start.title"), blocks, words)

        blocks += [each.block() for each in self.inputs]
        if self._files:
            blocks += [context(words("start.optional-file")), *console_link(words("start.in-console"), offer.link)]
        blocks.append(context(words("start.as-requester")))
        return modal_view(words("start.title"), blocks, words) | {
            "callback_id": "start",
            # None of this is trusted. The last names this drawing of the form, which starts one run.
            "private_metadata": dump_json([offer.id, self.digest, secrets.token_urlsafe(16)]),
            "submit": plain(words("start.submit"), _LONGEST_BUTTON),
        }


def _update(view: Block) -> Body:
    return {"response_action": "update", "view": view}


def _errors(errors: Mapping[str, str]) -> Body:
    return {"response_action": "errors", "errors": errors}
