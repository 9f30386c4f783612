"""Slack's text rules."""

import re
from html import escape

from nodgate_engine.values import dump_json

_BROADCAST = re.compile(r"@(?=here|channel|everyone|group)", re.IGNORECASE)
_NAME = re.compile(r"(?<!\w)@")

NO_LINKS = {"parse": "none", "unfurl_links": False, "unfurl_media": False}
"""Message arguments that stop Slack from linking, and fetching, a bare address."""


def inert(text: str) -> str:
    """For mrkdwn: no mention or hidden link can be born from this."""
    return _BROADCAST.sub("＠", escape(text, quote=False))


def inert_among_names(text: str) -> str:
    """For a message that asks Slack to turn a bare `@name` into a mention."""
    return _NAME.sub("＠", inert(text))


def preview(text: str) -> str:
    """For a message's top-level text. Addresses are broken too, as an update cannot turn unfurling off."""
    return inert(text).replace("://", ":/\u200b/")


def length(text: str) -> int:
    """As Slack may count it: in UTF-16 units, once `&`, `<` and `>` have grown into entities."""
    return len(escape(text, quote=False).encode("utf-16-le")) // 2


def json_length(text: str) -> int:
    """What the text adds to a message's serialised blocks, which have a cap of their own."""
    return length(dump_json(text)) - 2
