"""JSON values as JavaScript sees them, and the values that do not exist yet."""

import json
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from functools import partial
from typing import Any, Literal, NamedTuple

from nodgate_engine.errors import ExpressionError
from nodgate_engine.slots import as_slot, joined

# Values that do not exist yet, and the pieces that rendered text is made of

Origin = Literal["author", "value", "slot"]
_INNER_BRACKETS = str.maketrans("⟦⟧", "‹›")


@dataclass(frozen=True, slots=True)
class Pending:
    """Stands in a context for a value that does not exist yet, such as the approver's note."""

    label: str

    def child(self, key: str | int) -> "Pending":
        if isinstance(key, str) and key and not any(mark in key for mark in ".[]"):
            return Pending(f"{self.label}.{key}")
        return Pending(f"{self.label}[{key!r}]")


class Piece(NamedTuple):
    """A stretch of rendered text, with where it came from and the last filter applied to it."""

    text: str
    origin: Origin
    last_filter: str | None = None


class NotYetKnown(Exception):
    """Raised on looking into a Pending, so that code which only moves values about need not mind them."""


def known(value: object) -> object:
    """Return the value, or raise NotYetKnown if it is a Pending."""
    if isinstance(value, Pending):
        raise NotYetKnown
    return value


def slot(label: str, last_filter: str | None = None) -> Piece:
    """The piece that stands in a preview for text that does not exist yet."""
    return Piece(as_slot(f"⟦{label.translate(_INNER_BRACKETS)}⟧"), "slot", last_filter)


def concatenate(pieces: Iterable[Piece]) -> str:
    return joined([piece.text for piece in pieces])


def text_or_pending(pieces: list[Piece]) -> str | Pending:
    """The pieces as one value: their text or, if one is a slot, a Pending that shows the known text."""
    text = concatenate(pieces)
    first_slot = next((piece for piece in pieces if piece.origin == "slot"), None)
    if first_slot is None:
        return text
    return Pending(text[1:-1] if text == first_slot.text else text.translate(_INNER_BRACKETS))


def all_of(answers: Iterable[bool | None]) -> bool | None:
    """Three-valued `and`, where None is "not known yet"."""
    seen = set(answers)
    if False in seen:
        return False
    return None if None in seen else True


def any_of(answers: Iterable[bool | None]) -> bool | None:
    """Three-valued `or`."""
    seen = set(answers)
    if True in seen:
        return True
    return None if None in seen else False


def negate(answer: bool | None) -> bool | None:
    return None if answer is None else not answer


# Conversion and printing

DECIMAL_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_EXACT_INTEGERS = 2**53
_PRINTED_IN_FULL = 10**21
_KINDS = (
    (type(None), "null"),
    (bool, "a boolean"),
    (int | float, "a number"),
    (str, "text"),
    (Mapping, "a map"),
    (list | tuple, "a list"),
)
_json_string = json.JSONEncoder(ensure_ascii=False).encode


class Special(Enum):
    """What JSON has no word for: a missing value, and Liquid's literals that equal several values."""

    UNDEFINED = "undefined"
    NIL = "nil"
    EMPTY = "empty"
    BLANK = "blank"


UNDEFINED = Special.UNDEFINED


def plain(value: object) -> object:
    """A literal as the value it stands for, outside a comparison."""
    if isinstance(value, Special) and value is not UNDEFINED:
        return None if value is Special.NIL else ""
    return value


def is_nil(value: object) -> bool:
    return known(value) is None or value is UNDEFINED or value is Special.NIL


def is_truthy(value: object) -> bool:
    return not (value is False or is_nil(value))


def kind_of(value: object) -> str:
    """Names a value's type for a message, which must not quote the value."""
    return next((name for types, name in _KINDS if isinstance(value, types)), "something else")


def to_list(value: object) -> Sequence[object]:
    if isinstance(value, list | tuple):
        return value
    return [] if is_nil(value) else [value]


def to_number(value: object) -> float:
    """JavaScript's `Number(value)`, which is NaN for what is not a number."""
    if isinstance(value, int | float):
        try:
            return float(value)
        except OverflowError:
            return math.inf if value > 0 else -math.inf
    if known(value) is None:
        return 0.0
    if isinstance(value, str):
        text = value.strip() or "0"
        return float(text) if DECIMAL_NUMBER.fullmatch(text) else math.nan
    if isinstance(value, list | tuple) and len(value) < 2:
        return to_number(to_text(value))
    return math.nan


def to_integer(value: object) -> int:
    number = to_number(value)
    return 0 if math.isnan(number) else int(max(-_EXACT_INTEGERS, min(_EXACT_INTEGERS, number)))


def tidy(number: float) -> int | float:
    """JavaScript has one kind of number, so a whole result is an integer."""
    return int(number) if number.is_integer() and abs(number) <= _EXACT_INTEGERS else number


def _number_text(number: int | float) -> str:
    if isinstance(number, int) and abs(number) < _PRINTED_IN_FULL:
        return str(number)
    number = to_number(number)
    if math.isnan(number):
        return "NaN"
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    if number == 0:
        return "0"
    if 1e-6 <= abs(number) < _PRINTED_IN_FULL:
        return format(Decimal(repr(number)), "f").removesuffix(".0")
    digits, exponent = repr(number).split("e")
    return f"{digits}e{int(exponent):+d}"


def to_text(value: object) -> str:
    """What `{{ value }}` prints."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _number_text(value)
    if value is None or isinstance(value, Special):
        return ""
    if isinstance(value, list | tuple):
        return "".join(map(to_text, value))
    return to_json(value)


def to_json(value: object, indent: str = "", margin: str = "\n", *, show_pending: bool = False) -> str:
    """`JSON.stringify`. The standard library's writer prints numbers differently."""
    inner = margin + indent
    if isinstance(value, list | tuple):
        brackets = "[]"
        members = [to_json(item, indent, inner, show_pending=show_pending) for item in value]
    elif isinstance(value, Mapping):
        brackets = "{}"
        colon = ": " if indent else ":"
        members = [
            _json_string(to_text(key)) + colon + to_json(item, indent, inner, show_pending=show_pending)
            for key, item in value.items()
        ]
    elif show_pending and isinstance(value, Pending):
        return f"‹{value.label}›"
    else:
        return _scalar_json(value)
    if indent and members:
        return brackets[0] + inner + f",{inner}".join(members) + margin + brackets[1]
    return brackets[0] + ",".join(members) + brackets[1]


def _scalar_json(value: object) -> str:
    if isinstance(value, str):
        return _json_string(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return _number_text(value) if math.isfinite(to_number(value)) else "null"
    if value is None or isinstance(value, Special):
        return "null"
    if isinstance(value, Pending):
        raise NotYetKnown
    raise not_json(value)


def not_json(value: object) -> ExpressionError:
    return ExpressionError(f"the context holds a {type(value).__name__}, which is not a JSON value; pass it as text")


def describe(value: object) -> str:
    """A value as it appears in a slot's label, with all of it that is known."""
    return value.label if isinstance(value, Pending) else to_json(value, show_pending=True)


# Liquid's comparison operators, with JavaScript's rules

ORDERINGS: Mapping[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def equals(left: object, right: object) -> bool:
    """Equality without conversion: 1 is neither "1" nor true."""
    known(left)
    known(right)
    for literal, other in ((left, right), (right, left)):
        if isinstance(literal, Special) and literal is not UNDEFINED:
            return _fits_literal(literal, other)
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(equals, left, right))
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return left.keys() == right.keys() and all(equals(left[key], right[key]) for key in left)
    return isinstance(left, bool) == isinstance(right, bool) and left == right


def _fits_literal(literal: Special, value: object) -> bool:
    if literal is Special.NIL:
        return is_nil(value)
    if literal is Special.BLANK and (not is_truthy(value) or (isinstance(value, str) and value.isspace())):
        return True
    return isinstance(value, str | list | tuple | Mapping) and not value


def contains(whole: object, part: object) -> bool:
    if isinstance(whole, list | tuple):
        return any(equals(item, part) for item in whole)
    return isinstance(known(whole), str) and not is_nil(part) and to_text(part) in to_text(whole)


def in_order(symbol: str, left: object, right: object) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return ORDERINGS[symbol](left, right)
    # Undefined converts to NaN, against which every ordering is false.
    return ORDERINGS[symbol](to_number(left), to_number(right))


COMPARISONS: Mapping[str, Callable[[object, object], bool]] = {
    "==": equals,
    "!=": lambda left, right: not equals(left, right),
    "contains": contains,
    **{symbol: partial(in_order, symbol) for symbol in ORDERINGS},
}
