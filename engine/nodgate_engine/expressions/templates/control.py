"""The nodes of a template that choose what runs. A choice that depends on a Pending becomes one slot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..pending import NotYetKnown, Pending, any_of, known, negate, slot
from ..values import UNDEFINED, to_integer
from .frame import Frame
from .statements import Block, Statement, run_block, sketch_block, sketch_value, tag
from .terms import Pipeline, Term, compare, in_doubt


class _Break(Exception):
    pass


class _Continue(Exception):
    pass


class _MayInterrupt(Exception):
    """It is not known whether a `break` or `continue` runs, so the whole loop is open."""


def _leave_open(statement: Statement, frame: Frame) -> None:
    if statement.may_interrupt():
        raise _MayInterrupt
    statement.unsettle(frame)
    frame.has_open_choice = True
    frame.emit(slot(statement.sketch(frame)))


def _sketch_else(block: Block, frame: Frame) -> str:
    return tag("else") + sketch_block(block, frame) if block else ""


@dataclass(frozen=True)
class Interrupt(Statement):
    verb: str

    def run(self, frame: Frame) -> None:
        raise _Break if self.verb == "break" else _Continue

    def sketch(self, frame: Frame) -> str:
        return tag(self.verb)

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
        parts = [tag(each.verb, each.test.source) + sketch_block(each.body, frame) for each in self.branches]
        return "".join(parts) + _sketch_else(self.otherwise, frame) + tag(f"end{self.branches[0].verb}")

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
        if frame.doubts is not None and in_doubt(frame.doubts, self.subject.side(subject), "==", candidate.side(value)):
            return None
        return compare(frame, subject, "==", value)

    def sketch(self, frame: Frame) -> str:
        whens = "".join(tag("when", when.source) + sketch_block(when.body, frame) for when in self.whens)
        return tag("case", self.subject.source) + whens + _sketch_else(self.otherwise, frame) + tag("endcase")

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
        assigned, piece_count, printed_bytes = dict(frame.assigned), len(frame.pieces), frame.printed_bytes
        try:
            self._turn(items, positions, frame)
        except _MayInterrupt:
            del frame.pieces[piece_count:]
            frame.assigned, frame.printed_bytes = assigned, printed_bytes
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
        collection = sketch_value(self.collection, self.collection_source, frame)
        header = tag("for", self.name, "in", f"{collection} {self.options_source}".strip())
        with frame.binding({name: Pending(name) for name in (self.name, "forloop")}):
            body = sketch_block(self.body, frame)
        return header + body + _sketch_else(self.otherwise, frame) + tag("endfor")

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
