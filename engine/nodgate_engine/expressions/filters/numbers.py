"""Arithmetic filters, in JavaScript's double precision."""

import math
import operator
from collections.abc import Callable, Mapping

from ..values import is_truthy, tidy, to_integer, to_number

_MOST_PLACES = 100


def operand(value: object) -> float:
    """Arithmetic counts what is not a number as 0."""
    number = to_number(value)
    return 0.0 if math.isnan(number) else number


def _binary(calculate: Callable[[float, float], float]) -> Callable[..., object]:
    return lambda left, right: tidy(calculate(operand(left), operand(right)))


def _whole(number: float, rounding: Callable[[float], int]) -> float:
    return float(rounding(number)) if math.isfinite(number) else number


def _divided_by(value: object, divisor: object, whole: object = False) -> object:
    left, right = operand(value), operand(divisor)
    quotient = left / right if right else left * math.inf
    return tidy(_whole(quotient, math.floor) if is_truthy(whole) else quotient)


def _modulo(left: float, right: float) -> float:
    return left % right if right else math.nan


def _round(value: object, places: object = 0) -> object:
    number = operand(value)
    scale = 10.0 ** max(-_MOST_PLACES, min(_MOST_PLACES, to_integer(places)))
    # The nudge makes 1.005, which is stored as a little less, round as it is written.
    scaled = abs(number) * scale * (1 + math.ulp(1.0))
    if scaled >= 2**50:
        return tidy(number)
    return tidy(math.copysign(_whole(scaled + 0.5, math.floor) / scale, number))


FILTERS: Mapping[str, Callable[..., object]] = {
    "abs": lambda value: tidy(abs(operand(value))),
    "at_least": _binary(max),
    "at_most": _binary(min),
    "ceil": lambda value: tidy(_whole(operand(value), math.ceil)),
    "divided_by": _divided_by,
    "floor": lambda value: tidy(_whole(operand(value), math.floor)),
    "minus": _binary(operator.sub),
    "modulo": _binary(_modulo),
    "plus": _binary(operator.add),
    "round": _round,
    "times": _binary(operator.mul),
    "to_integer": lambda value: to_integer(value),
}
