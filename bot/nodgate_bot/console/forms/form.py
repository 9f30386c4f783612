"""A form: drawn from a schema, read back, and drawn again with what was typed and what is wrong with it."""

import re
from collections.abc import Mapping
from typing import Any

from multidict import MultiDict

from nodgate_bot.chat.wording import Words
from nodgate_bot.console.forms.building import Builder, defaults
from nodgate_bot.console.forms.groups import Group, Rows
from nodgate_bot.console.forms.inputs import Field, Text
from nodgate_bot.console.forms.shapes import ABSENT, Shape
from nodgate_engine.values import dump_json
from nodgate_engine.workflow import schemas

_ADD, _REMOVE = "f.:add", "f.:remove"
_REFERENCE = re.compile(r'"\$(ref|dynamicRef)"')


class Form:
    """To read a post, make it from the same schema and values as the form that was drawn."""

    _grown: Field | None

    def __init__(self, schema: schemas.Schema, say: Words, values: Mapping[str, Any] | None = None) -> None:
        self._say = say
        self._shape = Shape.of({"type": "object", **schema}, schema)
        self._values = dict(values) if values is not None else defaults(self._shape)
        if not isinstance(self._values, dict):
            self._values = {}
        self._start()

    @property
    def fields(self) -> list[Field]:
        return list(self._root.children.values()) if isinstance(self._root, Group) else [self._root]

    @property
    def problems(self) -> dict[str, str]:
        """By the name of the input."""
        beside = {field.name: field.error for field in self._root.walk() if field.error}
        return beside | ({schemas.WHOLE: " ".join(self.general)} if self.general else {})

    @property
    def typed(self) -> list[Text]:
        return [field for field in self._root.walk() if isinstance(field, Text) and field.changed and field.text]

    @property
    def focus(self) -> str:
        """The id of the control to start at: the row just added, or the first problem."""
        start = self._grown or next((field for field in self._root.walk() if field.error), None)
        first = next((field for field in start.walk() if not isinstance(field, Group)), None) if start else None
        return first.name if first else ""

    def read(self, posted: MultiDict[str]) -> dict[str, Any]:
        self._start()
        self._root.take(posted)
        value = {} if self._root.value is ABSENT else self._root.value
        if isinstance(value, dict):
            return dict(value)
        self._root.error = self._say("field.not-object")
        return {}

    def blame(self, problems: Mapping[str, str]) -> None:
        named = self._root.children if isinstance(self._root, Group) else {}
        for name, problem in problems.items():
            if field := named.get(name):
                if not self._blame_inside(field):
                    field.error = field.error or self._worded(problem)
            else:
                self.general.append(f"{name}: {self._worded(problem)}" if name else problem)

    def regrow(self, posted: MultiDict[str]) -> bool:
        if _ADD not in posted and _REMOVE not in posted:
            return False
        self.read(posted)
        for field in list(self._root.walk()):
            field.error = ""
            if not isinstance(field, Rows):
                continue
            if field.name == posted.get(_ADD) and field.can_grow:
                self._grown = field.add()
            for key in [key for key, row in field.children.items() if row.name == posted.get(_REMOVE)]:
                del field.children[key]
                self._grown = field
        return True

    def _start(self) -> None:
        self._root = Builder(self._say).field("f", self._say("field.all"), self._shape, self._values, required=True)
        if not isinstance(self._root, Group):
            self._root.name = "f.:all"
        self._grown = None
        self.general: list[str] = []
        """Problems that belong to no one field."""

    def _blame_inside(self, field: Field) -> bool:
        """The engine names only the outermost field, so look for the inputs within it that are at fault."""
        if not isinstance(field, Group | Rows) or field.value is ABSENT or field.value is None:
            return False
        for child in field.children.values():
            if isinstance(field, Rows) and child.blank:
                continue
            if isinstance(child, Group | Rows):
                self._blame_inside(child)
            elif child.value is ABSENT:
                child.error = child.error or (self._say("form.required") if child.required else "")
            elif child.value is not None and not _REFERENCE.search(dump_json(child.shape.schema)):
                found = schemas.problems({"properties": {"it": child.shape.schema}}, {"it": child.value})
                child.error = child.error or found.get("it", "")
        return any(each.error for each in field.walk())

    def _worded(self, problem: str) -> str:
        return self._say("form.required") if problem == "is required" else problem
