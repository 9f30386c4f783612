"""The things in a WeCom company."""

import re
from collections import UserDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..wire import Json

ACTIVE = 1
LEFT = 5
INTERACTIVE_CARDS = ("button_interaction", "vote_interaction", "multiple_interaction")
_READABLE_FIELDS = {"title", "desc", "sub_title_text", "quote_text", "keyname", "value", "text"}
_MASKED_LINK = re.compile(r"""\]\(\s*([^)\s]+)[^)]*\)|<a\s[^>]*?href\s*=\s*["']?([^"'\s>]+)""", re.IGNORECASE)


@dataclass
class User:
    userid: str
    name: str
    status: int = ACTIVE
    departments: tuple[int, ...] = (1,)
    licensed: bool = True
    # Whether the app's visible range includes this person.
    visible: bool = True
    leader: str | None = None


class Users(UserDict[str, User]):
    """Members by userid, in any case."""

    def __getitem__(self, userid: str) -> User:
        return self.data[userid.lower()]

    def __setitem__(self, userid: str, user: User) -> None:
        self.data[userid.lower()] = user

    def __delitem__(self, userid: str) -> None:
        del self.data[userid.lower()]

    def __contains__(self, userid: object) -> bool:
        return str(userid).lower() in self.data


@dataclass
class Tag:
    name: str
    users: list[str] = field(default_factory=list)
    departments: list[int] = field(default_factory=list)


@dataclass
class Message:
    """One person's copy of a message. `card` is empty unless it is a template card."""

    msgid: str
    userid: str
    msgtype: str
    content: str = ""
    card: Json = field(default_factory=dict)
    task_id: str = ""
    forwarded: bool = False
    edits: list[Json] = field(default_factory=list, repr=False)

    @property
    def buttons(self) -> list[Json]:
        return buttons_of(self.card)

    @property
    def visible_text(self) -> str:
        if not self.card:
            return self.content
        shown = dict(self.card)
        if label := shown.get("replace_text"):
            shown.pop("submit_button", None)
            shown["button_list"] = [{"text": label}]
        return "\n".join(_readable(shown))

    @property
    def links(self) -> list[str]:
        return masked_links(self.content)

    def show(self, card: Json) -> None:
        self.edits.append(self.card)
        self.card = card


@dataclass
class Delivery:
    """One accepted `message/send`, with its copies by lower-cased userid."""

    msgid: str
    sent_at: float
    card: Json
    copies: dict[str, Message] = field(default_factory=dict)


@dataclass
class ResponseCode:
    delivery: Delivery
    issued_at: float


@dataclass
class GroupMessage:
    msgtype: str
    content: str
    # Who was pinged: userids and mobile numbers as written, and "@all".
    notified: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)


def buttons_of(card: Json) -> list[Json]:
    if card.get("replace_text") or card.get("card_type") not in INTERACTIVE_CARDS:
        return []
    return list(card["button_list"]) if card["card_type"] == "button_interaction" else [card["submit_button"]]


def masked_links(content: str) -> list[str]:
    """The targets of links and images that show something other than their address."""
    return [markdown or anchor for markdown, anchor in _MASKED_LINK.findall(content)]


def _readable(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for child in node:
            yield from _readable(child)
    elif isinstance(node, dict):
        for key, child in node.items():
            if key in _READABLE_FIELDS and isinstance(child, str):
                yield child
            else:
                yield from _readable(child)
