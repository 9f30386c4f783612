"""Lays a card out in Block Kit: the decision, then the evidence, then the exact action.

All text is `plain_text`, in which nothing that a requester wrote can come alive. Below the layout are the blocks that
it is made of, and Slack's rules for text.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.slack.blocks import (
    LONGEST_HEADER,
    LONGEST_TEXT,
    Block,
    button,
    console_link,
    context,
    header,
    heading,
    json_length,
    length,
    notification_text,
    section,
)
from nodgate_bot.platforms.text import clip, visible
from nodgate_bot.words import Words
from nodgate_engine.cards import Action, Choice
from nodgate_engine.records import Inbox
from nodgate_engine.values import dump_json

Controls = Literal["buttons", "delayed", "none"]
"""`delayed` says that the buttons will come once the full text is in the thread."""

_MOST_BLOCKS = 47
# Slack's cap on all the blocks of a message is undocumented; this is safely under every report of it.
_LARGEST_MESSAGE = 9500
# Room for each text, and how many actions to show. The first pair with which the card fits is used.
_ALLOWANCES = ((LONGEST_TEXT, 8), (1500, 6), (700, 4), (300, 3), (100, 1))
_MOST_READ = 2 * LONGEST_TEXT  # more than any card shows
_MOST_LISTED = 15
_STYLES: dict[Choice, str] = {"approve": "primary", "reject": "danger"}
_DIVIDER: Block = {"type": "divider"}


class Drawing(NamedTuple):
    blocks: list[Block]
    cut: bool
    """Something was left out, so the full text must go in the card's thread."""


def draw(text: CardText, *, controls: Controls = "buttons") -> Drawing:
    for room, most_actions in _ALLOWANCES:
        layout = _Layout(text, room, most_actions)
        blocks = layout.blocks(controls)
        if len(blocks) <= _MOST_BLOCKS and length(dump_json(blocks)) <= _LARGEST_MESSAGE:
            break
    return Drawing(blocks, layout.cut)


def notification(text: CardText) -> str:
    """What a lock screen or a screen reader gets of a card."""
    return notification_text(clip(f"{text.label}: {text.title}", 1000, length))


def inbox(waiting: Inbox, words: Words, console_url: str, notice: str = "") -> list[Block]:
    """The list of what waits for someone, each request with a button that sends them its card."""
    blocks = [header(words("inbox.title"))]
    if notice:
        blocks.append(section(notice))
    for card in waiting.cards[:_MOST_LISTED]:
        text = CardText(card, words)
        summary = f"{clip(text.title, 150, json_length)}\n{clip(text.origin, 100, json_length)} · {text.deadline}"
        blocks.append(section(summary) | {"accessory": button("show", words("inbox.show"), card.request_id)})
    if not waiting.cards:
        blocks.append(section(words("inbox.empty")))
    if waiting.more or len(waiting.cards) > _MOST_LISTED:
        blocks.append(context(words("inbox.more")))
    return blocks + console_link(words("open"), console_url)


class _Layout:
    """One try at a card, with so much room for each text."""

    def __init__(self, text: CardText, room: int, most_actions: int) -> None:
        self._text = text
        self._card = text.card
        self._say = text.say
        self._room = room
        self._most_actions = most_actions
        self.cut = length(text.title) > LONGEST_HEADER

    def blocks(self, controls: Controls) -> list[Block]:
        text = self._text
        blocks = [header(text.title), context(clip(f"{text.label} · {text.origin}", 300))]
        if text.changes:
            blocks += [heading(self._say("changes")), section(self._fit("\n".join(text.changes)))]
        if text.evidence.strip():
            blocks.append(section(self._fit(text.evidence)))
        blocks += [_DIVIDER, heading(text.actions_heading), *self._actions(self._card.actions)]
        if self._card.on_decline:
            blocks += [heading(self._say("decline.instead")), *self._actions(self._card.on_decline)]
        if notes := self._notes():
            blocks.append(context(" ".join(notes)))
        if text.status:
            blocks += [_DIVIDER, section(clip("\n".join(text.status), max(self._room, 600), length))]
        return [*blocks, *self._controls(controls), self._footer()]

    def _actions(self, actions: Sequence[Action]) -> list[Block]:
        blocks = []
        for action in actions[: self._most_actions]:
            blocks.append(context(self._fit(self._text.heading(action))))
            if action.text.strip():
                blocks.append(section(self._fit(visible(action.text[:_MOST_READ]))))
            blocks.append(context(self._fit(visible(" · ".join(self._text.facts(action))))))
        left_out = len(actions) - self._most_actions
        if left_out > 0:
            self.cut = True
            blocks.append(context(self._say("actions.more", count=left_out)))
        return blocks or [context(self._say("actions.none"))]

    def _notes(self) -> list[str]:
        card = self._card
        notes: list[str] = []
        if any(action.slots for action in (*card.actions, *card.on_decline)):
            notes.append(self._say("slots"))
        if card.state == "pending" and card.actions and card.question.is_approval and not card.on_decline:
            notes.append(self._say("decline.nothing"))
        if self.cut:
            notes.append(self._say("cut.thread"))
        return notes

    def _controls(self, controls: Controls) -> list[Block]:
        card = self._card
        is_open = card.state == "pending"
        link = console_link(self._say("open"), card.link, prominent=is_open and not card.tokens)
        if controls == "delayed":
            return [section(self._say("cut.delayed")), *link]
        if controls == "buttons" and is_open:
            return [self._buttons() if card.tokens else section(self._text.announcement()), *link]
        return link

    def _buttons(self) -> Block:
        question = self._card.question
        tokens = self._card.tokens
        has_form = bool(question.fields) or not question.is_approval
        buttons = [
            button(choice, self._text.button(choice), token, _STYLES.get(choice))
            for choice, token in tokens.items()
            if choice != "respond" or has_form
        ]
        if question.editable:
            buttons.append(button("edit", self._say("edit"), tokens["respond"]))
        return {"type": "actions", "block_id": "decide", "elements": buttons}

    def _footer(self) -> Block:
        facts = [f"{self._say('fingerprint')} {self._text.short_fingerprint}", self._card.run_id]
        if self._card.state == "pending":
            facts.insert(0, self._text.deadline)
        return context(" · ".join(facts))

    def _fit(self, text: str) -> str:
        fitted = clip(text, self._room, length)
        if fitted != text:
            self.cut = True
        return fitted
from nodgate_bot.platforms.slack.blocks import NO_LINKS, inert, inert_among_names, sections  # noqa: E402, F401
