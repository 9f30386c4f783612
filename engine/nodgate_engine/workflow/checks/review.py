"""What every check is given."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.document import Document, Fault, Location
from nodgate_engine.workflow.steps import BaseStep


@dataclass(frozen=True)
class Surroundings:
    """What the configuration offers to workflows."""

    policies: Collection[str]
    connectors: Mapping[str, tuple[str, ...]]
    """Each with the policies that it requires."""
    platforms: Collection[str]
    has_routing: bool
    holds_secret: Callable[[str], bool]
    workflows: Collection[str]


@dataclass(frozen=True)
class Review:
    document: Document
    definition: Definition
    surroundings: Surroundings | None

    @cached_property
    def located(self) -> list[tuple[Location, BaseStep]]:
        return list(self.definition.located())

    def enclosing(self, at: Location) -> list[tuple[Location, BaseStep]]:
        """The steps around a place, outermost first."""
        return [(at[:cut], self._by_location[at[:cut]]) for cut in range(len(at)) if at[:cut] in self._by_location]

    def error(self, at: Location, message: str) -> Fault:
        return self.document.fault(at, message)

    def warning(self, at: Location, message: str) -> Fault:
        return self.document.fault(at, message, warning=True)

    @cached_property
    def _by_location(self) -> dict[Location, BaseStep]:
        return dict(self.located)


def texts(at: Location, value: Any) -> Iterator[tuple[Location, str]]:
    if isinstance(value, str):
        yield at, value
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts((*at, key), item)
