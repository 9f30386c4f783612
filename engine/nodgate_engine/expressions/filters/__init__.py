"""The filters that templates may use, by name."""

from collections.abc import Callable, Mapping

from . import dates, lists, numbers, structures, text

FILTERS: Mapping[str, Callable[..., object]] = {
    **dates.FILTERS,
    **lists.FILTERS,
    **numbers.FILTERS,
    **structures.FILTERS,
    **text.FILTERS,
}

# These take an item's name and an expression, which the parser turns into one function of an item.
TAKING_EXPRESSION = frozenset(name for name in FILTERS if name.endswith("_exp"))
TAKING_DATE = frozenset(dates.FILTERS)
# These do not read through their input, so a big one costs no more than the result does.
SHALLOW = frozenset(
    {"append", "concat", "default", "first", "last", "prepend", "push", "raw", "size", "slice", "unshift"}
)
COMPARING = lists.COMPARING
