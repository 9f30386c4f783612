"""A form in the console: drawn from a schema, read back, and drawn again with what was typed and what is wrong."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from multidict import MultiDict

from nodgate_bot.console.form_controls import MOST_ROWS, Control, Group, Options, Rows, Text
from nodgate_bot.platforms.form_problems import problem_text
from nodgate_bot.platforms.forms import ABSENT, Field, Shape
from nodgate_bot.words import Words
from nodgate_engine.values import dump_json
from nodgate_engine.workflow.schemas import WHOLE, Schema, defaults, describe, problems

# Names in the page. No property can take one, as `_safe` escapes a colon.
_ROOT = "f"
_WHOLE_AS_JSON = "f.:all"
_ADD_ROW = "f.:add"
_REMOVE_ROW = "f.:remove"

_DEEPEST = 6
_MOST_CONTROLS = 500
_MOST_CONTROLS_IN_ADDED_ROWS = 1500
_MOST_CONTROLS_IN_A_NEW_ROW = 100
_MOST_DEFAULTS = 10 * _MOST_CONTROLS
_MOST_CHECKBOXES = 100
_OPTIONS_WORTH_A_CONTROL = 50
_REFERENCE = re.compile(r'"\$(ref|dynamicRef)"')


class Problem(NamedTuple):
    control: str
    """The id of the control at fault."""
    label: str
    text: str


class Form:
    """To read a post, make the form from the same schema and values as the one that was drawn."""

    _just_changed: Control | None
    """The row that was just added, or the list from which one was just removed."""

    def __init__(self, schema: Schema, say: Words, values: Mapping[str, Any] | None = None) -> None:
        self._say = say
        shape = Shape.of({"type": "object", **schema}, schema)
        original = _starting_value(shape) if values is None else dict(values)
        self._whole = Field("", shape, required=True, original=original if isinstance(original, dict) else {})
        self._reset()

    @property
    def controls(self) -> list[Control]:
        return list(self._root.children.values()) if isinstance(self._root, Group) else [self._root]

    @property
    def problems(self) -> dict[str, str]:
        """By the name of the input."""
        found = {control.name: control.error for control in self._root.walk() if control.error}
        if self.general:
            found[WHOLE] = " ".join(self.general)
        return found

    @property
    def labelled_problems(self) -> list[Problem]:
        """Each control's problem, in the order of the page."""
        return [
            Problem(control.name, " › ".join(labels), control.error)
            for outer in self.controls
            for control, labels in self._with_labels(outer, [outer.label])
            if control.error
        ]

    @property
    def typed(self) -> list[Text]:
        """The boxes into which something new was typed."""
        return [each for each in self._root.walk() if isinstance(each, Text) and each.changed and each.text]

    @property
    def note(self) -> Text | None:
        """The box for a note, if the form has one."""
        return next((each for each in self.controls if isinstance(each, Text) and each.field.is_note), None)

    @property
    def focus(self) -> str:
        """The id of the control to start at: the row just added, or the first problem."""
        start = self._just_changed or next((each for each in self._root.walk() if each.error), None)
        if start is None:
            return ""
        return next((each.name for each in start.walk() if not isinstance(each, Group)), "")

    def read(self, posted: MultiDict[str]) -> dict[str, Any]:
        """The values in a post. What cannot be read is left out, and is in `problems`."""
        self._reset()
        self._root.take(posted)
        if isinstance(self._root.value, dict):
            return dict(self._root.value)
        if self._root.value is not ABSENT:
            self._root.error = self._say("field.not-object")
        return {}

    def check(self, values: Mapping[str, Any], schema: Schema | None = None) -> None:
        """Add what the schema finds wrong with the values that could be read, so that all is told at once."""
        schema = self._whole.shape.root if schema is None else schema
        self.blame(problems(schema, defaults(schema) | dict(values)))

    def blame(self, found: Mapping[str, str]) -> None:
        """Show each of the engine's problems beside the control that is at fault."""
        controls = self._root.children if isinstance(self._root, Group) else {}
        for name, problem in found.items():
            text = problem_text(problem, self._say)
            control = controls.get(name)
            if control is None:
                self.general.append(self._say.translate(describe({name: text})) if name else text)
            elif not self._blame_inside(control):
                control.error = control.error or text

    def forgive(self) -> None:
        """Keep what was typed, and forget what is wrong with it."""
        for control in self._root.walk():
            control.error = ""

    def regrow(self, posted: MultiDict[str]) -> bool:
        """Add or remove a row. False if the post asks for neither."""
        if _ADD_ROW not in posted and _REMOVE_ROW not in posted:
            return False
        self.read(posted)
        self.forgive()
        for control in list(self._root.walk()):
            if not isinstance(control, Rows):
                continue
            if control.name == posted.get(_ADD_ROW) and control.can_grow:
                self._just_changed = control.add()
            if control.remove(posted.get(_REMOVE_ROW, "")):
                self._just_changed = control
        return True

    def _reset(self) -> None:
        self._root = _Builder(self._say).control(_ROOT, self._whole)
        self._root.label = self._say("field.all")
        if not isinstance(self._root, Group):
            self._root.name = _WHOLE_AS_JSON
        self._just_changed = None
        self.general: list[str] = []
        """Problems that belong to no one control."""

    def _blame_inside(self, outer: Control) -> bool:
        """The engine names only the outermost field, so look for the controls within it that are at fault."""
        if not isinstance(outer, Group | Rows) or outer.value is ABSENT or outer.value is None:
            return False
        for child in outer.children.values():
            if isinstance(outer, Rows) and child.blank:
                continue
            if isinstance(child, Group | Rows):
                self._blame_inside(child)
            elif not child.error:
                child.error = self._own_problem(child)
        return any(each.error for each in outer.walk())

    def _own_problem(self, control: Control) -> str:
        schema = control.field.shape.schema
        if control.value is ABSENT:
            return self._say("form.required") if control.field.required else ""
        # Taken out of its schema, a reference would point at nothing.
        if control.value is None or _REFERENCE.search(dump_json(schema)):
            return ""
        found = problems({"properties": {"it": schema}}, {"it": control.value})
        return problem_text(found.get("it", ""), self._say)

    def _with_labels(self, control: Control, labels: list[str]) -> Iterator[tuple[Control, list[str]]]:
        """This control and those inside it, each with the labels that lead to it."""
        yield control, labels
        if isinstance(control, Group | Rows):
            for number, child in enumerate(control.children.values(), 1):
                yield from self._with_labels(child, [*labels, child.label or self._say("field.row", number=number)])


@dataclass
class _Budget:
    left: int

    def spend(self, count: int) -> bool:
        """False, and nothing is spent, if there is not that much left."""
        if count > self.left:
            return False
        self.left -= count
        return True


class _Builder:
    """Picks a control for each field. What no control can hold, or is past a limit, is written as JSON.

    The same schema and values always give the same controls, so a post needs no state on the server.
    """

    def __init__(self, say: Words, most: int = _MOST_CONTROLS, for_added_rows: _Budget | None = None) -> None:
        self._say = say
        self._budget = _Budget(most)
        self._for_added_rows = for_added_rows or _Budget(_MOST_CONTROLS_IN_ADDED_ROWS)

    def control(self, name: str, field: Field, followed: frozenset[str] = frozenset()) -> Control:
        """`followed` holds the `$ref`s of the groups around it."""
        return self._fitting_control(name, field, followed) or Text(name, field, self._say, "json")

    def _fitting_control(self, name: str, field: Field, followed: frozenset[str]) -> Control | None:
        shape = field.shape
        if shape.kind == "choice":
            options = Options(name, field, self._say)
            return options if options.holds_original else None
        if not shape.holds(field.original):
            return None
        if shape.kind not in ("array", "object"):
            return Text(name, field, self._say, shape.kind)
        if name.count(".") >= _DEEPEST:
            return None
        if shape.kind == "array":
            return self._checkboxes(name, field) or self._rows(name, field)
        is_empty = not isinstance(field.original, dict)
        if is_empty and shape.references & followed:  # a schema that refers to itself would never end
            return None
        return self._group(name, field, followed | shape.references)

    def _group(self, name: str, field: Field, followed: frozenset[str]) -> Group | None:
        shape = field.shape
        if not shape.properties and name != _ROOT:
            return None
        values = field.original if isinstance(field.original, dict) else {}
        shapes = dict(shape.properties)
        for key, value in values.items():
            if key not in shapes:
                shapes[key] = Shape.of({"type": "string"} if isinstance(value, str) else {}, shape.root)
        if not self._budget.spend(sum(map(_cost, shapes.values()))):
            return None
        children = {}
        for key, each in shapes.items():
            member = Field(key, each, shape.requires(key), values.get(key, ABSENT))
            children[key] = self.control(f"{name}.{_safe(key)}", member, followed)
        return Group(name, field, self._say, children)

    def _checkboxes(self, name: str, field: Field) -> Options | None:
        count = len(field.shape.item.choices)
        if not max(field.shape.schema.get("minItems", 0), 1) <= count <= _MOST_CHECKBOXES:
            return None
        boxes = Options(name, field, self._say)
        return boxes if boxes.holds_original and self._budget.spend(count) else None

    def _rows(self, name: str, field: Field) -> Rows | None:
        item = field.shape.item
        values = field.original if isinstance(field.original, list) else []
        if max(len(values), field.shape.schema.get("minItems", 0)) > MOST_ROWS:
            return None
        if not self._budget.spend(len(values) * _cost(item)):
            return None

        def row(builder: _Builder, key: int, value: Any) -> Control:
            control = builder.control(f"{name}.{key}", Field("", item, required=True, original=value))
            control.label = ""  # the page numbers the rows
            return control

        def new_row(key: int) -> Control:
            # With a budget of its own, a row is drawn the same whatever was added before it.
            builder = _Builder(self._say, _MOST_CONTROLS_IN_A_NEW_ROW, self._for_added_rows)
            added = row(builder, key, _starting_value(item))
            spent = _MOST_CONTROLS_IN_A_NEW_ROW - builder._budget.left
            self._for_added_rows.left -= _cost(item) + spent
            return added

        rows = [row(self, key, value) for key, value in enumerate(values)]
        return Rows(name, field, self._say, rows, new_row, has_room=lambda: self._for_added_rows.left > 0)


def _starting_value(whole: Shape) -> Any:
    """What a form or a new row starts with when nobody has given it a value."""
    budget = _Budget(_MOST_DEFAULTS)

    def value_of(shape: Shape, followed: frozenset[str], depth: int, *, required: bool) -> Any:
        if shape.has_default:
            return shape.schema["default"]
        if required and "const" in shape.schema:
            return shape.schema["const"]
        if shape.kind == "object" and depth < _DEEPEST and not shape.references & followed:
            members = shape.properties if budget.spend(len(shape.properties)) else {}
            values = {
                name: value_of(each, followed | shape.references, depth + 1, required=shape.requires(name))
                for name, each in members.items()
            }
            found = {name: value for name, value in values.items() if value is not ABSENT}
            # An optional group is not begun on someone's behalf if they would then have to finish it.
            is_complete = all(name in found for name in members if shape.requires(name))
            says_something = any(value not in ([], {}, None) for value in found.values())
            if (required and not shape.nullable) or (is_complete and says_something):
                return found
        if not required or shape.kind == "choice":
            return ABSENT
        if shape.nullable:
            return None
        return [] if shape.kind == "array" else ABSENT

    return value_of(whole, frozenset(), 0, required=True)


def _cost(shape: Shape) -> int:
    return 1 + len(shape.choices) // _OPTIONS_WORTH_A_CONTROL


def _safe(key: str) -> str:
    """Fit for an input's name and id, and different for different keys."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda match: f"~{ord(match[0]):x}~", key) or "~"
