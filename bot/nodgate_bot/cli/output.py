"""Tables for people and JSON for scripts."""

import json
from collections.abc import Iterable, Sequence
from typing import Any


def as_json(value: Any) -> None:
    # `dumps` leaves alone some characters that steer a terminal, such as U+009B.
    text = json.dumps(value, indent=2, ensure_ascii=False)
    print("".join(each if each.isprintable() or each == "\n" else json.dumps(each)[1:-1] for each in text))


def as_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, whole: int = 0) -> None:
    """The first `whole` columns are never folded, so that an id can be copied."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(Text(printable(heading)), overflow="fold", no_wrap=index < whole)
    for row in rows:
        table.add_row(*(Text(printable("-" if cell is None else str(cell))) for cell in row))
    console = Console()
    Console(width=None if console.is_terminal else 10_000).print(table)


def printable(text: str) -> str:
    """Another system's words must not steer the terminal, nor hide from whoever approves in it."""
    if text.isascii() and text.isprintable():
        return text
    from nodgate_bot.platforms.text import visible  # late, as its patterns are slow to compile

    return " ".join(visible(text).splitlines()).replace("\t", " ")
