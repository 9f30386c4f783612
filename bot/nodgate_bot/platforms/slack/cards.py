"""Lays a card out in Block Kit: the decision, then the evidence, then the exact action."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.slack import blocks
from nodgate_bot.platforms.slack.blocks import Block, length, preview
from nodgate_bot.platforms.text import clip, visible
from nodgate_engine.cards import Action, Choice
from nodgate_engine.values import dump_json

# Slack's cap on all the blocks of a message is undocumented; this is safely under every report of it.
_LARGEST_MESSAGE = 9500
# Room for each text, and how many actions to show. The first that fits is used.
_ALLOWANCES = ((blocks.LONGEST_TEXT, 8), (1500, 6), (700, 4), (300, 3), (100, 1))
_MOST_READ = 2 * blocks.LONGEST_TEXT  # more than any card shows
_STYLES: dict[Choice, str] = {"approve": "primary", "reject": "danger"}

Controls = Literal["buttons", "delayed", "none"]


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
    return preview(clip(f"{text.label}: {text.title}", 1000, length))


class _Layout:
    def __init__(self, text: CardText, room: int, most_actions: int) -> None:
        self._text, self._card, self._say = text, text.card, text.say
        self._room = room
        self._most_actions = most_actions
        self.cut = length(text.title) > 150

    def blocks(self, controls: Controls) -> list[Block]:
        text, card, say = self._text, self._card, self._say
        drawn = [blocks.header(text.title), blocks.context(clip(f"{text.label} · {text.origin}", 300))]
        if text.changes:
            drawn += [blocks.heading(say("changes")), self._section("\n".join(text.changes))]
        if text.evidence.strip():
            drawn.append(self._section(text.evidence))
        drawn += [blocks.DIVIDER, blocks.heading(text.actions_heading), *self._actions(card.actions)]
        if card.on_decline:
            drawn += [blocks.heading(say("decline.instead")), *self._actions(card.on_decline)]
        if notes := self._notes():
            drawn.append(blocks.context(" ".join(notes)))
        if status := text.status:
            drawn += [blocks.DIVIDER, blocks.section(clip("\n".join(status), max(self._room, 600), length))]
        if controls == "delayed":
            drawn.append(blocks.section(say("cut.delayed")))
        elif controls == "buttons" and card.state == "pending":
            drawn.append(self._buttons() if card.tokens else blocks.section(text.announcement()))
        drawn += blocks.console_link(say("open"), card.link, prominent=card.state == "pending" and not card.tokens)
        deadline = [f"{say('expires')} {say.time(card.expires_at)}"] if card.state == "pending" else []
        footer = [*deadline, f"{say('fingerprint')} {text.short_fingerprint}", card.run_id]
        return [*drawn, blocks.context(" · ".join(footer))]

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
            drawn.append(blocks.context(self._fit(self._text.heading(action))))
            if action.text.strip():
                drawn.append(self._section(visible(action.text[:_MOST_READ])))
            drawn.append(blocks.context(self._fit(visible(" · ".join(self._text.facts(action))))))
        if (more := len(actions) - self._most_actions) > 0:
            self.cut = True
            drawn.append(blocks.context(self._say("actions.more", count=more)))
        return drawn or [blocks.context(self._say("actions.none"))]

    def _buttons(self) -> Block:
        card = self._card
        offered = [choice for choice in card.tokens if choice != "respond" or self._has_form()]
        elements = [
            blocks.button(each, self._text.button(each), card.tokens[each], _STYLES.get(each)) for each in offered
        ]
        if card.question.editable:
            elements.append(blocks.button("edit", self._say("edit"), card.tokens["respond"]))
        return {"type": "actions", "block_id": "decide", "elements": elements}

    def _has_form(self) -> bool:
        return bool(self._card.question.fields) or not self._card.question.is_approval

    def _section(self, text: str) -> Block:
        return blocks.section(self._fit(text))

    def _fit(self, text: str) -> str:
        fitted = clip(text, self._room, length)
        self.cut |= fitted != text
        return fitted
