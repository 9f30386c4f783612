"""The field model behind every form, in chat and in the console.

A JSON Schema is read into `Field`s. Each surface draws a field as a `TextBox` to type into, or as a `Picker` to
choose from. Those two turn what came back into the field's value. The engine then validates the whole answer.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from nodgate_bot.platforms.text import restored, visible
from nodgate_bot.words import Words
from nodgate_engine.cards import NOTE_FIELDS, Question
from nodgate_engine.values import as_text, dump_json, fingerprint, parse_json
from nodgate_engine.workflow.schemas import Schema

ABSENT: Any = object()
"""No value at all. None cannot say that, as null is a value."""

TextKind = Literal["string", "integer", "number", "json"]
Kind = Literal[TextKind, "choice", "array", "object"]

_MOST_MERGED_PARTS = 50
_PYTHON_TYPES: dict[Kind, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int, float),
    "number": (int, float),
    "array": (list,),
    "object": (dict,),
}
_INTEGER = re.compile(r"[+-]?[0-9]+")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_IN_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?")
_DIGITS_AND_COMMAS = re.compile(r"[+-]?[0-9.]*(,[0-9.]*)+")
_NUMBER_SIGNS = str.maketrans({"\u3002": ".", "\u2212": "-"})
"""The Chinese full stop, and a typeset minus."""


class UnreadableError(ValueError):
    """What was entered is no value of the field's kind. The text is for whoever entered it."""


@dataclass(frozen=True)
class Field:
    """One value that a form asks for."""

    name: str
    shape: "Shape"
    required: bool = False
    original: Any = ABSENT
    """The value that it starts with."""

    @property
    def is_note(self) -> bool:
        return self.name in NOTE_FIELDS and self.shape.kind == "string"

    @property
    def description(self) -> str:
        return str(self.shape.schema.get("description", ""))

    def label(self, words: Words) -> str:
        if title := self.shape.schema.get("title"):
            return str(title)
        if self.name == "notes":  # the field that every approval has
            return words("notes")
        return self.name.strip() or f'"{self.name}"'

    def cleared(self, empty: Any = ABSENT) -> Any:
        """Its value once someone has emptied it. Left out, a field with a default would silently take it again."""
        if self.required or self.shape.has_default:
            return None if self.shape.nullable else empty
        return ABSENT


def answer_fields(question: Question) -> list[Field]:
    """What a request asks for besides the decision, each field starting with its default."""
    asked = question.fields
    return [field for field in _fields_of(question.form) if field.name in asked]


def asks_only_for_a_note(question: Question) -> bool:
    """Whether it is an approval with one field of text besides the decision."""
    return question.is_approval and _kinds_beside_a_decision(dump_json(question.form)) == ("string",)


@lru_cache(maxsize=64)  # every card asks, and a gate's form is mostly the same
def _kinds_beside_a_decision(form: str) -> tuple[Kind, ...]:
    schema = json.loads(form)
    asked = schema.get("properties", {}).keys() - {"approved"}
    return tuple(field.shape.kind for field in _fields_of(schema) if field.name in asked)


def editable_fields(question: Question) -> list[Field]:
    """The inputs that an approver may edit, each field starting with its present value."""
    return _fields_of({"properties": question.editable})


class TextBox:
    """A field that is typed into. Until its text is changed it keeps its original value, exactly."""

    def __init__(self, field: Field, kind: TextKind, words: Words, *, indent: int | None = None) -> None:
        self.kind = kind
        self._field = field
        self._words = words
        self._original_text = _spell(field.original, kind, indent)
        self.shown = re.sub(r"\r\n?", "\n", visible(self._original_text))
        """The text that the box starts with."""

    @property
    def hint(self) -> str:
        advice = ""
        if self.kind == "json":
            advice = self._words("form.json")
        elif self._field.shape.schema.get("format") == "date-time":
            advice = self._words("field.date-time")
        elif self._field.shape.schema.get("format") == "time":
            advice = self._words("field.time")
        return f"{self._field.description} {advice}".strip()

    def read(self, typed: str) -> Any:
        """The value that this text stands for, which may be ABSENT. Raises UnreadableError."""
        typed = typed.replace("\r\n", "\n")
        if typed == self.shown:
            return self._field.original
        text = restored(typed, self._original_text)
        if self.kind == "string":
            return self._read_string(text)
        if not text.strip():
            return self._field.cleared()
        return self._read_json(text) if self.kind == "json" else self._read_number(text)

    def _read_string(self, text: str) -> Any:
        if not text:
            return self._field.cleared("" if self._field.shape.has_default else ABSENT)
        # A box has one kind of line end, so an original that had CRLF throughout gets it back.
        had_crlf = 0 < self._original_text.count("\r\n") == self._original_text.count("\n")
        return text.replace("\n", "\r\n") if had_crlf else text

    def _read_number(self, text: str) -> Any:
        # A Chinese keyboard types full-width digits.
        text = "".join(unicodedata.normalize("NFKC", each) if each >= "\uff00" else each for each in text.strip())
        text = text.translate(_NUMBER_SIGNS)
        if _IN_THOUSANDS.fullmatch(text):
            text = text.replace(",", "")
        elif _DIGITS_AND_COMMAS.fullmatch(text):  # `1,25` may be 1.25, 125 or a slip for 1,250
            raise UnreadableError(self._words("field.unclear-comma"))
        with suppress(ValueError):  # too large for JSON
            if _INTEGER.fullmatch(text):
                return parse_json(str(int(text)))
            if self.kind == "number" and _NUMBER.fullmatch(text):
                return parse_json(repr(float(text)))
        raise UnreadableError(self._words(f"field.not-{self.kind}"))

    def _read_json(self, text: str) -> Any:
        try:
            return parse_json(text.removeprefix("\ufeff"))
        except ValueError as error:
            raise UnreadableError(self._words("field.not-json", cause=error)) from None


class Picker:
    """A field whose value is picked from a list. If the field is an array, any number may be picked.

    An option goes out and comes back as a key. That is its value as text where `fits_key` allows it for every option,
    and otherwise its position in the list.
    """

    def __init__(self, field: Field, words: Words, fits_key: Callable[[str], object] = lambda key: False) -> None:
        self.many = field.shape.kind == "array"
        self._field = field
        self._words = words
        choices = field.shape.item.choices if self.many else field.shape.choices
        keys = [as_text(choice.value) for choice in choices]
        if len(set(keys)) < len(keys) or not all(map(fits_key, keys)):
            keys = [str(position) for position in range(len(keys))]
        self._choices = dict(zip(keys, choices, strict=True))

    @cached_property
    def labels(self) -> dict[str, str]:
        """What each option is called, by its key."""
        return {key: choice.title or self._name(choice.value) for key, choice in self._choices.items()}

    @cached_property
    def preselected(self) -> list[str] | None:
        """The keys that it starts with. None if the options cannot express the field's original value."""
        return self.keys_of(self._field.original)

    def keys_of(self, value: Any) -> list[str] | None:
        """The keys to pick for this value, or None if no picks would give it."""
        if value is ABSENT:
            return []
        if self.many and not isinstance(value, list):
            return [] if value is None and self._field.shape.nullable else None
        known = {fingerprint(choice.value): key for key, choice in self._choices.items()}
        wanted = [fingerprint(each) for each in (value if self.many else [value])]
        if len(set(wanted)) < len(wanted) or not known.keys() >= set(wanted):
            return None
        return [known[each] for each in wanted]

    def read(self, picked: Sequence[str]) -> Any:
        """The value that these keys stand for, which may be ABSENT. Raises UnreadableError."""
        if not self._choices.keys() >= set(picked):
            raise UnreadableError(self._words("field.not-listed"))
        before = self.preselected or []
        if self.preselected is not None and set(picked) == set(before):
            return self._field.original
        kept = [key for key in before if key in picked]  # in the original's order
        values = [self._choices[key].value for key in dict.fromkeys([*kept, *picked])]
        if self.many:
            return values or self._field.cleared([])
        return values[-1] if values else ABSENT

    def _name(self, value: Any) -> str:
        if value is None:
            return self._words("field.null")
        if isinstance(value, bool):
            return self._words("yes" if value else "no")
        return as_text(value) if as_text(value).strip() else dump_json(value)


class Choice(NamedTuple):
    value: Any
    title: str = ""


@dataclass(frozen=True)
class Shape:
    """What one part of a schema asks for, with its references followed and its `allOf` merged."""

    schema: Schema
    root: Schema
    references: frozenset[str] = frozenset()
    """The `$ref`s that were followed to reach it."""
    _has_null_branch: bool = False

    @classmethod
    def of(cls, declared: Any, root: Schema) -> "Shape":
        """Read `declared`, a part of `root`. One with too many parts says nothing, and so is answered in JSON."""
        merged: Schema = {}
        references: set[str] = set()
        has_null_branch = False
        waiting = [declared]
        for _ in range(_MOST_MERGED_PARTS):
            if not waiting:
                return cls(merged, root, frozenset(references), has_null_branch)
            part = waiting.pop(0)
            part = dict(part) if isinstance(part, dict) else {}
            reference = part.pop("$ref", None)
            if reference and reference not in references:
                references.add(reference)
                waiting.append(_pointed_at(reference, root))
            waiting += part.pop("allOf", ())
            # "This or null" is read as "this", which may be null.
            for keyword in ("anyOf", "oneOf"):
                branches = part.get(keyword, ())
                not_null = [each for each in branches if not (isinstance(each, dict) and each.get("type") == "null")]
                if len(not_null) == 1:
                    del part[keyword]
                    has_null_branch |= len(branches) > 1
                    waiting += not_null
            _merge(merged, part)
        return cls({}, root)

    @cached_property
    def kind(self) -> Kind:
        """`json` is for whatever no other kind can hold."""
        if self.choices:
            return "choice"
        if self._types == {"object"} or (not self._types and "properties" in self.schema):
            return "json" if self._takes_any_key else "object"
        if self._types == {"array"}:
            return "json" if "prefixItems" in self.schema or self.item._is_untyped else "array"
        return self.text_kind

    @property
    def text_kind(self) -> TextKind:
        """How a value of this shape is written in a text box."""
        if self._types == {"string"}:
            return "string"
        if self._types == {"integer"}:
            return "integer"
        return "number" if self._types in ({"number"}, {"integer", "number"}) else "json"

    @property
    def nullable(self) -> bool:
        return self._has_null_branch or "null" in _as_list(self.schema.get("type", []))

    @property
    def has_default(self) -> bool:
        return "default" in self.schema

    @cached_property
    def choices(self) -> list[Choice]:
        """The values that may be picked, each once. Empty if the schema does not list them."""
        listed = [Choice(value) for value in _listed_values(self.schema)] or self._choices_by_branch()
        if not listed and self._types == {"boolean"}:
            listed = [Choice(value) for value in ((True, False, None) if self.nullable else (True, False))]
        if listed and self._has_null_branch:
            listed.append(Choice(None))
        return list({dump_json(choice.value): choice for choice in listed}.values())

    @cached_property
    def item(self) -> "Shape":
        """The shape of an array's items."""
        return Shape.of(self.schema.get("items"), self.root)

    @cached_property
    def properties(self) -> dict[str, "Shape"]:
        declared = dict(self.schema.get("properties", {}))
        branches = [
            *self.schema.get("oneOf", ()),
            *self.schema.get("anyOf", ()),
            *self.schema.get("dependentSchemas", {}).values(),
            *(self.schema[keyword] for keyword in ("then", "else") if keyword in self.schema),
        ]
        # A name that only a condition mentions still needs somewhere to be typed.
        for each in (self.schema, *(Shape.of(branch, self.root).schema for branch in branches)):
            for name in (*each.get("properties", ()), *each.get("required", ())):
                declared.setdefault(name, {})
        return {name: Shape.of(each, self.root) for name, each in declared.items() if each is not False}

    def requires(self, name: str) -> bool:
        return name in self.schema.get("required", ())

    def holds(self, value: Any) -> bool:
        """Whether this value has the type that `kind` names, or is none at all."""
        if value is ABSENT or (value is None and self.nullable):
            return True
        return self.kind not in _PYTHON_TYPES or type(value) in _PYTHON_TYPES[self.kind]

    @cached_property
    def _types(self) -> set[str]:
        return set(_as_list(self.schema.get("type", []))) - {"null"}

    @property
    def _is_untyped(self) -> bool:
        return not ("type" in self.schema or self.choices or "properties" in self.schema)

    @property
    def _takes_any_key(self) -> bool:
        if "patternProperties" in self.schema:
            return True
        others = self.schema.get("additionalProperties")
        return "properties" not in self.schema if others is True else bool(others)

    def _choices_by_branch(self) -> list[Choice]:
        """From a `oneOf` or `anyOf` whose every branch lists its values. A branch with one value may name it."""
        choices = []
        for branch in self.schema.get("oneOf") or self.schema.get("anyOf") or ():
            schema = Shape.of(branch, self.root).schema
            values = [None] if schema.get("type") == "null" else _listed_values(schema)
            if not values:
                return []
            title = schema.get("title", "") if len(values) == 1 else ""
            choices += [Choice(value, title) for value in values]
        return choices


def _fields_of(schema: Schema) -> list[Field]:
    whole = Shape.of(schema, schema)
    if not whole.schema:  # it has too many parts to merge, and its own fields must still be asked for
        whole = Shape({keyword: schema[keyword] for keyword in ("properties", "required") if keyword in schema}, schema)
    return [
        Field(name, shape, whole.requires(name), shape.schema.get("default", ABSENT))
        for name, shape in whole.properties.items()
    ]


def _spell(value: Any, kind: TextKind, indent: int | None) -> str:
    if kind == "string":
        return value if isinstance(value, str) else ""
    if value is ABSENT or (value is None and kind != "json"):
        return ""
    return dump_json(value, indent=indent)


def _listed_values(schema: Mapping[str, Any]) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(schema.get("enum", []))


def _merge(merged: Schema, part: Schema) -> None:
    """Add a part of an `allOf`. Where both have a keyword that cannot be combined, the earlier part's stands."""
    for keyword, value in part.items():
        if keyword not in merged:
            merged[keyword] = value
            continue
        earlier = merged[keyword]
        if keyword == "properties":
            both = {name: {"allOf": [earlier[name], value[name]]} for name in earlier if name in value}
            merged[keyword] = earlier | value | both
        elif keyword == "items":
            merged[keyword] = {"allOf": [earlier, value]}
        elif keyword == "required":
            merged[keyword] = list(dict.fromkeys([*earlier, *value]))
        elif keyword in ("enum", "type"):
            merged[keyword] = [each for each in _as_list(earlier) if each in _as_list(value)] or earlier


def _pointed_at(reference: str, root: Schema) -> Any:
    """Anything but a pointer into this schema says nothing, and so is answered in JSON."""
    start, *steps = unquote(reference).split("/")
    node: Any = root if start == "#" else {}
    for step in steps:
        if isinstance(node, list):
            node = {str(index): each for index, each in enumerate(node)}
        node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else {}
    return node


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
