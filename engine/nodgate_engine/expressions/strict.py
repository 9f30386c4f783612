"""Strict evaluation: a policy's condition has no answer where a caller's value is missing or of the wrong type."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, NoReturn

from nodgate_engine.expressions import filters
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


class StrictChecks:
    """The checks of one strict evaluation. One that fails notes why, and raises NotYetKnown.

    So a bad value is treated like one that does not exist yet, and matters only if the answer depends on it.
    """

    def __init__(self, optional: Collection[Path] = (), *, takes_numerals: bool = False) -> None:
        self.problems: list[str] = []
        """Why parts of the condition were left without an answer, in the order met."""
        self.optional = optional
        """Paths under which a value may be missing, as no caller can leave it out."""
        self.takes_numerals = takes_numerals
        """Whether arithmetic may read text that is a plain number."""
        self.printed: dict[str, object] = {}
        """The value behind each text that `{{ }}` printed."""

    def refuse(self, reason: str) -> NoReturn:
        self.problems.append(reason)
        raise NotYetKnown

    def check_present(self, *operands: NamedValue) -> bool:
        """Refuse a value that is missing or null. Return False if one is missing from an optional path."""
        missing = [each for each in operands if known(each.value) is UNDEFINED or each.value is None]
        for name, value, path in missing:
            if value is None or not any(path[: len(start)] == start for start in self.optional):
                state = "missing" if value is UNDEFINED else "null"
                self.refuse(f"{name} is {state}; give it a value, or have the rule test first that it is there")
        return not missing

    def check_order(self, *operands: NamedValue) -> None:
        kinds = [(each.name, kind_of(known(each.value))) for each in operands]
        others = [(name, kind) for name, kind in kinds if kind != _NUMBER]
        if len(others) == 1 and all(each.value is not UNDEFINED for each in operands):
            name, kind = others[0]
            self.refuse(f"{name} is {kind} but is compared with a number; make it a JSON number, such as 20000")
        if not self.check_present(*operands):
            return
        for name, value, _ in operands:
            if isinstance(value, float) and math.isnan(value):
                self.refuse(f"{name} is not a number; check for a division by zero")
            if isinstance(value, Mapping):
                self.refuse(f"{name} is a map, which has no order; give it one value")

    def check_equality(self, left: NamedValue, right: NamedValue) -> None:
        if any(isinstance(each.value, Special) and each.value is not UNDEFINED for each in (left, right)):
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
                if part.path:
                    self.mismatch(part, min(kinds))
                self.mismatch(whole, kind_of(part.value))

    def mismatch(self, each: NamedValue, wanted: str) -> NoReturn:
        self.refuse(f"{each.name} is {kind_of(each.value)} where the rule needs {wanted}; give it that type")


def check_filter(strict: StrictChecks, name: str, value: NamedValue, arguments: Sequence[NamedValue]) -> None:
    """Refuse a filter's input if it would turn a missing value, or one of another type, into a plausible one.

    Elsewhere, arithmetic reads nothing and junk alike as 0.
    """
    if name == "default":
        # It says what a missing value means, but it also replaces "", [] and false.
        if value.value in ("", []) or value.value is False:
            for fallback in arguments:
                if kind_of(fallback.value) != kind_of(value.value):
                    strict.mismatch(value, kind_of(fallback.value))
        return
    strict.check_present(value, *(argument for argument in arguments if argument.path))
    if name in filters.NUMBER_FILTERS:
        for operand in (value, *arguments[:1]):
            _check_number(strict, operand)
    elif name in filters.TEXT_FILTERS and isinstance(value.value, list | tuple | Mapping):
        strict.mismatch(value, "text")
    elif name == "size" and not isinstance(value.value, str | list | tuple) and not is_nil(value.value):
        strict.mismatch(value, "a list")
    elif name in _BY_PROPERTY or (name in filters.COMPARING and arguments[1:]):
        _check_items(strict, name, value, arguments)


def _check_items(strict: StrictChecks, name: str, items: NamedValue, arguments: Sequence[NamedValue]) -> None:
    key = to_text(arguments[0].value) if arguments else ""
    label = f"`{key}` of an item of {items.name}" if key else f"an item of {items.name}"
    for item in to_list(items.value):
        found = NamedValue(label, follow(item, parse_path(key) if key else ()))
        if name in filters.COMPARING:
            strict.check_equality(found, arguments[1]._replace(path=()))
        elif strict.check_present(found) and name == "sum":
            _check_number(strict, found)


def _check_number(strict: StrictChecks, operand: NamedValue) -> None:
    value = known(operand.value)
    numeral = strict.takes_numerals and isinstance(value, str) and DECIMAL_NUMBER.fullmatch(value)
    if kind_of(value) != "a number" and not numeral and not is_nil(value):
        strict.mismatch(operand, "a number")
