"""How much of a request's form a card can ask: one drop-down, and one note that is typed as a message."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from nodgate_bot.platforms.forms import ABSENT, Field, Picker, answer_fields
from nodgate_bot.platforms.text import clip, visible
from nodgate_bot.platforms.wecom.medium import Medium
from nodgate_bot.words import Words
from nodgate_engine.cards import Question
from nodgate_engine.values import dump_json

_MOST_OPTIONS = 9
_LONGEST_LABEL = 13
_NO_CHOICE = "none"
_UNNUMBERED_QUESTION = "choice"


class Selection(NamedTuple):
    """What a tap reports of its card's drop-down."""

    question_key: str
    option_id: str


class CardForm:
    def __init__(self, question: Question, words: Words, medium: Medium) -> None:
        self._question = question
        self._say = words
        self._medium = medium
        self._fields = answer_fields(question)

    @cached_property
    def drop_down(self) -> Field | None:
        """A field that must be answered gets it first, and one that offers no choice last."""
        pickable = [field for field in self._fields if self._fits_a_drop_down(field)]
        return min(
            pickable, key=lambda field: (not _must_be_answered(field), len(field.shape.choices) == 1), default=None
        )

    @cached_property
    def note(self) -> Field | None:
        notes = [field for field in self._fields if field.is_note]
        return min(notes, key=lambda field: not _must_be_answered(field), default=None)

    @cached_property
    def needs_console(self) -> bool:
        """Something must be answered that is neither the drop-down nor the note."""
        needed = {field.name for field in self._fields if _must_be_answered(field)}
        undeclared = set(self._question.form.get("required", ())) - {field.name for field in self._fields}
        asked = {"approved", *(field.name for field in (self.drop_down, self.note) if field)}
        return bool((needed | undeclared) - asked)

    @property
    def asks_nothing_of_it(self) -> bool:
        """The form has fields, and a card can ask for none of them."""
        return bool(self._fields) and not self.drop_down and not self.note

    def drawn(self, answer: Mapping[str, Any]) -> dict[str, Any]:
        """The part of a template that holds the drop-down, as `answer` has it."""
        field = self.drop_down
        if field is None:
            return {}
        picker = Picker(field, self._say)
        options = {key: self._option_text(label) for key, label in picker.labels.items()}
        # Something is always selected, and it must be what the run gets if the person leaves it alone.
        if not picker.preselected:
            options = {_NO_CHOICE: self._say("no-choice")} | options
        (selected,) = picker.keys_of(answer.get(field.name, ABSENT)) or picker.preselected or [_NO_CHOICE]
        selection = {
            "question_key": self._question_key(field),
            "title": clip(visible(field.label(self._say)), _LONGEST_LABEL),
            "selected_id": selected,
            "option_list": [{"id": key, "text": label} for key, label in options.items()],
        }
        return {"button_selection": selection}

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

        question = self._question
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


def _must_be_answered(field: Field) -> bool:
    return field.required and not field.shape.has_default
