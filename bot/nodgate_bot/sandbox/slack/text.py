"""How Slack counts, shows, links and rewrites the text of blocks."""

import re
from collections.abc import Iterator
from typing import Any

from nodgate_bot.sandbox.server import Json, Link

FOLDED_LENGTH = 300
FOLDED_LINES = 5

_BRACKETED = r"<(?:[@#!]|[a-zA-Z][\w+.-]*:)[^<>]*>"
_URL = r"\b(?:https?://|www\.)[^\s<>]+"
_NAME = r"(?<![\w&])(?:@(?:here|channel|everyone)\b|#[a-z][a-z0-9_-]*)"
_VERBATIM = re.compile(_BRACKETED)
_AUTOMATIC = re.compile(f"{_BRACKETED}|{_URL}|{_NAME}")
_MARKDOWN_LINK = re.compile(r"\[([^\]]*)\]\(([^)\s]+)[^)]*\)")
_REWRITTEN = re.compile(f"{_BRACKETED}|&(?:amp|lt|gt);|[&<>]")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_RICH_LINES = ("rich_text_section", "rich_text_quote", "rich_text_preformatted")
_RICH_TEXT = {
    "user": ("@", "user_id"),
    "channel": ("#", "channel_id"),
    "usergroup": ("!subteam^", "usergroup_id"),
    "broadcast": ("!", "range"),
    "link": ("", "url"),
}


def text_length(text: str) -> int:
    """The length in UTF-16 units, which is the strictest reading of Slack's "characters"."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def cut_text(text: str, limit: int) -> str:
    return text.encode("utf-16-le", "surrogatepass")[: 2 * limit].decode("utf-16-le", "ignore")


def nodes(tree: Any) -> Iterator[Json]:
    """Every object in a JSON tree, in reading order."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for child in tree:
            if isinstance(child, dict | list):
                yield from nodes(child)


def folded(block: Json) -> Json:
    """A block as it is first shown. Slack does not say where it folds a section; this is early."""
    if block.get("type") != "section" or "text" not in block or block.get("expand"):
        return block
    whole = block["text"]["text"]
    start = "\n".join(whole[:FOLDED_LENGTH].split("\n")[:FOLDED_LINES])
    return block if start == whole else block | {"text": block["text"] | {"text": f"{start}… Show more"}}


def visible_texts(tree: Any) -> Iterator[str]:
    """Each text that a person would read in these blocks."""
    for node in nodes(tree):
        if node.get("type") == "mrkdwn":
            yield _shown(node["text"])
        elif node.get("type") in _RICH_LINES:
            yield "".join(map(_leaf_text, node["elements"]))
        elif node.get("type") in ("text", "link"):
            pass  # read with the rest of its line
        else:
            yield from (node[key] for key in ("text", "initial_value") if isinstance(node.get(key), str))


def mentions_and_links(tree: Any) -> Iterator[str]:
    """The mentions and links Slack would make, each in its `<...>` form."""
    for node in nodes(tree):
        kind = node.get("type")
        if kind == "mrkdwn":
            pattern = _VERBATIM if node.get("verbatim") else _AUTOMATIC
            yield from map(_bracketed, pattern.findall(node["text"]))
        elif kind == "markdown":
            yield from map(_bracketed, _AUTOMATIC.findall(_MARKDOWN_LINK.sub(r"<\2|\1>", node["text"])))
        elif kind in _RICH_TEXT:
            sigil, key = _RICH_TEXT[kind]
            yield f"<{sigil}{node.get(key)}>"


def hyperlinks(tree: Any) -> Iterator[Link]:
    """Each link in the text of these blocks, and each remote image, with what a reader sees of it."""
    for node in nodes(tree):
        if node.get("type") == "link":
            yield Link(_leaf_text(node), node["url"])
        elif node.get("type") == "image" and "image_url" in node:
            yield Link("", node["image_url"])
        elif node.get("type") in ("mrkdwn", "markdown"):
            for live in mentions_and_links(node):
                target, _, label = live[1:-1].partition("|")
                if not target.startswith(("@", "#", "!")):
                    yield Link(label or target, target)


def bare_names(text: str) -> list[str]:
    """The people whom `link_names` would notify."""
    return [f"<{name}>" for name in re.findall(r"(?<![\w<])@[\w.-]+", text)]


def rewritten(text: str, *, verbatim: bool) -> str:
    """Mrkdwn as Slack hands it back, which can be longer than what was posted."""
    if not verbatim:
        text = _AUTOMATIC.sub(lambda match: _bracketed(match[0]), text)
    return _REWRITTEN.sub(lambda match: _ENTITIES.get(match[0], match[0]), text)


def _leaf_text(leaf: Json) -> str:
    if leaf["type"] in ("text", "link"):
        return str(leaf.get("text") or leaf["url"])
    if leaf["type"] == "emoji":
        return f":{leaf['name']}:"
    sign = "#" if leaf["type"] == "channel" else "@"
    return f"{sign}{leaf[_RICH_TEXT[leaf['type']][1]]}"


def _bracketed(token: str) -> str:
    if token.startswith("<"):
        return token
    return f"<!{token[1:]}>" if token.startswith("@") else f"<{token}>"


def _shown(mrkdwn: str) -> str:
    def label(match: re.Match[str]) -> str:
        target, _, text = match[0][1:-1].partition("|")
        return text or (f"@{target[1:]}" if target.startswith("!") else target)

    return _VERBATIM.sub(label, mrkdwn).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
