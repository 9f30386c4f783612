"""The fields that hold other fields."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from multidict import MultiDict

from nodgate_bot.console.forms.inputs import Field
from nodgate_bot.console.forms.shapes import ABSENT

MOST_ROWS = 100
_ROW_KEYS = re.compile(r"([0-9]{1,6}( [0-9]{1,6})*)?")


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
