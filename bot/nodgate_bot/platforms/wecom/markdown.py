"""Draws a document in WeCom's two dialects of Markdown.

WeCom has no escapes, so a character that would be live where it stands is swapped for its full-width twin.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from operator import attrgetter
from typing import Literal

from nodgate_bot.markdown import layout
from nodgate_bot.markdown.layout import Line
from nodgate_bot.markdown.marks import marked
from nodgate_bot.markdown.parts import fitted, packed
from nodgate_bot.markdown.tree import Code, Document, Heading, Paragraph, Row, Span, Spans, Table, text_of
from nodgate_bot.platforms.text import FULL_WIDTH, split, utf8_length, widened

Dialect = Literal["markdown", "markdown_v2"]
"""The first has no lists, tables, code blocks or italics."""

_ROOM_FOR_A_NUMBER = len("(99999/99999)\n\n")
_GAP = "\n\n"
_DEEPEST_INDENT = 4
_DASHES = {"left": "---", "center": ":-:", "right": "--:"}

# A mention, a tag or a link. Nothing says that code is inert, so these are changed there too.
_ACTS = r"<(?=\s*@|[/!?A-Za-z]|\Z)|(?<=\])\("
_ENTITY = r"&(?=#?\w{1,32};)"
_MARKS = (
    r"(?<=\]):",  # a link's definition
    r"`|\\(?![^\W_])",
    r"\A~|~(?=~|\Z)|(?<=~)~",
    r"(?<! )\*|\*(?! )",
    r"(?<![^\W_])_|_(?![^\W_])",
)
_IN_TEXT = re.compile("|".join((_ACTS, _ENTITY, *_MARKS)))
_IN_A_LABEL = re.compile(rf"{_IN_TEXT.pattern}|[\[\]]")
_IN_INLINE_CODE = re.compile(f"{_ACTS}|`")
_IN_A_CODE_BLOCK = re.compile(f"{_ACTS}|`(?=``)|(?<=``)`")
_IN_A_VALUE = {"markdown": re.compile(f"{_ACTS}|{_ENTITY}"), "markdown_v2": re.compile(rf"{_ACTS}|{_ENTITY}|\|")}
# A `<` at the end could join whatever follows it.
_OPENS_A_TAG = re.compile(r"<(?=@|/?a\b|/?font\b|/?\Z)", re.IGNORECASE)
_MARKS_IN_A_VALUE = re.compile(r"[*`\[\]]|^[ \t]*[#>]+", re.MULTILINE)
_MAKES_AN_IMAGE = re.compile(r"!\Z")
_ENDS_A_HEADING = re.compile(r"#(?=\s*\Z)")
_BEGINS_A_BLOCK = re.compile(r"^[ \t]*(?:[#>|]|[-+*](?=\s|$)|[-=:](?=[-=:| \t]*$)|\d{1,9}[.)](?=\s|$))", re.MULTILINE)


def parts(
    document: Document, dialect: Dialect, limit: int, *, numbered: bool = True, most: int | None = None
) -> list[str]:
    """The content of each message, of at most `limit` bytes.

    Drawing stops after `most`, for a caller that only needs to know that there are too many.
    """
    if numbered:
        return parts_among([document], dialect, limit, most)
    return list(islice(_parts([document], dialect, limit), most))


def parts_among(stretches: Sequence[str | Document], dialect: Dialect, limit: int, most: int | None) -> list[str]:
    """`parts`, for documents that stand among texts which are already in this dialect."""
    first_two = list(islice(_parts(stretches, dialect, limit), 2))
    if len(first_two) < 2:
        return first_two
    contents = list(islice(_parts(stretches, dialect, limit - _ROOM_FOR_A_NUMBER), most))
    return [f"({at}/{len(contents)}){_GAP}{content}" for at, content in enumerate(contents, 1)]


def inert(text: str) -> str:
    """For a text message, which can mention and link."""
    return widened(_OPENS_A_TAG, text)


def inert_value(value: str) -> str:
    """For a value in an author's Markdown. Cards of earlier releases showed the result, so it must not change."""
    return _MARKS_IN_A_VALUE.sub(lambda match: match[0].translate(FULL_WIDTH), inert(value))


def without_tags(value: str, dialect: Dialect) -> str:
    """For a value in an author's line, which must not open a tag or end a table's cell."""
    return widened(_IN_A_VALUE[dialect], value)


def _parts(stretches: Iterable[str | Document], dialect: Dialect, limit: int) -> Iterator[str]:
    content = ""
    for stretch in stretches:
        pieces = split(stretch.strip(), limit) if isinstance(stretch, str) else _pieces(stretch, dialect, limit)
        for piece in filter(str.strip, pieces):
            both = content + _GAP + piece if content else piece
            if content and utf8_length(both) > limit:
                yield content
                content = piece
            else:
                content = both
    if content:
        yield content


def _pieces(document: Document, dialect: Dialect, limit: int) -> Iterator[str]:
    def size(line: Line) -> int:
        return utf8_length(_line(line, dialect)) + len(_GAP)

    lines = layout.lines(document, tables=dialect == "markdown_v2")
    room = limit + len(_GAP)
    return (_joined(part, dialect) for part in packed(fitted(lines, room, size), room, size))


def _joined(lines: Iterable[Line], dialect: Dialect) -> str:
    """An item is at most one deeper than the item above it, or its indent would make it code."""
    texts = []
    depth = 0
    for line in lines:
        texts.append("\n" if depth and line.begins_item else _GAP)
        depth = min(line.depth, depth + 1) if line.begins_item else 0
        texts.append(_line(replace(line, depth=depth), dialect))
    return "".join(texts[1:])


def _line(line: Line, dialect: Dialect) -> str:
    block = line.block
    is_v2 = dialect == "markdown_v2"
    if isinstance(block, Table):
        return _table(block)
    if isinstance(block, Code) and is_v2:
        return _fenced(block)
    if isinstance(block, Code):
        text = _lines_of_code(block)
    elif isinstance(block, Heading):
        text = f"{'#' * block.level} {widened(_ENDS_A_HEADING, _on_one_line(block.spans, dialect))}"
    elif isinstance(block, Paragraph):
        text = _indented(line, widened(_BEGINS_A_BLOCK, _spans(block.spans, dialect)), dialect)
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
    return f"```{code.language}\n{widened(_IN_A_CODE_BLOCK, code.text)}\n```"


def _lines_of_code(code: Code) -> str:
    return "\n".join(f"`{widened(_IN_INLINE_CODE, each)}`" if each.strip() else "" for each in code.text.split("\n"))


# Text within a line


def _on_one_line(spans: Spans, dialect: Dialect) -> str:
    return _spans(spans, dialect).replace("\n", " ")


def _spans(spans: Spans, dialect: Dialect) -> str:
    """Neither dialect can strike text out, and its sense would be reversed without the marks, so they stay."""
    marks = [("bold", "**"), ("struck", "~~")]
    if dialect == "markdown_v2":
        marks.append(("italic", "*"))
    return marked(spans, marks, _unmarked)


def _unmarked(spans: Iterable[Span]) -> str:
    """Neighbours that nothing will stand between are escaped as one text, as they could spell a link together."""
    drawn: list[str] = []
    for (url, is_code), run in groupby(spans, attrgetter("url", "code")):
        text = text_of(run)
        if url:
            drawn[-1:] = [widened(_MAKES_AN_IMAGE, each) for each in drawn[-1:]]
            drawn.append(f"[{widened(_IN_A_LABEL, ' '.join(text.split()))}]({url})")
        else:
            drawn.append(_lines_of_code(Code(text)) if is_code else widened(_IN_TEXT, text))
    return "".join(drawn)
