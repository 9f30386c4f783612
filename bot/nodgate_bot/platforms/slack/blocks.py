"""The blocks that cards and forms are made of, and Slack's rules for text.

All text here is `plain_text`, in which nothing that a requester wrote can come alive.
"""

import re
from html import escape
from typing import Any

from nodgate_bot.platforms.text import clip, split, utf16_length
from nodgate_engine.values import dump_json

Block = dict[str, Any]

LONGEST_TEXT = 3000
LONGEST_HEADER = 150
NO_LINKS = {"parse": "none", "unfurl_links": False, "unfurl_media": False}
"""Message arguments that stop Slack from linking, and fetching, a bare address."""

_BROADCAST = re.compile(r"@(?=here|channel|everyone|group)", re.IGNORECASE)
_NAME = re.compile(r"(?<!\w)@")


def plain(text: str, limit: int = LONGEST_TEXT) -> Block:
    """Slack refuses an empty text, so a dash stands in for one."""
    return {"type": "plain_text", "text": clip(text, limit, length) if text.strip() else "—", "emoji": False}


def header(text: str) -> Block:
    return {"type": "header", "text": plain(text, LONGEST_HEADER)}


def section(text: str) -> Block:
    """Without `expand`, Slack folds a long one behind "Show more"."""
    return {"type": "section", "text": plain(text), "expand": True}


def sections(text: str) -> list[Block]:
    """As many sections as the text needs."""
    return [section(part) for part in split(text, LONGEST_TEXT, length) if part.strip()]


def context(text: str) -> Block:
    return {"type": "context", "elements": [plain(text)]}


def console_link(label: str, url: str, *, prominent: bool = False) -> list[Block]:
    """A button, because Slack may fetch a link in text, and an update cannot tell it not to. Nothing without a URL."""
    if not url:
        return []
    element = {"type": "button", "action_id": "open", "text": plain(label, 75), "url": url}
    if prominent:
        element["style"] = "primary"
    return [{"type": "actions", "block_id": "console", "elements": [element]}]


def button(action_id: str, label: str, value: str, style: str | None = None) -> Block:
    element = {"type": "button", "action_id": action_id, "text": plain(label, 75), "value": value}
    if style:
        element["style"] = style
    return element


# Text


def inert(text: str) -> str:
    """For mrkdwn: no mention or hidden link can be born from this."""
    return _BROADCAST.sub("＠", escape(text, quote=False))


def inert_among_names(text: str) -> str:
    """For a message that asks Slack to turn a bare `@name` into a mention."""
    return _NAME.sub("＠", inert(text))


def notification_text(text: str) -> str:
    """For a message's top-level text. Addresses are broken too, as an update cannot turn unfurling off."""
    return inert(text).replace("://", ":/\u200b/")


def length(text: str) -> int:
    """As Slack may count it: in UTF-16 units, once `&`, `<` and `>` have grown into entities."""
    return utf16_length(text) + 4 * text.count("&") + 3 * (text.count("<") + text.count(">"))


def json_length(text: str) -> int:
    """What the text adds to a message's serialised blocks, which have a cap of their own."""
    return length(dump_json(text)) - 2
