"""Renders a message that a workflow's author wrote in Feishu's own form, so that no value in it can act."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from nodgate_bot.connectors.formats import Draft, Format, is_written_out
from nodgate_bot.connectors.urls import as_text
from nodgate_bot.platforms.feishu import markdown
from nodgate_bot.platforms.text import widened
from nodgate_engine import slots
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import render

_HOLDING_JSON = ("content", "card")
"""The app's API takes the message as JSON inside a string."""
_TAKING_MARKDOWN = ("markdown", "lark_md")
_LEADING_ELSEWHERE = ("a", "button", "interactive_container")
# A tag, a link or a link's definition. A `<` at the end could join whatever follows it.
_ACTS = re.compile(r"<(?=[/A-Za-z]|\s+(?i:at)\b|\s*\Z)|(?<=\])[(:]")
# These mark nothing, and an author may put them in a tag or a link, where an entity might not be read.
_ID_OR_URL = re.compile(r"[A-Za-z0-9]+(?:_[A-Za-z0-9]+)*|https?://[\w.-]+(?::\d+)?(?:/[\w./?#&=%+,-]*)?", re.ASCII)
_TAG = re.compile(r"<\s*([A-Za-z][^<>]*)")
_AT = re.compile(r"at\b", re.IGNORECASE)
_WHO = re.compile(r"""\b(?:user_id|open_id|ids?|email)\s*=\s*["']?([^"'\s]+)""", re.IGNORECASE)


def inert(text: str) -> str:
    """For anywhere but a card's Markdown. A `text` message has tags and links, and no escapes."""
    return widened(_ACTS, text)


def rendered(chat: Format, draft: Draft) -> Any:
    """The body as a JSON value. Raises StepError if a value would mention or link all the same."""
    if not isinstance(draft.body, dict):
        return _json(chat, draft, draft.body)
    inner = {
        key: _json(chat, draft, template)
        for key, template in draft.body.items()
        if key in _HOLDING_JSON and _gives_text(template, draft)
    }
    texts = {key: slots.json_text(value) for key, value in inner.items() if isinstance(value, dict)}
    message = _json(chat, draft, draft.body | dict.fromkeys(texts))
    return message | texts


def mentions(message: Any) -> tuple[str, ...]:
    found: list[str] = []
    for part in _parts(message):
        if isinstance(part, str):
            found += (who for tag in slots.found(_TAG, part) if _AT.match(tag) for who in slots.found(_WHO, tag))
        elif part.get("tag") == "at":
            found.append(as_text(part.get("user_id")))
    return tuple(found)


def _in_markdown(value: str) -> str:
    return value if _ID_OR_URL.fullmatch(value) else markdown.escape(value)


def _gives_text(template: Any, draft: Draft) -> bool:
    return is_written_out(template) or (isinstance(template, str) and type(render(template, draft.context)) is str)


def _json(chat: Format, draft: Draft, template: Any) -> Any:
    """A value that gives text is parsed before it is escaped, or JSON's own escapes would get past."""
    if _gives_text(template, draft) and not is_written_out(template):
        template = template.removeprefix("$")
    with_values = partial(chat.render_json, template, draft.context)
    message = _with_markdown_from(with_values(inert), with_values(_in_markdown))
    # A map that comes whole from a value needs no syntax, and two harmless halves can meet.
    if (acts := _count_acts(message)) and acts > _count_acts(with_values(lambda _: "x")):
        raise StepError("ValidationError", "a value would make a mention, a tag or a link; write that in the step")
    return message


def _with_markdown_from(message: Any, escaped: Any) -> Any:
    """Both are the same message. Only in a card's Markdown is an entity read."""
    if isinstance(message, list) and isinstance(escaped, list):
        return list(map(_with_markdown_from, message, escaped))
    if not (isinstance(message, dict) and isinstance(escaped, dict)):
        return message
    if message.get("tag") in _TAKING_MARKDOWN and "content" in message and "content" in escaped:
        return message | {"content": escaped["content"]}
    return {key: _with_markdown_from(part, escaped.get(key)) for key, part in message.items()}


def _count_acts(message: Any) -> int:
    acts = len(mentions(message))
    for part in _parts(message):
        if isinstance(part, str):
            acts += part.count("](") + len(slots.found(_TAG, part))
        else:
            acts += part.get("tag") in _LEADING_ELSEWHERE
    return acts


def _parts(part: Any, *, may_be_json: bool = False, is_top: bool = True) -> Iterator[str | dict[str, Any]]:
    """Every text and every map in a message."""
    if may_be_json and isinstance(part, str):
        with suppress(ValueError):
            part = slots.json_value(part)
    if isinstance(part, str | dict):
        yield part
    if isinstance(part, dict):
        for key, each in part.items():
            yield from _parts(each, may_be_json=is_top and key in _HOLDING_JSON, is_top=False)
    elif isinstance(part, list):
        for each in part:
            yield from _parts(each, is_top=False)
