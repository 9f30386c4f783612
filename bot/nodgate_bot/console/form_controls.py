"""The controls of a form in the console. Each shows one field, and takes its value back from a post.

`templates/forms/fields.html` draws a control as its `widget` says.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from multidict import MultiDict

from nodgate_bot.platforms.forms import ABSENT, Field, Picker, TextBox, TextKind, UnreadableError
from nodgate_bot.words import Words
from nodgate_engine.values import is_date

MOST_ROWS = 100
_MOST_RADIOS = 5
_LONGEST_LINE = 150
_COLUMNS = 60
_MOST_LINES = 16
_OPTION_KEY = re.compile(r"[\w.-]{1,50}")
_ROW_KEYS = re.compile(r"([0-9]{1,6}( [0-9]{1,6})*)?")


class Control:
    def __init__(self, name: str, field: Field, say: Words) -> None:
        self.name = name
        """The name and id of its input."""
        self.field = field
        self.say = say
        is_untitled_note = field.is_note and "title" not in field.shape.schema
        self.label = say("notes") if is_untitled_note else field.label(say)
        self.hint = field.description
        self.error = ""
        self.value = field.original
        self.changed = False
        self.blank = True

    def take(self, posted: MultiDict[str]) -> None:
        """Set `value`, `changed` and `blank` from a post, and `error` if it cannot be read."""
        raise NotImplementedError

    def walk(self) -> Iterator["Control"]:
        """This control, and every one inside it."""
        yield self


class Text(Control):
    """Text, a number or JSON, typed into a box."""

    def __init__(self, name: str, field: Field, say: Words, kind: TextKind) -> None:
        super().__init__(name, field, say)
        self._box = TextBox(field, kind, say, indent=2)
        self._schema = field.shape.schema
        self.kind = kind
        self.hint = self._box.hint
        self.text = self._box.shown
        self.blank = not self.text

    @property
    def widget(self) -> str:
        if self.kind == "json":
            return "json"
        if self.kind != "string":
            return "text"  # a number input rounds big integers, and changes under the mouse wheel
        # A one-line input would drop line breaks, and a date input whatever is not a date.
        if "\n" in self.text or self._fewest_lines > 1 or not self._is_short:
            return "area"
        if self._schema.get("format") == "date" and (not self.text or is_date(self.text)):
            return "date"
        return "text"

    @property
    def lines(self) -> int:
        needed = sum(len(line) // _COLUMNS + 1 for line in self.text.split("\n", _MOST_LINES))
        return min(max(needed, self._fewest_lines), _MOST_LINES)

    @property
    def keyboard(self) -> str:
        """The `inputmode` that a phone should offer."""
        if self.kind not in ("integer", "number"):
            return {"email": "email", "uri": "url"}.get(self._schema.get("format", ""), "")
        if all(self._schema.get(bound, -1) < 0 for bound in ("minimum", "exclusiveMinimum")):
            return ""  # a phone's number pad has no minus
        return "numeric" if self.kind == "integer" else "decimal"

    def take(self, posted: MultiDict[str]) -> None:
        self.text = posted.get(self.name, self._box.shown).replace("\r\n", "\n")
        self.changed = self.text != self._box.shown
        self.blank = not self.text
        try:
            self.value = self._box.read(self.text)
        except UnreadableError as error:
            self.value = ABSENT
            self.error = self.say.translate(error)

    @property
    def _is_short(self) -> bool:
        if "format" in self._schema or "pattern" in self._schema:
            return True
        return "maxLength" in self._schema and self._schema["maxLength"] <= _LONGEST_LINE

    @property
    def _fewest_lines(self) -> int:
        if self.field.is_note:
            return 3 if self.kind == "json" else 2
        if self._schema.get("maxLength", 0) > 500:
            return 4
        return 3 if self.kind == "json" else 1


class Options(Control):
    """Radio buttons or a menu for one value, and checkboxes for an array."""

    def __init__(self, name: str, field: Field, say: Words) -> None:
        super().__init__(name, field, say)
        self._picker = Picker(field, say, _OPTION_KEY.fullmatch)
        self.options = self._picker.labels
        self.holds_original = self._picker.preselected is not None
        self.picked = self._picker.preselected or []
        self.blank = not self.picked

    @property
    def widget(self) -> str:
        if self._picker.many:
            return "checkbox"
        return "radio" if len(self.options) <= _MOST_RADIOS else "select"

    @property
    def can_be_unanswered(self) -> bool:
        """Not if the field would then silently take its default again."""
        field = self.field
        return not field.required and (field.original is ABSENT or not field.shape.has_default)

    def take(self, posted: MultiDict[str]) -> None:
        if self.name not in posted:
            return
        picked = [key for key in posted.getall(self.name) if key]
        self.changed = set(picked) != set(self.picked)
        self.blank = not picked
        try:
            self.value = self._picker.read(picked)
            self.picked = picked
        except UnreadableError as error:
            self.value = ABSENT
            self.error = self.say.translate(error)


class Group(Control):
    """An object, with a control for each of its properties."""

    widget = "group"

    def __init__(self, name: str, field: Field, say: Words, children: dict[str, Control]) -> None:
        super().__init__(name, field, say)
        self.children = children

    def take(self, posted: MultiDict[str]) -> None:
        for child in self.children.values():
            child.take(posted)
        self.changed = any(child.changed for child in self.children.values())
        self.blank = all(child.blank for child in self.children.values())
        if not self.changed:
            return
        if self.blank and (not self.field.required or self.field.shape.nullable):
            self.value = self.field.cleared({})
            return
        original = self.field.original if isinstance(self.field.original, dict) else {}
        values = original | {name: _value_in_group(child) for name, child in self.children.items()}
        self.value = {name: value for name, value in values.items() if value is not ABSENT}

    def walk(self) -> Iterator[Control]:
        yield self
        for child in self.children.values():
            yield from child.walk()


class Rows(Control):
    """An array, a row to an item. A row keeps its key while others come and go, and so stays tied to its original."""

    widget = "rows"

    def __init__(
        self,
        name: str,
        field: Field,
        say: Words,
        rows: list[Control],
        new_row: Callable[[int], Control],
        has_room: Callable[[], bool],
    ) -> None:
        super().__init__(name, field, say)
        self.children = dict(enumerate(rows))
        self._original_count = len(rows)
        self._new_row = new_row
        self._has_room = has_room

    @property
    def can_grow(self) -> bool:
        most = min(self.field.shape.schema.get("maxItems", MOST_ROWS), MOST_ROWS)
        return len(self.children) < most and self._has_room()

    def add(self) -> Control:
        key = max([self._original_count - 1, *self.children]) + 1
        self.children[key] = self._new_row(key)
        return self.children[key]

    def remove(self, row_name: str) -> bool:
        """False if it has no such row."""
        before = len(self.children)
        self.children = {key: row for key, row in self.children.items() if row.name != row_name}
        return len(self.children) < before

    def take(self, posted: MultiDict[str]) -> None:
        if self.name in posted:
            self._arrange(posted[self.name])
        for row in self.children.values():
            row.take(posted)
        kept = {key: row for key, row in self.children.items() if self._is_an_item(key)}
        rearranged = list(kept) != list(range(self._original_count))
        self.changed = rearranged or any(row.changed for row in kept.values())
        self.blank = not kept
        if self.changed:
            items = [row.value for row in kept.values() if row.value is not ABSENT]
            self.value = items or self.field.cleared([])

    def walk(self) -> Iterator[Control]:
        yield self
        for row in self.children.values():
            yield from row.walk()

    def _is_an_item(self, key: int) -> bool:
        """A row that was empty from the start is a value; an empty one that was added or emptied is not."""
        row = self.children[key]
        return not row.blank or (key < self._original_count and not row.changed)

    def _arrange(self, listed_keys: str) -> None:
        """Keep the rows that the page had when it was posted, and make those that had been added to it."""
        if listed_keys.count(" ") >= MOST_ROWS or not _ROW_KEYS.fullmatch(listed_keys):
            self.error = self.say("field.bad-rows")
            return
        before = self.children
        self.children = {}
        for key in dict.fromkeys(map(int, listed_keys.split())):
            if key not in before and not self._has_room():
                self.error = self.say("field.bad-rows")
                return
            self.children[key] = before.get(key) or self._new_row(key)


def _value_in_group(child: Control) -> Any:
    """A required property that was left empty is null, an empty array or an empty object, if it can be."""
    if child.value is not ABSENT or not child.field.required:
        return child.value
    if child.field.shape.nullable:
        return None
    return {"array": [], "object": {}}.get(child.field.shape.kind, ABSENT)
