"""Lays a card out in Block Kit: the decision, then the evidence, then the exact action."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any, Literal, NamedTuple

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.text import clip, split, visible
from nodgate_engine.cards import Action, Choice
from nodgate_engine.values import dump_json

# Slack's cap on all the blocks of a message is undocumented; this is safely under every report of it.
_LARGEST_MESSAGE = 9500

LONGEST_TEXT = 3000
# Room for each text, and how many actions to show. The first that fits is used.
_ALLOWANCES = ((LONGEST_TEXT, 8), (1500, 6), (700, 4), (300, 3), (100, 1))
_MOST_READ = 2 * LONGEST_TEXT  # more than any card shows
_STYLES: dict[Choice, str] = {"approve": "primary", "reject": "danger"}

Controls = Literal["buttons", "delayed", "none"]

_BROADCAST = re.compile(r"@(?=here|channel|everyone|group)", re.IGNORECASE)
_NAME = re.compile(r"(?<!\w)@")

NO_LINKS = {"parse": "none", "unfurl_links": False, "unfurl_media": False}
"""Message arguments that stop Slack from linking, and fetching, a bare address."""

Block = dict[str, Any]
_DIVIDER: Block = {"type": "divider"}


class Drawing(NamedTuple):
    blocks: list[Block]
    cut: bool


def draw(text: CardText, *, controls: Controls = "buttons") -> Drawing:
    for room, most_actions in _ALLOWANCES:
        layout = _Layout(text, room, most_actions)
        drawn = layout.blocks(controls)
        if len(drawn) < 48 and length(dump_json(drawn)) <= _LARGEST_MESSAGE:
            break
    return Drawing(drawn, layout.cut)


def notification(text: CardText) -> str:
    """What a lock screen or a screen reader gets."""
    return notification_text(clip(f"{text.label}: {text.title}", 1000, length))


class _Layout:
    def __init__(self, text: CardText, room: int, most_actions: int) -> None:
        self._text, self._card, self._say = text, text.card, text.say
        self._room = room
        self._most_actions = most_actions
        self.cut = length(text.title) > 150

    def blocks(self, controls: Controls) -> list[Block]:
        text, card, say = self._text, self._card, self._say
        drawn = [header(text.title), context(clip(f"{text.label} · {text.origin}", 300))]
        if text.changes:
            drawn += [heading(say("changes")), self._section("\n".join(text.changes))]
        if text.evidence.strip():
            drawn.append(self._section(text.evidence))
        drawn += [_DIVIDER, heading(text.actions_heading), *self._actions(card.actions)]
        if card.on_decline:
            drawn += [heading(say("decline.instead")), *self._actions(card.on_decline)]
        if notes := self._notes():
            drawn.append(context(" ".join(notes)))
        if status := text.status:
            drawn += [_DIVIDER, section(clip("\n".join(status), max(self._room, 600), length))]
        if controls == "delayed":
            drawn.append(section(say("cut.delayed")))
        elif controls == "buttons" and card.state == "pending":
            drawn.append(self._buttons() if card.tokens else section(text.announcement()))
        drawn += console_link(say("open"), card.link, prominent=card.state == "pending" and not card.tokens)
        deadline = [f"{say('expires')} {say.time(card.expires_at)}"] if card.state == "pending" else []
        footer = [*deadline, f"{say('fingerprint')} {text.short_fingerprint}", card.run_id]
        return [*drawn, context(" · ".join(footer))]

    def _notes(self) -> list[str]:
        card, keys = self._card, []
        if any(action.slots for action in (*card.actions, *card.on_decline)):
            keys.append("slots")
        if card.state == "pending" and card.actions and card.question.is_approval and not card.on_decline:
            keys.append("decline.nothing")
        return [self._say(key) for key in (*keys, *(["cut.thread"] if self.cut else []))]

    def _actions(self, actions: Sequence[Action]) -> list[Block]:
        drawn = []
        for action in actions[: self._most_actions]:
            drawn.append(context(self._fit(self._text.heading(action))))
            if action.text.strip():
                drawn.append(self._section(visible(action.text[:_MOST_READ])))
            drawn.append(context(self._fit(visible(" · ".join(self._text.facts(action))))))
        if (more := len(actions) - self._most_actions) > 0:
            self.cut = True
            drawn.append(context(self._say("actions.more", count=more)))
        return drawn or [context(self._say("actions.none"))]

    def _buttons(self) -> Block:
        card = self._card
        offered = [choice for choice in card.tokens if choice != "respond" or self._has_form()]
        elements = [button(each, self._text.button(each), card.tokens[each], _STYLES.get(each)) for each in offered]
        if card.question.editable:
            elements.append(button("edit", self._say("edit"), card.tokens["respond"]))
        return {"type": "actions", "block_id": "decide", "elements": elements}

    def _has_form(self) -> bool:
        return bool(self._card.question.fields) or not self._card.question.is_approval

    def _section(self, text: str) -> Block:
        return section(self._fit(text))

    def _fit(self, text: str) -> str:
        fitted = clip(text, self._room, length)
        self.cut |= fitted != text
        return fitted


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
    return len(escape(text, quote=False).encode("utf-16-le")) // 2


def json_length(text: str) -> int:
    """What the text adds to a message's serialised blocks, which have a cap of their own."""
    return length(dump_json(text)) - 2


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
