"""Finding things in a card."""

import copy
from collections.abc import Iterator

from nodgate_bot.sandbox.server import Json

MARKDOWN_TAGS = ("markdown", "lark_md")
# What these hold is the app's own data, in which a `tag` means nothing.
_OPAQUE = ("value", "rows")


def walk(part: object) -> Iterator[Json]:
    """Every object that has a `tag`, in reading order."""
    if isinstance(part, list):
        for each in part:
            yield from walk(each)
    elif isinstance(part, dict):
        if "tag" in part:
            yield part
        for name in sorted(part, key=lambda name: name != "header"):
            if name not in _OPAQUE:
                yield from walk(part[name])


def tagged(part: object, *tags: str) -> list[Json]:
    return [each for each in walk(part) if each["tag"] in tags]


def label(button: Json) -> str:
    return str(button.get("text", {}).get("content", ""))


def texts(card: Json) -> Iterator[str]:
    """The card's words, with Markdown as it was written."""
    for element in walk(card):
        if element["tag"] == "table":
            columns = element["columns"]
            yield " | ".join(column.get("display_name", "") for column in columns)
            yield from (" | ".join(str(row.get(each["name"], "")) for each in columns) for row in element["rows"])
        elif "content" in element:
            yield element["content"]


def folded(card: Json) -> Json:
    """The card as it first appears, without what its closed panels hold."""
    shown = copy.deepcopy(card)
    for panel in tagged(shown, "collapsible_panel"):
        if not panel.get("expanded"):
            panel["elements"] = []
    return shown
