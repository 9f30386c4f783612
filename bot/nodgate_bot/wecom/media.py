"""How the app and the robot differ in what a card or a message can hold."""

from collections.abc import Callable
from dataclasses import dataclass

from nodgate_bot.wecom.text import inert, inert_rich_markdown, markdown_link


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
    inert: Callable[[str], str]
    link: Callable[[str, str], str]
    greys_buttons: bool


APP = Medium(
    title=36,
    subtitle=44,
    prose=160,
    row=30,
    option=16,
    text_bytes=2048,
    # A member is sent at most 30 messages a minute, and nobody reads more than this on a phone.
    most_parts=25,
    inert=inert,
    link="{}: {}".format,
    greys_buttons=True,
)
ROBOT = Medium(
    title=26,
    subtitle=30,
    prose=112,
    row=26,
    option=10,
    text_bytes=20480,
    most_parts=3,
    inert=inert_rich_markdown,
    link=markdown_link,
    greys_buttons=False,
)
