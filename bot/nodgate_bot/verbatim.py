"""Markdown that shows a text exactly as it is, for the message of a direct approval."""

import re

_MARKUP = re.compile(r"[\\`*\[\]<&~|]|(?<![^\W_])_|_(?![^\W_])")


def block(text: str) -> str:
    """A code block. In a plan or a diff, `+`, `-` and `#` must not become bullets and headings."""
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}\n{text}\n{fence}"


def inline(text: str) -> str:
    """A path or a name inside a sentence. It is left alone if Markdown would make nothing of it."""
    if not _MARKUP.search(text):
        return text
    ticks = "`" * (_longest_run(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
