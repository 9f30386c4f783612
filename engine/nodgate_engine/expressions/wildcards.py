"""Matches text against fixed stretches with anything between them."""

from collections.abc import Sequence


def fits(text: str, stretches: Sequence[str]) -> bool:
    """Taking the first place where each stretch fits never needs undoing, so this is linear."""
    if len(stretches) == 1:
        return text == stretches[0]
    first, *middle, last = stretches
    position, end = len(first), len(text) - len(last)
    if position > end or not text.startswith(first) or not text.endswith(last):
        return False
    for stretch in middle:
        position = text.find(stretch, position, end)
        if position < 0:
            return False
        position += len(stretch)
    return True
