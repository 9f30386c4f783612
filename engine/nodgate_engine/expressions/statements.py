"""The nodes of a parsed template. A choice that depends on a Pending becomes one slot."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from nodgate_engine.errors import ExpressionError
from nodgate_engine.expressions.limits import check_size
from nodgate_engine.expressions.paths import Path
from nodgate_engine.expressions.terms import Frame, Pipeline, Term, compare, lacks_answer
from nodgate_engine.expressions.values import (
    UNDEFINED,
    NotYetKnown,
    Pending,
    Piece,
    any_of,
    describe,
    known,
    negate,
    plain,
    slot,
    text_or_pending,
    to_integer,
    to_text,
)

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

    def make_pending(self, frame: Frame) -> None:
        """Make Pending whatever running this might change."""
        frame.budget.spend(1)
        for block in self.blocks():
            for statement in block:
                statement.make_pending(frame)

    def may_interrupt(self) -> bool:
        """Whether this holds a `break` or `continue` that belongs to a loop around it."""
        return any(statement.may_interrupt() for block in self.blocks() for statement in block)


def run_block(block: Block, frame: Frame) -> None:
    frame.budget.spend(len(block))
    for statement in block:
        statement.run(frame)


def _walk(block: Block) -> Iterator[Statement]:
    for statement in block:
        yield statement
        for inner in statement.blocks():
            yield from _walk(inner)


def _sketch_block(block: Block, frame: Frame) -> str:
    parts = []
    length = 0
    for statement in block:
        parts.append(statement.sketch(frame))
        length += len(parts[-1])
        check_size(length)
    return "".join(parts)


def _tag(*words: str) -> str:
    return "{% " + " ".join(words) + " %}"


def _sketch_value(term: Term, source: str, frame: Frame) -> str:
    """A term's value if it reads data that is at hand, else its source."""
    try:
        value = plain(term.evaluate(frame))
        frame.budget.admit(value)
        return describe(value) if any(term.reads()) else source
    except ExpressionError:
        return source  # The branch may never run, so its fault is not yet the template's.


def _printed(term: Term, frame: Frame, last_filter: str | None = None) -> Piece:
    frame.read_data = False
    value = term.needed(frame)
    if not isinstance(value, str):
        frame.budget.admit(value)
        frame.budget.scan(value)
    try:
        text = to_text(value)
    except NotYetKnown:
        return slot(describe(value), last_filter)
    if frame.strict is not None and not (isinstance(value, int | float) and text in frame.strict.printed):
        frame.strict.printed[text.strip()] = value
    return Piece(text, "author" if frame.trusts_consts and not frame.read_data else "value", last_filter)


# Statements that hold no choice: text, outputs, assignments and counters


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
        frame.emit(_printed(self.expression, frame, self.expression.last_filter))

    def sketch(self, frame: Frame) -> str:
        try:
            piece = _printed(self.expression, frame)
        except ExpressionError:
            return "{{ " + self.expression.source + " }}"  # The branch may never run.
        return "{{ " + piece.text[1:-1] + " }}" if piece.origin == "slot" else piece.text

    def terms(self) -> tuple[Term, ...]:
        return (self.expression,)


@dataclass(frozen=True)
class Assignment(Statement):
    name: str

    def make_pending(self, frame: Frame) -> None:
        super().make_pending(frame)
        if self.name not in frame.assigned:
            frame.assigned[self.name] = Pending(self.name)
            return
        value = frame.assigned[self.name]
        if not isinstance(value, Pending):
            frame.budget.admit(value)
            frame.assigned[self.name] = Pending(f"{self.name} (so far {describe(value)})")
        elif not value.label.startswith(f"{self.name} (so far ") and value.label != self.name:
            frame.assigned[self.name] = Pending(f"{self.name} (so far {value.label})")


@dataclass(frozen=True)
class Assign(Assignment):
    expression: Pipeline

    def run(self, frame: Frame) -> None:
        value = self.expression.evaluate(frame)
        frame.assigned[self.name] = value
        if isinstance(value, Pending):
            frame.budget.admit(value)  # Its label can grow with every turn of a loop.

    def sketch(self, frame: Frame) -> str:
        return _tag("assign", self.name, "=", _sketch_value(self.expression, self.expression.source, frame))

    def terms(self) -> tuple[Term, ...]:
        return (self.expression,)


@dataclass(frozen=True)
class Capture(Assignment):
    body: Block

    def run(self, frame: Frame) -> None:
        outer = frame.pieces, frame.printed_bytes
        frame.pieces = []
        frame.printed_bytes = 0
        try:
            run_block(self.body, frame)
        finally:
            # A `break` in the body still assigns what was captured before it.
            captured = text_or_pending(frame.pieces)
            frame.pieces, frame.printed_bytes = outer
            frame.assigned[self.name] = captured
        frame.budget.admit(captured)

    def sketch(self, frame: Frame) -> str:
        return _tag("capture", self.name) + _sketch_block(self.body, frame) + _tag("endcapture")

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
        after = count + (1 if self.verb == "increment" else -1)
        frame.counters[self.name] = after
        frame.emit(Piece(str(min(count, after)), "value"))

    def sketch(self, frame: Frame) -> str:
        return _tag(self.verb, self.name)

    def make_pending(self, frame: Frame) -> None:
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
        frame.emit(_printed(self.choices[turn % len(self.choices)], frame))

    def sketch(self, frame: Frame) -> str:
        return _tag("cycle", self.source)

    def terms(self) -> tuple[Term, ...]:
        return self.choices

    def make_pending(self, frame: Frame) -> None:
        frame.cycles[self.group] = Pending(self.group)


# Statements that choose what runs


class _Break(Exception):
    pass


class _Continue(Exception):
    pass


class _MayInterrupt(Exception):
    """It is not known whether a `break` or `continue` runs, so the whole loop is open."""


def _leave_open(statement: Statement, frame: Frame) -> None:
    """Print a whole statement as one slot, as it is not known which way it will go."""
    if statement.may_interrupt():
        raise _MayInterrupt
    statement.make_pending(frame)
    frame.has_open_choice = True
    frame.emit(slot(statement.sketch(frame)))


def _sketch_else(block: Block, frame: Frame) -> str:
    return _tag("else") + _sketch_block(block, frame) if block else ""


@dataclass(frozen=True)
class Interrupt(Statement):
    verb: str

    def run(self, frame: Frame) -> None:
        raise _Break if self.verb == "break" else _Continue

    def sketch(self, frame: Frame) -> str:
        return _tag(self.verb)

    def may_interrupt(self) -> bool:
        return True


@dataclass(frozen=True)
class Branch:
    verb: str  # if, unless or elsif
    test: Pipeline
    body: Block


@dataclass(frozen=True)
class Conditional(Statement):
    branches: tuple[Branch, ...]
    otherwise: Block

    def run(self, frame: Frame) -> None:
        frame.budget.spend(len(self.branches))
        for branch in self.branches:
            answer = branch.test.decide(frame)
            if answer is None:
                return _leave_open(self, frame)
            if negate(answer) if branch.verb == "unless" else answer:
                return run_block(branch.body, frame)
        return run_block(self.otherwise, frame)

    def sketch(self, frame: Frame) -> str:
        parts = [_tag(each.verb, each.test.source) + _sketch_block(each.body, frame) for each in self.branches]
        return "".join(parts) + _sketch_else(self.otherwise, frame) + _tag(f"end{self.branches[0].verb}")

    def terms(self) -> tuple[Term, ...]:
        return tuple(branch.test for branch in self.branches)

    def blocks(self) -> tuple[Block, ...]:
        return (*(branch.body for branch in self.branches), self.otherwise)


@dataclass(frozen=True)
class When:
    source: str
    candidates: tuple[Term, ...]
    body: Block


@dataclass(frozen=True)
class Case(Statement):
    """Every `when` that matches runs, not only the first."""

    subject: Pipeline
    whens: tuple[When, ...]
    otherwise: Block

    def run(self, frame: Frame) -> None:
        subject = self.subject.evaluate(frame)
        answers = [
            any_of(self._fits(frame, subject, candidate) for candidate in when.candidates) for when in self.whens
        ]
        if None in answers:
            _leave_open(self, frame)
            return
        chosen = [when.body for when, answer in zip(self.whens, answers, strict=True) if answer]
        for body in chosen or [self.otherwise]:
            run_block(body, frame)

    def _fits(self, frame: Frame, subject: object, candidate: Term) -> bool | None:
        value = candidate.evaluate(frame)
        if frame.strict is not None and lacks_answer(
            frame.strict, self.subject.named(subject), "==", candidate.named(value)
        ):
            return None
        return compare(frame, subject, "==", value)

    def sketch(self, frame: Frame) -> str:
        whens = "".join(_tag("when", when.source) + _sketch_block(when.body, frame) for when in self.whens)
        return _tag("case", self.subject.source) + whens + _sketch_else(self.otherwise, frame) + _tag("endcase")

    def terms(self) -> tuple[Term, ...]:
        return (self.subject, *(candidate for when in self.whens for candidate in when.candidates))

    def blocks(self) -> tuple[Block, ...]:
        return (*(when.body for when in self.whens), self.otherwise)


@dataclass(frozen=True)
class Loop(Statement):
    name: str
    collection: Term
    collection_source: str
    options: Mapping[str, Term]  # limit, offset and reversed
    options_source: str
    body: Block
    otherwise: Block

    @cached_property
    def _is_interruptible(self) -> bool:
        return any(statement.may_interrupt() for statement in self.body)

    def run(self, frame: Frame) -> None:
        try:
            items = _iterable(known(self.collection.needed(frame)), frame)
            positions = self._positions(len(items), frame) if items else range(0)
        except NotYetKnown:
            _leave_open(self, frame)
            return
        if not items:
            run_block(self.otherwise, frame)
        elif self._is_interruptible:
            self._turn_or_leave_open(items, positions, frame)
        else:
            self._turn(items, positions, frame)

    def _positions(self, count: int, frame: Frame) -> range:
        options = {name: term.evaluate(frame) for name, term in self.options.items()}
        for value in options.values():
            frame.budget.scan(value)
        positions = range(count)[to_integer(options.get("offset")) :]
        if options.get("limit", UNDEFINED) is not UNDEFINED:
            positions = positions[: to_integer(options["limit"])]
        return positions[::-1] if "reversed" in self.options else positions

    def _turn_or_leave_open(self, items: Sequence[object], positions: range, frame: Frame) -> None:
        frame.budget.spend(len(frame.assigned) // 16)
        assigned = dict(frame.assigned)
        piece_count = len(frame.pieces)
        printed_bytes = frame.printed_bytes
        try:
            self._turn(items, positions, frame)
        except _MayInterrupt:
            del frame.pieces[piece_count:]
            frame.assigned = assigned
            frame.printed_bytes = printed_bytes
            _leave_open(self, frame)

    def _turn(self, items: Sequence[object], positions: range, frame: Frame) -> None:
        with frame.binding({}):
            for index, position in enumerate(positions):
                frame.budget.turn()
                frame.bound[self.name] = items[position]
                frame.bound["forloop"] = _forloop(index, len(positions))
                try:
                    run_block(self.body, frame)
                except _Continue:
                    continue
                except _Break:
                    break

    def sketch(self, frame: Frame) -> str:
        collection = _sketch_value(self.collection, self.collection_source, frame)
        header = _tag("for", self.name, "in", f"{collection} {self.options_source}".strip())
        with frame.binding({name: Pending(name) for name in (self.name, "forloop")}):
            body = _sketch_block(self.body, frame)
        return header + body + _sketch_else(self.otherwise, frame) + _tag("endfor")

    def terms(self) -> tuple[Term, ...]:
        return (self.collection, *self.options.values())

    def blocks(self) -> tuple[Block, ...]:
        return (self.body, self.otherwise)

    def may_interrupt(self) -> bool:
        return any(statement.may_interrupt() for statement in self.otherwise)


def _iterable(value: object, frame: Frame) -> Sequence[object]:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, Mapping):
        frame.budget.spend(len(value))
        return [[key, item] for key, item in value.items()]
    return [value] if isinstance(value, str) and value else []


def _forloop(index: int, length: int) -> dict[str, object]:
    return {
        "first": index == 0,
        "last": index == length - 1,
        "index": index + 1,
        "index0": index,
        "rindex": length - index,
        "rindex0": length - index - 1,
        "length": length,
    }


# What a template reads

# A template may assign one of these on some routes only; on the others it still reads the context.
_CONTEXT_NAMES = frozenset(
    {"consts", "error", "event", "execution", "foreach", "inputs", "item", "index", "kibanaUrl"}
    | {"metadata", "now", "parent", "steps", "variables", "while", "workflow"}
)


def reads_of(template: Block | Pipeline) -> Iterator[Path]:
    """The context paths that a template may read, found without running it."""
    if isinstance(template, Pipeline):
        return template.reads()
    assigned = {each.name for each in _walk(template) if isinstance(each, Assignment | Count)}
    return _block_reads(template, assigned - _CONTEXT_NAMES)


def _block_reads(block: Block, local_names: set[str]) -> Iterator[Path]:
    for statement in block:
        for term in statement.terms():
            yield from (path for path in term.reads() if path[0] not in local_names)
        for inner in statement.blocks():
            if isinstance(statement, Loop) and inner is statement.body:
                yield from _block_reads(inner, local_names | {statement.name, "forloop"})
            else:
                yield from _block_reads(inner, local_names)
        if isinstance(statement, Assignment) and statement.name not in local_names:
            local_names = local_names | {statement.name}
