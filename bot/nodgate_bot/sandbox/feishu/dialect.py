"""How Feishu reads a card or a text: what it shows, whom it notifies, and what becomes a link.

Feishu does not say that code is inert. So whatever might be a tag or a link counts as one, wherever it stands.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from nodgate_bot.sandbox.server import Json, Link

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_LIVE = ("markdown", "lark_md")
_TAG = re.compile(r"<\s*([a-z_]+)\b([^<>]*)>([^<]*)", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*["']?([^"'\s]+)""")
_WHO = ("id", "ids", "email", "user_id", "open_id")
_TARGETS = ("href", "url", "pc_url", "ios_url", "android_url")
_LINK = re.compile(r"(!?)\[([^\[\]]*)\]\(\s*([^)\s]+)[^)]*\)")
_EMOJI = re.compile(r":[A-Z]\w{1,40}:")
_ENDS_A_LINE = ("softbreak", "hardbreak", "paragraph", "heading", "th", "td")


@dataclass
class Reading:
    lines: list[str] = field(default_factory=list)
    pinged: list[str] = field(default_factory=list)
    """`all`, ids and emails."""
    hyperlinks: list[Link] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    """What the images in Markdown name, which should be keys."""
    tags: list[str] = field(default_factory=list)
    """Every tag and emoji in the text, such as `font` or `:DONE:`."""
    most_tables: int = 0
    """Of pipe tables, in any one element."""

    @property
    def shown(self) -> str:
        """The words that a reader sees: no marks, tags or link targets."""
        return "\n".join(self.lines)


def tree(content: str) -> SyntaxTreeNode:
    """Of a `markdown` element, with its entities decoded."""
    return SyntaxTreeNode(_PARSER.parse(content))


def read_card(card: Json) -> Reading:
    reading = Reading()
    _read_part(reading, [card.get("header"), card.get("body")])
    return reading


def read_text(text: str) -> Reading:
    """A `text` message has tags and links, and no other Markdown."""
    reading = Reading([_LINK.sub(r"\1\2", _TAG.sub(r"\3", text)).replace("</at>", "")])
    _read_tags(reading, text)
    reading.hyperlinks += [Link(label, target) for _, label, target in _LINK.findall(text)]
    return reading


def _read_part(reading: Reading, part: Any) -> None:
    if isinstance(part, list):
        for each in part:
            _read_part(reading, each)
    elif isinstance(part, dict):
        tag = part.get("tag")
        if tag == "table":
            _read_table(reading, part)
        elif tag in (*_LIVE, "plain_text"):
            _read_content(reading, tag, str(part.get("content", "")))
        else:
            _read_part(reading, [each for name, each in part.items() if name != "behaviors"])


def _read_table(reading: Reading, table: Json) -> None:
    reading.lines += [column.get("display_name", "") for column in table["columns"]]
    for row in table["rows"]:
        for column in table["columns"]:
            _read_content(reading, column.get("data_type", "text"), str(row.get(column["name"], "")))


def _read_content(reading: Reading, kind: str, content: str) -> None:
    if kind not in _LIVE:
        reading.lines.append(content)
        return
    root = tree(content)
    nodes = list(root.walk())
    reading.lines.append("".join(_words(root)).strip())
    reading.most_tables = max(reading.most_tables, sum(node.type == "table" for node in nodes))
    _read_tags(reading, content)

    parsed = set()
    for node in nodes:
        if node.type in ("link", "image"):
            target = str(node.attrs.get("href", node.attrs.get("src")))
            parsed.add(target)
            _add_link(reading, "".join(_words(node)), target, is_image=node.type == "image")
    for mark, label, written in _LINK.findall(content):
        # In an address, only an entity with its semicolon is one.
        target = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), written)
        if _PARSER.normalizeLink(target) not in parsed:
            _add_link(reading, html.unescape(label), target, is_image=bool(mark))


def _add_link(reading: Reading, label: str, target: str, *, is_image: bool) -> None:
    if is_image:
        reading.images.append(target)
    else:
        reading.hyperlinks.append(Link(label, target))


def _read_tags(reading: Reading, content: str) -> None:
    for name, written, label in _TAG.findall(content):
        reading.tags.append(name.lower())
        for attribute, value in _ATTRIBUTE.findall(written):
            if name.lower() == "at" and attribute.lower() in _WHO:
                reading.pinged += value.split(",")
            elif attribute.lower() in _TARGETS:
                reading.hyperlinks.append(Link(label, value))
    reading.tags += _EMOJI.findall(_LINK.sub(r"\2", content))


def _words(node: SyntaxTreeNode) -> Iterator[str]:
    if node.type in ("text", "code_inline", "fence", "code_block"):
        yield node.content
    if node.type == "html_block":
        yield html.unescape(re.sub(r"<[^<>]*>", "", node.content))
    for child in node.children:
        yield from _words(child)
    if node.type in _ENDS_A_LINE:
        yield "\n"
