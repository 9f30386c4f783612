"""Renders every text in a value, for real or as a preview."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from nodgate_engine.expressions.errors import ExpressionError, refusing_deep_values
from nodgate_engine.expressions.limits import BYTES_SCANNED_PER_STEP, Budget
from nodgate_engine.expressions.paths import Path
from nodgate_engine.expressions.pending import Origin, Pending, Piece, concatenate, slot, text_or_pending
from nodgate_engine.expressions.templates.parser import is_plain, parse_template
from nodgate_engine.expressions.templates.statements import reads_of, run_block
from nodgate_engine.expressions.templates.terms import Frame, Pipeline
from nodgate_engine.expressions.values import UNDEFINED, not_json, tidy

_Finish = Callable[[list[Piece]], object]


def render(value: object, context: Mapping[str, Any]) -> Any:
    """Render each text in `value` once. A whole `${{ }}` keeps its type, and undefined becomes None."""
    return _render(value, context, concatenate, Budget())


def render_with(value: object, context: Mapping[str, Any], join: Callable[[Sequence[Piece]], str]) -> Any:
    """Like `render`, but `join` makes each text from its pieces, and so can escape the untrusted ones.

    What depends on a Pending is a slot. A typed map or list keeps its shape: each Pending in it is one.
    """
    return _render(value, context, join, Budget())


def render_partial(value: object, context: Mapping[str, Any]) -> Any:
    """Like `render`, but what depends on a Pending comes back as a Pending, fit to go in a context."""
    return _render(value, context, text_or_pending, Budget())


@refusing_deep_values
def template_reads(value: object) -> frozenset[Path]:
    """The context paths that rendering may read. Raises ExpressionError for a template that cannot parse."""
    texts = (text for text in _texts(value) if not is_plain(text))
    return frozenset(path for text in texts for path in reads_of(parse_template(text)))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


@refusing_deep_values
def _render(value: object, context: Mapping[str, Any], finish: _Finish, budget: Budget) -> object:
    if isinstance(value, str):
        return _render_text(value, context, finish, budget)
    if isinstance(value, list | tuple):
        return [_render(item, context, finish, budget) for item in value]
    if isinstance(value, Mapping):
        return {key: _render(item, context, finish, budget) for key, item in value.items()}
    return value


def _render_text(text: str, context: Mapping[str, Any], finish: _Finish, budget: Budget) -> object:
    if is_plain(text):
        return text if finish is concatenate else finish([Piece(text, "author")])
    template = parse_template(text)
    frame = Frame(context, budget)
    if isinstance(template, Pipeline):
        result = template.evaluate(frame)
        budget.admit(result)
        budget.scan(result)
        return _export(result, finish, "value" if frame.read_data else "author", template.last_filter)
    run_block(template, frame)
    budget.spend(frame.printed_bytes // BYTES_SCANNED_PER_STEP)
    return finish(frame.pieces)


def _export(value: object, finish: _Finish, origin: Origin, last_filter: str | None) -> object:
    """Copy a typed result as plain JSON, so that changing it cannot change the context."""
    if isinstance(value, str):
        return finish([Piece(value, origin, last_filter)])
    if value is None or value is UNDEFINED:
        return None
    if isinstance(value, int):
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ExpressionError("the result is not a finite number; check for a division by zero")
        return tidy(value)
    if isinstance(value, Pending):
        return finish([slot(value.label, last_filter)])
    if isinstance(value, list | tuple):
        return [_export(item, finish, origin, last_filter) for item in value]
    if isinstance(value, Mapping):
        return {key: _export(item, finish, origin, last_filter) for key, item in value.items()}
    raise not_json(value)
