"""The controls of a form in the console."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from multidict import MultiDict

from nodgate_bot.platforms.forms import ABSENT, Shape
from nodgate_bot.platforms.text import visible
from nodgate_bot.words import Words
from nodgate_engine.values import as_text, dump_json, fingerprint, is_date, parse_json

_LONGEST_LINE = 150
_MARK = re.compile(r"‹U\+([0-9A-F]{4,5}|10[0-9A-F]{4})›")
_INTEGER = re.compile(r"[+-]?[0-9]+")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")

_MOST_RADIOS = 5

MOST_ROWS = 100
_ROW_KEYS = re.compile(r"([0-9]{1,6}( [0-9]{1,6})*)?")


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


class Choice(Field):
    def __post_init__(self) -> None:
        super().__post_init__()
        choices = self._choices()
        keys = [as_text(value) for value, _ in choices]
        if len(set(keys)) < len(keys) or not all(re.fullmatch(r"[\w.-]{1,50}", key) for key in keys):
            keys = [str(index) for index in range(len(keys))]
        self._values = {key: value for key, (value, _) in zip(keys, choices, strict=True)}
        self.options = {key: title or self._word(value) for key, (value, title) in zip(keys, choices, strict=True)}
        by_print = {fingerprint(value): key for key, value in self._values.items()}
        self.picked = [by_print.get(fingerprint(each), "") for each in self._originals()]
        self.fits = "" not in self.picked and len(set(self.picked)) == len(self.picked)
        self.blank = not self.picked

    @property
    def control(self) -> str:
        return "radio" if len(self.options) <= _MOST_RADIOS else "select"

    @property
    def can_be_unsaid(self) -> bool:
        return not self.required and (self.original is ABSENT or "default" not in self.shape.schema)

    def take(self, posted: MultiDict[str]) -> None:
        if self.name not in posted:
            return
        before, picked = self.picked, list(dict.fromkeys(filter(None, posted.getall(self.name))))
        self.changed, self.blank = set(picked) != set(before), not picked
        if not set(picked) <= self._values.keys():
            self.value, self.error = ABSENT, self.say("field.not-listed")
        elif self.changed:
            self.picked = [key for key in before if key in picked] + [key for key in picked if key not in before]
            self.value = self._of([self._values[key] for key in self.picked])

    def _choices(self) -> list[tuple[Any, str]]:
        return self.shape.choices

    def _originals(self) -> list[Any]:
        return [] if self.original is ABSENT else [self.original]

    def _of(self, values: list[Any]) -> Any:
        return values[-1] if values else ABSENT

    def _word(self, value: Any) -> str:
        if value is None or isinstance(value, bool):
            return self.say({None: "field.null", True: "yes", False: "no"}[value])
        return as_text(value) if as_text(value).strip() else dump_json(value)


class Choices(Choice):
    @property
    def control(self) -> str:
        return "checkbox"

    def _choices(self) -> list[tuple[Any, str]]:
        return self.shape.item.choices

    def _originals(self) -> list[Any]:
        return self.original if isinstance(self.original, list) else []

    def _of(self, values: list[Any]) -> Any:
        return values or self._cleared([])


@dataclass(eq=False)
class Group(Field):
    children: dict[str, Field]
    control = "group"

    def take(self, posted: MultiDict[str]) -> None:
        for child in self.children.values():
            child.take(posted)
        self.changed = any(child.changed for child in self.children.values())
        self.blank = all(child.blank for child in self.children.values())
        if not self.changed:
            return
        values = dict(self.original) if isinstance(self.original, dict) else {}
        for name, child in self.children.items():
            values[name] = child.value
            if child.value is ABSENT and child.required:
                values[name] = (
                    None if child.shape.nullable else {"array": [], "object": {}}.get(child.shape.kind, ABSENT)
                )
        self.value = {name: value for name, value in values.items() if value is not ABSENT}
        if self.blank and (not self.required or self.shape.nullable):
            self.value = self._cleared({})

    def walk(self) -> Iterator[Field]:
        yield self
        for child in self.children.values():
            yield from child.walk()


@dataclass(eq=False)
class Rows(Field):
    """A row keeps its key while others come and go, and so stays tied to its original value."""

    children: dict[int, Field]
    new_row: Callable[[int], Field]
    has_room: Callable[[], bool]
    control = "rows"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._originals = len(self.children)

    @property
    def can_grow(self) -> bool:
        return len(self.children) < min(self.shape.schema.get("maxItems", MOST_ROWS), MOST_ROWS) and self.has_room()

    def add(self) -> Field:
        key = max([self._originals - 1, *self.children]) + 1
        self.children[key] = self.new_row(key)
        return self.children[key]

    def take(self, posted: MultiDict[str]) -> None:
        if self.name in posted:
            self._arrange(posted[self.name])
        for row in self.children.values():
            row.take(posted)
        kept = {key: row for key, row in self.children.items() if not row.blank or self._stands(key)}
        self.changed = list(kept) != list(range(self._originals)) or any(row.changed for row in kept.values())
        self.blank = not kept
        if self.changed:
            self.value = [row.value for row in kept.values() if row.value is not ABSENT] or self._cleared([])

    def walk(self) -> Iterator[Field]:
        yield self
        for row in self.children.values():
            yield from row.walk()

    def _stands(self, key: int) -> bool:
        """A row that was empty from the start is a value; one that was added or emptied is not."""
        return key < self._originals and not self.children[key].changed

    def _arrange(self, listed: str) -> None:
        if listed.count(" ") >= MOST_ROWS or not _ROW_KEYS.fullmatch(listed):
            self.error = self.say("field.bad-rows")
            return
        before, self.children = self.children, {}
        for key in dict.fromkeys(map(int, listed.split())):
            if key not in before and not self.has_room():
                self.error = self.say("field.bad-rows")
                return
            self.children[key] = before.get(key) or self.new_row(key)
