"""Slack's text rules."""

import re
from html import escape

_BROADCAST = re.compile(r"@(?=here|channel|everyone|group)", re.IGNORECASE)


def inert(text: str) -> str:
    """For mrkdwn: no mention or hidden link can be born from this."""
    return _BROADCAST.sub("＠", escape(text, quote=False))


def length(text: str) -> int:
    """As Slack may count it: in UTF-16 units, once `&`, `<` and `>` have grown into entities."""
    return len(escape(text, quote=False).encode("utf-16-le")) // 2
