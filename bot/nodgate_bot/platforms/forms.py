"""What a schema asks for, with its references followed and its `allOf` merged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from nodgate_engine.values import dump_json
from nodgate_engine.workflow.schemas import Schema

ABSENT: Any = object()
"""No value at all, as null is a value."""
_MOST_PARTS = 50
_PLAIN = ("string", "integer", "number", "array")


@dataclass(frozen=True)
class Shape:
    schema: Schema
    root: Schema
    references: frozenset[str]
    """Those that were followed to reach it."""

    @classmethod
    def of(cls, declared: Any, root: Schema) -> "Shape":
        merged: Schema = {}
        references: set[str] = set()
        waiting, nullable = [declared], False
        for _ in range(_MOST_PARTS):
            if not waiting:
                return cls(merged | {"nullable": nullable}, root, frozenset(references))
            part = waiting.pop(0)
            part = dict(part) if isinstance(part, dict) else {}
            if (reference := part.pop("$ref", None)) and reference not in references:
                references.add(reference)
                waiting.append(_pointed_at(reference, root))
            waiting += part.pop("allOf", ())
            for keyword in ("anyOf", "oneOf"):
                branches = part.get(keyword, ())
                others = [each for each in branches if not (isinstance(each, dict) and each.get("type") == "null")]
                if len(others) == 1:
                    nullable |= len(part.pop(keyword)) > 1
                    waiting += others
            _merge(merged, part)
        return cls({}, root, frozenset())

    @cached_property
    def kind(self) -> str:
        if self.choices:
            return "choice"
        types = set(self._types) - {"null"}
        if types == {"object"} or (not types and "properties" in self.schema):
            others = self.schema.get("additionalProperties")
            any_key = others and (others is not True or "properties" not in self.schema)
            return "json" if any_key or "patternProperties" in self.schema else "object"
        if types == {"array"} and ("prefixItems" in self.schema or self.item.kind_is_unsaid):
            return "json"
        if types == {"integer", "number"}:
            return "number"
        return types.pop() if len(types) == 1 and types <= set(_PLAIN) else "json"

    @property
    def kind_is_unsaid(self) -> bool:
        return not (self._types or self.choices or "properties" in self.schema)

    @property
    def nullable(self) -> bool:
        return bool(self.schema.get("nullable")) or "null" in self._types

    @cached_property
    def choices(self) -> list[tuple[Any, str]]:
        """Each value that may be picked, and its title if it has one."""
        listed = _listed(self.schema)
        if not listed:
            branches = self.schema.get("oneOf") or self.schema.get("anyOf") or ()
            by_branch = [_listed(Shape.of(each, self.root).schema, titled=True) for each in branches]
            listed = [choice for each in by_branch for choice in each] if all(by_branch) else []
        if not listed and set(self._types) - {"null"} == {"boolean"}:
            listed = [(True, ""), (False, ""), *([(None, "")] if self.nullable else [])]
        if listed and self.schema.get("nullable"):
            listed.append((None, ""))
        return list({dump_json(value): (value, title) for value, title in listed}.values())

    @cached_property
    def item(self) -> "Shape":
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

    @property
    def _types(self) -> list[str]:
        return _as_list(self.schema.get("type", []))


def _listed(schema: Schema, *, titled: bool = False) -> list[tuple[Any, str]]:
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    values = [None] if titled and schema.get("type") == "null" else values
    return [(value, schema.get("title", "") if titled and len(values) == 1 else "") for value in values]


def _merge(merged: Schema, part: Schema) -> None:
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
        children = {str(index): each for index, each in enumerate(node)} if isinstance(node, list) else node
        node = children.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(children, dict) else {}
    return node


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
