"""Steps that only work out a value."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import Field, field_validator

from nodgate_engine.expressions import ExpressionError, template_reads
from nodgate_engine.values import Duration
from nodgate_engine.workflow.document import IS_STORED, Location
from nodgate_engine.workflow.steps.base import BaseStep, Condition, Part, step_type


class PureStep(BaseStep):
    timeout: Duration | None = None

    repeatable = True


class ConsoleParams(Part):
    message: Any = ""


@step_type("console")
class Console(PureStep):
    with_: ConsoleParams = ConsoleParams()

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("with", "message"), self.with_.message


@step_type("data.set")
class DataSet(PureStep):
    with_: dict[str, Any]

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("with",), self.with_


class MapParams(Part):
    fields: dict[str, Any]

    @field_validator("fields")
    @classmethod
    def _nested_maps_are_whole(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if not IS_STORED.get():
            if MAP_KEY in fields:
                raise ValueError("put `$map` inside a field, which it makes a list; the step's own list is its `items`")
            for written in nested_maps_in(fields):
                NestedMap.of(written)
        return fields


@step_type("data.map")
class DataMap(PureStep):
    items: Any
    with_: MapParams

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("items",), self.items
        yield from _map_templates(("with", "fields"), self.with_.fields)


class FilterParams(Part):
    condition: Condition
    limit: int | None = Field(default=None, ge=0)


@step_type("data.filter")
class DataFilter(PureStep):
    items: Any
    with_: FilterParams

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("items",), self.items

    def conditions(self) -> Iterator[tuple[Location, Condition | None]]:
        yield from super().conditions()
        yield ("with", "condition"), self.with_.condition


@step_type("data.parseJson")
class ParseJson(PureStep):
    source: Any
    with_: Part | None = None

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("source",), self.source


class StringifyParams(Part):
    pretty: bool = False


@step_type("data.stringifyJson")
class StringifyJson(PureStep):
    source: Any
    with_: StringifyParams = StringifyParams()

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("source",), self.source


# Nested maps

MAP_KEY = "$map"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_FORM = '`$map` takes `items`, and may name `item` and `index`, as in {items: "${{ item.lines }}", item: line}'


@dataclass(frozen=True)
class NestedMap:
    """A `$map`, by which a field of `data.map` is itself a list of maps."""

    items: Any
    item: str
    index: str
    """What the fields call each item and its place."""
    fields: dict[str, Any]

    @classmethod
    def of(cls, written: dict[str, Any]) -> "NestedMap":
        given = written[MAP_KEY]
        if not isinstance(given, dict) or "items" not in given or given.keys() - {"items", "item", "index"}:
            raise ValueError(_FORM)
        item = given.get("item", "item")
        index = given.get("index", "index")
        if item == index or not all(isinstance(name, str) and _NAME.fullmatch(name) for name in (item, index)):
            raise ValueError("the `item` and `index` of a `$map` are two different words, such as `line` and `n`")
        return cls(given["items"], item, index, {key: value for key, value in written.items() if key != MAP_KEY})


def nested_maps_in(written: Any) -> Iterator[dict[str, Any]]:
    """Each map that holds the key, at any depth."""
    if isinstance(written, dict) and MAP_KEY in written:
        yield written
    for _, inner in _members(written):
        yield from nested_maps_in(inner)


def _map_templates(at: Location, written: Any, names: frozenset[str] = frozenset()) -> Iterator[tuple[Location, Any]]:
    """Each text as it is read: with the names that the `$map`s around it give already assigned."""
    if isinstance(written, str):
        yield at, _with_names(written, names)
    inside = names
    if isinstance(written, dict) and MAP_KEY in written:
        with suppress(ValueError):  # only in a stored definition
            nested = NestedMap.of(written)
            inside = names | {nested.item, nested.index}
    for key, inner in _members(written):
        yield from _map_templates((*at, key), inner, names if key == MAP_KEY else inside)


def _with_names(text: str, names: frozenset[str]) -> str:
    with suppress(ExpressionError):  # the checks report it
        read = names & {path[0] for path in template_reads(text) if path}
        return "".join(f"{{% assign {name} = nil %}}" for name in sorted(read)) + text
    return text


def _members(value: Any) -> Iterator[tuple[str | int, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list):
        yield from enumerate(value)
