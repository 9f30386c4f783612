"""One field across a batch: which of its values stand out, and what its numbers add up to."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from decimal import Decimal, localcontext
from statistics import median
from typing import Literal, NamedTuple

Mark = Literal["", "rare", "high", "low"]

_FEWEST_TO_STAND_OUT = 3
_USUAL_SPREADS = 5
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,39})(\.[0-9]{1,40})?([eE][+-]?[0-9]{1,2})?")
_ENOUGH_DIGITS = 300
"""For the exact sum of any numbers of that pattern."""
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_IDENTIFIERS = {"id", "no", "number", "account", "card", "code", "phone", "zip", "year", "version", "order", "invoice"}
_UNITS = {"currency", "unit"}


class Sum(NamedTuple):
    label: str
    unit: str
    total: str
    least: str
    most: str
    is_argument: bool = True
    """Its label is the requester's word."""


def number(label: str, text: str) -> Decimal | None:
    """The quantity that a field holds, if it holds one. An order's number is none."""
    is_identifier = _last_word(label) in _IDENTIFIERS or label.endswith(("号", "码"))
    digits = text[1:-1] if text.startswith('"') and text.endswith('"') else text
    return Decimal(digits) if _NUMBER.fullmatch(digits) and not is_identifier else None


def is_unit(label: str) -> bool:
    return _last_word(label) in _UNITS or label.endswith(("币种", "货币", "单位"))


def sums(label: str, numbers: Sequence[Decimal], units: Sequence[str]) -> list[Sum]:
    """One for each unit, as euros and yuan have no total."""
    by_unit = defaultdict(list)
    for unit, each in zip(units, numbers, strict=True):
        by_unit[unit].append(each)
    with localcontext(prec=_ENOUGH_DIGITS):
        return [Sum(label, unit, f"{sum(its):,f}", f"{min(its):,f}", f"{max(its):,f}") for unit, its in by_unit.items()]


def marks(values: Sequence[Hashable], numbers: Sequence[Decimal | None]) -> list[Mark]:
    """For each row. `numbers` has the quantity of each value that is one."""
    if len(values) < _FEWEST_TO_STAND_OUT:
        return [""] * len(values)
    known = [each for each in numbers if each is not None]
    if 2 * len(known) <= len(values):
        return _rare(values)

    middle = median(known)
    # Medians, because one huge value would drag a mean along and hide itself.
    reach = max(_USUAL_SPREADS * median(abs(each - middle) for each in known), abs(middle) / 2)
    is_mostly_one = 2 * known.count(middle) > len(values)

    def mark(each: Decimal | None, rare: Mark) -> Mark:
        if each is None:
            return "rare"
        if abs(each - middle) > reach:
            return "high" if each > middle else "low"
        return rare if is_mostly_one else ""

    return list(map(mark, numbers, _rare(numbers)))


def _rare(values: Sequence[Hashable]) -> list[Mark]:
    """A value that few rows have, unless that goes for many rows, as it does for names."""
    counts = Counter(values)
    is_rare = [counts[each] <= max(1, len(values) // 10) for each in values]
    are_exceptions = sum(is_rare) <= max(1, len(values) // 5)
    return ["rare" if each and are_exceptions else "" for each in is_rare]


def _last_word(label: str) -> str:
    return "".join(_WORD.findall(label)[-1:]).lower()
