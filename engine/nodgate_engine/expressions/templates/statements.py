"""The nodes of a template that hold no choice: text, outputs, assignments and counters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import ExpressionError
from ..limits import check_size
from ..pending import NotYetKnown, Pending, Piece, slot, text_or_pending
from ..values import describe, plain, to_text
from .frame import Frame
from .terms import Pipeline, Term

Block = tuple["Statement", ...]


class Statement(ABC):
    @abstractmethod
    def run(self, frame: Frame) -> None:
        """Print to the frame, or change its variables."""

    @abstractmethod
    def sketch(self, frame: Frame) -> str:
        """The source with what is already known filled in, for when it is not known whether this will run."""

    def terms(self) -> tuple[Term, ...]:
        return ()

    def blocks(self) -> tuple[Block, ...]:
        return ()

    def unsettle(self, frame: Frame) -> None:
        """Make Pending whatever running this might change."""
        frame.budget.spend(1)
        for block in self.blocks():
            for statement in block:
                statement.unsettle(frame)

    def may_interrupt(self) -> bool:
        """Whether this holds a `break` or `continue` that belongs to a loop around it."""
        return any(statement.may_interrupt() for block in self.blocks() for statement in block)


def walk(block: Block) -> Iterator[Statement]:
    for statement in block:
        yield statement
        for inner in statement.blocks():
            yield from walk(inner)


def run_block(block: Block, frame: Frame) -> None:
    frame.budget.spend(len(block))
    for statement in block:
        statement.run(frame)


def sketch_block(block: Block, frame: Frame) -> str:
    parts, length = [], 0
    for statement in block:
        parts.append(statement.sketch(frame))
        length += len(parts[-1])
        check_size(length)
    return "".join(parts)


def tag(*words: str) -> str:
    return "{% " + " ".join(words) + " %}"


def sketch_value(term: Term, source: str, frame: Frame) -> str:
    """A term's value if it reads data that is at hand, else its source."""
    try:
        value = plain(term.evaluate(frame))
        frame.budget.admit(value)
        return describe(value) if any(term.reads()) else source
    except ExpressionError:
        return source  # The branch may never run, so its fault is not yet the template's.


def printed(term: Term, frame: Frame, last_filter: str | None = None) -> Piece:
    frame.read_data = False
    value = term.needed(frame)
    if not isinstance(value, str):
        frame.budget.admit(value)
        frame.budget.scan(value)
    try:
        text = to_text(value)
    except NotYetKnown:
        return slot(describe(value), last_filter)
    if frame.doubts is not None and not (isinstance(value, int | float) and text in frame.doubts.printed):
        frame.doubts.printed[text.strip()] = value
    return Piece(text, "author" if frame.trusts_consts and not frame.read_data else "value", last_filter)


@dataclass(frozen=True)
class Text(Statement):
    piece: Piece

    def run(self, frame: Frame) -> None:
        frame.emit(self.piece)

    def sketch(self, frame: Frame) -> str:
        return self.piece.text


@dataclass(frozen=True)
class Output(Statement):
    expression: Pipeline

    def run(self, frame: Frame) -> None:
        frame.emit(printed(self.expression, frame, self.expression.last_filter))

    def sketch(self, frame: Frame) -> str:
        try:
            piece = printed(self.expression, frame)
        except ExpressionError:
            return "{{ " + self.expression.source + " }}"  # The branch may never run.
        return "{{ " + piece.text[1:-1] + " }}" if piece.origin == "slot" else piece.text

    def terms(self) -> tuple[Term, ...]:
        return (self.expression,)


@dataclass(frozen=True)
class Assignment(Statement):
    name: str

    def unsettle(self, frame: Frame) -> None:
        super().unsettle(frame)
        if self.name not in frame.assigned:
            frame.assigned[self.name] = Pending(self.name)
        elif not isinstance(value := frame.assigned[self.name], Pending):
            frame.budget.admit(value)
            frame.assigned[self.name] = Pending(f"{self.name} (so far {describe(value)})")
        elif not value.label.startswith(f"{self.name} (so far ") and value.label != self.name:
            frame.assigned[self.name] = Pending(f"{self.name} (so far {value.label})")


@dataclass(frozen=True)
class Assign(Assignment):
    expression: Pipeline

    def run(self, frame: Frame) -> None:
        frame.assigned[self.name] = value = self.expression.evaluate(frame)
        if isinstance(value, Pending):
            frame.budget.admit(value)  # Its label can grow with every turn of a loop.

    def sketch(self, frame: Frame) -> str:
        return tag("assign", self.name, "=", sketch_value(self.expression, self.expression.source, frame))

    def terms(self) -> tuple[Term, ...]:
        return (self.expression,)


@dataclass(frozen=True)
class Capture(Assignment):
    body: Block

    def run(self, frame: Frame) -> None:
        outer = frame.pieces, frame.printed_bytes
        frame.pieces, frame.printed_bytes = [], 0
        try:
            run_block(self.body, frame)
        finally:
            # A `break` in the body still assigns what was captured before it.
            captured = text_or_pending(frame.pieces)
            frame.pieces, frame.printed_bytes = outer
            frame.assigned[self.name] = captured
        frame.budget.admit(captured)

    def sketch(self, frame: Frame) -> str:
        return tag("capture", self.name) + sketch_block(self.body, frame) + tag("endcapture")

    def blocks(self) -> tuple[Block, ...]:
        return (self.body,)


@dataclass(frozen=True)
class Count(Statement):
    """`increment` prints and then adds; `decrement` subtracts and then prints."""

    verb: str
    name: str

    def run(self, frame: Frame) -> None:
        count = frame.counters.get(self.name, 0)
        if isinstance(count, Pending):
            frame.emit(slot(self.sketch(frame)))
            return
        frame.counters[self.name] = after = count + (1 if self.verb == "increment" else -1)
        frame.emit(Piece(str(min(count, after)), "value"))

    def sketch(self, frame: Frame) -> str:
        return tag(self.verb, self.name)

    def unsettle(self, frame: Frame) -> None:
        frame.counters[self.name] = Pending(self.name)


@dataclass(frozen=True)
class Cycle(Statement):
    source: str
    group: str
    choices: tuple[Term, ...]

    def run(self, frame: Frame) -> None:
        turn = frame.cycles.get(self.group, 0)
        if isinstance(turn, Pending):
            frame.emit(slot(self.sketch(frame)))
            return
        frame.cycles[self.group] = turn + 1
        frame.emit(printed(self.choices[turn % len(self.choices)], frame))

    def sketch(self, frame: Frame) -> str:
        return tag("cycle", self.source)

    def terms(self) -> tuple[Term, ...]:
        return self.choices

    def unsettle(self, frame: Frame) -> None:
        frame.cycles[self.group] = Pending(self.group)
