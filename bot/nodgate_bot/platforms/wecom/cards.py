"""Lays a card out as a WeCom template card, with the full text beside it when it does not fit."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.text import clip, split, utf8_length, visible
from nodgate_engine.cards import Card, Choice
from nodgate_engine.values import dump_json

# A `<` at the end could join whatever follows it.
_OPENS_A_TAG = re.compile(r"<(?=@|/?a\b|/?font\b|/?\Z)", re.IGNORECASE)
_MARKDOWN = re.compile(r"[*`\[\]]|^[ \t]*[#>]+", re.MULTILINE)
# A robot's Markdown may also have HTML, entities, escapes, italics and tables, each of which can hide characters.
_RICH_MARKDOWN = re.compile(r"[*`\[\]#<>~|\\]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_FULL_WIDTH = str.maketrans("*`[]#<>~|\\&_", "＊｀［］＃＜＞～｜＼＆＿")

_MOST_ROWS = 6
_QUOTE = 160
_MOST_BREAKS = 3
_ROOM_TO_CONTINUE = 48
_MOST_OPTIONS = 9
_NO_CHOICE = "none"
_QUESTION_KEY = "choice"
_STYLES: dict[Choice, int] = {"approve": 1, "reject": 3, "respond": 1}
_COLOURS = {"pending": 1, "approved": 3, "rejected": 2}


def inert(text: str) -> str:
    return _OPENS_A_TAG.sub("＜", text)


def inert_markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda match: match[0].translate(_FULL_WIDTH), inert(text))


def inert_rich_markdown(text: str) -> str:
    return _RICH_MARKDOWN.sub(lambda match: match[0].translate(_FULL_WIDTH), text)


def markdown_link(label: str, url: str) -> str:
    return f"[{label}]({quote(url, safe='%/:?&=@[]')})"


@dataclass(frozen=True)
class Medium:
    # Characters on a card.
    title: int
    subtitle: int
    prose: int
    row: int
    option: int
    # Messages.
    text_bytes: int
    most_parts: int
    inert: Callable[[str], str]
    link: Callable[[str, str], str]
    greys_buttons: bool


APP = Medium(
    title=36,
    subtitle=44,
    prose=160,
    row=30,
    option=16,
    text_bytes=2048,
    # A member is sent at most 30 messages a minute, and nobody reads more than this on a phone.
    most_parts=25,
    inert=inert,
    link="{}: {}".format,
    greys_buttons=True,
)
ROBOT = Medium(
    title=26,
    subtitle=30,
    prose=112,
    row=26,
    option=10,
    text_bytes=20480,
    most_parts=3,
    inert=inert_rich_markdown,
    link=markdown_link,
    greys_buttons=False,
)


class WeComCard:
    def __init__(self, text: CardText, medium: Medium = APP) -> None:
        self._medium = medium
        self._text, self._card, self._say = text, text.card, text.say
        self._prose = "\n".join([*text.changes, text.evidence]).strip()
        self._action = text.describe(self._card.actions)

    @cached_property
    def cut(self) -> bool:
        room = self._medium
        too_long = len(self._text.title) > room.title or len(self._prose) > room.prose or len(self._action) > _QUOTE
        # Blank lines would push the rest past what a card has room for.
        too_tall = max(self._action.count("\n"), self._prose.count("\n")) > _MOST_BREAKS
        return too_long or too_tall or bool(self._card.on_decline)

    @cached_property
    def full_text(self) -> list[str]:
        """The messages to send before the card."""
        if not self.cut:
            return []
        # Text past this is too long to send, and splitting it all would only hold others up.
        most = 2 * self._medium.most_parts * self._medium.text_bytes
        document = self._medium.inert(self._text.as_document())[:most]
        parts = split(document, self._medium.text_bytes - _ROOM_TO_CONTINUE)
        return parts if len(document) == most else [part for part in parts if part.strip()]

    def remaining_text(self, sent: int) -> list[str]:
        """Other messages may have come since the first parts, so the rest says whose it is."""
        parts = self.full_text[sent:]
        if sent and parts:
            parts[0] = f"{self._text.marked(self._say('cut.continued'))}\n{parts[0]}"
        return parts

    @cached_property
    def obstacle(self) -> str | None:
        """Why an open request cannot be decided on this card."""
        question = self._card.question
        if not self._card.tokens:
            return self._text.announcement()
        if len(self.full_text) > self._medium.most_parts:
            return self._say("cut.too-long")
        if not question.is_approval and (self._needs_typing or (question.fields and not self._picked_field)):
            return self._say("form.elsewhere")
        return None

    def summary(self, advice: str = "") -> str:
        """The card as one text message, for where a card cannot be sent or edited."""
        text, is_open = self._text, self._card.state == "pending"
        details = [self._prose, text.origin, self.obstacle or advice] if is_open else text.status[1:]
        # Each line has its own share, so that a long draft cannot crowd out what to do next.
        lines = [f"{text.label}: {text.title}", *details[-3:]]
        link = self._medium.link(self._say("open"), self._card.link) if self._card.link else ""
        share = (APP.text_bytes - utf8_length(link)) // 4 - 1
        clipped = [clip(self._medium.inert(line), share, utf8_length) for line in lines]
        return "\n".join(filter(None, [*clipped, link]))

    def template(self, notice: str = "", selected: str | None = None, closed_key: str = "closed") -> dict[str, Any]:
        """A notice takes the origin's line, never the evidence's room. `selected` keeps the drop-down as it was."""
        text, card, say = self._text, self._card, self._say
        is_open, room = card.state == "pending", self._medium
        notice = notice or (say("typing.needed") if is_open and self._needs_typing else "")
        # The top line has room for the decision alone, so what came of it gets a row.
        label, _, result = text.label.partition(" · ")
        rows = [(say("row.vote"), line) for line in text.votes[-2:]]
        others = [line for line in text.status[0 if is_open else 1 :] if line not in text.votes]
        rows += [(say("status"), line) for line in [result or " · ".join(others)] if line]
        rows += [(say("row.expires"), say.time(card.expires_at))] if is_open else []
        rows += [
            (say("row.fingerprint"), text.short_fingerprint),
            *([(say("full-text"), say("cut.above"))] if self.cut and is_open else []),
        ]
        drawn: dict[str, Any] = {
            "card_type": "button_interaction",
            "source": {"desc": clip(label, 20), "desc_color": _COLOURS.get(card.state, 0)},
            "main_title": {"title": clip(text.title, room.title), "desc": clip(notice or text.origin, room.subtitle)},
            "quote_area": {"type": 0, "title": text.actions_heading, "quote_text": clip(self._action, _QUOTE)},
            "horizontal_content_list": self._linked(
                [{"keyname": name, "value": clip(value, room.row)} for name, value in rows]
            ),
        }
        if card.link:
            drawn["card_action"] = {"type": 1, "url": card.link}
        if self._prose:
            drawn["sub_title_text"] = clip(self._prose, room.prose)
        if is_open and card.tokens:
            return drawn | self._controls(selected)
        label = say("ruling.switched-off") if is_open else text.state
        drawn["button_list"] = [{"text": clip(label, 10), "style": 4, "key": closed_key}]
        return drawn | ({"replace_text": label} if room.greys_buttons else {})

    def answer(self, option_id: str | None) -> dict[str, Any]:
        """What the drop-down's selection means."""
        options = {str(index): value for index, value in enumerate(self._options(self._picked_field))}
        return {self._picked_field: options[option_id]} if self._picked_field and option_id in options else {}

    def remedy(self, problems: Mapping[str, str]) -> str:
        """What to do about an answer that the form refused."""
        return "choose" if problems.keys() == {self._picked_field} else "elsewhere"

    def _linked(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The way to the console comes first if the card cannot approve. On a full card it shares the last row."""
        if not self._card.link:
            return rows
        link = {"type": 1, "url": self._card.link}
        if len(rows) == _MOST_ROWS:
            return [*rows[:-1], rows[-1] | link]
        row = {"keyname": self._say("row.link"), "value": self._say("open"), **link}
        return [row, *rows] if self._needs_typing or not self._card.tokens else [*rows, row]

    def _controls(self, selected: str | None) -> dict[str, Any]:
        card, name = self._card, self._picked_field
        choices: tuple[Choice, ...] = ("approve", "reject") if card.question.is_approval else ("respond",)
        labels = {
            choice: self._say("submit") if choice == "respond" else self._text.button(choice) for choice in choices
        }
        controls: dict[str, Any] = {
            "button_list": [
                {"text": clip(label, 10), "style": _STYLES[choice], "key": card.tokens[choice]}
                for choice, label in labels.items()
            ]
        }
        return controls | ({"button_selection": self._drop_down(name, selected)} if name else {})

    def _drop_down(self, name: str, selected: str | None) -> dict[str, Any]:
        field, values = self._card.question.fields[name], self._options(name)
        options = {str(index): self._label(value) for index, value in enumerate(values)}
        # Something is always selected, and it must be what the run gets if the person leaves it alone.
        if "default" in field and field["default"] in values:
            untouched = str(values.index(field["default"]))
        else:
            untouched, options = _NO_CHOICE, {_NO_CHOICE: self._say("no-choice")} | options
        return {
            "question_key": _QUESTION_KEY,
            "title": clip(visible(str(field.get("title") or name)), 13),
            "selected_id": selected if selected in options else untouched,
            "option_list": [{"id": key, "text": label} for key, label in options.items()],
        }

    @cached_property
    def _needed(self) -> set[str]:
        fields = self._card.question.fields
        has_default = {name for name, field in fields.items() if isinstance(field, dict) and "default" in field}
        return set(self._card.question.form.get("required", ())) - has_default - {"approved"}

    @property
    def _needs_typing(self) -> bool:
        return bool(self._needed - {self._picked_field})

    @cached_property
    def _picked_field(self) -> str | None:
        """A card has room for one drop-down, and for nothing typed."""
        pickable = [name for name in self._card.question.fields if self._is_pickable(name)]
        return min(pickable, key=lambda name: name not in self._needed, default=None)

    def _is_pickable(self, name: str) -> bool:
        labels = [self._label(value) for value in self._options(name)]
        return 0 < len(labels) <= _MOST_OPTIONS and len(set(labels)) == len(labels)

    def _options(self, name: str | None) -> list[Any]:
        field = self._card.question.fields.get(name or "")
        if not isinstance(field, dict):
            return []
        return list(field.get("enum", [True, False] if field.get("type") == "boolean" else []))

    def _label(self, value: Any) -> str:
        if isinstance(value, bool):
            return self._say("yes" if value else "no")
        return clip(visible(value if isinstance(value, str) and value else dump_json(value)), self._medium.option)


def lasting(card: Card) -> Card:
    """A closed card in words that stay true, as this reply may land after the card's last edit."""
    if card.state == "pending":  # past its time, though the timer has not fired yet
        return card.model_copy(update={"state": "expired"})
    return card if card.settled else card.model_copy(update={"progress": None})
