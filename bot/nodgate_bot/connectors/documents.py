"""Finds the documents in a chat message whose author writes the platform's own syntax, which is sent as it is."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from nodgate_bot.connectors.escaping import Escape, joining, no_mention_begun
from nodgate_bot.connectors.formats import Draft
from nodgate_bot.markdown import Document
from nodgate_bot.markdown.parser import around_documents
from nodgate_engine import passages, slots
from nodgate_engine.expressions import Piece
from nodgate_engine.passages import Passage

_STAND_IN = re.compile("\ue000([0-9]{1,9})\ue001")


def passages_at(draft: Draft, keys: Sequence[str], render: Callable[[Escape], Any]) -> tuple[Passage, ...]:
    """Those of the text under these keys of the body, or none if this run keeps its values literal.

    `render` gives the body as a JSON value, with an escape applied to each value.
    """
    if not draft.context.get(passages.FORMATS_VALUES):
        return ()
    template = _under(draft.body, keys)
    if isinstance(template, str):
        return passages.of_template(template, draft.context)
    return _passages_by_stand_ins(keys, render)


def stretches(message: Sequence[Passage], escape: Escape) -> list[str | Document]:
    """Each document, and the text between them with its values escaped."""
    join = joining(escape)
    return [
        each if isinstance(each, Document) else join(no_mention_begun([_piece(passage) for passage in each]))
        for each in around_documents(message)
    ]


def _passages_by_stand_ins(keys: Sequence[str], render: Callable[[Escape], Any]) -> tuple[Passage, ...]:
    """For a body that is written out as JSON, or is one value: it is rendered with a number in each value's place."""
    values: list[str] = []

    def stand_in(value: str) -> str:
        values.append(value)
        return f"\ue000{len(values) - 1}\ue001"

    text = _under(render(stand_in), keys)
    if not isinstance(text, str):
        return ()
    found: list[Passage] = []
    at = 0
    for match in _STAND_IN.finditer(slots.blanked(text)):
        if int(match[1]) < len(values):
            found += passages.of_text(slots.part(text, at, match.start()), "author")
            found.append(Passage(text=values[int(match[1])], origin="value"))
            at = match.end()
    found += passages.of_text(slots.part(text, at), "author")
    return tuple(each for each in found if each.text or each.origin != "author")


def _under(value: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _piece(passage: Passage) -> Piece:
    if passage.origin == "slot":
        return Piece(slots.as_slot(passage.text), "slot")
    return Piece(passage.text, "value" if passage.origin in ("value", "literal") else "author")
