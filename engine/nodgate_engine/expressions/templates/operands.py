"""What a filter may be given in a policy's condition. Elsewhere, arithmetic reads nothing and junk alike as 0."""

from collections.abc import Mapping, Sequence

from ..doubts import Doubts, Side
from ..filters import COMPARING, numbers, text
from ..paths import follow, parse_path
from ..pending import known
from ..values import DECIMAL_NUMBER, is_nil, kind_of, to_list, to_text

_BY_PROPERTY = ("map", "sum", "group_by")


def check(doubts: Doubts, name: str, value: Side, arguments: Sequence[Side]) -> None:
    """Raises NotYetKnown if the filter would turn a missing value, or one of another type, into a plausible one."""
    if name == "default":
        # It says what a missing value means, but it also replaces "", [] and false.
        if value.value in ("", []) or value.value is False:
            for fallback in (each for each in arguments if kind_of(each.value) != kind_of(value.value)):
                doubts.mismatch(value, kind_of(fallback.value))
        return
    doubts.check_present(value, *(argument for argument in arguments if argument.path))
    if name in numbers.FILTERS:
        for operand in (value, *arguments[:1]):
            _check_number(doubts, operand)
    elif name in text.FILTERS and isinstance(value.value, list | tuple | Mapping):
        doubts.mismatch(value, "text")
    elif name == "size" and not isinstance(value.value, str | list | tuple) and not is_nil(value.value):
        doubts.mismatch(value, "a list")
    elif name in _BY_PROPERTY or (name in COMPARING and arguments[1:]):
        _check_items(doubts, name, value, arguments)


def _check_items(doubts: Doubts, name: str, items: Side, arguments: Sequence[Side]) -> None:
    key = to_text(arguments[0].value) if arguments else ""
    label = f"`{key}` of an item of {items.name}" if key else f"an item of {items.name}"
    for item in to_list(items.value):
        found = Side(label, follow(item, parse_path(key) if key else ()))
        if name in COMPARING:
            doubts.check_equality(found, arguments[1]._replace(path=()))
        elif doubts.check_present(found) and name == "sum":
            _check_number(doubts, found)


def _check_number(doubts: Doubts, operand: Side) -> None:
    value = known(operand.value)
    numeral = doubts.takes_numerals and isinstance(value, str) and DECIMAL_NUMBER.fullmatch(value)
    if kind_of(value) != "a number" and not numeral and not is_nil(value):
        doubts.mismatch(operand, "a number")
