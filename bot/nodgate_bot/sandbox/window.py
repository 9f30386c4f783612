"""What the demo needs of a chat platform: the chats that one person sees there, and what they can do in them.

The page finds the rest by the platform's name: `demo/page/NAME.js` draws the messages, and `NAME.css` styles them.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict

from nodgate_bot.sandbox.server import ChatFiles, Json
from nodgate_engine.errors import Conflict, Invalid, Unavailable

T = TypeVar("T")


@dataclass(frozen=True)
class Viewer:
    """Someone whom the visitor can be."""

    id: str
    """Their key under `people`, or their account if they are not listed."""
    name: str
    duty: str
    accounts: Mapping[str, str] = field(default_factory=dict)
    """By platform."""
    is_listed: bool = True
    """Only those under `people` have a password for the console."""


class Posted(BaseModel):
    """What the page sends."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Gesture(Posted):
    """Something done in a chat. It reaches the gateway only as a simulator's signed or encrypted callback."""

    person: str

    @abstractmethod
    async def play(self, window: Any, account: str) -> Json | None:
        """Returns what only they see of it, and only for a moment."""


class Window(ABC):
    """One platform's simulator, as the page shows it."""

    platform: ClassVar[str]
    gestures: ClassVar[Mapping[str, type[Gesture]]]
    is_phone: ClassVar[bool] = False
    """Whether the page frames it as a phone."""
    home_language: ClassVar[str] = "en"
    """Where windows must share a column, a page in this language starts with this one."""
    own_chat: ClassVar[str] = "Direct messages"
    """The title of a person's chat with the app."""
    when_empty: ClassVar[str] = "Nothing here yet."

    def __init__(self, server: Any, webhooks: Mapping[str, str]) -> None:
        """`webhooks` says where each webhook connector's posts land in the simulator."""
        self.server = server
        self.webhooks = webhooks

    @abstractmethod
    def accounts(self) -> dict[str, str]:
        """Everyone's name, by account."""

    @abstractmethod
    def seen_by(self, account: str | None, files: ChatFiles) -> Json:
        """Their `chats`, and anything else that is on their screen. With no account, the shared chats alone."""

    @abstractmethod
    def groups(self, files: ChatFiles) -> list[Json]:
        """The chats that the webhooks post to."""

    def account_of(self, viewer: Viewer) -> str:
        if self.platform not in viewer.accounts:
            raise Conflict("this person has no account here; pick someone else, or open the console")
        return viewer.accounts[self.platform]

    def chat(self, chat_id: str, function: str, title: str, messages: list[Json]) -> Json:
        """`function` is what the platform's script exports to draw one message. A person's own chat has no title."""
        return {"id": chat_id, "platform": self.platform, "function": function, "title": title, "messages": messages}


def pick(kind: str, choices: Mapping[str, T], name: str) -> T:
    if name not in choices:
        raise Invalid(f"there is no such {kind}; reload the page")
    return choices[name]


def confirm(is_acknowledged: bool) -> None:
    if not is_acknowledged:
        raise Unavailable("the gateway did not acknowledge the tap in time; try again")
