"""`$map`, by which a field of `data.map` is itself a list of maps."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from nodgate_engine.expressions import ExpressionError, template_reads
from nodgate_engine.workflow.document import Location

KEY = "$map"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_FORM = '`$map` takes `items`, and may name `item` and `index`, as in {items: "${{ item.lines }}", item: line}'


@dataclass(frozen=True)
class NestedMap:
    items: Any
    item: str
    index: str
    """What the fields call each item and its place."""
    fields: dict[str, Any]

    @classmethod
    def of(cls, written: dict[str, Any]) -> "NestedMap":
        given = written[KEY]
        if not isinstance(given, dict) or "items" not in given or given.keys() - {"items", "item", "index"}:
            raise ValueError(_FORM)
        item, index = given.get("item", "item"), given.get("index", "index")
        if item == index or not all(isinstance(name, str) and _NAME.fullmatch(name) for name in (item, index)):
            raise ValueError("the `item` and `index` of a `$map` are two different words, such as `line` and `n`")
        return cls(given["items"], item, index, {key: value for key, value in written.items() if key != KEY})


def within(written: Any) -> Iterator[dict[str, Any]]:
    """Each map that holds the key, at any depth."""
    if isinstance(written, dict) and KEY in written:
        yield written
    for _, inner in _members(written):
        yield from within(inner)


def templates(at: Location, written: Any, names: frozenset[str] = frozenset()) -> Iterator[tuple[Location, Any]]:
    """Each text as it is read: with the names that the `$map`s around it give already assigned."""
    if isinstance(written, str):
        yield at, _with_names(written, names)
    inside = names
    if isinstance(written, dict) and KEY in written:
        with suppress(ValueError):  # only in a stored definition
            nested = NestedMap.of(written)
            inside = names | {nested.item, nested.index}
    for key, inner in _members(written):
        yield from templates((*at, key), inner, names if key == KEY else inside)


def _with_names(text: str, names: frozenset[str]) -> str:
    with suppress(ExpressionError):  # the checks report it
        read = names & {path[0] for path in template_reads(text) if path}
        return "".join(f"{{% assign {name} = nil %}}" for name in sorted(read)) + text
    return text


def _members(value: Any) -> Iterator[tuple[str | int, Any]]:
    yield from value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
