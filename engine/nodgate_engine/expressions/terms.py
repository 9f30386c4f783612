"""Expressions: what stands between `{{` and `}}`, or after a tag's name."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile

from nodgate_engine.errors import ExpressionError
from nodgate_engine.expressions import filters
from nodgate_engine.expressions.dates import current_moment, iso_text
from nodgate_engine.expressions.limits import MAX_LOOP_TURNS, Budget, byte_length, check_size, excerpt
from nodgate_engine.expressions.paths import Path, property_of
from nodgate_engine.expressions.strict import NamedValue, StrictChecks, check_filter
from nodgate_engine.expressions.values import (
    COMPARISONS,
    ORDERINGS,
    UNDEFINED,
    NotYetKnown,
    Pending,
    Piece,
    Special,
    all_of,
    any_of,
    describe,
    is_truthy,
    known,
    negate,
    plain,
    to_integer,
    to_text,
)

_PRESENT = ("now", "today")
_MISSING = (UNDEFINED, None)


class Frame:
    """The state of one template while it renders. Parsed templates hold none, so threads can share them."""

    __slots__ = (
        "assigned",
        "bound",
        "budget",
        "context",
        "counters",
        "cycles",
        "has_open_choice",
        "pieces",
        "printed_bytes",
        "read_data",
        "strict",
        "trusts_consts",
    )

    def __init__(
        self,
        context: Mapping[str, object],
        budget: Budget,
        *,
        trusts_consts: bool = True,
        strict: StrictChecks | None = None,
    ) -> None:
        self.context = context
        self.budget = budget
        self.trusts_consts = trusts_consts
        self.strict = strict  # None unless the evaluation is strict, as for a policy's condition
        self.bound: dict[str, object] = {}  # loop variables, which hide assigned ones
        self.assigned: dict[str, object] = {}
        self.counters: dict[str, int | Pending] = {}
        self.cycles: dict[str, int | Pending] = {}
        self.pieces: list[Piece] = []
        self.printed_bytes = 0
        self.read_data = False  # whether the current output has read anything but consts
        self.has_open_choice = False  # whether a whole block has become a slot

    def variable(self, name: str) -> object:
        for scope in (self.bound, self.assigned, self.counters):
            if name in scope:
                self.read_data = True
                return scope[name]
        if name != "consts":
            self.read_data = True
        return self.context.get(name, UNDEFINED)

    def emit(self, piece: Piece) -> None:
        self.printed_bytes += byte_length(piece.text)
        check_size(self.printed_bytes)
        self.pieces.append(piece)

    @contextmanager
    def binding(self, names: Mapping[str, object]) -> Iterator[None]:
        outer = self.bound
        self.bound = {**outer, **names}
        try:
            yield
        finally:
            self.bound = outer


class Term(ABC):
    @abstractmethod
    def evaluate(self, frame: Frame) -> object:
        """The term's value, or a Pending if it depends on one."""

    @abstractmethod
    def reads(self) -> Iterator[Path]:
        """The paths that the term may read, each cut at its first computed segment."""

    def decide(self, frame: Frame) -> bool | None:
        """Whether the term is true, or None if that depends on a Pending."""
        value = self.needed(frame)
        return None if isinstance(value, Pending) else is_truthy(value)

    def needed(self, frame: Frame) -> object:
        """The term's value, for a place where strict evaluation refuses a missing one."""
        value = self.evaluate(frame)
        if frame.strict is not None:
            try:
                frame.strict.check_present(self.named(value))
            except NotYetKnown:
                return value if isinstance(value, Pending) else Pending("in doubt")
        return value

    def named(self, value: object) -> NamedValue:
        """The term's value, with what a refusal should call it."""
        return NamedValue("a value", value)


@dataclass(frozen=True)
class Constant(Term):
    value: object

    def evaluate(self, frame: Frame) -> object:
        return self.value

    def named(self, value: object) -> NamedValue:
        return NamedValue("a fixed value", Special.NIL if value is None else value)

    def reads(self) -> Iterator[Path]:
        return iter(())


@dataclass(frozen=True)
class Variable(Term):
    name: str
    keys: tuple[str | int | Term, ...]
    source: str

    def evaluate(self, frame: Frame) -> object:
        frame.budget.spend(1 + len(self.keys) // 4)
        value = frame.variable(self.name)
        for key in self.keys:
            if not isinstance(key, str | int):
                computed = key.evaluate(frame)
                frame.budget.scan(computed)
                try:
                    key = _as_key(computed)
                except NotYetKnown:
                    return Pending(self.source)
            value = property_of(value, key)
        return value

    def named(self, value: object) -> NamedValue:
        # A computed key may be the caller's, so such a path is under nothing that may be missing.
        fixed = [key for key in self.keys if not isinstance(key, Term)]
        return NamedValue(excerpt(self.source), value, (self.name, *fixed) if len(fixed) == len(self.keys) else ("",))

    def reads(self) -> Iterator[Path]:
        fixed = takewhile(lambda key: not isinstance(key, Term), self.keys)
        yield (self.name, *(key for key in fixed if not isinstance(key, Term)))
        for key in self.keys:
            if isinstance(key, Term):
                yield from key.reads()


def _as_key(value: object) -> str | int:
    if isinstance(value, int | float) and not isinstance(value, bool) and value == to_integer(value):
        return int(value)
    return "undefined" if value is UNDEFINED else to_text(value)


@dataclass(frozen=True)
class Range(Term):
    low: Term
    high: Term
    source: str

    def evaluate(self, frame: Frame) -> object:
        ends = self.low.needed(frame), self.high.needed(frame)
        if any(end is UNDEFINED for end in ends):
            return []
        for end in ends:
            frame.budget.scan(end)
        try:
            numbers = range(to_integer(ends[0]), to_integer(ends[1]) + 1)
        except NotYetKnown:
            return Pending(self.source)
        if len(numbers) > MAX_LOOP_TURNS:
            raise ExpressionError(f"the range {self.source} is over the limit of {MAX_LOOP_TURNS:,} numbers; narrow it")
        frame.budget.spend(len(numbers))
        return list(numbers)

    def reads(self) -> Iterator[Path]:
        yield from self.low.reads()
        yield from self.high.reads()


@dataclass(frozen=True)
class Comparison(Term):
    left: Term
    operator: str
    right: Term
    source: str

    def evaluate(self, frame: Frame) -> object:
        left = self.left.evaluate(frame)
        right = self.right.evaluate(frame)
        if frame.strict is not None and lacks_answer(
            frame.strict, self.left.named(left), self.operator, self.right.named(right)
        ):
            return Pending(self.source)
        answer = compare(frame, left, self.operator, right)
        return Pending(self.source) if answer is None else answer

    def reads(self) -> Iterator[Path]:
        yield from self.left.reads()
        yield from self.right.reads()


def lacks_answer(strict: StrictChecks, left: NamedValue, operator: str, right: NamedValue) -> bool:
    """Whether strict evaluation refuses this comparison."""
    try:
        if operator in ORDERINGS:
            strict.check_order(left, right)
        elif operator == "contains":
            strict.check_contains(left, right)
        else:
            strict.check_equality(left, right)
    except NotYetKnown:
        return True
    return False


def compare(frame: Frame, left: object, operator: str, right: object) -> bool | None:
    """The comparison's answer, or None if it depends on a Pending."""
    frame.budget.spend(1)
    # Testing a big value against nil or empty does not read through it.
    if not isinstance(right, Special) or operator not in ("==", "!="):
        frame.budget.scan(left)
        frame.budget.scan(right)
    try:
        return COMPARISONS[operator](left, right)
    except NotYetKnown:
        return None


@dataclass(frozen=True)
class Negation(Term):
    operand: Term
    source: str

    def evaluate(self, frame: Frame) -> object:
        answer = negate(self.operand.decide(frame))
        return Pending(self.source) if answer is None else answer

    def reads(self) -> Iterator[Path]:
        return self.operand.reads()


@dataclass(frozen=True)
class Chain(Term):
    """Terms joined by `and` and `or`, which have equal rank and group from the right."""

    operands: tuple[Term, ...]
    joints: tuple[str, ...]
    source: str

    def evaluate(self, frame: Frame) -> object:
        frame.budget.spend(len(self.operands))
        problems = [] if frame.strict is None else frame.strict.problems
        marks: list[int] = []
        answers: list[bool | None] = []
        for index, operand in enumerate(self.operands):
            marks.append(len(problems))
            if frame.strict is not None and self._asks_if_present(index) and operand.evaluate(frame) in _MISSING:
                answers.append(False)
            else:
                answers.append(operand.decide(frame))
        answer = answers.pop()
        for joint, mark in zip(reversed(self.joints), reversed(marks[:-1]), strict=True):
            combine = all_of if joint == "and" else any_of
            answer = combine((answers.pop(), answer))
            if answer is not None:  # they made no difference, so no refusal may name them
                del problems[mark:]
        return Pending(self.source) if answer is None else answer

    def _asks_if_present(self, index: int) -> bool:
        """As the first `cents` does in `cents and cents > 5`."""
        operand = self.operands[index]
        later = self.operands[index + 1 : index + 2]
        if not isinstance(operand, Variable) or self.joints[index : index + 1] != ("and",):
            return False
        path = next(operand.reads())
        return any(read[: len(path)] == path for read in later[0].reads())

    def reads(self) -> Iterator[Path]:
        for operand in self.operands:
            yield from operand.reads()


@dataclass(frozen=True)
class ItemFunction(Term):
    """The two arguments of a filter like `where_exp: 'row', 'row.load > 90'`, as a function of an item."""

    item_name: str
    body: Term

    def evaluate(self, frame: Frame) -> object:
        def apply(item: object) -> object:
            frame.budget.turn()
            with frame.binding({self.item_name: item}):
                result = self.body.needed(frame)
            frame.budget.scan(result)
            return result

        return apply

    def reads(self) -> Iterator[Path]:
        return (path for path in self.body.reads() if path[0] != self.item_name)


@dataclass(frozen=True)
class FilterCall:
    name: str
    arguments: tuple[Term, ...]
    keywords: Mapping[str, Term]
    source: str

    def apply(self, value: object, frame: Frame, origin: Term) -> object:
        try:
            result = self._call(known(value), frame, origin)
        except NotYetKnown:
            result = Pending(f"{describe(value)} | {self.source}")
        except (ValueError, OverflowError) as error:
            # Python's own message may quote the data, which can be a secret.
            raise ExpressionError(
                f"the filter `{self.name}` cannot read its input ({type(error).__name__}); check the value"
            ) from None
        if result is not value:
            frame.budget.admit(result)
        return result

    def _call(self, value: object, frame: Frame, origin: Term) -> object:
        arguments = [argument.evaluate(frame) for argument in self.arguments]
        if self.name not in filters.COMPARING:
            arguments = [plain(argument) for argument in arguments]
        keywords = {name: term.evaluate(frame) for name, term in self.keywords.items()}
        filters.charge(self.name, value, arguments, frame.budget)
        if frame.strict is not None:
            operands = [term.named(argument) for term, argument in zip(self.arguments, arguments, strict=True)]
            check_filter(frame.strict, self.name, origin.named(value), operands)
        if self.name in filters.TAKING_DATE and value in _PRESENT:
            frame.read_data = True
            value = iso_text(current_moment(frame.context))
        return filters.FILTERS[self.name](value, *arguments, **keywords)


@dataclass(frozen=True)
class Pipeline(Term):
    """A whole expression: a term and the filters after it."""

    head: Term
    calls: tuple[FilterCall, ...]
    source: str

    @property
    def last_filter(self) -> str | None:
        return self.calls[-1].name if self.calls else None

    def evaluate(self, frame: Frame) -> object:
        value = plain(self.head.evaluate(frame))
        for call in self.calls:
            value = call.apply(value, frame, self.head)
        return value

    def named(self, value: object) -> NamedValue:
        return NamedValue(excerpt(self.source), value) if self.calls else self.head.named(value)

    def reads(self) -> Iterator[Path]:
        yield from self.head.reads()
        for call in self.calls:
            for argument in (*call.arguments, *call.keywords.values()):
                yield from argument.reads()
        terms = [self.head]
        for call in self.calls:
            if call.name in filters.TAKING_DATE and any(Constant(word) in terms for word in _PRESENT):
                yield ("now",)
            terms += call.arguments
