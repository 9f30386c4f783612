"""Escapes the values in a query or a form whose arguments are a chat message."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, unquote_plus

from nodgate_bot.connectors.escaping import ALREADY_ENCODED, Escape, in_json, no_mention_begun
from nodgate_engine.expressions import Piece

_AFTER_AN_ARGUMENT = re.compile(r"(?<=&)")


@dataclass(frozen=True)
class Arguments:
    """What these give is still to be percent-encoded."""

    escape: Escape
    holding_json: tuple[str, ...]

    def one(self, name: str, pieces: Sequence[Piece], *, encoded: bool = False) -> list[Piece]:
        """The pieces of one argument. `encoded` if its author had to do the percent-encoding."""
        plain = no_mention_begun([_decoded(piece) if encoded else piece for piece in pieces])
        texts = in_json(plain, self.escape) if name in self.holding_json else (self.escape(each.text) for each in plain)
        return [
            Piece(text, "value") if piece.origin == "value" else piece
            for piece, text in zip(pieces, texts, strict=True)
        ]

    def many(self, pieces: Sequence[Piece]) -> list[Piece]:
        """The pieces of `a=1&b={{ x }}`, which may follow a path."""
        escaped = []
        for argument in _split(pieces):
            written = "".join(piece.text for piece in argument if piece.origin == "author")
            escaped += self.one(written.partition("=")[0].rpartition("?")[2], argument, encoded=True)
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


def _split(pieces: Sequence[Piece]) -> Iterator[list[Piece]]:
    argument: list[Piece] = []
    for piece in pieces:
        *ended, rest = _AFTER_AN_ARGUMENT.split(piece.text) if piece.origin == "author" else [piece.text]
        for text in ended:
            yield [*argument, piece._replace(text=text)]
            argument = []
        argument.append(piece._replace(text=rest))
    yield argument


def _decoded(piece: Piece) -> Piece:
    encoded = piece.origin == "author" or (piece.origin == "value" and piece.last_filter in ALREADY_ENCODED)
    return piece._replace(text=unquote_plus(piece.text)) if encoded else piece
