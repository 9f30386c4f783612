"""A rendered Markdown message, kept as the stretches that its author wrote and the values between them.

Nothing in it is escaped, so a secret can still be found. The bot parses it when it is drawn.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal

from nodgate_engine import slots
from nodgate_engine.expressions import Piece, render_with
from nodgate_engine.expressions.kql import matches_wildcards
from nodgate_engine.values import Record, dump_json

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

FORMATS_VALUES = "formats values"
"""In a context. Without it, a step that is written in a platform's own syntax keeps every value literal."""


class Passage(Record):
    text: str
    origin: Literal["author", "value", "literal", "slot", "native"]
    """A `value` on lines of its own is a document, and a `literal` is a value that never is.

    The `author` writes Markdown. `native` is an author's text in some other syntax.
    """


class _Rendered(str):
    """Carries a text's pieces out of `render_with`."""

    __slots__ = ("pieces",)
    pieces: Sequence[Piece]


def of_template(template: object, context: Mapping[str, Any]) -> tuple[Passage, ...]:
    """Render a message. A whole `${{ }}` that gives something other than text is shown as JSON."""

    def keep(pieces: Sequence[Piece]) -> str:
        rendered = _Rendered()
        rendered.pieces = pieces
        return rendered

    rendered = render_with(template, context, keep)
    if isinstance(rendered, _Rendered):
        return of_pieces(rendered.pieces)
    if rendered is None:
        return ()
    as_json = slots.json_text(render_with(template, context, _concatenate), indent=2)
    return of_text(as_json, "literal")


def of_pieces(pieces: Iterable[Piece]) -> tuple[Passage, ...]:
    """Neighbouring stretches of the author's become one."""
    found = []
    for is_authors, run in groupby(pieces, lambda piece: piece.origin == "author"):
        if is_authors:
            found.append(Passage(text="".join(piece.text for piece in run), origin="author"))
        else:
            found += map(_of_value, run)
    return tuple(found)


def of_text(text: str, origin: Literal["author", "literal"]) -> tuple[Passage, ...]:
    """A text of one origin, with the slots that it has."""
    first, *rest = (Passage(text=each, origin=origin) for each in slots.fixed_stretches(text))
    labels = (Passage(text=text[start:end], origin="slot") for start, end in slots.spans_of(text))
    return (first, *(each for pair in zip(labels, rest, strict=True) for each in pair))


def text_of(passages: Iterable[Passage]) -> str:
    """The message as it was rendered, with its slots."""
    return slots.joined(slots.as_slot(each.text) if each.origin == "slot" else each.text for each in passages)


def fills(shown: Sequence[Passage], actual: Sequence[Passage]) -> bool:
    """Whether `actual` is `shown` with something in each slot. Equal text is not enough: origins decide the drawing."""
    return matches_wildcards(_labelled(actual), slots.fixed_stretches(_labelled(shown)))


def _of_value(piece: Piece) -> Passage:
    # Markdown would take the indentation and the backslashes out of JSON.
    is_json = piece.origin == "value" and piece.last_filter == "json"
    return Passage(text=piece.text, origin="literal" if is_json else piece.origin)


def _concatenate(pieces: Sequence[Piece]) -> str:
    return slots.joined(piece.text for piece in pieces)


def _labelled(passages: Iterable[Passage]) -> str:
    """One text in which each value is set off by characters that JSON would have escaped."""
    parts = []
    for each in passages:
        escaped = dump_json(each.text)[1:-1]
        if each.origin == "slot":
            parts.append(slots.as_slot(each.text))
        elif each.origin in ("author", "native"):
            parts.append(escaped)
        else:
            parts.append(f"\x01{each.origin}\x02{escaped}\x03")
    return slots.joined(parts)


# As plain text, for a title, the API and events

_PLACEHOLDER = re.compile("\ue000([0-9]{1,9})\ue001")
# CommonMark leaves the marks of `**注意：**本周`, which a card draws in bold.
_BOLD_IN_CHINESE = re.compile(r"\*\*([^\s*][^*]*[^\x00-\x7f]|[^\x00-\x7f][^*]*[^\s*])\*\*")


def plain_text(passages: Sequence[Passage]) -> str:
    """Only the author's own text is read as Markdown. Values go in afterwards, exactly as they are."""
    values = {str(at): each.text for at, each in enumerate(passages) if each.origin != "author"}
    skeleton = "".join(
        f"\ue000{at}\ue001" if str(at) in values else each.text.replace("\ue000", "")
        for at, each in enumerate(passages)
    )
    return slots.unmistakable(_PLACEHOLDER.sub(lambda match: values.get(match[1], ""), _plain_text(skeleton)))


@lru_cache(maxsize=128)
def _plain_text(markdown: str) -> str:
    from markdown_it.tree import SyntaxTreeNode

    return _node_text(SyntaxTreeNode(_parser().parse(markdown)))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # late, as checking a workflow reads no Markdown

    return MarkdownIt("commonmark", {"html": False})


def _node_text(node: "SyntaxTreeNode") -> str:
    parts = [_node_text(child) for child in node.children]
    match node.type:
        case "root" | "blockquote":
            return "\n\n".join(parts)
        case "bullet_list":
            return "\n".join(f"• {part}" for part in parts)
        case "ordered_list":
            start = int(node.attrs.get("start", 1))
            return "\n".join(f"{number}. {part}" for number, part in enumerate(parts, start))
        case "list_item":
            return "\n  ".join(parts)
        case "softbreak" | "hardbreak":
            return "\n"
        case "link" | "image":
            label = "".join(parts)
            target = _parser().normalizeLinkText(str(node.attrs.get("href") or node.attrs.get("src", "")))
            return label if label == target else f"{label} ({target})"
        case "text":
            return _BOLD_IN_CHINESE.sub(r"\1", node.content)
        case _:
            return "".join(parts) if parts else node.content.removesuffix("\n")
