"""Conditions: a boolean, a whole `${{ }}` expression, or KQL whose values may be templates."""

from collections.abc import Iterator, Mapping
from typing import Any

from nodgate_engine.errors import ExpressionError
from nodgate_engine.expressions.kql import HOLE_MARK, Matcher, Query, clauses, hole, parse_query
from nodgate_engine.expressions.limits import Budget, excerpt, refusing_deep_values
from nodgate_engine.expressions.parser import is_plain, parse_template
from nodgate_engine.expressions.paths import Path
from nodgate_engine.expressions.rendering import template_reads
from nodgate_engine.expressions.statements import (
    Assignment,
    Block,
    Case,
    Conditional,
    Loop,
    Statement,
    Text,
    reads_of,
    run_block,
)
from nodgate_engine.expressions.strict import StrictChecks
from nodgate_engine.expressions.terms import Frame, Pipeline
from nodgate_engine.expressions.values import UNDEFINED, NotYetKnown, Pending, kind_of, known, text_or_pending, to_json

_SET_BY_THE_GATEWAY: tuple[Path, ...] = (("action", "name"), ("parent",), ("workflow",), ("execution",), ("event",))
_MOST_OUTLINES = 256


def evaluate(condition: str | bool, context: Mapping[str, Any]) -> bool:
    """Whether the condition holds. Date math starts from `context["now"]`, or else from the real time."""
    answer = evaluate_partial(condition, context)
    if answer is None:
        raise ExpressionError("the condition reads a value that does not exist yet; evaluate it later")
    return answer


@refusing_deep_values
def evaluate_partial(
    condition: str | bool, context: Mapping[str, Any], strict: StrictChecks | None = None
) -> bool | None:
    """Like `evaluate`, but None when the answer depends on a Pending."""
    if not isinstance(condition, str) or is_plain(condition):
        return _answer(condition, context, Budget(), strict)
    _check_marks(condition)
    template = parse_template(condition)
    frame = Frame(context, Budget(), trusts_consts=False, strict=strict)
    if isinstance(template, Pipeline):
        value = template.evaluate(frame)
        if isinstance(value, str) and value.strip() and any(path[0] != "consts" for path in template_reads(condition)):
            raise ExpressionError(
                f"{condition} gives text from the run, which is never read as a condition; compare it"
            )
        if strict is not None and value in (UNDEFINED, None) and template.decide(frame) is None:
            return None
        return _answer(value, context, frame.budget, strict)
    run_block(template, frame)
    if frame.has_open_choice:
        return None
    outline: list[str] = []
    holes: list[str | Pending] = []
    for piece in frame.pieces:
        if piece.origin == "author":
            outline.append(piece.text)
        else:
            outline.append(hole(len(holes)))
            holes.append(Pending(piece.text) if piece.origin == "slot" else piece.text)
    return _match("".join(outline), Matcher(context, holes, frame.budget, strict))


def evaluate_strict(condition: str, context: Mapping[str, Any]) -> bool | None:
    """`evaluate_partial`, but raises ExpressionError if the answer depends on a missing or mistyped value."""
    strict = StrictChecks(_SET_BY_THE_GATEWAY)
    answer = evaluate_partial(condition, context, strict)
    if answer is not None or not strict.problems:
        return answer
    # A rule about what this sort of run never has is not about this run. Its `not` proves nothing, though.
    foreign: list[Path] = [*_SET_BY_THE_GATEWAY, ("consts",)]
    if context.get("action") is None:
        foreign.append(("action",))
    if evaluate_partial(condition, context, StrictChecks(foreign)) is False:
        return False
    raise ExpressionError(strict.problems[0])


@refusing_deep_values
def strict_problem(value: object, context: Mapping[str, Any]) -> str | None:
    """Why rendering this would make something up for a missing or mistyped value, or None if it would not.

    The text is empty if the template only reads a Pending.
    """
    if not isinstance(value, str) or is_plain(value):
        return None
    # A total starts from a variable that is not set yet, and other systems often give amounts as text.
    strict = StrictChecks([*_SET_BY_THE_GATEWAY, ("consts",), ("variables",)], takes_numerals=True)
    template = parse_template(value)
    frame = Frame(context, Budget(), strict=strict)
    try:
        if isinstance(template, Pipeline):
            to_json(template.evaluate(frame))
        else:
            run_block(template, frame)
            known(text_or_pending(frame.pieces))
    except NotYetKnown:
        return strict.problems[0] if strict.problems else ""
    return None


@refusing_deep_values
def condition_reads(condition: str | bool) -> frozenset[Path]:
    """The context paths that a condition may read. Raises ExpressionError for any fault its text shows."""
    if isinstance(condition, bool):
        return frozenset()
    if not isinstance(condition, str):
        raise _not_boolean(condition)
    _check_marks(condition)
    if is_plain(condition):
        return frozenset(_query_reads(parse_query(condition)) if condition.strip() else ())
    template = parse_template(condition)
    queries = [] if isinstance(template, Pipeline) else _possible_queries(template)
    return frozenset(reads_of(template)).union(*map(_query_reads, queries))


def _answer(value: object, context: Mapping[str, Any], budget: Budget, strict: StrictChecks | None) -> bool | None:
    if isinstance(value, bool):
        return value
    if isinstance(value, str):
        _check_marks(value)
        return _match(value, Matcher(context, (), budget, strict))
    if value is UNDEFINED:
        return False
    if isinstance(value, Pending):
        return None
    raise _not_boolean(value)


def _match(text: str, matcher: Matcher) -> bool | None:
    return matcher.answer(parse_query(text)) if text.strip() else False


def _not_boolean(value: object) -> ExpressionError:
    return ExpressionError(
        f"a condition must be true, false or KQL text, but this one is {kind_of(value)}; "
        "compare it, as in `${{ value > 0 }}` or `${{ value != nil }}`"
    )


def _check_marks(text: str) -> None:
    if HOLE_MARK in text:
        raise ExpressionError("a condition holds a NUL character; remove it")


def _possible_queries(template: Block) -> list[Query]:
    # Not every route through the tags can happen, so a fault counts only when no route is free of one.
    queries = []
    faults = []
    for text in filter(str.strip, _outlines(template)):
        try:
            queries.append(parse_query(text))
        except ExpressionError as fault:
            faults.append(fault)
    if faults and not queries:
        raise faults[0]
    return queries


def _query_reads(query: Query) -> Iterator[Path]:
    for clause in clauses(query):
        value = clause.operand.authored
        if not clause.operand.quoted and value.lower() in ("true", "false") and not value.islower():
            raise ExpressionError(
                f"Kibana reads `{value}` as false, whatever it says; write "
                f'{excerpt(f"{clause.field}: {value.lower()}")}, or "{value}" in quotes if the field is text'
            )
        yield clause.path
        if value == "now" or value.startswith(("now-", "now+", "now/")):
            yield ("now",)


def _outlines(block: Block) -> list[str]:
    """The KQL texts that a templated condition can turn into: one for each route through its tags.

    A loop's body is taken at most once.
    """
    texts = [""]
    for statement in block:
        endings = _alternatives(statement)
        if len(texts) * len(endings) > _MOST_OUTLINES:
            raise ExpressionError(
                f"the tags in a condition give more than the limit of {_MOST_OUTLINES} variants; "
                "write the choices with `and` and `or`"
            )
        texts = [text + ending for text in texts for ending in endings]
    return texts


def _alternatives(statement: Statement) -> list[str]:
    if isinstance(statement, Text):
        return [statement.piece.text]
    if isinstance(statement, Conditional | Case | Loop):
        return list(dict.fromkeys(text for block in statement.blocks() for text in _outlines(block)))
    return [""] if isinstance(statement, Assignment) or statement.may_interrupt() else [hole(0)]
