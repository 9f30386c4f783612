"""Turns a gate's Markdown message into a plain title and plain evidence.

Only the author's own text is read as Markdown. Values go in afterwards, exactly as they are.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from nodgate_engine.expressions import Piece, render_with
from nodgate_engine.values import dump_json

_MARKDOWN = MarkdownIt("commonmark", {"html": False})
_PLACEHOLDER = re.compile("\ue000([0-9]+)\ue001")
_LONGEST_TITLE = 140


def flatten(message: str, context: Mapping[str, Any]) -> str:
    rendered = render_with(message, context, _join)
    return rendered if isinstance(rendered, str) else "" if rendered is None else dump_json(rendered, indent=2)


def title_and_evidence(text: str) -> tuple[str, str]:
    title, _, rest = text.strip().partition("\n")
    if len(title) > _LONGEST_TITLE:
        return title[: _LONGEST_TITLE - 1] + "…", text.strip()
    return title.strip(), rest.strip("\n")


def _join(pieces: Sequence[Piece]) -> str:
    values: list[str] = []
    skeleton = []
    for piece in pieces:
        if piece.origin == "author":
            skeleton.append(piece.text.replace("\ue000", ""))
        else:
            skeleton.append(f"\ue000{len(values)}\ue001")
            values.append(piece.text)
    return _PLACEHOLDER.sub(lambda match: values[int(match[1])], _plain("".join(skeleton)))


@lru_cache(maxsize=128)
def _plain(markdown: str) -> str:
    return _text(SyntaxTreeNode(_MARKDOWN.parse(markdown)))


def _text(node: SyntaxTreeNode) -> str:
    parts = [_text(child) for child in node.children]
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
            label, target = (
                "".join(parts),
                _MARKDOWN.normalizeLinkText(str(node.attrs.get("href") or node.attrs.get("src", ""))),
            )
            return label if label == target else f"{label} ({target})"
        case _:
            return "".join(parts) if parts else node.content.removesuffix("\n")
