"""Liquid's comparison operators, with JavaScript's rules."""

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from .pending import known
from .values import UNDEFINED, Special, is_nil, is_truthy, to_number, to_text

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
