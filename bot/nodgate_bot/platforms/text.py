"""Makes text safe to read, and fits it into a size without breaking a character."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from string import punctuation

import regex

from nodgate_engine.long_work import pace

Measure = Callable[[str], int]
"""The size of a text, as some platform counts it."""
FULL_WIDTH = str.maketrans(punctuation, "".join(chr(ord(each) + ord("！") - ord("!")) for each in punctuation))

# No measure makes more of one character than an escape such as \u0001, so short text needs no measuring.
_WIDEST_CHARACTER = 6
# What must stay whole: a character, however many code points it takes, and a mention, or it would stop being one.
_UNBREAKABLE = regex.compile(r"<@[^<>\s]{1,64}>|\X")
_LONGER_THAN_A_MENTION = 70

_HIDDEN = (
    r"\p{Default_Ignorable_Code_Point}",
    r"[\p{Control}--[\t\n]]",
    r"[\p{Format}--\p{Prepended_Concatenation_Mark}]",
    r"[\p{Separator}--[ \p{Decomposition_Type=Nobreak}\p{Decomposition_Type=Wide}]]",
    r"[\p{Unassigned}--\p{Extended_Pictographic}]",  # which has room for tomorrow's emoji
    r"\p{Private_Use}\p{Surrogate}",
    r"\u2800\ufffc\U0001d159",  # symbols that are drawn as nothing, of which no property tells
)
_JOINS = r"[\p{Joining_Type=D}\p{Joining_Type=R}\p{Joining_Type=L}]"
_VIRAMA = r"\p{Canonical_Combining_Class=Virama}"
_UNSPACED = r"\p{Line_Break=Complex_Context}"
_REGIONS = "|".join("".join(chr(0xE0000 + ord(each)) for each in code) for code in ("gbeng", "gbsct", "gbwls"))
# Where such a character shapes its visible neighbours. Each allows one, so that a run of them cannot carry a message.
_HONEST = (
    r"\r(?=\n)",
    r"(?<=\p{Extended_Pictographic}[\ufe0f\p{Emoji_Modifier}]?)\u200d",  # also where text was cut short
    r"(?<=[\p{Emoji}&&\p{Extended_Pictographic}])[\ufe0e\ufe0f]",
    r"(?<=[0-9#*])\ufe0f(?=\u20e3)",  # a keycap
    rf"(?<=🏴)(?:{_REGIONS})\U000e007f",
    rf"(?<={_JOINS}[\p{{Mark}}--\p{{Default_Ignorable_Code_Point}}]{{0,3}})\p{{Join_Control}}",  # as in Persian
    rf"(?<={_VIRAMA})\p{{Join_Control}}|(?<=\p{{Letter}})\p{{Join_Control}}(?={_VIRAMA})",  # as in Hindi
    rf"(?<={_UNSPACED})(?<!\p{{Default_Ignorable_Code_Point}})\u200b(?={_UNSPACED})",  # between words of Thai
    r"(?<=[\p{Mongolian}&&\p{Letter}])[\u180b-\u180f]",
    r"(?<=\p{Unified_Ideograph})[\ufe00-\ufe02\U000e0100-\U000e011f]",  # the form of a character in a name
    r"(?<=[\u2801-\u28ff])\u2800",  # a space in Braille
)
_ONE = f"[{''.join(_HIDDEN)}]"
_HIDDEN_RUN = regex.compile(rf"(?={_ONE})(?:(?P<honest>{'|'.join(_HONEST)})|{_ONE}[{_ONE}--\r]*)", regex.VERSION1)
# Most text has only these, none of which is hidden: ASCII, a card's own marks, and Chinese.
_EVERYDAY = re.compile(r"[\n -~·›↑↓…“”⟦⟧\u3001-\u3011\u4e00-\u9fa5\uff01-\uff5e]*")
_MARK = regex.compile(r"‹U\+((?:10|[0-9A-F])?[0-9A-F]{4})›")


def visible(text: str) -> str:
    """Spell out, as ‹U+202E›, each character that would hide or reorder what an approver reads."""
    pace()  # as all that is drawn comes by here
    if text.replace("\n", " ").isprintable() if text.isascii() else _EVERYDAY.fullmatch(text):
        return str(text)
    return _HIDDEN_RUN.sub(lambda match: match["honest"] or "".join(map(_mark, match[0])), text)


def restored(edited: str, original: str) -> str:
    """Undo `visible` in a text that someone has edited. Only characters that the original had come back."""

    def character(mark: regex.Match[str]) -> str:
        hidden = chr(int(mark[1], 16))
        we_spelt_it = hidden in original and visible(hidden) == mark[0] and mark[0] not in original
        return hidden if we_spelt_it else mark[0]

    return _MARK.sub(character, edited)


def widened(pattern: re.Pattern[str], text: str) -> str:
    """With the last character of each match swapped for its full-width twin, for where there are no escapes."""
    return pattern.sub(lambda match: match[0][:-1] + match[0][-1].translate(FULL_WIDTH), text)


def utf8_length(text: str) -> int:
    return len(text.encode())


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def split(text: str, limit: int, measure: Measure = utf8_length) -> list[str]:
    """Parts that join to exactly `text`. A part ends at a line's end where that wastes little room."""
    parts = []
    start = 0
    while start < len(text):
        pace()
        end = _fitting_end(text, start, limit, measure)
        line_end = text.rfind("\n", start, end) + 1
        if end < len(text) and line_end > start + (end - start) * 3 // 4:
            end = line_end
        parts.append(text[start:end])
        start = end
    return parts


def clip(text: str, limit: int, measure: Measure = len) -> str:
    """The text, or as much of it as fits before an ellipsis."""
    if len(text) * _WIDEST_CHARACTER <= limit or (len(text) <= limit and measure(text) <= limit):
        return text
    return text[: _fitting_end(text, 0, limit - measure("…"), measure)] + "…"


@lru_cache(maxsize=1024)
def _mark(character: str) -> str:
    return f"‹U+{ord(character):04X}›"


def _fitting_end(text: str, start: int, limit: int, measure: Measure) -> int:
    if len(text) - start <= limit and measure(text[start:]) <= limit:
        return len(text)
    measure = cache(measure)  # most text is a few characters over and over
    end = start
    size = 0
    for unit in _UNBREAKABLE.finditer(text, start, start + limit + _LONGER_THAN_A_MENTION):
        size += measure(unit[0])
        if size > limit:
            break
        end = unit.end()
    # One "character" can be a thousand accents long; that much is cut like any text.
    return end if end > start else start + max(1, limit // 5)
