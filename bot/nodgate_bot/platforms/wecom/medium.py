"""What the app and the robot can each hold, and the kinds of message that they send.

WeCom has no escapes, so untrusted text is made inert by turning each live character into its full-width twin.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from nodgate_bot.platforms.wecom.markdown import Dialect, inert
from nodgate_engine.files import File

# A robot's Markdown may also have HTML, entities, escapes, italics and tables, each of which can hide characters.
_RICH_MARKDOWN = re.compile(r"[*`\[\]#<>~|\\]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_FULL_WIDTH = str.maketrans("*`[]#<>~|\\&_", "＊｀［］＃＜＞～｜＼＆＿")


def _inert_rich_markdown(text: str) -> str:
    return _RICH_MARKDOWN.sub(lambda match: match[0].translate(_FULL_WIDTH), text)


def _markdown_link(label: str, url: str) -> str:
    return f"[{label}]({quote(url, safe='%/:?&=@[]')})"


@dataclass(frozen=True)
class Medium:
    # Characters on a card.
    title: int
    subtitle: int
    prose: int
    row: int
    option: int
    # Messages.
    text_bytes: int
    most_parts: int
    dialect: Dialect
    inert: Callable[[str], str]
    link: Callable[[str, str], str]
    greys_buttons: bool
    uploads: bool


APP = Medium(
    title=36,
    subtitle=44,
    prose=160,
    row=30,
    option=16,
    text_bytes=2048,
    # A member is sent at most 30 messages a minute, and nobody reads more than this on a phone.
    most_parts=25,
    dialect="markdown",
    inert=inert,
    link="{}: {}".format,
    greys_buttons=True,
    uploads=True,
)
ROBOT = Medium(
    title=26,
    subtitle=30,
    prose=112,
    row=26,
    option=10,
    text_bytes=20480,
    most_parts=3,
    dialect="markdown_v2",
    inert=_inert_rich_markdown,
    link=_markdown_link,
    greys_buttons=False,
    uploads=False,
)


@dataclass(frozen=True)
class Text:
    content: str
    """Already inert for its medium."""


@dataclass(frozen=True)
class Markdown:
    content: str


@dataclass(frozen=True)
class Attachment:
    file: File
    content: bytes | None = None
    """Set for a file that is made here, and so is not stored."""


@dataclass(frozen=True)
class Template:
    card: dict[str, Any]


Message = Text | Markdown | Attachment | Template
