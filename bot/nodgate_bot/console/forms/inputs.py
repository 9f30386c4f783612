"""The fields that are typed into. Each gives back its original, not a reading of its text, until it is changed."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from multidict import MultiDict

from nodgate_bot.chat.hidden_characters import visible
from nodgate_bot.chat.wording import Words
from nodgate_bot.console.forms.shapes import ABSENT, Shape
from nodgate_engine.values import dump_json, is_date, parse_json

_LONGEST_LINE = 150
_MARK = re.compile(r"‹U\+([0-9A-F]{4,5}|10[0-9A-F]{4})›")
_INTEGER = re.compile(r"[+-]?[0-9]+")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


@dataclass(eq=False)
class Field:
    name: str
    label: str
    shape: Shape
    required: bool
    original: Any
    say: Words

    def __post_init__(self) -> None:
        self.error = ""
        self.value = self.original
        self.changed = False
        self.blank = True

    @property
    def hint(self) -> str:
        return str(self.shape.schema.get("description", ""))

    def take(self, posted: MultiDict[str]) -> None:
        raise NotImplementedError

    def walk(self) -> Iterator["Field"]:
        yield self

    def _cleared(self, empty: Any = ABSENT) -> Any:
        # Left out, a field with a default would silently take it again.
        if self.required or "default" in self.shape.schema:
            return None if self.shape.nullable else empty
        return ABSENT


class Text(Field):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.text = self._shown = re.sub(r"\r\n?", "\n", visible(self._spelt()))
        self.blank = not self.text
        self.fewest_lines = 1

    @property
    def control(self) -> str:
        """A one-line input would drop line breaks, and a date input whatever is not a date."""
        schema = self.shape.schema
        short = schema.get("maxLength", _LONGEST_LINE + 1) <= _LONGEST_LINE or "format" in schema or "pattern" in schema
        if "\n" in self.text or self.fewest_lines > 1 or not short:
            return "area"
        return "date" if schema.get("format") == "date" and (not self.text or is_date(self.text)) else "text"

    @property
    def lines(self) -> int:
        needed = sum(len(line) // 60 + 1 for line in self.text.split("\n", 16))
        return min(max(needed, self.fewest_lines), 16)

    @property
    def keyboard(self) -> str:
        return {"email": "email", "uri": "url"}.get(self.shape.schema.get("format", ""), "")

    @property
    def hint(self) -> str:
        example = self.say("field.date-time") if self.shape.schema.get("format") == "date-time" else ""
        return f"{super().hint} {example}".strip()

    def take(self, posted: MultiDict[str]) -> None:
        self.text = posted.get(self.name, self._shown).replace("\r\n", "\n")
        self.changed, self.blank = self.text != self._shown, not self.text
        if self.changed:
            try:
                self.value = self._parse(_MARK.sub(self._unmarked, self.text))
            except ValueError as error:
                self.value, self.error = ABSENT, str(error)

    def _spelt(self) -> str:
        return self.original if isinstance(self.original, str) else ""

    def _unmarked(self, mark: re.Match[str]) -> str:
        character = chr(int(mark[1], 16))
        return character if visible(character) == mark[0] and mark[0] not in self._spelt() else mark[0]

    def _parse(self, text: str) -> Any:
        if not text:
            return self._cleared("" if "default" in self.shape.schema else ABSENT)
        before = self._spelt()
        return text.replace("\n", "\r\n") if 0 < before.count("\r\n") == before.count("\n") else text


class Number(Text):
    @property
    def control(self) -> str:
        return "text"  # a number input rounds big integers, and changes under the mouse wheel

    @property
    def keyboard(self) -> str:
        if all(self.shape.schema.get(bound, -1) < 0 for bound in ("minimum", "exclusiveMinimum")):
            return ""  # a phone's number pad has no minus
        return "numeric" if self.shape.kind == "integer" else "decimal"

    def _spelt(self) -> str:
        return "" if self.original in (ABSENT, None) else dump_json(self.original)

    def _parse(self, text: str) -> Any:
        text = "".join(unicodedata.normalize("NFKC", each) if each >= "\uff00" else each for each in text.strip())
        if not text:
            return self._cleared()
        with suppress(ValueError):
            if _INTEGER.fullmatch(text):
                return parse_json(str(int(text)))
            if self.shape.kind == "number" and _NUMBER.fullmatch(text):
                return parse_json(repr(float(text)))
        raise ValueError(self.say(f"field.not-{self.shape.kind}"))


class Json(Text):
    @property
    def control(self) -> str:
        return "json"

    @property
    def lines(self) -> int:
        return max(super().lines, 3)

    @property
    def hint(self) -> str:
        return f"{self.shape.schema.get('description', '')} {self.say('form.json')}".strip()

    def _spelt(self) -> str:
        return "" if self.original is ABSENT else dump_json(self.original, indent=2)

    def _parse(self, text: str) -> Any:
        try:
            return parse_json(text.removeprefix("\ufeff")) if text.strip() else self._cleared()
        except ValueError as error:
            raise ValueError(self.say("field.not-json", cause=error)) from None
