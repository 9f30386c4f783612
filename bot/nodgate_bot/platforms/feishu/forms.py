"""The forms on a card: the one that answers its request, and the one that edits it.

They are on the card from the start. What someone types stays on their own screen until they press a button, so no
reader's step changes the card for another. A form is read back by our own record of the request.
"""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from nodgate_bot.platforms.chat_fields import Typed, picker_for, read_all, without_null
from nodgate_bot.platforms.feishu.elements import clipped, small, text_object
from nodgate_bot.platforms.feishu.markdown import Budget, Element
from nodgate_bot.platforms.form_problems import problem_text
from nodgate_bot.platforms.forms import ABSENT, Field, Shape, UnreadableError, answer_fields, editable_fields
from nodgate_bot.platforms.text import clip, utf16_length, visible
from nodgate_bot.words import Words
from nodgate_engine.cards import Question

Entered = Mapping[str, Any]
"""A tap's `form_value`: by each control's name, a text or a list of texts."""

_ROOM = Budget(size=6000, elements=80, tables=0)
_MOST_OPTIONS = 50
_LONGEST_TEXT = 1000
_LONGEST_PLACEHOLDER = 100
_LONGEST_LABEL = 300
_LONGEST_HINT = 600
_LONGEST_OPTION = 150
_CLOCKS = {"time": "picker_time", "date-time": "picker_datetime"}
_PICKED_TIME = re.compile(r"(?:(\S+) )?(\d\d:\d\d) ([+-]\d\d)(\d\d)")


class Control:
    """One field: a menu, a date, a time or a box to type into."""

    def __init__(self, name: str, field: Field, words: Words, placeholder: str = "") -> None:
        self.name = name
        self.field = without_null(field)
        self._words = words
        self._placeholder = placeholder
        self._picker = picker_for(self.field, words, _MOST_OPTIONS, fits_key=lambda _: False)
        self._typed = Typed(self.field, words, _LONGEST_TEXT, utf16_length)
        self._clock = _clock_for(self.field)

    @property
    def label(self) -> str:
        return clipped(visible(self.field.label(self._words)), _LONGEST_LABEL)

    @property
    def can_be_asked(self) -> bool:
        """A box holds 1,000 characters, and nobody can type a value whose title is all that they know of it."""
        if self._picker:
            return True
        shape = self.field.shape
        is_by_title = any(choice.title for choice in (shape.item if shape.kind == "array" else shape).choices)
        return not (is_by_title or self._typed.too_long or shape.schema.get("minLength", 0) > _LONGEST_TEXT)

    def elements(self) -> list[Element]:
        """Feishu's client is not asked to insist on a value, as a no needs none."""
        label = self._words("feishu.required", label=self.label) if self.field.required else self.label
        hint = self.field.description if self._picker or self._clock else self._typed.box.hint
        below = [small(clipped(visible(hint), _LONGEST_HINT))] if hint.strip() else []
        control = {"name": self.name, "width": "fill"}
        if not (self._picker or self._clock or self._typed.is_date):
            return [self._box() | control | {"label": text_object(label)}, *below]
        choose = {"placeholder": text_object(self._words("feishu.choose"))}
        return [{"tag": "div", "text": text_object(label)}, self._menu() | control | choose, *below]

    def read(self, entered: Entered) -> Any:
        """Its value, which may be ABSENT. Raises UnreadableError."""
        given = entered.get(self.name)
        texts: list[Any] = [] if is_empty(given) else given if isinstance(given, list) else [given]
        takes_many = self._picker is not None and self._picker.many
        if not all(isinstance(each, str) for each in texts) or (len(texts) > 1 and not takes_many):
            raise UnreadableError(self._words("form.not-allowed"))
        if self._picker:
            return self._picker.read(texts)
        text = "".join(texts)
        if self._clock:
            return self._typed.box.read(_as_rfc_3339(text))
        return self._typed.box.read(text.partition(" ")[0] if self._typed.is_date else text)  # less its time zone

    def _box(self) -> Element:
        box: Element = {"tag": "input", "max_length": _LONGEST_TEXT}
        if self._typed.is_multiline or "\n" in self._typed.box.shown:
            box |= {"input_type": "multiline_text", "rows": 1 if self.field.is_note else 2, "auto_resize": True}
        if self._typed.box.shown:
            box["default_value"] = self._typed.box.shown
        if self._placeholder:
            box["placeholder"] = text_object(clip(self._placeholder, _LONGEST_PLACEHOLDER))
        return box

    def _menu(self) -> Element:
        picker = self._picker
        if picker is None:
            date = self._typed.box.shown
            return {"tag": self._clock or "date_picker"} | ({"initial_date": date} if date else {})
        options = [
            {"text": text_object(clipped(visible(label), _LONGEST_OPTION)), "value": key}
            for key, label in picker.labels.items()
        ]
        menu: Element = {"tag": "multi_select_static" if picker.many else "select_static", "options": options}
        if keys := picker.preselected:
            menu |= {"selected_values": keys} if picker.many else {"initial_option": keys[0]}
        return menu


class Form:
    """As many of the controls as a card has room for, those that are needed first."""

    def __init__(self, controls: Sequence[Control], words: Words) -> None:
        self._all = controls
        self._words = words
        room = _ROOM
        kept = set()
        for control in sorted(controls, key=lambda each: (not each.field.is_note, not _is_needed(each.field))):
            if control.can_be_asked and room.holds(drawn := control.elements()):
                room = room.less(drawn)
                kept.add(control.name)
        self.controls = [each for each in controls if each.name in kept]
        self.left_out = [each for each in controls if each.name not in kept]
        """Only the console can ask for these."""

    @property
    def can_be_completed(self) -> bool:
        return not any(_is_needed(each.field) for each in self.left_out)

    @property
    def notes(self) -> list[Control]:
        return [each for each in self.controls if each.field.is_note]

    def read(self, entered: Entered, *, only_filled: bool = False) -> tuple[dict[str, Any], dict[str, str]]:
        """The values and the problems, by field. What was filled in counts even if today's card would not ask it."""
        asked = set() if only_filled else {each.name for each in self.controls}
        controls = [each for each in self._all if each.name in asked or not is_empty(entered.get(each.name))]
        return read_all({each.field.name: partial(each.read, entered) for each in controls}, self._words)

    def describe(self, problems: Mapping[str, str]) -> str:
        """Each problem after the label of its field."""
        labels = {each.field.name: each.label for each in self._all}
        described = ((labels.get(name, ""), problem_text(each, self._words).plain) for name, each in problems.items())
        return " ".join(f"{label}: {text}" if label else text for label, text in described)


def answer_form(question: Question, words: Words) -> Form:
    placeholder = words("feishu.note.changes" if question.revisable else "feishu.note")
    controls = [
        Control(f"answer_{at}", field, words, placeholder if field.is_note and not field.required else "")
        for at, field in enumerate(answer_fields(question))
    ]
    return Form(controls, words)


def edit_form(question: Question, words: Words) -> Form:
    return Form([Control(f"input_{at}", each, words) for at, each in enumerate(editable_fields(question))], words)


def changes_note(answer: Form, words: Words) -> Control:
    """Where someone says what should change: in the answer's own note, if it has one."""
    schema = {"type": "string", "title": words("changes.note")}
    return answer.notes[0] if answer.notes else Control("note", Field("note", Shape.of(schema, schema)), words)


def is_empty(given: object) -> bool:
    """Feishu does not say which of these an empty control gives."""
    return given in (None, "", [])


def _clock_for(field: Field) -> str | None:
    """A picker has no seconds and is in its reader's zone, so a time that is already set stays text."""
    is_empty_text = field.shape.text_kind == "string" and field.original is ABSENT
    return _CLOCKS.get(str(field.shape.schema.get("format"))) if is_empty_text else None


def _as_rfc_3339(picked: str) -> str:
    """Feishu gives `09:30 +0800`, with or without a date before it. The schema refuses anything else."""
    match = _PICKED_TIME.fullmatch(picked)
    if match is None:
        return picked
    day, time, hours, minutes = match.groups()
    return (f"{day}T" if day else "") + f"{time}:00{hours}:{minutes}"


def _is_needed(field: Field) -> bool:
    return field.required and field.original is ABSENT
