"""How chat asks for a field, where a form is flat: with a menu if one can hold it, and otherwise with a box."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from nodgate_bot.platforms.forms import ABSENT, Field, Picker, TextBox, UnreadableError
from nodgate_bot.platforms.text import Measure
from nodgate_bot.words import Words
from nodgate_engine.values import is_date

_LONGEST_LINE = 150


def without_null(field: Field) -> Field:
    """An optional input that has no value starts empty."""
    return replace(field, original=ABSENT) if field.original is None else field


def picker_for(field: Field, words: Words, most_options: int, fits_key: Callable[[str], object]) -> Picker | None:
    """None unless a menu can ask for it. One that does not list the field's value starts empty."""
    if not _fits_menu(field, words, most_options):
        return None
    picker = Picker(field, words, fits_key)
    return picker if picker.preselected is not None else Picker(replace(field, original=ABSENT), words, fits_key)


def _fits_menu(field: Field, words: Words, most_options: int) -> bool:
    """A menu takes each option once, so a list that needs a repeat is typed."""
    shape = field.shape
    if shape.kind != "array":
        return 0 < len(shape.choices) <= most_options
    choices = shape.item.choices
    if not 0 < len(choices) <= most_options or shape.schema.get("minItems", 0) > len(choices):
        return False
    is_list_of_flags = all(isinstance(choice.value, bool) for choice in choices)
    return not is_list_of_flags and Picker(field, words).preselected is not None


class Typed:
    """Text, a date, a number or JSON. A platform refuses a value that its box could not hold, so that starts empty."""

    def __init__(self, field: Field, words: Words, longest: int, measure: Measure = len) -> None:
        schema = field.shape.schema
        kind = field.shape.text_kind
        self.is_date = kind == "string" and schema.get("format") == "date"
        self.is_number = kind in ("integer", "number")
        self.is_multiline = not self.is_number and schema.get("maxLength", _LONGEST_LINE + 1) > _LONGEST_LINE
        self.box = TextBox(field, kind, words)
        self.too_long = measure(self.box.shown) > longest
        """Its value is more than a box can show."""
        if self.too_long or not self._can_hold(field):
            self.box = TextBox(replace(field, original=ABSENT), kind, words)

    def _can_hold(self, field: Field) -> bool:
        if not self.box.shown:
            return True
        if self.is_number:
            return field.shape.holds(field.original)
        return not self.is_date or is_date(self.box.shown)


def read_all(readers: Mapping[str, Callable[[], Any]], words: Words) -> tuple[dict[str, Any], dict[str, str]]:
    """The values that were given, and the problems, both by field. A reader may give ABSENT."""
    values: dict[str, Any] = {}
    problems: dict[str, str] = {}
    for name, read in readers.items():
        try:
            value = read()
        except UnreadableError as error:
            problems[name] = words.translate(error)
            continue
        if value is not ABSENT:
            values[name] = value
    return values, problems
