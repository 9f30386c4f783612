"""Fits text into a size without breaking a character, however many code points it takes."""

from collections.abc import Callable
from functools import cache

import regex

Measure = Callable[[str], int]

# No measure makes more of one character than an escape such as \u0001, so short text needs no measuring.
_WIDEST = 6
# A mention stays whole too, or it would stop being one.
_UNIT = regex.compile(r"<@[^<>\s]{1,64}>|\X")


def utf8_length(text: str) -> int:
    return len(text.encode())


def split(text: str, limit: int, measure: Measure = utf8_length) -> list[str]:
    """Parts that join to exactly `text`. A part ends at a line's end where that wastes little room."""
    parts, start = [], 0
    while start < len(text):
        end = _fitting_end(text, start, limit, measure)
        line_end = text.rfind("\n", start, end) + 1
        if end < len(text) and line_end > start + (end - start) * 3 // 4:
            end = line_end
        parts.append(text[start:end])
        start = end
    return parts


def clip(text: str, limit: int, measure: Measure = len) -> str:
    if len(text) * _WIDEST <= limit or (len(text) <= limit and measure(text) <= limit):
        return text
    return text[: _fitting_end(text, 0, limit - measure("…"), measure)] + "…"


def _fitting_end(text: str, start: int, limit: int, measure: Measure) -> int:
    if len(text) - start <= limit and measure(text[start:]) <= limit:
        return len(text)
    end, size, measure = start, 0, cache(measure)  # most text is a few characters over and over
    for unit in _UNIT.finditer(text, start, start + limit + 70):
        size += measure(unit[0])
        if size > limit:
            break
        end = unit.end()
    # One "character" can be a thousand accents long; that much is cut like any text.
    return end if end > start else start + max(1, limit // 5)
