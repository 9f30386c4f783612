"""Filters over lists. Most take a lone value as a list of one, and nil as an empty list."""

from collections.abc import Callable, Mapping, Sequence
from functools import cmp_to_key

from ..limits import check_size
from ..operators import equals, in_order
from ..paths import follow, parse_path
from ..pending import known
from ..values import UNDEFINED, is_nil, is_truthy, tidy, to_integer, to_json, to_list, to_text
from .numbers import operand

Probe = Callable[[object], object]


def _reader(path: object) -> Probe:
    if is_nil(path):
        return lambda item: UNDEFINED
    segments = parse_path(to_text(path))
    return lambda item: follow(item, segments)


def _optional_reader(path: object) -> Probe:
    return _reader(path) if to_text(path) else lambda item: item


def _join(value: object, separator: object = None) -> str:
    items, glue = to_list(value), " " if is_nil(separator) else to_text(separator)
    # Checked beforehand, as the result can be the square of the input's size.
    check_size((len(items) - 1) * len(glue))
    return glue.join(_join(item, ",") if isinstance(item, list | tuple) else to_text(item) for item in items)


def _sentence(value: object, connector: object = "and") -> str:
    items = to_list(value)
    if len(items) < 3:
        return _join(items, f" {to_text(connector)} ")
    return f"{_join(items[:-1], ', ')}, {to_text(connector)} {to_text(items[-1])}"


def _end(index: int) -> Callable[..., object]:
    def pick(value: object) -> object:
        if isinstance(value, list | tuple):
            return value[index] if value else UNDEFINED
        return value[index] if isinstance(value, str) and value else ""

    return pick


def _slice(value: object, start: object, length: object = 1) -> object:
    if is_nil(value):
        return []
    whole = value if isinstance(value, list | tuple) else to_text(value)
    first = to_integer(start)
    if first < 0:
        first += len(whole)
    return whole[first : first + (1 if length is UNDEFINED else to_integer(length))]


def _sorted(value: object, key: Probe) -> list[object]:
    def compare(left: tuple[object, object], right: tuple[object, object]) -> int:
        if is_nil(left[0]) or is_nil(right[0]):
            return is_nil(left[0]) - is_nil(right[0])
        return -1 if in_order("<", left[0], right[0]) else 0

    keyed = [(key(item), item) for item in to_list(value)]
    return [item for _, item in sorted(keyed, key=cmp_to_key(compare))]


def _sort_natural(value: object, path: object = None) -> list[object]:
    read = _optional_reader(path)
    return _sorted(value, lambda item: None if is_nil(read(item)) else to_text(read(item)).lower())


def _sum(value: object, path: object = None) -> object:
    # Not sum(): from Python 3.12 it corrects rounding errors, and so differs from JavaScript and from 3.11.
    total = 0.0
    for item in map(_optional_reader(path), to_list(value)):
        total += operand(item)
    return tidy(total)


def _uniq(value: object) -> list[object]:
    firsts: dict[str, object] = {}
    for item in to_list(value):
        firsts.setdefault(to_json(item), item)
    return list(firsts.values())


def _group_by(value: object, key: Probe) -> list[object]:
    groups: dict[str, tuple[object, list[object]]] = {}
    for item in to_list(value):
        name = key(item)
        groups.setdefault(to_json(name), (name, []))[1].append(item)
    return [{"name": name, "items": items} for name, items in groups.values()]


def _where(value: object, test: Probe) -> Sequence[object]:
    return [item for item in to_list(value) if is_truthy(test(item))]


def _reject(value: object, test: Probe) -> Sequence[object]:
    return [item for item in to_list(value) if not is_truthy(test(item))]


def _find(value: object, test: Probe) -> object:
    return next((item for item in to_list(value) if is_truthy(test(item))), UNDEFINED)


def _find_index(value: object, test: Probe) -> object:
    return next((index for index, item in enumerate(to_list(value)) if is_truthy(test(item))), UNDEFINED)


def _has(value: object, test: Probe) -> bool:
    return any(is_truthy(test(item)) for item in to_list(value))


def _by_property(search: Callable[[object, Probe], object]) -> Callable[..., object]:
    def apply(value: object, path: object, wanted: object = UNDEFINED) -> object:
        read = _reader(path)
        return search(value, read if known(wanted) is UNDEFINED else lambda item: equals(read(item), wanted))

    return apply


_SEARCHES: Mapping[str, Callable[[object, Probe], object]] = {
    "find": _find,
    "find_index": _find_index,
    "has": _has,
    "reject": _reject,
    "where": _where,
}
# Their last argument is compared, so `nil`, `empty` and `blank` keep their meaning there.
COMPARING = frozenset(_SEARCHES)

FILTERS: Mapping[str, Callable[..., object]] = {
    **{name: _by_property(search) for name, search in _SEARCHES.items()},
    **{f"{name}_exp": search for name, search in _SEARCHES.items()},
    "array_to_sentence_string": _sentence,
    "compact": lambda value: [item for item in to_list(value) if not is_nil(item)],
    "concat": lambda value, more=None: [*to_list(value), *to_list(more)],
    "first": _end(0),
    "group_by": lambda value, path: _group_by(value, _reader(path)),
    "group_by_exp": _group_by,
    "join": _join,
    "last": _end(-1),
    "map": lambda value, path: list(map(_reader(path), to_list(value))),
    "pop": lambda value: to_list(value)[:-1],
    "push": lambda value, item: [*to_list(value), item],
    "reverse": lambda value: to_list(value)[::-1],
    "shift": lambda value: to_list(value)[1:],
    "size": lambda value: len(value) if isinstance(value, str | list | tuple) else 0,
    "slice": _slice,
    "sort": lambda value, path=None: _sorted(value, _optional_reader(path)),
    "sort_natural": _sort_natural,
    "sum": _sum,
    "uniq": _uniq,
    "unshift": lambda value, item: [item, *to_list(value)],
}
