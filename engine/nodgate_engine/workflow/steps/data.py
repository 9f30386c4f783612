"""Steps that only work out a value."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field, field_validator

from nodgate_engine.values import Duration
from nodgate_engine.workflow.document import IS_STORED, Location
from nodgate_engine.workflow.steps import nested_maps
from nodgate_engine.workflow.steps.base import BaseStep, Condition, Part, step_type


class Pure(BaseStep):
    timeout: Duration | None = None

    repeatable = True


class ConsoleParams(Part):
    message: Any = ""


@step_type("console")
class Console(Pure):
    with_: ConsoleParams = ConsoleParams()

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("with", "message"), self.with_.message


@step_type("data.set")
class DataSet(Pure):
    with_: dict[str, Any]

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("with",), self.with_


class MapParams(Part):
    fields: dict[str, Any]

    @field_validator("fields")
    @classmethod
    def _nested_maps_are_whole(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if not IS_STORED.get():
            if nested_maps.KEY in fields:
                raise ValueError("put `$map` inside a field, which it makes a list; the step's own list is its `items`")
            for written in nested_maps.within(fields):
                nested_maps.NestedMap.of(written)
        return fields


@step_type("data.map")
class DataMap(Pure):
    items: Any
    with_: MapParams

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("items",), self.items
        yield from nested_maps.templates(("with", "fields"), self.with_.fields)


class FilterParams(Part):
    condition: Condition
    limit: int | None = Field(default=None, ge=0)


@step_type("data.filter")
class DataFilter(Pure):
    items: Any
    with_: FilterParams

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("items",), self.items

    def conditions(self) -> Iterator[tuple[Location, Condition | None]]:
        yield from super().conditions()
        yield ("with", "condition"), self.with_.condition


@step_type("data.parseJson")
class ParseJson(Pure):
    source: Any
    with_: Part | None = None

    def templates(self) -> Iterator[tuple[Location, Any]]:
        yield ("source",), self.source
