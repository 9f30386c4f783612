"""Filters over values of any shape: defaults, JSON and maps."""

import json
from collections.abc import Callable, Mapping
from typing import NoReturn

from ..limits import check_size
from ..paths import Path, parse_path
from ..pending import known
from ..values import UNDEFINED, is_truthy, to_integer, to_json, to_list, to_text

_WIDEST_INDENT = 10


def _default(value: object, fallback: object = UNDEFINED, *, allow_false: object = False) -> object:
    if isinstance(value, str | list | tuple):
        return value or fallback
    return value if is_truthy(value) or (value is False and is_truthy(allow_false)) else fallback


def _json(value: object, indent: object = 0) -> object:
    if value is UNDEFINED:
        return UNDEFINED
    step = indent if isinstance(indent, str) else " " * min(to_integer(indent), _WIDEST_INDENT)
    if step:
        # Indenting can multiply the size, so what is too big without it is refused first.
        check_size(len(to_json(value)))
    return to_json(value, step[:_WIDEST_INDENT])


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _json_parse(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value, parse_constant=_refuse_constant)
    except ValueError:
        return value


def _entries(value: object) -> object:
    if not isinstance(value, Mapping):
        return value
    return [{"key": key, "value": item} for key, item in value.items()]


def _pick(value: object, *paths: object) -> object:
    if not isinstance(value, Mapping):
        return value
    return _keep(value, [parse_path(to_text(path)) for given in paths for path in to_list(given)])


def _keep(source: Mapping[str, object], paths: list[Path]) -> dict[str, object]:
    tails: dict[str, list[Path]] = {}
    for path in paths:
        tails.setdefault(str(path[0]), []).append(path[1:])
    kept: dict[str, object] = {}
    for key, rest in tails.items():
        if key in source and () in rest:
            kept[key] = source[key]
        elif isinstance(inner := known(source.get(key)), Mapping) and (part := _keep(inner, rest)):
            kept[key] = part
    return kept


FILTERS: Mapping[str, Callable[..., object]] = {
    "default": _default,
    "entries": _entries,
    "inspect": _json,
    "json": _json,
    "json_parse": _json_parse,
    "jsonify": _json,
    "pick": _pick,
    "raw": lambda value: value,
}
