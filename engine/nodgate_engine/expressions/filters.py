"""The filters that templates may use, by name, and what each costs."""

import base64
import hashlib
import hmac
import json
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cmp_to_key
from typing import NoReturn
from urllib.parse import quote, quote_plus, unquote_plus

from liquid.builtin.filters import string as liquid_text

from nodgate_engine.expressions import dates
from nodgate_engine.expressions.limits import Budget, check_size
from nodgate_engine.expressions.paths import Path, follow, parse_path
from nodgate_engine.expressions.values import (
    UNDEFINED,
    equals,
    in_order,
    is_nil,
    is_truthy,
    known,
    tidy,
    to_integer,
    to_json,
    to_list,
    to_number,
    to_text,
)

# Arithmetic, in JavaScript's double precision

_MOST_PLACES = 100


def _operand(value: object) -> float:
    """Arithmetic counts what is not a number as 0."""
    number = to_number(value)
    return 0.0 if math.isnan(number) else number


def _arithmetic(calculate: Callable[[float, float], float]) -> Callable[..., object]:
    return lambda left, right: tidy(calculate(_operand(left), _operand(right)))


def _whole(number: float, rounding: Callable[[float], int]) -> float:
    return float(rounding(number)) if math.isfinite(number) else number


def _divided_by(value: object, divisor: object, whole: object = False) -> object:
    left = _operand(value)
    right = _operand(divisor)
    quotient = left / right if right else left * math.inf
    return tidy(_whole(quotient, math.floor) if is_truthy(whole) else quotient)


def _modulo(left: float, right: float) -> float:
    return left % right if right else math.nan


def _round(value: object, places: object = 0) -> object:
    number = _operand(value)
    scale = 10.0 ** max(-_MOST_PLACES, min(_MOST_PLACES, to_integer(places)))
    # The nudge makes 1.005, which is stored as a little less, round as it is written.
    scaled = abs(number) * scale * (1 + math.ulp(1.0))
    if scaled >= 2**50:
        return tidy(number)
    return tidy(math.copysign(_whole(scaled + 0.5, math.floor) / scale, number))


NUMBER_FILTERS: Mapping[str, Callable[..., object]] = {
    "abs": lambda value: tidy(abs(_operand(value))),
    "at_least": _arithmetic(max),
    "at_most": _arithmetic(min),
    "ceil": lambda value: tidy(_whole(_operand(value), math.ceil)),
    "divided_by": _divided_by,
    "floor": lambda value: tidy(_whole(_operand(value), math.floor)),
    "minus": _arithmetic(operator.sub),
    "modulo": _arithmetic(_modulo),
    "plus": _arithmetic(operator.add),
    "round": _round,
    "times": _arithmetic(operator.mul),
    "to_integer": lambda value: to_integer(value),
}


# Text

_HTML_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;", "'": "&#39;"}
_HTML_TABLE = str.maketrans(_HTML_ESCAPES)
_HTML_UNESCAPES = {entity: character for character, entity in _HTML_ESCAPES.items()}
_HTML_ENTITY = re.compile("|".join(_HTML_UNESCAPES))
_HTML_SPANS = (("<script", "</script>"), ("<style", "</style>"), ("<!--", "-->"), ("<", ">"))
_LINE_END = re.compile(r"\r?\n")
_SPACE = re.compile(r"\s+")


def _on_text(change: Callable[[str], object]) -> Callable[..., object]:
    return lambda value: change(to_text(value))


def _on_two_texts(change: Callable[[str, str], object]) -> Callable[..., object]:
    return lambda value, other: change(to_text(value), to_text(other))


def _stripping(strip: Callable[[str, str | None], str]) -> Callable[..., object]:
    return lambda value, characters=None: strip(to_text(value), to_text(characters) or None)


def _replace(value: object, old: object, new: object = "") -> str:
    text = to_text(value)
    target = to_text(old)
    replacement = to_text(new)
    # Checked beforehand, as the result can be the square of the input's size.
    check_size(text.count(target) * len(replacement))
    return text.replace(target, replacement) if target else replacement.join(text)


def _replace_first(value: object, old: object, new: object = "") -> str:
    return to_text(value).replace(to_text(old), to_text(new), 1)


def _replace_last(value: object, old: object, new: object = "") -> str:
    text = to_text(value)
    target = to_text(old)
    start = text.rfind(target)
    return text if start < 0 else text[:start] + to_text(new) + text[start + len(target) :]


def _split(text: str, separator: str) -> list[str]:
    check_size(text.count(separator))
    parts = text.split(separator) if separator else list(text)
    while parts and not parts[-1]:
        parts.pop()
    return parts


def _truncate(value: object, length: object = 50, ending: object = "...") -> str:
    text = to_text(value)
    most = to_integer(length)
    mark = to_text(ending)
    return text if len(text) <= most else text[: max(0, most - len(mark))] + mark


def _truncate_words(value: object, count: object = 15, ending: object = "...") -> str:
    most = max(1, to_integer(count))
    words = _SPACE.split(to_text(value))
    return " ".join(words[:most]) + (to_text(ending) if len(words) >= most else "")


def _escape_once(text: str) -> str:
    return _HTML_ENTITY.sub(lambda match: _HTML_UNESCAPES[match[0]], text).translate(_HTML_TABLE)


def _base64_decode(text: str) -> str:
    # The padding is optional, and the URL-safe alphabet is taken too.
    return base64.urlsafe_b64decode(text + "==").decode(errors="replace")


def _strip_html(text: str) -> str:
    kept: list[str] = []
    position = 0
    unclosed: set[str] = set()  # Searching again for an end that is not there would be quadratic.
    while (start := text.find("<", position)) >= 0 and ">" not in unclosed:
        kept.append(text[position:start])
        position = start
        for opening, closing in _HTML_SPANS:
            if closing not in unclosed and text.startswith(opening, start):
                end = text.find(closing, start)
                if end >= 0:
                    position = end + len(closing)
                    break
                unclosed.add(closing)
    return "".join(kept) + text[position:]


TEXT_FILTERS: Mapping[str, Callable[..., object]] = {
    "append": _on_two_texts(lambda text, suffix: text + suffix),
    "base64_decode": _on_text(_base64_decode),
    "base64_encode": _on_text(liquid_text.base64_encode),
    "capitalize": _on_text(liquid_text.capitalize),
    "cgi_escape": _on_text(quote_plus),
    "downcase": _on_text(liquid_text.downcase),
    "escape": _on_text(lambda text: text.translate(_HTML_TABLE)),
    "escape_once": _on_text(_escape_once),
    "hmac_sha256": _on_two_texts(lambda text, key: hmac.digest(key.encode(), text.encode(), "sha256").hex()),
    "lstrip": _stripping(str.lstrip),
    "newline_to_br": _on_text(lambda text: _LINE_END.sub("<br />\n", text)),
    "normalize_whitespace": _on_text(lambda text: _SPACE.sub(" ", text)),
    "number_of_words": _on_text(lambda text: len(text.split())),
    "prepend": _on_two_texts(lambda text, prefix: prefix + text),
    "remove": _on_two_texts(liquid_text.remove),
    "remove_first": _on_two_texts(liquid_text.remove_first),
    "remove_last": _on_two_texts(_replace_last),
    "replace": _replace,
    "replace_first": _replace_first,
    "replace_last": _replace_last,
    "rstrip": _stripping(str.rstrip),
    "sha256": _on_text(lambda text: hashlib.sha256(text.encode()).hexdigest()),
    "slugify": _on_text(lambda text: "-".join(re.findall(r"[^\W_]+", text.lower()))),
    "split": _on_two_texts(_split),
    "strip": _stripping(str.strip),
    "strip_html": _on_text(_strip_html),
    "strip_newlines": _on_text(lambda text: _LINE_END.sub("", text)),
    "truncate": _truncate,
    "truncatewords": _truncate_words,
    "upcase": _on_text(liquid_text.upcase),
    "uri_escape": _on_text(lambda text: quote(text, safe="!#$&'()*+,/:;=?@[]")),
    "url_decode": _on_text(lambda text: unquote_plus(text, errors="strict")),
    "url_encode": _on_text(lambda text: quote_plus(text, safe="!'()*")),
    "xml_escape": _on_text(lambda text: text.translate(_HTML_TABLE)),
}


# Lists. Most take a lone value as a list of one, and nil as an empty list.

_Probe = Callable[[object], object]


def _reader(path: object) -> _Probe:
    if is_nil(path):
        return lambda item: UNDEFINED
    segments = parse_path(to_text(path))
    return lambda item: follow(item, segments)


def _optional_reader(path: object) -> _Probe:
    return _reader(path) if to_text(path) else lambda item: item


def _join(value: object, separator: object = None) -> str:
    items = to_list(value)
    glue = " " if is_nil(separator) else to_text(separator)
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


def _sorted(value: object, key: _Probe) -> list[object]:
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
        total += _operand(item)
    return tidy(total)


def _uniq(value: object) -> list[object]:
    firsts: dict[str, object] = {}
    for item in to_list(value):
        firsts.setdefault(to_json(item), item)
    return list(firsts.values())


def _group_by(value: object, key: _Probe) -> list[object]:
    groups: dict[str, tuple[object, list[object]]] = {}
    for item in to_list(value):
        name = key(item)
        groups.setdefault(to_json(name), (name, []))[1].append(item)
    return [{"name": name, "items": items} for name, items in groups.values()]


def _where(value: object, test: _Probe) -> Sequence[object]:
    return [item for item in to_list(value) if is_truthy(test(item))]


def _reject(value: object, test: _Probe) -> Sequence[object]:
    return [item for item in to_list(value) if not is_truthy(test(item))]


def _find(value: object, test: _Probe) -> object:
    return next((item for item in to_list(value) if is_truthy(test(item))), UNDEFINED)


def _find_index(value: object, test: _Probe) -> object:
    return next((index for index, item in enumerate(to_list(value)) if is_truthy(test(item))), UNDEFINED)


def _has(value: object, test: _Probe) -> bool:
    return any(is_truthy(test(item)) for item in to_list(value))


def _by_property(search: Callable[[object, _Probe], object]) -> Callable[..., object]:
    def apply(value: object, path: object, wanted: object = UNDEFINED) -> object:
        read = _reader(path)
        return search(value, read if known(wanted) is UNDEFINED else lambda item: equals(read(item), wanted))

    return apply


_SEARCHES: Mapping[str, Callable[[object, _Probe], object]] = {
    "find": _find,
    "find_index": _find_index,
    "has": _has,
    "reject": _reject,
    "where": _where,
}
# Their last argument is compared, so `nil`, `empty` and `blank` keep their meaning there.
COMPARING = frozenset(_SEARCHES)

_LIST_FILTERS: Mapping[str, Callable[..., object]] = {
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


# Values of any shape: defaults, JSON and maps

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
            continue
        inner = known(source.get(key))
        part = _keep(inner, rest) if isinstance(inner, Mapping) else {}
        if part:
            kept[key] = part
    return kept


_STRUCTURE_FILTERS: Mapping[str, Callable[..., object]] = {
    "default": _default,
    "entries": _entries,
    "inspect": _json,
    "json": _json,
    "json_parse": _json_parse,
    "jsonify": _json,
    "pick": _pick,
    "raw": lambda value: value,
}


# All of them, and their cost

FILTERS: Mapping[str, Callable[..., object]] = {
    **dates.DATE_FILTERS,
    **_LIST_FILTERS,
    **NUMBER_FILTERS,
    **_STRUCTURE_FILTERS,
    **TEXT_FILTERS,
}
TAKING_DATE = frozenset(dates.DATE_FILTERS)
# These take an item's name and an expression, which the parser turns into one function of an item.
TAKING_EXPRESSION = frozenset(name for name in FILTERS if name.endswith("_exp"))

# The operands that a filter only copies or passes on, so that paying for its result is enough.
_UNREAD: Mapping[str, tuple[type, ...]] = {
    **dict.fromkeys(("concat", "default", "first", "last", "push", "raw", "size", "unshift"), (object,)),
    **dict.fromkeys(("append", "prepend"), (str,)),
}
_STEPS_TO_READ_A_DATE = 20


def charge(name: str, value: object, arguments: Sequence[object], budget: Budget) -> None:
    """Pay for a filter before it runs."""
    budget.spend(1 + len(arguments))
    for operand in (value, *arguments):
        if not isinstance(operand, _UNREAD.get(name, ())):
            budget.scan(operand)
    if name in TAKING_DATE:
        budget.spend(_STEPS_TO_READ_A_DATE + sum(len(each) for each in arguments if isinstance(each, str)))
    elif name in ("sort", "sort_natural") and isinstance(value, list | tuple):
        budget.spend(len(value) * len(value).bit_length() // 2)
