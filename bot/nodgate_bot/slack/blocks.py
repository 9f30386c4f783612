"""Block Kit's pieces. All text is `plain_text`, in which nothing that a requester wrote can come alive."""

from typing import Any

from nodgate_bot.chat.splitting import clip, split
from nodgate_bot.slack.text import length

Block = dict[str, Any]

LONGEST_TEXT = 3000
DIVIDER: Block = {"type": "divider"}


def plain(text: str, limit: int = LONGEST_TEXT) -> Block:
    return {"type": "plain_text", "text": clip(text, limit, length) if text.strip() else "—", "emoji": False}


def header(text: str) -> Block:
    return {"type": "header", "text": plain(text, 150)}


def section(text: str) -> Block:
    """Without `expand`, Slack folds a long one behind "Show more"."""
    return {"type": "section", "text": plain(text), "expand": True}


def sections(text: str) -> list[Block]:
    return [section(part) for part in split(text, LONGEST_TEXT, length) if part.strip()]


def context(text: str) -> Block:
    return {"type": "context", "elements": [plain(text)]}


def heading(own_words: str) -> Block:
    """Bold, which only the gateway's own words can be: a requester cannot imitate a heading."""
    return {"type": "section", "text": {"type": "mrkdwn", "text": f"*{own_words}*", "verbatim": True}}


def button(action_id: str, label: str, value: str, style: str | None = None) -> Block:
    element = {"type": "button", "action_id": action_id, "text": plain(label, 75), "value": value}
    return element | ({"style": style} if style else {})


def console_link(label: str, url: str, *, prominent: bool = False) -> list[Block]:
    """A button, because Slack may fetch a link in text, and an update cannot tell it not to."""
    element = {"type": "button", "action_id": "open", "text": plain(label, 75), "url": url}
    style = {"style": "primary"} if prominent else {}
    return [{"type": "actions", "block_id": "console", "elements": [element | style]}] if url else []
