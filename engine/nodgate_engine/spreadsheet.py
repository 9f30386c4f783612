"""Writes CSV that a spreadsheet opens with every text still a text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

BYTE_ORDER_MARK = "\ufeff"
"""Without it, Excel garbles Chinese."""

_LONGEST_CELL = 32_000
"""In UTF-16 units. Past 32,767, Excel spills the rest into new cells, where it could be read as a formula."""
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# What begins with a letter is text, but for these: truth values, and dates and times in English or Chinese.
_NOT_TEXT = re.compile(
    rf"(true|false)\s*\Z|({_MONTHS})[a-z]*[\s.,/-]*\d[\d\s.,:/apm-]*\Z"
    r"|[一二三四五六七八九十〇零上下][〇零一二三四五六七八九十年月日时分秒午\d\s:]*\Z",
    re.IGNORECASE,
)
_DIGEST = re.compile(r"(?=.*[a-df])[0-9a-f]{64}")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def text_cell(text: str) -> str:
    """Someone's text, led by `'` wherever it could be read as a formula, a number or a date."""
    text = _CONTROLS.sub(lambda match: f"‹U+{ord(match[0]):04X}›", text)
    if text and not _stays_text(text):
        text = f"'{text}"
    units = text.encode("utf-16-le") if len(text) * 2 > _LONGEST_CELL else b""
    if len(units) <= _LONGEST_CELL * 2:
        return text
    kept = units[: _LONGEST_CELL * 2].decode("utf-16-le", errors="ignore")
    return f"{kept}… [cut: {len(text) - len(kept)} more characters]"


def _stays_text(text: str) -> bool:
    if text[0].isalpha():
        return not _NOT_TEXT.match(text)
    return text[0] in "{[" or _DIGEST.fullmatch(text) is not None


def lines(rows: Iterable[Sequence[object]]) -> str:
    out = io.StringIO(newline="")
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(rows)
    return out.getvalue()
