"""The formats of messages that a workflow sends to WeCom.

WeCom reports errors inside a 200, limits a text in bytes, makes mentions live, and takes 20 messages a minute.
"""

import re
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from nodgate_bot.connectors import documents
from nodgate_bot.connectors.formats import JSON, Draft, Format, Payload
from nodgate_bot.connectors.urls import as_text
from nodgate_bot.markdown import Document
from nodgate_bot.platforms.text import split
from nodgate_bot.platforms.wecom import markdown
from nodgate_bot.platforms.wecom.client import BUSY, RATE_LIMIT_WAIT, RATE_LIMITED
from nodgate_bot.platforms.wecom.markdown import inert, inert_value
from nodgate_engine import passages, slots
from nodgate_engine.calls import Reply
from nodgate_engine.errors import StepError
from nodgate_engine.passages import Passage
from nodgate_engine.values import dump_json

_BYTE_LIMITS = {"text": 2048, "markdown": 4096, "markdown_v2": 4096}
_APP_BYTE_LIMIT = 2048
_MENTION_LISTS = ("mentioned_list", "mentioned_mobile_list")
_INLINE_MENTION = re.compile(r"<@([^<>]+)>")
_EVERYONE = {"all": "@all"}
_SEE_ABOVE = "↑"
_MOST_PARTS = 100


class _Content(NamedTuple):
    parts: list[str]
    shown: str
    passages: tuple[Passage, ...] = ()


class _WeCom(Format):
    is_chat = True

    def message(self, draft: Draft) -> Any:
        message = self.render_json(draft.body, draft.context, inert)
        if isinstance(message, dict) and str(message.get("msgtype")).startswith("markdown"):
            return self.render_json(draft.body, draft.context, inert_value)
        return message

    def drawn(self, draft: Draft, message: Any, limit: int) -> _Content | None:
        """The content of a Markdown message, with its documents formatted. None for any other."""
        kind = message.get("msgtype") if isinstance(message, dict) else None
        if kind not in ("markdown", "markdown_v2"):
            return None
        found = documents.passages_at(draft, [kind, "content"], partial(self.render_json, draft.body, draft.context))
        if not found:
            return None
        _content(message)
        stretches = documents.stretches(found, lambda value: markdown.without_tags(inert_value(value), kind))
        if any(isinstance(each, Document) for each in stretches):
            parts = markdown.parts_among(stretches, kind, limit, _MOST_PARTS + 1)
        else:
            parts = split("".join(map(str, stretches)), limit)
        return _Content(_checked(parts), passages.text_of(found), found)

    def error_code(self, body: Any) -> object:
        return body.get("errcode") if isinstance(body, dict) else None

    def interpret(self, reply: Reply) -> Reply:
        if reply.response is None or reply.verdict not in ("succeeded", "accepted"):
            return reply
        data = reply.response["data"]
        code = self.error_code(data)
        if not isinstance(code, int):
            return reply.model_copy(update={"verdict": "unknown", "problem": "WeCom's answer has no `errcode`"})
        if code == 0:
            return reply
        return Reply(
            verdict="not-applied" if code in BUSY or code == RATE_LIMITED else "refused",
            response=reply.response,
            problem=f"WeCom answered errcode {code}: {str(data.get('errmsg'))[:200]}",
            retry_after=RATE_LIMIT_WAIT if code == RATE_LIMITED else None,
        )


class WeComApp(_WeCom):
    """An app's own way to send, with a token that the workflow has fetched."""

    name = "wecom-app"

    def recognises(self, host: str, path: str) -> bool:
        return path.endswith(("/cgi-bin/message/send", "/cgi-bin/appchat/send"))

    def payload(self, draft: Draft) -> Payload:
        if draft.body is None:
            return Payload()
        message = self.message(draft)
        content = self.drawn(draft, message, _APP_BYTE_LIMIT)
        if content is None:
            return self.as_it_is(message)

        def saying(text: str) -> Any:
            kind = message["msgtype"]
            return message | {kind: message[kind] | {"content": text}}

        bodies = tuple(dump_json(saying(part)) for part in content.parts)
        return replace(self.as_it_is(saying(content.shown)), bodies=bodies, passages=content.passages)


class WeComWebhook(_WeCom):
    """A group's webhook. A long text goes as several messages."""

    name = "wecom-webhook"
    rate_limits = ((20, 60.0),)
    in_order = True
    empty_message_codes = (40008, 40058, 40063, 44004)
    dead_webhook_codes = (93000, 93004)

    def recognises(self, host: str, path: str) -> bool:
        return path.endswith("/cgi-bin/webhook/send")

    def announcement(self, *, with_link: bool) -> dict[str, Any]:
        content = "{{ text }}\n{{ label }}: {{ link }}" if with_link else "{{ text }}"
        return {"msgtype": "text", "text": {"content": content}}

    def payload(self, draft: Draft) -> Payload:
        message = self.message(draft)
        if slots.starts_with_slot(message):
            return Payload((message,), message, (message,), JSON)
        if not isinstance(message, dict) or not isinstance(message.get("msgtype"), str):
            raise StepError("ValidationError", "a WeCom message needs a body with `msgtype`, such as `text`")
        kind = message["msgtype"]
        found: tuple[Passage, ...] = ()
        if kind in _BYTE_LIMITS:
            escaped = _content(message)
            limit = _BYTE_LIMITS[kind]
            parts, text, found = self.drawn(draft, message, limit) or _Content(_checked(split(escaped, limit)), escaped)
            messages = [_saying(kind, part) for part in parts]
            inline = slots.found(_INLINE_MENTION, escaped)
        else:
            text = slots.json_text(message, indent=2)
            messages = [message]
            inline = []
        lists = _mention_lists(message)
        mentions = (*(name for names in lists.values() for name in names), *inline)
        if kind == "markdown_v2" and inline:  # in which they notify nobody
            names = [_EVERYONE.get(each, each) for each in inline]
            lists["mentioned_list"] = _names(lists.get("mentioned_list"), names)
        if lists:
            if kind != "text":  # the lists work in plain text alone, so a short one follows
                messages.append(_saying("text", _SEE_ABOVE))
            messages[-1]["text"] |= lists
        return Payload(tuple(map(dump_json, messages)), text, mentions, JSON, passages=found)


def _content(message: dict[str, Any]) -> str:
    section = message.get(message["msgtype"])
    content = section.get("content") if isinstance(section, dict) else None
    if not isinstance(content, str) or not content.strip():
        raise StepError("ValidationError", f"the WeCom message has no text in `{message['msgtype']}.content`")
    return content


def _checked(parts: list[str]) -> list[str]:
    parts = [part for part in parts if part.strip()]
    if len(parts) > _MOST_PARTS:
        raise StepError("LimitError", f"the text would take more than {_MOST_PARTS} WeCom messages; shorten it")
    return parts


def _saying(kind: str, content: str) -> dict[str, Any]:
    return {"msgtype": kind, kind: {"content": content}}


def _mention_lists(message: dict[str, Any]) -> dict[str, list[str]]:
    """WeCom ignores a list that stands beside the message's section, where published workflows put it."""
    holders = [each for each in (message.get(message["msgtype"]), message) if isinstance(each, dict)]
    lists = {key: _names(*(holder.get(key) for holder in holders)) for key in _MENTION_LISTS}
    return {key: names for key, names in lists.items() if names}


def _names(*values: Any) -> list[str]:
    """Each name once, from values that are a name or a list of names."""
    flat = (as_text(name) for value in values for name in (value if isinstance(value, list) else [value]))
    return list({(name, slots.spans_of(name)): name for name in flat if name}.values())
