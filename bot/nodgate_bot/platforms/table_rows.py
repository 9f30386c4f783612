"""Finds the rows of a text's tables, so that a change in one can say which row it is in."""

import re

from nodgate_bot.markdown import Document, Paragraph, Table
from nodgate_bot.markdown.layout import lines, plain_spans, without_table
from nodgate_bot.platforms.text import clip
from nodgate_bot.word_changes import Row

_WRITTEN_ROW = re.compile(r"^\|(?P<first_cell>[^|\n]*)\|.*", re.MULTILINE)
_LONGEST_NAME = 40


def as_written(source: str) -> tuple[Row, ...]:
    """In Markdown. Each is named by its first cell."""
    return tuple(Row(*row.span(), _name(row["first_cell"])) for row in _WRITTEN_ROW.finditer(source))


def as_read(document: Document, plain: str) -> tuple[Row, ...]:
    """In the document's plain text, where each cell has a line. Each is named by its first line."""
    rows = []
    end = 0
    tables = (line for line in lines(document) if isinstance(line.block, Table))
    for line in (row for table in tables for row in without_table(table)):
        spans = line.block.spans if isinstance(line.block, Paragraph) else ()
        text = plain_spans(spans).replace("\n", "\n" + "  " * line.depth)
        start = plain.find(text, end)
        if start < 0:
            break
        end = start + len(text)
        rows.append(Row(start, end, _name(text.partition("\n")[0])))
    return tuple(rows)


def _name(cell: str) -> str:
    return clip(cell.strip(), _LONGEST_NAME)
