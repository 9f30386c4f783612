"""Paths into a context. They read keys and indexes only, never Python attributes."""

import re
from collections.abc import Mapping
from typing import Any

from nodgate_engine.errors import ExpressionError
from nodgate_engine.expressions.limits import MAX_PATH_LENGTH, cached_parser, excerpt
from nodgate_engine.expressions.values import UNDEFINED, Pending

Path = tuple[str | int, ...]

_SEGMENT = re.compile(
    r"""(?:^|(?<!^)\.)(?P<name>[^.\[\]]+)"""
    r"""|\[\s*(?:'(?P<single>[^']*)'|"(?P<double>[^"]*)"|(?P<bare>[^\s.\[\]'"]+))\s*\]"""
)
_ENDS: Mapping[str | int, int] = {"first": 0, "last": -1}
_INDEX = re.compile(r"0|-?[1-9][0-9]{0,14}")


def as_segment(name: str) -> str | int:
    return int(name) if _INDEX.fullmatch(name) else name


@cached_parser
def _parse(text: str) -> Path:
    segments: list[str | int] = []
    position = 0
    while position < len(text) or not segments:
        match = _SEGMENT.match(text, position)
        if match is None:
            raise ExpressionError(f"{excerpt(text)} is not a path; write it like a.b, a[0].b or a['x.y']")
        unquoted = match["name"] or match["bare"]
        segments.append(as_segment(unquoted) if unquoted else match["single"] or match["double"] or "")
        position = match.end()
    return tuple(segments)


def parse_path(text: str) -> Path:
    """Split `a.b`, `a[0].b`, `a.0.b` or `a['x.y']` into keys and indexes."""
    if len(text) > MAX_PATH_LENGTH:
        raise ExpressionError(f"a path is over the limit of {MAX_PATH_LENGTH:,} characters; shorten it")
    return _parse(text.strip())


def field_of(holder: object, key: str | int) -> object:
    """One step of a path in a condition."""
    if isinstance(holder, (dict, Mapping)):
        found = holder.get(key, UNDEFINED)
        return holder.get(str(key), UNDEFINED) if found is UNDEFINED else found
    if isinstance(holder, list | tuple):
        index = as_segment(key) if isinstance(key, str) else key
        if isinstance(index, int) and 0 <= index < len(holder):
            return holder[index]
        return len(holder) if key == "length" else UNDEFINED
    return holder.child(key) if isinstance(holder, Pending) else UNDEFINED


def property_of(holder: object, key: str | int) -> object:
    """One step of a path in a template, which also knows size, first, last and negative indexes."""
    found = field_of(holder, key)
    if found is not UNDEFINED:
        return found
    if key == "size" and isinstance(holder, str | list | tuple | Mapping):
        return len(holder)
    if isinstance(holder, str):
        if isinstance(key, int) and 0 <= key < len(holder):
            return holder[key]
        return len(holder) if key == "length" else UNDEFINED
    if isinstance(holder, list | tuple):
        index = _ENDS.get(key, key)
        if isinstance(index, int) and -len(holder) <= index < len(holder):
            return holder[index]
    return UNDEFINED


def follow(value: object, path: Path) -> object:
    for key in path:
        value = property_of(value, key)
        if value is UNDEFINED:
            break
    return value


def lookup(context: object, path: Path) -> Any:
    """The value at a path, or None. It resolves all that a template can, such as `rows.last`."""
    found = follow(context, path)
    return None if found is UNDEFINED else found
