"""A parsed condition."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..paths import Path

# A template's output is never parsed. Its number, between two of these marks, is parsed in its place.
HOLE_MARK = "\0"


def hole(number: int) -> str:
    return f"{HOLE_MARK}{number}{HOLE_MARK}"


@dataclass(frozen=True)
class Operand:
    """A clause's value: the stretches between its wildcards, each made of text and numbers of holes."""

    stretches: tuple[tuple[str | int, ...], ...]
    quoted: bool

    @property
    def authored(self) -> str:
        """The value as its author wrote it, with a mark for each hole."""
        return "*".join(
            "".join(part if isinstance(part, str) else HOLE_MARK for part in stretch) for stretch in self.stretches
        )


@dataclass(frozen=True)
class Clause:
    field: str
    path: Path
    operator: str
    operand: Operand


@dataclass(frozen=True)
class Logic:
    operator: str  # and, or, not
    children: tuple["Query", ...]


Query = Clause | Logic


def clauses(query: Query) -> Iterator[Clause]:
    if isinstance(query, Clause):
        yield query
    else:
        for child in query.children:
            yield from clauses(child)
