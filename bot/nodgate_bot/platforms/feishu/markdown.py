"""Draws a document as the elements of a card 2.0.

Text with no styles goes as `plain_text`, in which it is only text. In `markdown`, each mark is a numeric entity.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

from nodgate_bot import markdown
from nodgate_bot.markdown import layout
from nodgate_bot.markdown.layout import Line
from nodgate_bot.markdown.marks import marked
from nodgate_bot.markdown.parts import fitted, packed
from nodgate_bot.markdown.tree import Code, Document, Heading, Paragraph, Rule, Span, Spans, Table, text_of
from nodgate_bot.platforms.text import utf8_length
from nodgate_engine.values import dump_json

Element = dict[str, Any]

_MOST_TABLES = 5
_MOST_COLUMNS = 50
_ROWS_IN_A_PAGE = 10
# A table clips what does not fit its cell.
_LONGEST_CELL = 300
_LONGEST_COLUMN_NAME = 40
_HEADING_OFFSET = 2
"""The two largest headings dwarf a card's own title."""
_DEEPEST_INDENT = 4
_MARKS = (("bold", "**"), ("struck", "~~"), ("italic", "*"))

_MARK = re.compile(r"[&<>*_~\[\]()#:!|\\`]")
_BEGINS_A_BLOCK = re.compile(r"^(?:[ \t]|[-+=](?![^\W_])|\d{1,9}\.(?!\d))", re.MULTILINE)
_ENTITY = r"&(?=#?\w{1,32};)"
# A tag, an entity, a link or an emoji. Nothing says that code is inert, and it would show an escape as it is written.
_ACTS = rf"<|{_ENTITY}|\]\(|:[A-Za-z]\w{{0,40}}:"
_UNFIT_FOR_INLINE_CODE = re.compile(rf"{_ACTS}|[`\n]")
_UNFIT_FOR_A_FENCE = re.compile(f"{_ACTS}|```")
_ENTITY_IN_A_URL = re.compile(_ENTITY)


@dataclass(frozen=True)
class Budget:
    """What a card has room for."""

    size: int
    """In bytes, as `size` counts them."""
    elements: int
    tables: int

    def less(self, used: Sequence[Element]) -> "Budget":
        tables = sum(each.get("tag") == "table" for each in used)
        return Budget(self.size - size(used), self.elements - count(used), self.tables - tables)

    def holds(self, used: Sequence[Element]) -> bool:
        left = self.less(used)
        return min(left.size, left.elements, left.tables) >= 0


WHOLE_CARD = Budget(size=22_500, elements=190, tables=_MOST_TABLES)
"""Of 24,000 bytes and 200 elements. The rest is for the envelope, the summary and the header."""


def parts(
    document: Document, budget: Budget = WHOLE_CARD, *, numbered: bool = True, most: int | None = None
) -> list[list[Element]]:
    """The elements of each card. Drawing stops after `most`, for a caller that only needs to know of too many."""
    if numbered:
        budget = budget.less([plain("(99999/99999)")])
    room = budget.size - size([])
    lines = fitted(_lines(document, tables=budget.tables > 0), room, _size)
    cards = (card for part in packed(lines, room, _size) for card in _within(budget, _elements(part)))
    drawn = list(islice(cards, most))
    if not numbered or len(drawn) == 1:
        return drawn
    return [[plain(f"({at}/{len(drawn)})"), *each] for at, each in enumerate(drawn, 1)]


def elements(document: Document, *, tables: bool = True) -> list[Element]:
    """To go among other elements, whose caller minds the size. A form or a panel takes no table."""
    lines: list[Line] = []
    tables_seen = 0
    for line in _lines(document, tables=tables):
        tables_seen += isinstance(line.block, Table)
        lines += layout.without_table(line) if tables_seen > _MOST_TABLES else [line]
    return _elements(lines)


def plain(text: str) -> Element:
    return {"tag": "div", "text": {"tag": "plain_text", "content": text}}


def escape(text: str) -> str:
    """For `markdown` and `lark_md`."""
    return _BEGINS_A_BLOCK.sub(_as_entity, _MARK.sub(_as_entity, text))


def words(drawn: Iterable[Element]) -> str:
    """All that elements from this module say, as plain text."""
    return "\n\n".join(filter(None, map(_words, drawn)))


def size(value: Any) -> int:
    """In bytes, inside a message's `content`, which is JSON within a JSON string."""
    return utf8_length(dump_json(dump_json(value))) - len('""')


def count(value: Any) -> int:
    """Feishu may count a text inside an element as one too, so this counts every `tag`."""
    if isinstance(value, dict):
        return ("tag" in value) + sum(map(count, value.values()))
    return sum(map(count, value)) if isinstance(value, list | tuple) else 0


# Fitting


def _lines(document: Document, *, tables: bool) -> Iterator[Line]:
    for line in layout.lines(document, tables=tables):
        is_unfit = isinstance(line.block, Table) and not _is_fit_for_a_table(line.block)
        yield from layout.without_table(line) if is_unfit else [line]


def _is_fit_for_a_table(table: Table) -> bool:
    if not table.rows or len(table.header) > _MOST_COLUMNS:
        return False
    names_fit = all(len(layout.plain_spans(cell)) <= _LONGEST_COLUMN_NAME for cell in table.header)
    return names_fit and all(len(layout.plain_spans(cell)) <= _LONGEST_CELL for row in table.rows for cell in row)


@lru_cache(maxsize=256)  # a line is measured to be cut, to be packed, and again for each redraw
def _size(line: Line) -> int:
    """As if it stood alone, with a comma for each row. Lines that are drawn together share what wraps them."""
    commas = len(line.block.rows) if isinstance(line.block, Table) else 0
    return size(_elements([line])) + commas + len("    ") * _DEEPEST_INDENT * line.begins_item


def _within(budget: Budget, drawn: Iterable[Element]) -> Iterator[list[Element]]:
    """Elements that fit in bytes may still be too many, or hold too many tables."""
    card: list[Element] = []
    left = budget
    for element in drawn:
        left = left.less([element])
        if card and min(left.elements, left.tables) < 0:
            yield card
            card = []
            left = budget.less([element])
        card.append(element)
    if card:
        yield card


# Drawing


def _elements(lines: Iterable[Line]) -> list[Element]:
    drawn: list[Element] = []
    for kind, run in groupby(filter(_shows_something, lines), _kind):
        if kind == "markdown":
            drawn.append({"tag": "markdown", "content": _joined(run)})
        elif kind == "plain":
            drawn.append(plain("\n\n".join(map(_as_plain_text, run))))
        else:
            drawn += (_table(line.block) if isinstance(line.block, Table) else {"tag": "hr"} for line in run)
    return drawn


def _shows_something(line: Line) -> bool:
    return line.begins_item or isinstance(line.block, Table | Rule) or bool(_text_of(line).strip())


def _kind(line: Line) -> str:
    block = line.block
    if isinstance(block, Table) or (isinstance(block, Rule) and not line.quoted):
        return "alone"
    if isinstance(block, Code):
        return "plain" if _UNFIT_FOR_A_FENCE.search(block.text) else "markdown"
    is_bare = isinstance(block, Paragraph) and not (line.quoted or line.begins_item)
    return "plain" if is_bare and not any(map(_has_a_style, _spans_of(line))) else "markdown"


def _has_a_style(span: Span) -> bool:
    return span.bold or span.italic or span.struck or span.code or bool(span.url)


def _spans_of(line: Line) -> Spans:
    return line.block.spans if isinstance(line.block, Paragraph | Heading) else ()


def _text_of(line: Line) -> str:
    return line.block.text if isinstance(line.block, Code) else text_of(_spans_of(line))


def _as_plain_text(line: Line) -> str:
    return _behind("│ ", _text_of(line)) if line.quoted else _text_of(line)


def _behind(bar: str, text: str) -> str:
    return bar + text.replace("\n", f"\n{bar}")


def _table(table: Table) -> Element:
    """Its cells are text, so a link in one shows its whole address."""
    names = [f"c{at}" for at in range(len(table.header))]
    columns = [
        {"name": name, "display_name": layout.plain_spans(cell), "data_type": "text", "horizontal_align": alignment}
        for name, cell, alignment in zip(names, table.header, table.alignments, strict=True)
    ]
    return {
        "tag": "table",
        "page_size": _ROWS_IN_A_PAGE,
        "row_height": "auto",
        "row_max_height": "999px",
        "header_style": {"lines": 4},
        "columns": columns,
        "rows": [dict(zip(names, map(layout.plain_spans, row), strict=True)) for row in table.rows],
    }


def _joined(lines: Iterable[Line]) -> str:
    """An item is indented only by the items above it in the same list, or its indent would make it code."""
    quotes = []
    for is_quoted, run in groupby(lines, attrgetter("quoted")):
        texts: list[str] = []
        above: list[int] = []
        for line in run:
            texts.append("\n" if above and line.begins_item else "\n\n")
            above = [*(depth for depth in above if depth < line.depth), line.depth] if line.begins_item else []
            texts.append("    " * min(len(above) - 1, _DEEPEST_INDENT) + _line(line))
        text = "".join(texts[1:])
        quotes.append(_behind("> ", text) if is_quoted else text)
    return "\n\n".join(quotes)


def _line(line: Line) -> str:
    block = line.block
    if isinstance(block, Code):
        return f"```{block.language}\n{block.text}\n```"
    if isinstance(block, Rule):
        return layout.RULE  # a divider cannot be behind a quote's bar
    text = marked(_spans_of(line), _MARKS, _unmarked).strip("\n")
    if isinstance(block, Heading):
        return "#" * min(block.level + _HEADING_OFFSET, 6) + " " + text.replace("\n", " ")
    # A bare dash would make a heading of the line above it.
    return line.marker("-") + (_BEGINS_A_BLOCK.sub(_as_entity, text) or "&#160;")


def _unmarked(spans: Iterable[Span]) -> str:
    drawn = []
    for (url, is_code), run in groupby(spans, attrgetter("url", "code")):
        text = text_of(run)
        if url:
            label = _MARK.sub(_as_entity, " ".join(text.split()))
            drawn.append(f"[{label}]({_ENTITY_IN_A_URL.sub(_as_entity, url)})")
        elif is_code and text.strip() and not _UNFIT_FOR_INLINE_CODE.search(text):
            drawn.append(f"`{text}`")
        else:
            drawn.append(_MARK.sub(_as_entity, text))
    return "".join(drawn)


def _as_entity(match: re.Match[str]) -> str:
    """With its last character as an entity."""
    return f"{match[0][:-1]}&#{ord(match[0][-1])};"


# Reading drawn elements back. What is stored and sent again is the elements, and not the document.


def _words(element: Element) -> str:
    match element["tag"]:
        case "div":
            return str(element["text"]["content"])
        case "table":
            header = [column["display_name"] for column in element["columns"]]
            return "\n".join(" | ".join(row) for row in (header, *(each.values() for each in element["rows"])))
        case "markdown":
            return markdown.plain(markdown.parse(element["content"]))
    return ""
