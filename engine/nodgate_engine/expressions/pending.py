"""Values that do not exist yet, and the pieces that rendered text is made of."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nodgate_engine.slots import as_slot, joined

Origin = Literal["author", "value", "slot"]

_INNER_BRACKETS = str.maketrans("⟦⟧", "‹›")


@dataclass(frozen=True, slots=True)
class Pending:
    """Stands in a context for a value that does not exist yet, such as the approver's note."""

    label: str

    def child(self, key: str | int) -> "Pending":
        if isinstance(key, str) and key and not any(mark in key for mark in ".[]"):
            return Pending(f"{self.label}.{key}")
        return Pending(f"{self.label}[{key!r}]")


class Piece(NamedTuple):
    """A stretch of rendered text, with where it came from and the last filter applied to it."""

    text: str
    origin: Origin
    last_filter: str | None = None


class NotYetKnown(Exception):
    """Raised on looking into a Pending, so that code which only moves values about need not mind them."""


def known(value: object) -> object:
    if isinstance(value, Pending):
        raise NotYetKnown
    return value


def slot(label: str, last_filter: str | None = None) -> Piece:
    return Piece(as_slot(f"⟦{label.translate(_INNER_BRACKETS)}⟧"), "slot", last_filter)


def concatenate(pieces: Iterable[Piece]) -> str:
    return joined([piece.text for piece in pieces])


def text_or_pending(pieces: list[Piece]) -> str | Pending:
    """The pieces as one value: their text or, if one is a slot, a Pending that shows the known text."""
    text = concatenate(pieces)
    first_slot = next((piece for piece in pieces if piece.origin == "slot"), None)
    if first_slot is None:
        return text
    return Pending(text[1:-1] if text == first_slot.text else text.translate(_INNER_BRACKETS))


def all_of(answers: Iterable[bool | None]) -> bool | None:
    """Three-valued `and`, where None is "not known yet"."""
    seen = set(answers)
    return False if False in seen else None if None in seen else True


def any_of(answers: Iterable[bool | None]) -> bool | None:
    seen = set(answers)
    return True if True in seen else None if None in seen else False


def negate(answer: bool | None) -> bool | None:
    return None if answer is None else not answer
