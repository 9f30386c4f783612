"""Refuses an address with a value missing: `DELETE /reservations/{{ id }}` would name the whole collection."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from nodgate_engine.errors import StepError
from nodgate_engine.expressions import Piece, render_with

_GAP = "\0"
_EMPTY_SEGMENT = re.compile(r"(^|/)\x00+(/|$)")
_EMPTY_PARAMETER = re.compile(r"(^|=)\x00+(&|$)")


def require_whole(params: Mapping[str, Any], context: Mapping[str, Any], *, with_query: bool = True) -> None:
    queries = list((params.get("query") or {}).values()) if with_query else []
    for template in filter(None, (params.get("url"), params.get("path"))):
        path, _, query = _outline(template, context).partition("?")
        if _EMPTY_SEGMENT.search(path) or (with_query and _EMPTY_PARAMETER.search(query)):
            raise _refusal(template)
    for template in queries:
        if _EMPTY_PARAMETER.search(_outline(template, context)):
            raise _refusal(template)


def _outline(template: object, context: Mapping[str, Any]) -> str:
    rendered = render_with(template, context, _mark_gaps)
    return _GAP if rendered is None else str(rendered)


def _mark_gaps(pieces: Sequence[Piece]) -> str:
    return "".join(piece.text if piece.origin == "author" else "x" if piece.text else _GAP for piece in pieces)


def _refusal(template: object) -> StepError:
    return StepError("ValidationError", f"a value in `{str(template)[:200]}` is empty, so it would name something else")
