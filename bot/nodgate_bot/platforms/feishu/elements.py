"""The parts that cards are made of. All text here is `plain_text`, in which nothing that a requester wrote can act."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from nodgate_bot.platforms.feishu.markdown import Element, plain, size
from nodgate_bot.platforms.text import clip

Colour = Literal["orange", "green", "red", "grey", "blue"]

LONGEST_TITLE = 150
"""In bytes. A header shows four lines, which on a phone is about this much."""
_LONGEST_SUBTITLE = 150
_LONGEST_LABEL = 90
_QUOTES = size("")


def text_size(text: str) -> int:
    """The bytes that a text adds to a request."""
    return size(text) - _QUOTES


def clipped(text: str, most: int) -> str:
    return clip(text, most, text_size)


def card(title: str, subtitle: str, colour: Colour, elements: Sequence[Element]) -> Element:
    """Nobody can forward it, so it is read only where it was sent."""
    title = clipped(title, LONGEST_TITLE)
    subtitle = clipped(subtitle, _LONGEST_SUBTITLE)
    header = {"template": colour, "title": text_object(title)}
    if subtitle:
        header["subtitle"] = text_object(subtitle)
    # Nothing says that a summary is plain text, so no tag may begin in it.
    summary = " · ".join(filter(None, [subtitle, title])).replace("<", "‹")
    return {
        "schema": "2.0",
        "config": {"update_multi": True, "enable_forward": False, "summary": {"content": summary}},
        "header": header,
        "body": {"elements": list(elements)},
    }


def text_object(text: str) -> Element:
    return {"tag": "plain_text", "content": text if text.strip() else "—"}


def strong(text: str) -> Element:
    return _styled(text, text_size="heading-4")


def small(text: str) -> Element:
    """A style that no requester's Markdown can make, for the gateway's own headings and remarks."""
    return _styled(text, text_size="notation", text_color="grey")


def _styled(text: str, **style: str) -> Element:
    return {"tag": "div", "text": text_object(text) | style}


def lines(texts: Sequence[str]) -> list[Element]:
    """One element, or none if there is nothing to say."""
    return [plain("\n".join(texts))] if any(map(str.strip, texts)) else []


def framed(elements: Sequence[Element]) -> list[Element]:
    """On a grey ground, which tells a requester's words from the gateway's. No container takes a table."""
    drawn: list[Element] = []
    for is_table, run in groupby(elements, lambda element: element["tag"] == "table"):
        if is_table:
            drawn += run
        else:
            column = {"tag": "column", "width": "weighted", "weight": 1, "padding": "8px", "elements": list(run)}
            drawn.append({"tag": "column_set", "background_style": "grey", "columns": [column]})
    return drawn


def folded(title: str, elements: Sequence[Element]) -> Element:
    """Each reader opens it for themselves, with no call to us."""
    arrow = {"tag": "standard_icon", "token": "down-small-ccm_outlined", "size": "16px 16px"}
    header = {"title": text_object(title), "icon": arrow, "icon_position": "follow_text", "icon_expanded_angle": -180}
    return {"tag": "collapsible_panel", "expanded": False, "header": header, "elements": list(elements)}


def image(key: str, name: str) -> Element:
    alt = text_object(clipped(name, _LONGEST_LABEL))
    return {"tag": "img", "img_key": key, "alt": alt, "scale_type": "fit_horizontal"}


def button(label: str, style: str = "default") -> Element:
    return {"tag": "button", "type": style, "text": text_object(clipped(label, _LONGEST_LABEL))}


def console_link(label: str, url: str, *, prominent: bool = False) -> list[Element]:
    """Nothing without an address."""
    link = button(label, "primary" if prominent else "default")
    return [link | {"behaviors": [{"type": "open_url", "default_url": url}]}] if url else []


def side_by_side(buttons: Sequence[Element]) -> Element:
    columns = [{"tag": "column", "width": "auto", "elements": [each]} for each in buttons]
    return {"tag": "column_set", "flex_mode": "flow", "columns": columns}
