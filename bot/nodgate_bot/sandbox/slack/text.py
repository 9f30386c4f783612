"""How Slack counts, shows, links and rewrites text."""

import re
from collections.abc import Iterator
from typing import Any

from nodgate_bot.sandbox.server import Json

FOLDED_LENGTH, FOLDED_LINES = 300, 5

_BRACKETED = r"<(?:[@#!]|[a-zA-Z][\w+.-]*:)[^<>]*>"
_URL = r"\b(?:https?://|www\.)[^\s<>]+"
_NAME = r"(?<![\w&])(?:@(?:here|channel|everyone)\b|#[a-z][a-z0-9_-]*)"
_VERBATIM = re.compile(_BRACKETED)
_AUTOMATIC = re.compile(f"{_BRACKETED}|{_URL}|{_NAME}")
_MARKDOWN_LINK = re.compile(r"\[([^\]]*)\]\(([^)\s]+)[^)]*\)")
_REWRITTEN = re.compile(f"{_BRACKETED}|&(?:amp|lt|gt);|[&<>]")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_RICH_TEXT = {
    "user": ("@", "user_id"),
    "channel": ("#", "channel_id"),
    "usergroup": ("!subteam^", "usergroup_id"),
    "broadcast": ("!", "range"),
    "link": ("", "url"),
}


def length(text: str) -> int:
    """UTF-16 units: the strictest reading of Slack's "characters"."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def cut(text: str, limit: int) -> str:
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


def visible(tree: Any) -> Iterator[str]:
    for node in nodes(tree):
        if node.get("type") == "mrkdwn":
            yield _shown(node["text"])
        else:
            yield from (node[key] for key in ("text", "initial_value") if isinstance(node.get(key), str))


def live(tree: Any) -> Iterator[str]:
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


def bare_names(text: str) -> list[str]:
    """Those whom `link_names` would notify."""
    return [f"<{name}>" for name in re.findall(r"(?<![\w<])@[\w.-]+", text)]


def rewritten(text: str, *, verbatim: bool) -> str:
    """Mrkdwn as Slack hands it back, which can be longer than what was posted."""
    if not verbatim:
        text = _AUTOMATIC.sub(lambda match: _bracketed(match[0]), text)
    return _REWRITTEN.sub(lambda match: _ENTITIES.get(match[0], match[0]), text)


def _bracketed(token: str) -> str:
    if token.startswith("<"):
        return token
    return f"<!{token[1:]}>" if token.startswith("@") else f"<{token}>"


def _shown(mrkdwn: str) -> str:
    def label(match: re.Match[str]) -> str:
        target, _, text = match[0][1:-1].partition("|")
        return text or (f"@{target[1:]}" if target.startswith("!") else target)

    return _VERBATIM.sub(label, mrkdwn).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
