"""Draws a document in WeCom's two dialects of Markdown.

WeCom has no escapes, so a character that would be live where it stands is swapped for its full-width twin.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Literal

from nodgate_bot.markdown import layout
from nodgate_bot.markdown.layout import Line
from nodgate_bot.markdown.parts import fitted, packed
from nodgate_bot.markdown.tree import Code, Document, Heading, Paragraph, Row, Span, Spans, Table
from nodgate_bot.platforms.text import utf8_length

Dialect = Literal["markdown", "markdown_v2"]
"""The first has no lists, tables, code blocks or italics."""

ROOM_FOR_A_NUMBER = len("(99999/99999)\n\n")
_GAP = "\n\n"
_DEEPEST_INDENT = 4
_DASHES = {"left": "---", "center": ":-:", "right": "--:"}

# Each pattern also takes what could be completed by whatever follows the text.
_ACTS = (
    r"<(?![ =0-9-])|<(?= +[@/])",  # a mention or a tag
    r"(?<=\])[(:]|\]\Z|!(?=\[|\Z)",  # a link, its definition or an image
    r"&(?=#?\w+;|#?\w*\Z)",  # an entity
)
_FORMATS = (
    r"`|~(?=~)|(?<=~)~|\\(?!\w)",
    r"(?<! )\*|\*(?! )",
    r"(?<![^\W_])_|_(?![^\W_])",
)
_IN_TEXT = re.compile("|".join(_ACTS + _FORMATS))
_IN_A_LABEL = re.compile("|".join((*_ACTS, *_FORMATS, r"[\[\]]")))
_IN_INLINE_CODE = re.compile("|".join((*_ACTS, "`")))
_IN_A_CODE_BLOCK = re.compile("|".join((*_ACTS, "`(?=``)|(?<=``)`")))
_BEGINS_A_BLOCK = re.compile(r"^[ \t]*(?:[#>|]|[-+*](?=\s|$)|[-=:](?=[-=:| \t]*$)|\d{1,9}[.)](?=\s|$))", re.MULTILINE)
_FULL_WIDTH_OFFSET = ord("！") - ord("!")


def parts(document: Document, dialect: Dialect, limit: int, *, numbered: bool = True) -> list[str]:
    """The content of each message, of at most `limit` bytes."""

    def size(line: Line) -> int:
        return utf8_length(_line(line, dialect)) + len(_GAP)

    lines = layout.lines(document, tables=dialect == "markdown_v2")
    room = limit + len(_GAP)
    contents = [_joined(part, dialect) for part in packed(fitted(lines, room, size), room, size)]
    if len(contents) > 1 and numbered:
        room -= ROOM_FOR_A_NUMBER
        contents = [_joined(part, dialect) for part in packed(fitted(lines, room, size), room, size)]
    contents = [content for content in contents if content.strip()]
    return with_numbers(contents) if numbered else contents


def with_numbers(contents: Sequence[str]) -> list[str]:
    if len(contents) == 1:
        return list(contents)
    return [f"({at}/{len(contents)}){_GAP}{content}" for at, content in enumerate(contents, 1)]


def _joined(lines: Sequence[Line], dialect: Dialect) -> str:
    gaps = ("\n" if before.depth and line.begins_item else _GAP for before, line in pairwise(lines))
    return "".join(gap + _line(line, dialect) for gap, line in zip(["", *gaps], lines, strict=True))


def _line(line: Line, dialect: Dialect) -> str:
    block = line.block
    is_v2 = dialect == "markdown_v2"
    if isinstance(block, Table):
        return _table(block)
    if isinstance(block, Code):
        return _fenced(block) if is_v2 else _lines_of_code(block)
    if isinstance(block, Heading):
        text = f"{'#' * block.level} {_on_one_line(block.spans, dialect).replace('#', '＃')}"
    elif isinstance(block, Paragraph):
        text = _indented(line, _spans(block.spans, dialect, _BEGINS_A_BLOCK), dialect)
    else:
        text = "---" if is_v2 else layout.RULE
    return "\n".join(f"> {each}" for each in text.split("\n")) if line.quoted else text


def _indented(line: Line, text: str, dialect: Dialect) -> str:
    text = text.strip("\n")
    if not line.begins_item:
        return text
    depth = min(line.depth - 1, _DEEPEST_INDENT)
    if dialect == "markdown":
        return "\u3000" * depth + line.marker() + text
    return "   " * depth + line.marker("-") + text


def _table(table: Table) -> str:
    def row(cells: Row) -> str:
        return "| " + " | ".join(_on_one_line(cell, "markdown_v2").replace("|", "｜") for cell in cells) + " |"

    dashes = "|" + "|".join(_DASHES[each] for each in table.alignments) + "|"
    return "\n".join([row(table.header), dashes, *map(row, table.rows)])


def _fenced(code: Code) -> str:
    return f"```{code.language}\n{_widened(_IN_A_CODE_BLOCK, code.text)}\n```"


def _lines_of_code(code: Code) -> str:
    return "\n".join(f"`{_widened(_IN_INLINE_CODE, each)}`" if each.strip() else "" for each in code.text.split("\n"))


# Text within a line


def _on_one_line(spans: Spans, dialect: Dialect) -> str:
    return _spans(spans, dialect).replace("\n", " ")


def _spans(spans: Spans, dialect: Dialect, at_line_start: re.Pattern[str] | None = None) -> str:
    """Neither dialect can strike text out, and its sense would be reversed without the marks, so they stay."""
    marks = [("bold", "**"), ("struck", "~~")]
    if dialect == "markdown_v2":
        marks.append(("italic", "*"))
    return _marked(spans, marks, partial(_span, at_line_start=at_line_start))


def _marked(spans: Iterable[Span], marks: Sequence[tuple[str, str]], draw: Callable[[Span], str]) -> str:
    if not marks:
        return "".join(map(draw, spans))
    (style, mark), *inner = marks
    runs = [(is_set, _marked(run, inner, draw)) for is_set, run in groupby(spans, attrgetter(style))]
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


def _span(span: Span, at_line_start: re.Pattern[str] | None) -> str:
    if span.url:
        return f"[{_widened(_IN_A_LABEL, ' '.join(span.text.split()))}]({span.url})"
    if span.code:
        return _lines_of_code(Code(span.text))
    text = _widened(_IN_TEXT, span.text)
    return _widened(at_line_start, text) if at_line_start else text


def _widened(pattern: re.Pattern[str], text: str) -> str:
    """With the last character of each match swapped for its full-width twin."""
    return pattern.sub(lambda match: match[0][:-1] + chr(ord(match[0][-1]) + _FULL_WIDTH_OFFSET), text)
