"""Joins a template's pieces so that a value stays a value wherever it lands: a URL, a header or a body.

A rendered template is a list of pieces. Each is the author's own text, a value, or a slot, which stands in a preview
for a value that does not exist yet. Only values are escaped.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_plus
from xml.sax.saxutils import escape as escape_xml

from nodgate_engine import slots
from nodgate_engine.expressions import Piece
from nodgate_engine.values import dump_json, parse_json

Escape = Callable[[str], str]
Join = Callable[[Sequence[Piece]], str]

_URL_SYNTAX = "/?&=%:@!$'()*+,;[]"
_ALREADY_ENCODED = ("url_encode", "cgi_escape")
_SIGILS = {"@": "＠", "!": "！"}
_QUOTE_OR_ESCAPE = re.compile(r'\\.|"', re.DOTALL)
_JSON_OPENING = re.compile(r'\s*(\{|\[\s*[\[{"])')
_AFTER_AN_ARGUMENT = re.compile(r"(?<=&)")


def joining(escape: Escape) -> Join:
    """The join that escapes each value, and leaves the rest alone."""
    return lambda pieces: slots.joined(
        escape(piece.text) if piece.origin == "value" else piece.text for piece in pieces
    )


def join_path(pieces: Sequence[Piece]) -> str:
    """A value is percent-encoded whole, so it can add no segment or argument."""
    return slots.joined(_in_url(piece, _URL_SYNTAX) for piece in pieces)


def join_url(pieces: Sequence[Piece]) -> str:
    """A value at the very start is an address, such as a next-page link. Its host is checked afterwards."""
    pieces = [piece for piece in pieces if piece.text]
    if pieces and pieces[0].origin == "value":
        pieces[0] = pieces[0]._replace(origin="author")
    return join_path(pieces)


def join_query_value(pieces: Sequence[Piece]) -> str:
    return slots.joined(piece.text if piece.origin == "slot" else quote(piece.text, safe="") for piece in pieces)


def join_form(pieces: Sequence[Piece]) -> str:
    return slots.joined(piece.text if piece.origin == "author" else _in_url(piece, "") for piece in pieces)


def no_mention_begun(pieces: Sequence[Piece]) -> list[Piece]:
    """In chat, a value must not turn the author's `<`, as in `<{{ url }}|open>`, into a mention."""
    safe = []
    before = ""
    for piece in pieces:
        begins = piece.origin == "value" and before.endswith("<") and piece.text[:1] in _SIGILS
        if begins:
            safe.append(piece._replace(text=_SIGILS[piece.text[0]] + piece.text[1:]))
        else:
            safe.append(piece)
        before = piece.text or before
    return safe


def join_text_body(content_type: str, escape: Escape) -> Join:
    """For a body that the author wrote out as text."""

    def join(pieces: Sequence[Piece]) -> str:
        if "json" in content_type or (not content_type and _written_as_json(pieces)):
            return slots.joined(_in_json(pieces, escape))
        if "x-www-form-urlencoded" in content_type:
            return join_form(pieces)
        if "xml" in content_type or "html" in content_type:
            return joining(lambda text: escape_xml(text, {'"': "&quot;", "'": "&#39;"}))(pieces)
        return joining(escape)(pieces)

    return join


def is_json(text: str) -> bool:
    try:
        parse_json(text)
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class Arguments:
    """Escapes the values in a query or a form whose arguments are a chat message.

    The pieces that it returns are still to be percent-encoded.
    """

    escape: Escape
    holding_json: tuple[str, ...]
    """The names of the arguments whose text is JSON."""

    def one(self, name: str, pieces: Sequence[Piece], *, encoded: bool = False) -> list[Piece]:
        """The pieces of one argument. `encoded` if its author had to do the percent-encoding."""
        plain = no_mention_begun([_decoded(piece) if encoded else piece for piece in pieces])
        texts = (
            _in_json(plain, self.escape) if name in self.holding_json else (self.escape(each.text) for each in plain)
        )
        return [
            Piece(text, "value") if piece.origin == "value" else piece
            for piece, text in zip(pieces, texts, strict=True)
        ]

    def many(self, pieces: Sequence[Piece]) -> list[Piece]:
        """The pieces of `a=1&b={{ x }}`, which may follow a path."""
        escaped = []
        for argument in _split(pieces):
            written = "".join(piece.text for piece in argument if piece.origin == "author")
            name = written.partition("=")[0].rpartition("?")[2]
            escaped += self.one(name, argument, encoded=True)
        return escaped

    def of_url(self, pieces: Sequence[Piece]) -> list[Piece]:
        """A value at the very start is an address, but the arguments in it are values all the same."""
        pieces = [piece for piece in pieces if piece.text]
        if pieces and pieces[0].origin == "value":
            address, _, query = pieces[0].text.partition("?")
            start = [Piece(address, "author")]
            for index, (name, value) in enumerate(parse_qsl(query, keep_blank_values=True)):
                start += [Piece(f"{'&' if index else '?'}{quote(name, safe='')}=", "author"), Piece(value, "value")]
            pieces[:1] = start
        return self.many(pieces)


def _in_url(piece: Piece, author_may_write: str) -> str:
    if piece.origin == "slot" or piece.last_filter in _ALREADY_ENCODED:
        return piece.text
    return quote(piece.text, safe=author_may_write if piece.origin == "author" else "")


def _written_as_json(pieces: Sequence[Piece]) -> bool:
    """Judged by the author's text alone, so that no value can choose how it is escaped."""
    outline = "".join(piece.text if piece.origin == "author" else "1" for piece in pieces)
    return bool(_JSON_OPENING.match(outline)) or (outline.lstrip().startswith("[") and is_json(outline))


def _in_json(pieces: Sequence[Piece], escape: Escape) -> Iterator[str]:
    """The text of each piece of JSON that the author wrote out."""
    in_string = False
    for piece in pieces:
        if piece.origin == "author":
            in_string ^= _QUOTE_OR_ESCAPE.findall(piece.text).count('"') % 2 == 1
            yield piece.text
        elif piece.origin == "slot":
            yield slots.as_slot(dump_json(piece.text)[1:-1] if in_string else dump_json(piece.text))
        elif in_string:
            yield dump_json(escape(piece.text))[1:-1]
        else:
            yield _one_json_value(piece.text, escape)


def _one_json_value(text: str, escape: Escape) -> str:
    """Outside quotation marks, a value must be exactly one JSON value. Any other text becomes a string."""
    try:
        value = parse_json(text)
    except ValueError:
        value = text
    return dump_json(_escaped(value, escape))


def _escaped(value: Any, escape: Escape) -> Any:
    if isinstance(value, dict):
        return {key: _escaped(item, escape) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item, escape) for item in value]
    return escape(value) if isinstance(value, str) else value


def _split(pieces: Sequence[Piece]) -> Iterator[list[Piece]]:
    """The pieces of each argument. Only an `&` that the author wrote ends one."""
    argument: list[Piece] = []
    for piece in pieces:
        *ended, rest = _AFTER_AN_ARGUMENT.split(piece.text) if piece.origin == "author" else [piece.text]
        for text in ended:
            yield [*argument, piece._replace(text=text)]
            argument = []
        argument.append(piece._replace(text=rest))
    yield argument


def _decoded(piece: Piece) -> Piece:
    encoded = piece.origin == "author" or (piece.origin == "value" and piece.last_filter in _ALREADY_ENCODED)
    return piece._replace(text=unquote_plus(piece.text)) if encoded else piece
