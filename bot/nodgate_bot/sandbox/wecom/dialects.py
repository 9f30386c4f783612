"""How WeCom reads a message's content: what it shows, and what becomes a link.

WeCom documents no escapes, and does not say that code is inert. So whatever might be a link counts as one.
"""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from nodgate_bot.sandbox.server import Link

_SUBSET = ["heading", "emphasis", "link", "backticks", "blockquote", "newline", "html_inline"]
_PARSERS = {
    "text": MarkdownIt("zero").enable("newline"),
    "markdown": MarkdownIt("zero", {"html": True}).enable(_SUBSET),
    "markdown_v2": MarkdownIt("commonmark").enable("table"),
}
_ANCHOR = re.compile(r"""<a\s[^>]*?href\s*=\s*["']?([^"'\s>]+)[^>]*>([^<]*)""", re.IGNORECASE)
_LINK = re.compile(r"(?:(!?)\[([^\[\]]*))?\]\(\s*([^)\s]+)[^)]*\)")
_MENTION = re.compile(r"<@([^<>\s]+)>")


def tree(dialect: str, content: str) -> SyntaxTreeNode:
    return SyntaxTreeNode(_PARSERS[dialect].parse(content))


def shown(dialect: str, content: str) -> str:
    """The words that a reader sees: no marks, tags or link targets."""
    return content if dialect == "text" else "".join(_words(tree(dialect, content))).strip()


def hyperlinks(dialect: str, content: str) -> list[Link]:
    links = [Link(label, target) for target, label in _ANCHOR.findall(content)]
    if dialect == "text":
        return links
    links += [Link("" if is_image else label, target) for is_image, label, target in _LINK.findall(content)]
    # Definitions and autolinks, which only a parser finds.
    written = {_PARSERS[dialect].normalizeLink(link.target) for link in links}
    for node in tree(dialect, content).walk():
        target = node.type in ("link", "image") and str(node.attrs.get("href", node.attrs.get("src")))
        if target and target not in written:
            links.append(Link("".join(_words(node)), target))
    return links


def mentioned(content: str) -> list[str]:
    return ["@all" if name == "all" else name for name in _MENTION.findall(content)]


def _words(node: SyntaxTreeNode) -> Iterator[str]:
    if node.type in ("text", "code_inline", "fence", "code_block"):
        yield node.content
    if node.type != "image":
        for child in node.children:
            yield from _words(child)
    if node.type in ("softbreak", "hardbreak", "paragraph", "heading", "th", "td"):
        yield "\n"
