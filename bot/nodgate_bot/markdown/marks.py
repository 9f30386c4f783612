"""Writes styles as marks such as `**`, for the platforms that take a dialect of Markdown."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from nodgate_bot.markdown.tree import Span


def marked(spans: Iterable[Span], marks: Sequence[tuple[str, str]], unmarked: Callable[[Iterable[Span]], str]) -> str:
    """`marks` pairs a style with its mark, outermost first. `unmarked` draws and escapes what stands between them."""
    if not marks:
        return unmarked(spans)
    (style, mark), *inner = marks
    runs = [(is_set, marked(run, inner, unmarked)) for is_set, run in groupby(spans, attrgetter(style))]
    texts = ["", *(text for _, text in runs), ""]
    return "".join(
        _between(mark, text, texts[at][-1:], texts[at + 2][:1]) if is_set else text
        for at, (is_set, text) in enumerate(runs)
    )


def _between(mark: str, text: str, before: str, after: str) -> str:
    """A mark counts only if it touches its text, and one between punctuation and a letter needs a space."""
    lines = []
    for line in text.split("\n"):
        core = line.strip()
        lines.append(line.replace(core, f"{mark}{core}{mark}", 1) if core else line)
    opening = " " if before.isalnum() and not (text[:1].isalnum() or text[:1].isspace()) else ""
    closing = " " if after.isalnum() and not (text[-1:].isalnum() or text[-1:].isspace()) else ""
    return opening + "\n".join(lines) + closing
