"""What changed between two texts, word by word, as short excerpts.

Comparing is bounded by a budget of work. Where it runs out, a stretch is given as removed and added whole, so a
result may be coarser than it could be, but no change is ever left out.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

import regex

CONTEXT = 30
"""About this many characters are kept on each side of a change."""

# These scripts put no spaces between words, so each character stands alone.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}_]--[{_UNSPACED}]]"
_SIGN = rf"(?<!{_LETTER})[-+−](?=\d)"
# A number such as -1,250.50 is one word, and so is an emoji that is made of several.
_WORD = regex.compile(
    rf"(?V1)(?:{_SIGN})?{_LETTER}++(?:(?:(?<=\d)[.,:](?=\d)|['’]){_LETTER}++)*+|\s++|.(?:\p{{M}}|\u200d.)*+",
    regex.DOTALL,
)
_SENTENCE = regex.compile(r"(?=.)(?:[^\n。.]++|\.(?! ))*+(?:[\n。]|\. )?", regex.DOTALL)

_BUDGET = 200_000
"""Roughly, how many words may be looked at in all."""
_MOST_EDITS = 200
"""In a stretch that has nothing to anchor on. Finding the fewest costs the square of their number."""
_ANCHOR_WIDTHS = (1, 6)
_SHORTEST_KEPT = 2
"""Fewer characters than this between two changes, such as one space, join them."""


class Span(NamedTuple):
    kind: Literal["kept", "removed", "added"]
    text: str


Excerpt = tuple[Span, ...]
_MARKS = {"kept": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}


def marked(excerpt: Excerpt) -> str:
    """For where there are no styles, as `git diff --word-diff` writes it."""
    return "".join(_MARKS[span.kind].format(span.text) for span in excerpt)


class Row(NamedTuple):
    """Where a table's row stands in the new text, and what it is called."""

    start: int
    end: int
    name: str


class _Stretch(NamedTuple):
    """`before[start:end]` stands where `after[new_start:new_end]` does."""

    start: int
    end: int
    new_start: int
    new_end: int


@lru_cache(maxsize=16)  # each card of a request is drawn from the same texts, and more than once
def compare(before: str, after: str, rows: tuple[Row, ...] = ()) -> tuple[Excerpt, ...]:
    """An excerpt for each change, in order. Changes that are close together share one.

    Context that was cut begins or ends with `…`. Removed and added text is whole, however long.
    A change in one of the `rows`, which are in order, begins with the row's name. Rows share no excerpt.
    """
    excerpts: list[Excerpt] = []
    groups = _near_each_other(_changes(before, after), rows)
    for at, group in enumerate(groups):
        since = groups[at - 1][-1].end if at else 0
        until = groups[at + 1][0].start if at + 1 < len(groups) else len(before)
        leading = _leading(before[since : group[0].start])
        trailing = _trailing(before[group[-1].end : until])
        if row := _row_of(group[0], rows):
            leading = _leading_in_row(row, after[row.start : group[0].new_start])
            trailing = trailing.partition("\n")[0]
        spans = [Span("kept", leading)]
        for change, following in zip(group, [*group[1:], None], strict=True):
            kept = before[change.end : following.start] if following else trailing
            spans += [
                Span("removed", before[change.start : change.end]),
                Span("added", after[change.new_start : change.new_end]),
                Span("kept", kept),
            ]
        excerpts.append(tuple(span for span in spans if span.text))
    return tuple(excerpts)


def _changes(before: str, after: str) -> list[_Stretch]:
    """By character. Of a long text, only the sentences that differ are split into words."""
    matcher = _Matcher()
    whole = _Stretch(0, len(before), 0, len(after))
    changes: list[_Stretch] = []
    is_long = len(before) + len(after) > _BUDGET // 4
    for sentences in matcher.differences(_SENTENCE, before, after, whole) if is_long else [whole]:
        for words in matcher.differences(_WORD, before, after, sentences):
            if changes and words.start - changes[-1].end < _SHORTEST_KEPT:
                changes[-1] = changes[-1]._replace(end=words.end, new_end=words.new_end)
            else:
                changes.append(words)
    return changes


def _near_each_other(changes: Sequence[_Stretch], rows: Sequence[Row]) -> list[list[_Stretch]]:
    groups: list[list[_Stretch]] = []
    for change in changes:
        last = groups[-1][-1] if groups else None
        if last and change.start - last.end <= 2 * CONTEXT and _row_of(change, rows) == _row_of(last, rows):
            groups[-1].append(change)
        else:
            groups.append([change])
    return groups


def _row_of(change: _Stretch, rows: Sequence[Row]) -> Row | None:
    at = bisect_right(rows, change.new_start, key=lambda row: row.start) - 1
    return rows[at] if at >= 0 and change.new_start <= rows[at].end else None


def _leading_in_row(row: Row, text: str) -> str:
    """`text` is the row up to the change. Its last line names the column, if each cell has a line."""
    line = text.rpartition("\n")[2]
    shown = line if len(line) <= 2 * CONTEXT else _leading(line)
    return shown if shown == text or not row.name else f"{row.name} · {shown}"


def _leading(text: str) -> str:
    """Its last words."""
    if len(text) <= CONTEXT:
        return text
    _, *whole_words = _WORD.findall(text[-CONTEXT - 1 :])  # the first may have been cut
    return "…" + "".join(whole_words).lstrip()


def _trailing(text: str) -> str:
    if len(text) <= CONTEXT:
        return text
    *whole_words, _ = _WORD.findall(text[: CONTEXT + 1])
    return "".join(whole_words).rstrip() + "…"


class _Matcher:
    """Finds where two lists of sentences or words differ. difflib would, but its cost has no bound."""

    def __init__(self) -> None:
        self._budget = _BUDGET

    def differences(self, unit: regex.Pattern[str], before: str, after: str, within: _Stretch) -> Iterator[_Stretch]:
        """By character, in order."""
        length = within.end - within.start + within.new_end - within.new_start
        if unit is _WORD and length > self._budget:
            yield within
            return
        old = unit.findall(before[within.start : within.end])
        new = unit.findall(after[within.new_start : within.new_end])
        if unit is _WORD:
            self._budget -= len(old) + len(new)
        old_at = list(accumulate(map(len, old), initial=within.start))
        new_at = list(accumulate(map(len, new), initial=within.new_start))
        for each in self._unmatched(old, new):
            yield _Stretch(old_at[each.start], old_at[each.end], new_at[each.new_start], new_at[each.new_end])

    def _unmatched(self, old: list[str], new: list[str]) -> Iterator[_Stretch]:
        to_do = [_Stretch(0, len(old), 0, len(new))]
        while to_do:
            stretch = _trimmed(old, new, to_do.pop())
            start, end, new_start, new_end = stretch
            if start == end and new_start == new_end:
                continue
            matches = self._matches(old[start:end], new[new_start:new_end])
            if not matches:
                yield stretch
                continue
            edges = [(start - 1, new_start - 1), *((start + i, new_start + j) for i, j in matches), (end, new_end)]
            gaps = [
                _Stretch(i + 1, next_i, j + 1, next_j)
                for (i, j), (next_i, next_j) in pairwise(edges)
                if next_i - i > 1 or next_j - j > 1
            ]
            to_do += reversed(gaps)

    def _matches(self, old: list[str], new: list[str]) -> list[tuple[int, int]]:
        """Some pairs of positions that hold the same, in order."""
        if not old or not new:
            return []
        for width in _ANCHOR_WIDTHS:
            if len(old) + len(new) > self._budget:
                return []
            self._budget -= len(old) + len(new)
            if anchors := _in_order(_unique_in_both(old, new, width)):
                return anchors
        return self._fewest_edits(old, new)

    def _fewest_edits(self, old: list[str], new: list[str]) -> list[tuple[int, int]]:
        """Myers's algorithm. For each diagonal it keeps how far it has got, and the runs that matched on the way."""
        furthest: dict[int, tuple[int, _Run | None]] = {1: (0, None)}
        for edits in range(_MOST_EDITS + 1):
            for diagonal in range(-edits, edits + 1, 2):
                above, left = furthest.get(diagonal + 1), furthest.get(diagonal - 1)
                if left and diagonal != -edits and (diagonal == edits or not above or left[0] >= above[0]):
                    start, runs = left[0] + 1, left[1]
                else:
                    start, runs = furthest[diagonal + 1]
                end = start
                while end < len(old) and end - diagonal < len(new) and old[end] == new[end - diagonal]:
                    end += 1
                if end > start:
                    runs = _Run(start, end, diagonal, runs)
                if end >= len(old) and end - diagonal >= len(new):
                    return _pairs(runs)
                furthest[diagonal] = (end, runs)
                self._budget -= 1 + end - start
                if self._budget <= 0:
                    return []
        return []


class _Run(NamedTuple):
    start: int
    end: int
    diagonal: int
    earlier: "_Run | None"


def _pairs(last: _Run | None) -> list[tuple[int, int]]:
    backwards: list[tuple[int, int]] = []
    while last:
        backwards += [(at, at - last.diagonal) for at in reversed(range(last.start, last.end))]
        last = last.earlier
    return backwards[::-1]


def _trimmed(old: list[str], new: list[str], stretch: _Stretch) -> _Stretch:
    start, end, new_start, new_end = stretch
    while start < end and new_start < new_end and old[start] == new[new_start]:
        start += 1
        new_start += 1
    while start < end and new_start < new_end and old[end - 1] == new[new_end - 1]:
        end -= 1
        new_end -= 1
    return _Stretch(start, end, new_start, new_end)


def _unique_in_both(old: list[str], new: list[str], width: int) -> list[tuple[int, int]]:
    """Where each sequence of so many items stands that occurs once on each side."""

    def unique(items: list[str]) -> dict[tuple[str, ...], int]:
        sequences = list(zip(*(items[shift:] for shift in range(width)), strict=False))
        counts = Counter(sequences)
        return {each: at for at, each in enumerate(sequences) if counts[each] == 1}

    in_new = unique(new)
    return [(at, in_new[each]) for each, at in unique(old).items() if each in in_new]


def _in_order(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most of these pairs that rise on both sides. They come rising on the first."""
    lowest_ends: list[int] = []
    lengths = []
    for _, at in pairs:
        length = bisect_left(lowest_ends, at)
        lowest_ends[length : length + 1] = [at]
        lengths.append(length)
    chosen = []
    wanted = len(lowest_ends) - 1
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == wanted:
            chosen.append(pair)
            wanted -= 1
    return chosen[::-1]
