"""Lays a card out as a WeCom template card, with the full text before it when it does not fit.

WeCom has no escapes, so untrusted text is made inert by turning each live character into its full-width twin.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import quote

from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.forms import ABSENT, Field, Picker, answer_fields
from nodgate_bot.platforms.text import clip, split, utf8_length, visible
from nodgate_engine.cards import Card, Choice
from nodgate_engine.values import dump_json

_MOST_ROWS = 6
_LONGEST_QUOTE = 160
_LONGEST_BUTTON = 10
_MOST_BREAKS = 3
_ROOM_TO_CONTINUE = 48
_STYLES: dict[Choice, int] = {"approve": 1, "reject": 3, "respond": 1}
_GREY = 4
_COLOURS = {"pending": 1, "approved": 3, "rejected": 2}

_MOST_OPTIONS = 9
_NO_CHOICE = "none"
_UNNUMBERED_QUESTION = "choice"

# A `<` at the end could join whatever follows it.
_OPENS_A_TAG = re.compile(r"<(?=@|/?a\b|/?font\b|/?\Z)", re.IGNORECASE)
_MARKDOWN = re.compile(r"[*`\[\]]|^[ \t]*[#>]+", re.MULTILINE)
# A robot's Markdown may also have HTML, entities, escapes, italics and tables, each of which can hide characters.
_RICH_MARKDOWN = re.compile(r"[*`\[\]#<>~|\\]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_FULL_WIDTH = str.maketrans("*`[]#<>~|\\&_", "＊｀［］＃＜＞～｜＼＆＿")


def inert(text: str) -> str:
    """For a text message, which can mention and link."""
    return _OPENS_A_TAG.sub("＜", text)


def inert_markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda match: match[0].translate(_FULL_WIDTH), inert(text))


def _inert_rich_markdown(text: str) -> str:
    return _RICH_MARKDOWN.sub(lambda match: match[0].translate(_FULL_WIDTH), text)


def _markdown_link(label: str, url: str) -> str:
    return f"[{label}]({quote(url, safe='%/:?&=@[]')})"


@dataclass(frozen=True)
class Medium:
    """How the app and the robot differ in what a card or a message can hold."""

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
    inert=_inert_rich_markdown,
    link=_markdown_link,
    greys_buttons=False,
)


class Selection(NamedTuple):
    """What a tap reports of its card's drop-down."""

    question_key: str
    option_id: str


class WeComCard:
    def __init__(self, text: CardText, medium: Medium = APP) -> None:
        self._text = text
        self._card = text.card
        self._say = text.say
        self._medium = medium
        self._is_open = text.card.state == "pending"
        self._prose = "\n".join([*text.changes, text.evidence]).strip()

    @cached_property
    def cut(self) -> bool:
        """The card cannot show everything, so `full_text` must go before it."""
        too_long = (
            len(self._text.title) > self._medium.title
            or len(self._prose) > self._medium.prose
            or len(self._action) > _LONGEST_QUOTE
        )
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
        if len(document) == most:  # blank parts count too, or a text that was cut here could seem to fit
            return parts
        return [part for part in parts if part.strip()]

    def remaining_text(self, sent: int) -> list[str]:
        """Other messages may have come since the first parts, so the rest says whose it is."""
        parts = self.full_text[sent:]
        if sent and parts:
            parts[0] = f"{self._text.marked(self._say('cut.continued'))}\n{parts[0]}"
        return parts

    @cached_property
    def obstacle(self) -> str | None:
        """Why an open request cannot be decided on this card."""
        if not self._card.tokens:
            return self._text.announcement()
        if len(self.full_text) > self._medium.most_parts:
            return self._say("cut.too-long")
        # An approval that cannot be given here can still be rejected here.
        cannot_be_filled_in = self._needs_typing or (self._fields and not self.drop_down)
        if cannot_be_filled_in and not self._card.question.is_approval:
            return self._say("form.elsewhere")
        return None

    def summary(self, advice: str = "") -> str:
        """The card as one text message, for where a card cannot be sent or edited."""
        text = self._text
        details = [self._prose, text.origin, self.obstacle or advice] if self._is_open else text.status[1:]
        lines = [f"{text.label}: {text.title}", *details[-3:]]
        link = self._medium.link(self._say("open"), self._card.link) if self._card.link else ""
        # Each line has its own share, so that a long draft cannot crowd out what to do next.
        share = (APP.text_bytes - utf8_length(link)) // 4 - 1
        clipped = [clip(self._medium.inert(line), share, utf8_length) for line in lines]
        return "\n".join(filter(None, [*clipped, link]))

    def template(
        self, notice: str = "", answer: Mapping[str, Any] | None = None, closed_key: str = "closed"
    ) -> dict[str, Any]:
        """The card itself.

        A notice takes the origin's line, never the evidence's room. `answer` keeps the drop-down as someone left it.
        `closed_key` is what a tap reports once there is nothing to decide.
        """
        text = self._text
        room = self._medium
        if not notice and self._is_open and self._needs_typing:
            notice = self._say("typing.needed")
        # The top line has room for the decision alone, so what came of it gets a row.
        decision, _, result = text.label.partition(" · ")
        template: dict[str, Any] = {
            "card_type": "button_interaction",
            "source": {"desc": clip(decision, 20), "desc_color": _COLOURS.get(self._card.state, 0)},
            "main_title": {"title": clip(text.title, room.title), "desc": clip(notice or text.origin, room.subtitle)},
            "quote_area": {"type": 0, "title": text.actions_heading, "quote_text": clip(self._action, _LONGEST_QUOTE)},
            "horizontal_content_list": self._with_link(self._rows(result)),
        }
        if self._card.link:
            template["card_action"] = {"type": 1, "url": self._card.link}
        if self._prose:
            template["sub_title_text"] = clip(self._prose, room.prose)
        if self._is_open and self._card.tokens:
            return template | self._controls(answer or {})
        return template | self._dead_button(closed_key)

    @cached_property
    def drop_down(self) -> Field | None:
        """A card has room for one drop-down, and for nothing typed.

        A field that must be answered gets it first, and one that offers no choice last.
        """
        pickable = [field for field in self._fields if self._fits_a_drop_down(field)]
        return min(
            pickable, key=lambda field: (not _must_be_answered(field), len(field.shape.choices) == 1), default=None
        )

    def answer(self, selection: Selection) -> dict[str, Any]:
        """What a selection means. Empty if it names no option."""
        if selection.question_key == _UNNUMBERED_QUESTION:
            return self._answer_to_unnumbered(selection.option_id)
        for field in self._fields:
            if self._question_key(field) == selection.question_key and field.shape.kind == "choice":
                picker = Picker(field, self._say)
                if selection.option_id in picker.labels:
                    return {field.name: picker.read([selection.option_id])}
        return {}

    @cached_property
    def _action(self) -> str:
        return self._text.describe(self._card.actions)

    def _rows(self, result: str) -> list[dict[str, Any]]:
        text = self._text
        say = self._say
        votes = text.votes
        rows = [(say("row.vote"), vote) for vote in votes[-2:]]
        facts = text.status if self._is_open else text.status[1:]
        status = result or " · ".join(fact for fact in facts if fact not in votes)
        if status:
            rows.append((say("status"), status))
        if self._is_open:
            rows.append((say("row.expires"), say.time(self._card.expires_at)))
        rows.append((say("row.fingerprint"), text.short_fingerprint))
        if self._is_open and self.cut:
            rows.append((say("full-text"), say("cut.above")))
        return [{"keyname": name, "value": clip(value, self._medium.row)} for name, value in rows]

    def _with_link(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The way to the console comes first if the card cannot approve. On a full card it shares the last row."""
        if not self._card.link:
            return rows
        link = {"type": 1, "url": self._card.link}
        if len(rows) == _MOST_ROWS:
            return [*rows[:-1], rows[-1] | link]
        row = {"keyname": self._say("row.link"), "value": self._say("open"), **link}
        return [row, *rows] if self._needs_typing or not self._card.tokens else [*rows, row]

    def _controls(self, answer: Mapping[str, Any]) -> dict[str, Any]:
        labels: dict[Choice, str] = {"respond": self._say("submit")}
        if self._card.question.is_approval:
            labels = {"approve": self._text.button("approve"), "reject": self._text.button("reject")}
        controls: dict[str, Any] = {
            "button_list": [
                {"text": clip(label, _LONGEST_BUTTON), "style": _STYLES[choice], "key": self._card.tokens[choice]}
                for choice, label in labels.items()
            ]
        }
        if self.drop_down:
            controls["button_selection"] = self._draw_drop_down(self.drop_down, answer)
        return controls

    def _dead_button(self, key: str) -> dict[str, Any]:
        """A card must have a button, so one that can decide nothing says why."""
        label = self._say("vote-result.switched-off") if self._is_open else self._text.state
        button: dict[str, Any] = {"button_list": [{"text": clip(label, _LONGEST_BUTTON), "style": _GREY, "key": key}]}
        if self._medium.greys_buttons:
            button["replace_text"] = label
        return button

    def _draw_drop_down(self, field: Field, answer: Mapping[str, Any]) -> dict[str, Any]:
        picker = Picker(field, self._say)
        options = {key: self._option_text(label) for key, label in picker.labels.items()}
        # Something is always selected, and it must be what the run gets if the person leaves it alone.
        if not picker.preselected:
            options = {_NO_CHOICE: self._say("no-choice")} | options
        (selected,) = picker.keys_of(answer.get(field.name, ABSENT)) or picker.preselected or [_NO_CHOICE]
        return {
            "question_key": self._question_key(field),
            "title": clip(visible(field.label(self._say)), 13),
            "selected_id": selected,
            "option_list": [{"id": key, "text": label} for key, label in options.items()],
        }

    @cached_property
    def _fields(self) -> list[Field]:
        return answer_fields(self._card.question)

    @cached_property
    def _needs_typing(self) -> bool:
        """Something must be answered that the drop-down does not ask."""
        needed = {field.name for field in self._fields if _must_be_answered(field)}
        undeclared = set(self._card.question.form.get("required", ())) - {field.name for field in self._fields}
        asked = {"approved", self.drop_down.name} if self.drop_down else {"approved"}
        return bool((needed | undeclared) - asked)

    def _question_key(self, field: Field) -> str:
        """Names the field, so that reading a tap does not depend on the language or medium that the card was in."""
        return f"field-{[each.name for each in self._fields].index(field.name)}"

    def _fits_a_drop_down(self, field: Field) -> bool:
        return field.shape.kind == "choice" and self._can_be_told_apart(list(Picker(field, self._say).labels.values()))

    def _can_be_told_apart(self, labels: list[str]) -> bool:
        return 0 < len(labels) <= _MOST_OPTIONS and len(set(map(self._option_text, labels))) == len(labels)

    def _option_text(self, label: str) -> str:
        return clip(visible(label), self._medium.option)

    def _answer_to_unnumbered(self, option_id: str) -> dict[str, Any]:
        """A card that an earlier release posted does not name its field. This finds the one that it was drawn with."""

        def label(value: Any) -> str:
            if isinstance(value, bool):
                return self._say("yes" if value else "no")
            return value if isinstance(value, str) and value else dump_json(value)

        question = self._card.question
        offered = {}
        for name, schema in question.fields.items():
            if isinstance(schema, dict):
                values = schema.get("enum", [True, False] if schema.get("type") == "boolean" else [])
                if self._can_be_told_apart([label(value) for value in values]):
                    offered[name] = {str(position): value for position, value in enumerate(values)}
        required = question.form.get("required", ())
        needed = [name for name in offered if name in required and "default" not in question.fields[name]]
        name = next(iter(needed or offered), "")
        return {name: offered[name][option_id]} if option_id in offered.get(name, ()) else {}


def lasting(card: Card) -> Card:
    """A closed card in words that stay true, as the reply to a tap may land after the card's last edit."""
    if card.state == "pending":  # past its time, though the timer has not fired yet
        return card.model_copy(update={"state": "expired"})
    return card if card.settled else card.model_copy(update={"progress": None})


def _must_be_answered(field: Field) -> bool:
    return field.required and not field.shape.has_default
