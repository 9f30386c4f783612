"""Strict evaluation: a policy's condition has no answer where a caller's value is missing or of the wrong type."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, NoReturn

from nodgate_engine.expressions import filters
from nodgate_engine.expressions.filters import COMPARING
from nodgate_engine.expressions.paths import Path, follow, parse_path
from nodgate_engine.expressions.values import (
    DECIMAL_NUMBER,
    UNDEFINED,
    NotYetKnown,
    Special,
    is_nil,
    kind_of,
    known,
    to_list,
    to_text,
)

_NUMBER = "a number"

_BY_PROPERTY = ("map", "sum", "group_by")


class NamedValue(NamedTuple):
    """A value in a condition, with what a message calls it and, if it is a plain path, which."""

    name: str
    value: object
    path: Path = ()


class StrictChecks(list[str]):
    """Why parts of a condition were left without an answer, in the order met. Each check raises NotYetKnown."""

    def __init__(self, optional: Collection[Path] = (), *, takes_numerals: bool = False) -> None:
        super().__init__()
        self.optional = optional
        """Paths under which a value may be missing, as no caller can leave it out."""
        self.takes_numerals = takes_numerals
        """Whether arithmetic may read text that is a plain number."""
        self.printed: dict[str, object] = {}
        """The value behind each text that `{{ }}` printed."""

    def add(self, reason: str) -> NoReturn:
        self.append(reason)
        raise NotYetKnown

    def check_present(self, *sides: NamedValue) -> bool:
        """False if one is missing and may be."""
        missing = [side for side in sides if known(side.value) is UNDEFINED or side.value is None]
        for name, value, path in missing:
            if value is None or not any(path[: len(start)] == start for start in self.optional):
                state = "missing" if value is UNDEFINED else "null"
                self.add(f"{name} is {state}; give it a value, or have the rule test first that it is there")
        return not missing

    def check_order(self, *sides: NamedValue) -> None:
        kinds = [(side.name, kind_of(known(side.value))) for side in sides]
        others = [(name, kind) for name, kind in kinds if kind != _NUMBER]
        if len(others) == 1 and all(side.value is not UNDEFINED for side in sides):
            name, kind = others[0]
            self.add(f"{name} is {kind} but is compared with a number; make it a JSON number, such as 20000")
        for name, value, _ in sides if self.check_present(*sides) else ():
            if isinstance(value, float) and math.isnan(value):
                self.add(f"{name} is not a number; check for a division by zero")
            if isinstance(value, Mapping):
                self.add(f"{name} is a map, which has no order; give it one value")

    def check_equality(self, left: NamedValue, right: NamedValue) -> None:
        if any(isinstance(side.value, Special) and side.value is not UNDEFINED for side in (left, right)):
            return  # `nil`, `blank` and `empty` ask whether it is there
        if self.check_present(left, right) and kind_of(left.value) != kind_of(right.value):
            given, other = (right, left) if right.path and not left.path else (left, right)
            self.mismatch(given, kind_of(other.value))

    def check_contains(self, whole: NamedValue, part: NamedValue) -> None:
        if self.check_present(whole, part):
            if not isinstance(whole.value, str | list | tuple):
                self.mismatch(whole, "text or a list")
            items = whole.value if isinstance(whole.value, list | tuple) else [whole.value]
            kinds = {kind_of(known(item)) for item in items if not is_nil(item)}
            if kinds and kind_of(part.value) not in kinds:
                self.mismatch(part if part.path else whole, min(kinds) if part.path else kind_of(part.value))

    def mismatch(self, side: NamedValue, wanted: str) -> NoReturn:
        self.add(f"{side.name} is {kind_of(side.value)} where the rule needs {wanted}; give it that type")


def check_filter(doubts: StrictChecks, name: str, value: NamedValue, arguments: Sequence[NamedValue]) -> None:
    """Raises NotYetKnown if the filter would turn a missing value, or one of another type, into a plausible one."""
    if name == "default":
        # It says what a missing value means, but it also replaces "", [] and false.
        if value.value in ("", []) or value.value is False:
            for fallback in (each for each in arguments if kind_of(each.value) != kind_of(value.value)):
                doubts.mismatch(value, kind_of(fallback.value))
        return
    doubts.check_present(value, *(argument for argument in arguments if argument.path))
    if name in filters.NUMBER_FILTERS:
        for operand in (value, *arguments[:1]):
            _check_number(doubts, operand)
    elif name in filters.TEXT_FILTERS and isinstance(value.value, list | tuple | Mapping):
        doubts.mismatch(value, "text")
    elif name == "size" and not isinstance(value.value, str | list | tuple) and not is_nil(value.value):
        doubts.mismatch(value, "a list")
    elif name in _BY_PROPERTY or (name in COMPARING and arguments[1:]):
        _check_items(doubts, name, value, arguments)


def _check_items(doubts: StrictChecks, name: str, items: NamedValue, arguments: Sequence[NamedValue]) -> None:
    key = to_text(arguments[0].value) if arguments else ""
    label = f"`{key}` of an item of {items.name}" if key else f"an item of {items.name}"
    for item in to_list(items.value):
        found = NamedValue(label, follow(item, parse_path(key) if key else ()))
        if name in COMPARING:
            doubts.check_equality(found, arguments[1]._replace(path=()))
        elif doubts.check_present(found) and name == "sum":
            _check_number(doubts, found)


def _check_number(doubts: StrictChecks, operand: NamedValue) -> None:
    value = known(operand.value)
    numeral = doubts.takes_numerals and isinstance(value, str) and DECIMAL_NUMBER.fullmatch(value)
    if kind_of(value) != "a number" and not numeral and not is_nil(value):
        doubts.mismatch(operand, "a number")
