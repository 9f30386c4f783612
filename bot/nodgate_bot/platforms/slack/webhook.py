"""The formats of messages that a workflow sends to Slack: to a webhook, to the Web API, or as the configured app."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote_plus, urlencode

from nodgate_bot.connectors import documents, urls
from nodgate_bot.connectors.escaping import Arguments, Escape, join_form
from nodgate_bot.connectors.formats import JSON, Draft, Format, Payload, is_written_out
from nodgate_bot.markdown import Document
from nodgate_bot.platforms.slack import markdown
from nodgate_bot.platforms.slack.blocks import LONGEST_TEXT, NO_LINKS, Block, inert, inert_among_names, length
from nodgate_bot.platforms.slack.client import is_refusal
from nodgate_bot.platforms.text import split
from nodgate_engine import passages, slots
from nodgate_engine.calls import Reply, Verdict
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import Piece, render, render_with
from nodgate_engine.passages import Passage
from nodgate_engine.values import dump_json, parse_json

_WEBHOOK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
# The methods that put text before people. They are known by name, as a proxy may stand in front of Slack.
_METHODS = (
    "chat.postMessage chat.postEphemeral chat.scheduleMessage chat.meMessage chat.update chat.unfurl"
    " chat.startStream chat.appendStream chat.stopStream files.upload files.completeUploadExternal"
    " views.open views.push views.update views.publish"
)
_METHOD_PATHS = tuple(f"/{method.lower()}" for method in _METHODS.split())
_BUSY = ("ratelimited", "rate_limited", "service_unavailable", "request_timeout")
_MENTION = re.compile(r"<([@!][^<>|]+)")
_MENTION_BLOCKS = {"user": ("@", "user_id"), "usergroup": ("!subteam^", "usergroup_id"), "broadcast": ("!", "range")}
_FORM = "application/x-www-form-urlencoded"
_FORM_OPENING = re.compile(r"\s*\w+=")
# Slack takes these as JSON even inside a text.
_HOLDING_JSON = ("blocks", "attachments", "view", "unfurls", "payload")
_LINKS_NAMES = re.compile(r"link_names|parse\W+full|verbatim\W+false")
_TAKES_MARKDOWN = re.compile(r"markdown_text|type\W+markdown\b")
_POSTING_PATHS = ("/chat.postmessage", "/chat.postephemeral")
"""Where one text may go as several messages."""
_REFUSALS_OF_BLOCKS = ("invalid_blocks", "invalid_attachments", "invalid_payload", "msg_blocks_too_long")
_MOST_PARTS = 100
_NOTHING = Passage(text="", origin="author")


class _Drawn(NamedTuple):
    """A step's message, once any document in its text has become blocks."""

    sent: list[Any]
    shown: Any
    passages: tuple[Passage, ...] = ()


class _Slack(Format):
    is_chat = True

    def drawn(self, draft: Draft, message: Any) -> _Drawn:
        """A message whose author has laid it out in blocks, or has turned formatting off, is left as it is."""
        is_text = isinstance(message, dict) and isinstance(message.get("text"), str)
        if not is_text or message.keys() & {"blocks", "markdown_text"} or message.get("mrkdwn") is False:
            return _Drawn([message], message)
        found = documents.passages_at(draft, ["text"], lambda escape: self._rendered(draft.body, draft.context, escape))
        if not found:
            return _Drawn([message], message)
        # Even if it has no text of its author's, so that a card knows it for a message in Slack's own syntax.
        found = tuple(map(_as_native, found if found[-1].origin == "author" else (*found, _NOTHING)))
        shown = message | {"text": passages.text_of(found)}
        links_names = _links_names(message)
        escape = self.escape(draft, links_names=links_names)
        stretches = documents.stretches(found, escape)
        if not any(isinstance(each, Document) for each in stretches):
            return _Drawn([message], shown, found)
        parts = markdown.joined(part for each in stretches for part in _parts(each, links_names=links_names))
        if len(parts) > _MOST_PARTS:
            raise StepError("LimitError", f"the text would take more than {_MOST_PARTS} Slack messages; shorten it")
        every_part = {key: value for key, value in message.items() if key != "attachments"}
        sent = [every_part | {"text": _whole_text(part, escape), "blocks": part} for part in parts]
        sent[-1] = message | sent[-1]
        return _Drawn(sent, shown, found)

    def simpler(self, body: str, reply: Reply) -> str | None:
        data = reply.response["data"] if reply.response else None
        if (data.get("error") if isinstance(data, dict) else data) not in _REFUSALS_OF_BLOCKS:
            return None
        # An author's own blocks may be malformed in any way. Those are left to fail.
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            message = parse_json(body)
            simple = markdown.as_plain_text(message["blocks"])
            if simple != message["blocks"]:
                return dump_json(message | {"blocks": simple})
        return None

    def message(self, draft: Draft) -> Any:
        """The body as a JSON value, with every value in it made inert."""
        message = self._rendered(draft.body, draft.context, self.escape(draft))
        if _links_names(message):
            message = self._rendered(draft.body, draft.context, self.escape(draft, links_names=True))
        # A map that comes whole from a value can mention someone without any syntax that could be escaped.
        if mentions := _mentions(message):
            without_values = self._rendered(draft.body, draft.context, lambda _: "x")
            if len(mentions) > len(_mentions(without_values)):
                raise StepError("ValidationError", "a value holds a block that mentions someone; write it in the step")
        return message

    @staticmethod
    def escape(draft: Draft, *, links_names: bool = False) -> Escape:
        """A bare `@name` is live too if the step asks Slack to link names, and a link is if it asks for Markdown."""
        written = dump_json(draft.params)
        escape = inert_among_names if links_names or _LINKS_NAMES.search(written) else inert
        if _TAKES_MARKDOWN.search(written):
            return lambda value: escape(value).replace("[", "［").replace("]", "］")
        return escape

    def form(self, draft: Draft) -> Payload | None:
        """None unless the body is a form."""
        typed = _typed_text(draft.body, draft.context)
        text = draft.body if is_written_out(draft.body) else typed
        if not text:
            return None
        is_form = _FORM in draft.content_type if draft.content_type else _FORM_OPENING.match(text)
        if not is_form:
            return None
        arguments = Arguments(self.escape(draft), _HOLDING_JSON)
        if typed is None:
            sent = render_with(text, draft.context, lambda pieces: join_form(arguments.many(pieces)))
        elif slots.is_slot(typed):
            sent = typed
        else:
            sent = join_form(arguments.of_url([Piece(f"?{typed}", "value")])).removeprefix("?")
        return Payload((sent,), sent, _mentions_in_arguments(sent), _FORM)

    def _rendered(self, body: Any, context: Mapping[str, Any], escape: Escape) -> Any:
        if not isinstance(body, dict):
            return self._json(body, context, escape)
        message = {}
        for key, value in body.items():
            if key in (*_HOLDING_JSON, "blockkit") and isinstance(value, str):
                message[key] = self._json(value, context, escape)
            else:  # in a list, so that a text is not taken for a body that is written out
                message[key] = self.render([value], JSON, context, escape)[0]
        return message

    def _json(self, template: Any, context: Mapping[str, Any], escape: Escape) -> Any:
        """Text is parsed before it is escaped, or JSON's own escapes would get past."""
        gives_text = _typed_text(template, context) is not None
        return self.render_json(template.removeprefix("$") if gives_text else template, context, escape)


class SlackWebhook(_Slack):
    """An incoming webhook."""

    name = "slack-webhook"
    step_kind = "slack"
    announces_by_default = True  # many other chat products take the same body
    empty_message_codes = ("no_text", "invalid_payload")
    dead_webhook_codes = (
        "invalid_token",
        "no_service",
        "channel_not_found",
        "channel_is_archived",
        "action_prohibited",
    )

    def recognises(self, host: str, path: str) -> bool:
        return host in _WEBHOOK_HOSTS

    def error_code(self, body: Any) -> object:
        return body

    def announcement(self, *, with_link: bool) -> dict[str, Any]:
        return {"text": "{{ text }}\n<{{ link }}|{{ label }}>" if with_link else "{{ text }}"}

    def payload(self, draft: Draft) -> Payload:
        if form := self.form(draft):
            return form
        message = self.message(draft)
        parts, shown, found = self.drawn(draft, message)
        sent = (slots.json_text(NO_LINKS | _verbatim(each) if isinstance(each, dict) else each) for each in parts)
        only_text = isinstance(shown, dict) and shown.keys() == {"text"} and isinstance(shown["text"], str)
        text = shown["text"] if only_text else slots.json_text(shown, indent=2)
        return Payload(tuple(sent), text, _mentions(message), JSON, passages=found)


class SlackApi(_Slack):
    """`chat.postMessage` and its kin, which take JSON, a form or a query, and answer 200 to a failure."""

    name = "slack-api"

    def recognises(self, host: str, path: str) -> bool:
        return path.endswith(_METHOD_PATHS)

    def payload(self, draft: Draft) -> Payload:
        arguments = Arguments(self.escape(draft), _HOLDING_JSON)
        path = urls.step_path(draft.base, draft.params, draft.context, arguments)
        no_links = NO_LINKS if "/chat." in unquote_plus(f"{draft.base}{path}").lower() else {}
        posts = urls.host_and_path(draft.base, path)[1].endswith(_POSTING_PATHS)
        payload = Payload()
        if draft.body is not None:
            payload = self.form(draft) or self._in_json(draft, no_links, posts=posts)
        if payload.content_type != JSON:
            given = f"{path}&{payload.text}"
            unset = {name: str(value).lower() for name, value in no_links.items() if f"{name}=" not in given}
            payload = replace(payload, own_query=urlencode(unset))
        return replace(payload, path=path, mentions=payload.mentions + _mentions_in_arguments(path))

    def _in_json(self, draft: Draft, no_links: dict[str, Any], *, posts: bool) -> Payload:
        body = draft.body
        if is_written_out(body) and "multipart" in draft.content_type:
            shown = message = self.render(body, draft.content_type, draft.context, self.escape(draft))
        else:
            message = self.message(draft)
            shown = self.render(body, JSON, draft.context, self.escape(draft)) if is_written_out(body) else message
        if not isinstance(message, dict):
            return replace(self.as_it_is(shown), mentions=_mentions(message))
        drawn = self.drawn(draft, message) if posts else _Drawn([message], message)
        payload = self.as_it_is(drawn.shown if drawn.passages else shown)
        bodies = tuple(slots.json_text(no_links | _verbatim(each)) for each in drawn.sent)
        return replace(payload, bodies=bodies, mentions=_mentions(message), passages=drawn.passages)

    def interpret(self, reply: Reply) -> Reply:
        if not reply.response or reply.verdict != "succeeded":
            return reply
        data = reply.response["data"]
        if not isinstance(data, dict):
            data = {}
        if data.get("ok") is True:
            return reply
        code = str(data.get("error", ""))
        problem = f"Slack answered {code[:100] or 'without `ok`'}"
        return reply.model_copy(update={"verdict": _verdict_of(code), "problem": problem})


class SlackApp(SlackApi):
    """The step types that are made for Slack's API, such as `slack2.sendMessage`."""

    name = "slack-app"
    step_kind = "slack_api"
    app_of = "slack"

    def recognises(self, host: str, path: str) -> bool:
        return False

    def payload(self, draft: Draft) -> Payload:
        message = self.message(draft)
        if "blockkit" in message:
            written = message.pop("blockkit")
            if slots.starts_with_slot(written):
                written = {"blocks": written}
            if not isinstance(written, dict) or "blocks" not in written:
                raise StepError("ValidationError", "`text` must be JSON that has `blocks`")
            message = written | message
        parts, shown, found = self.drawn(draft, message)
        sent = tuple(slots.json_text(_verbatim(each) | NO_LINKS) for each in parts)
        text = slots.json_text(shown, indent=2)
        if shown.keys() == {"channel", "text"}:
            text = slots.joined([urls.as_text(shown["channel"]), ": ", urls.as_text(shown["text"])])
        return Payload(sent, text, _mentions(message), f"{JSON}; charset=utf-8", passages=found)


def _links_names(message: Any) -> bool:
    return isinstance(message, dict) and bool(message.get("link_names") or message.get("parse") == "full")


def _as_native(passage: Passage) -> Passage:
    return Passage(text=passage.text, origin="native") if passage.origin == "author" else passage


def _parts(stretch: str | Document, *, links_names: bool) -> list[list[Block]]:
    if isinstance(stretch, Document):
        return markdown.messages(stretch, numbered=False, most=_MOST_PARTS + 1)
    texts = (text for text in split(stretch.strip(), LONGEST_TEXT, length) if text.strip())
    mrkdwn = ({"type": "mrkdwn", "text": text, "verbatim": not links_names} for text in texts)
    return [[{"type": "section", "text": each, "expand": True}] for each in mrkdwn]


def _whole_text(blocks: list[Block], escape: Escape) -> str:
    """For notifications, and for the other chat products that take this body and know no blocks."""
    texts = (each["text"]["text"] if each["type"] == "section" else escape(markdown.words([each])) for each in blocks)
    return "\n\n".join(filter(None, texts)) or "—"


def _verdict_of(error_code: str) -> Verdict:
    if error_code in _BUSY:
        return "not-applied"
    return "refused" if is_refusal(error_code) else "unknown"


def _typed_text(template: Any, context: Mapping[str, Any]) -> str | None:
    """What a whole `${{ }}` gives, if that is text."""
    value = render(template, context) if isinstance(template, str) and not is_written_out(template) else None
    return value if isinstance(value, str) else None


def _verbatim(part: Any) -> Any:
    """Inside blocks, Slack links a bare address or name unless each text says not to."""
    if isinstance(part, list):
        return [_verbatim(item) for item in part]
    if not isinstance(part, dict):
        return part
    default = {"verbatim": True} if part.get("type") == "mrkdwn" else {}
    return default | {key: _verbatim(item) for key, item in part.items()}


def _mentions(message: Any) -> tuple[str, ...]:
    return tuple(_each_mention(message))


def _each_mention(part: Any, key: str = "") -> Iterator[str]:
    if isinstance(part, str) and key in _HOLDING_JSON:
        with suppress(ValueError):
            part = slots.json_value(part)
    if isinstance(part, str):
        yield from slots.found(_MENTION, part)
    elif isinstance(part, list):
        for item in part:
            yield from _each_mention(item)
    elif isinstance(part, dict):
        kind = str(part.get("type"))
        if kind in _MENTION_BLOCKS:
            prefix, id_key = _MENTION_BLOCKS[kind]
            yield slots.joined([prefix, urls.as_text(part.get(id_key))])
        for name, item in part.items():
            yield from _each_mention(item, name)


def _mentions_in_arguments(encoded: str) -> tuple[str, ...]:
    return _mentions(slots.changed(encoded, unquote_plus))
