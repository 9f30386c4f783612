"""The filters that templates may use, by name, and what each costs."""

from collections.abc import Callable, Mapping, Sequence

from ..limits import Budget
from . import dates, lists, numbers, structures, text

FILTERS: Mapping[str, Callable[..., object]] = {
    **dates.FILTERS,
    **lists.FILTERS,
    **numbers.FILTERS,
    **structures.FILTERS,
    **text.FILTERS,
}

COMPARING = lists.COMPARING
TAKING_DATE = frozenset(dates.FILTERS)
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
