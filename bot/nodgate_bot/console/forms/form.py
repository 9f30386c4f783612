"""A form: drawn from a schema, read back, and drawn again with what was typed and what is wrong with it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from multidict import MultiDict

from nodgate_bot.console.forms.fields import MOST_ROWS, Choice, Choices, Field, Group, Json, Number, Rows, Text
from nodgate_bot.platforms.forms import ABSENT, Shape
from nodgate_bot.words import Words
from nodgate_engine.cards import NOTE_FIELDS
from nodgate_engine.values import dump_json
from nodgate_engine.workflow import schemas

_ADD, _REMOVE = "f.:add", "f.:remove"
_REFERENCE = re.compile(r'"\$(ref|dynamicRef)"')

DEEPEST = 6
MOST_FIELDS = 500
MOST_ADDED_FIELDS = 1500
_MOST_FIELDS_IN_A_NEW_ROW = 100
_MOST_CHECKBOXES = 100
_OPTIONS_WORTH_A_FIELD = 50
_HOLDS = {"string": (str,), "integer": (int, float), "number": (int, float), "array": (list,), "object": (dict,)}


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


@dataclass
class _Allowance:
    left: int

    def spend(self, count: int) -> bool:
        enough = count <= self.left
        self.left -= count if enough else 0
        return enough


class Builder:
    """The same schema and values always give the same fields, so a post needs no state on the server."""

    def __init__(self, say: Words, most: int = MOST_FIELDS, added: _Allowance | None = None) -> None:
        self._say = say
        self._allowance = _Allowance(most)
        self._added = added or _Allowance(MOST_ADDED_FIELDS)

    def field(
        self, name: str, label: str, shape: Shape, value: Any, *, required: bool, above: frozenset[str] = frozenset()
    ) -> Field:
        common = (name, label, shape, required, value, self._say)
        kind, depth = shape.kind, name.count(".")
        if kind == "choice":
            choice = Choice(*common)
            return choice if choice.fits else Json(*common)
        unsaid = value is ABSENT or (value is None and shape.nullable)
        if kind == "json" or not (unsaid or type(value) in _HOLDS[kind]):
            return Json(*common)
        if kind in ("string", "integer", "number"):
            return Text(*common) if kind == "string" else Number(*common)
        if depth >= DEEPEST:
            return Json(*common)
        if kind == "array":
            return self._list(Field(*common), [] if unsaid else value) or Json(*common)
        if unsaid and shape.references & above:
            return Json(*common)
        return self._group(Field(*common), {} if unsaid else value, above | shape.references) or Json(*common)

    def _group(self, place: Field, values: dict[str, Any], above: frozenset[str]) -> Field | None:
        shape = place.shape
        shapes = shape.properties | {
            key: Shape.of({"type": "string"} if isinstance(value, str) else {}, shape.root)
            for key, value in values.items()
            if key not in shape.properties
        }
        if (not shape.properties and place.name != "f") or not self._allowance.spend(sum(map(_cost, shapes.values()))):
            return None
        children = {}
        for key, each in shapes.items():
            is_note = key in NOTE_FIELDS and each.kind == "string"
            label = each.schema.get("title") or (self._say("notes") if is_note else key.strip() or f'"{key}"')
            name, value = f"{place.name}.{_safe(key)}", values.get(key, ABSENT)
            child = children[key] = self.field(name, label, each, value, required=shape.requires(key), above=above)
            if isinstance(child, Text) and (is_note or each.schema.get("maxLength", 0) > 500):
                child.fewest_lines = 2 if is_note else 4
        return Group(place.name, place.label, shape, place.required, place.original, self._say, children)

    def _list(self, place: Field, values: list[Any]) -> Field | None:
        common = (place.name, place.label, place.shape, place.required, place.original, self._say)
        item = place.shape.item
        if max(place.shape.schema.get("minItems", 0), 1) <= len(item.choices) <= _MOST_CHECKBOXES:
            boxes = Choices(*common)
            if boxes.fits and self._allowance.spend(len(item.choices)):
                return boxes
        most = max(len(values), place.shape.schema.get("minItems", 0))
        if most > MOST_ROWS or not self._allowance.spend(len(values) * _cost(item)):
            return None

        def new_row(key: int) -> Field:
            # With an allowance of its own, a row is drawn the same whatever was added before it.
            builder = Builder(self._say, _MOST_FIELDS_IN_A_NEW_ROW, self._added)
            row = builder.field(f"{place.name}.{key}", "", item, defaults(item), required=True)
            self._added.left -= _cost(item) + _MOST_FIELDS_IN_A_NEW_ROW - builder._allowance.left
            return row

        rows = {
            key: self.field(f"{place.name}.{key}", "", item, each, required=True) for key, each in enumerate(values)
        }
        return Rows(*common, rows, new_row, lambda: self._added.left > 0)


def defaults(shape: Shape) -> Any:
    """What a field starts with when nobody has given it a value."""
    allowance = _Allowance(MOST_FIELDS * 10)

    def of(shape: Shape, above: frozenset[str], depth: int, *, required: bool) -> Any:
        if "default" in shape.schema:
            return shape.schema["default"]
        if required and "const" in shape.schema:
            return shape.schema["const"]
        if shape.kind == "object" and depth < DEEPEST and not shape.references & above:
            inside = shape.properties if allowance.spend(len(shape.properties)) else {}
            found = {
                name: value
                for name, each in inside.items()
                if (value := of(each, above | shape.references, depth + 1, required=shape.requires(name))) is not ABSENT
            }
            # An optional group is not begun on someone's behalf if they would then have to finish it.
            whole = all(name in found for name in inside if shape.requires(name))
            if (required and not shape.nullable) or (
                whole and any(each not in ([], {}, None) for each in found.values())
            ):
                return found
        if required and shape.kind != "choice":
            return None if shape.nullable else [] if shape.kind == "array" else ABSENT
        return ABSENT

    return of(shape, frozenset(), 0, required=True)


def _cost(shape: Shape) -> int:
    return 1 + len(shape.choices) // _OPTIONS_WORTH_A_FIELD


def _safe(key: str) -> str:
    """Fit for an input's name and id, and different for different keys."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda match: f"~{ord(match[0]):x}~", key) or "~"
