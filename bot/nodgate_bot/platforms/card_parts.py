"""What every platform's cards need: shortening, drawing off the event loop, and whether to post at all."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from nodgate_bot.platforms.text import clip, visible
from nodgate_bot.words import Words
from nodgate_engine import long_work
from nodgate_engine.cards import Card
from nodgate_engine.ports import CardPlace
from nodgate_engine.values import dump_json, sha256

_Drawn = TypeVar("_Drawn")

_QUICK_TO_DRAW = 4000
"""In characters. A list of short items takes a tenth of a second at this length."""
_COST_OF_AN_ACTION = 300


class Abridged(NamedTuple):
    """A command or a plan, whose end matters as much as its beginning. `head + middle + tail` is all of it."""

    head: str
    gap: str = ""
    """Says how much `middle` is. Draw it outside the code, where the code cannot imitate it."""
    middle: str = ""
    tail: str = ""


def abridged(text: str, lines: int, characters: int, words: Words) -> Abridged:
    """The text whole if it has at most so many lines and characters, and otherwise its two ends."""
    rows = text.splitlines(keepends=True)
    if len(rows) <= lines and len(text) <= characters:
        return Abridged(text)
    half = max(1, lines // 2)
    head = _first(rows[:half], characters // 2)
    tail = _first([row[::-1] for row in reversed(rows[-half:])], characters // 2)[::-1]
    middle = text[len(head) : len(text) - len(tail)]
    if not middle:
        return Abridged(text)
    if head.endswith("\n") and middle.endswith("\n"):
        return Abridged(head, words("gap.lines", count=middle.count("\n")), middle, tail)
    return Abridged(head, words("gap.characters", count=len(middle)), middle, tail)


def _first(rows: list[str], characters: int) -> str:
    """As many whole rows as fit or, if none does, the start of the first."""
    kept = ""
    for row in rows:
        if len(kept) + len(row) > characters:
            return kept or row[:characters]
        kept += row
    return kept


async def drawn_aside(card: Card, draw: Callable[[], _Drawn]) -> _Drawn:
    """A large card takes a second to draw. In the background, that makes nobody else's tap wait."""
    return await long_work.in_background(draw) if is_large(card) else draw()


def is_large(card: Card) -> bool:
    if len(card.actions) * _COST_OF_AN_ACTION > _QUICK_TO_DRAW:
        return True
    question = card.question
    size = len(question.evidence) + sum(len(change.before) + len(change.after) for change in question.changes)
    size += sum(len(action.text) + _COST_OF_AN_ACTION for action in (*card.actions, *card.on_decline))
    return size > _QUICK_TO_DRAW


def is_worth_posting(card: Card, place: CardPlace) -> bool:
    """Not a card that has been replaced, nor a nudge about a request that is over."""
    if place.is_too_late:
        return False
    if card.state == "pending" or place.edition:
        return True
    return card.state != "superseded" and card.purpose not in ("reminder", "escalation")


def look_of(drawn: object) -> str:
    """A short digest for a memo, by which a card that would look the same is not sent again."""
    return sha256(dump_json(drawn))[:16]


def one_line(text: str, limit: int | None = None) -> str:
    """For someone's words inside a line of the gateway's, where a line of their own could pass for another fact."""
    line = " ".join(visible(text).split())
    return clip(line, limit) if limit else line


def file_size(size: int) -> str:
    if size < 1000:
        return f"{size} B"
    return f"{size / 1000:.0f} kB" if size < 999_500 else f"{size / 1_000_000:.1f} MB"
