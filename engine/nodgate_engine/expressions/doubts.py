"""Callers choose their values, so a policy's condition has no answer where one is missing or of the wrong type."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple, NoReturn

from .paths import Path
from .pending import NotYetKnown, known
from .values import UNDEFINED, Special, is_nil, kind_of

_NUMBER = "a number"


class Side(NamedTuple):
    """A value in a condition, with what a message calls it and, if it is a plain path, which."""

    name: str
    value: object
    path: Path = ()


class Doubts(list[str]):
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

    def check_present(self, *sides: Side) -> bool:
        """False if one is missing and may be."""
        missing = [side for side in sides if known(side.value) is UNDEFINED or side.value is None]
        for name, value, path in missing:
            if value is None or not any(path[: len(start)] == start for start in self.optional):
                state = "missing" if value is UNDEFINED else "null"
                self.add(f"{name} is {state}; give it a value, or have the rule test first that it is there")
        return not missing

    def check_order(self, *sides: Side) -> None:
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

    def check_equality(self, left: Side, right: Side) -> None:
        if any(isinstance(side.value, Special) and side.value is not UNDEFINED for side in (left, right)):
            return  # `nil`, `blank` and `empty` ask whether it is there
        if self.check_present(left, right) and kind_of(left.value) != kind_of(right.value):
            given, other = (right, left) if right.path and not left.path else (left, right)
            self.mismatch(given, kind_of(other.value))

    def check_contains(self, whole: Side, part: Side) -> None:
        if self.check_present(whole, part):
            if not isinstance(whole.value, str | list | tuple):
                self.mismatch(whole, "text or a list")
            items = whole.value if isinstance(whole.value, list | tuple) else [whole.value]
            kinds = {kind_of(known(item)) for item in items if not is_nil(item)}
            if kinds and kind_of(part.value) not in kinds:
                self.mismatch(part if part.path else whole, min(kinds) if part.path else kind_of(part.value))

    def mismatch(self, side: Side, wanted: str) -> NoReturn:
        self.add(f"{side.name} is {kind_of(side.value)} where the rule needs {wanted}; give it that type")
