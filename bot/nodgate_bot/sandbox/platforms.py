"""What the sandbox needs of each chat platform.

To add one, put an `adapter.py` with an `ADAPTER` in its simulator's folder, and list it in `registry.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from yarl import URL

from nodgate_bot.platforms.spec import PlatformSettings
from nodgate_bot.sandbox.server import ChatFiles, Json, Server
from nodgate_bot.sandbox.window import Window
from nodgate_engine.people import Address
from nodgate_engine.ports import Clock


class Conversation(NamedTuple):
    """What the gateway has posted in one place."""

    address: str
    messages: Sequence[Any]
    """The simulator's own records."""


class Drawing(NamedTuple):
    """A conversation for a page, which draws it with the scripts in `demo/page/`."""

    script: str
    function: str
    """What that script exports to draw one message."""
    frame: str
    """The CSS classes of the box around the messages."""
    messages: list[Json]


class SimulatedPlatform(ABC):
    """A platform's simulator, filled from the user's configuration."""

    name: ClassVar[str]
    """As in its `PlatformSpec`."""
    window: ClassVar[type[Window]]
    """What the demo shows of it."""
    server: Server

    def __init__(self, clock: Clock) -> None:
        self.places: dict[str, str] = {}
        """The label of each shared channel or chat, by address. One that a run names is added when it is posted to."""
        self.webhooks: dict[str, str] = {}
        """Where each webhook connector's posts land in the simulator, by the connector's name."""

    @abstractmethod
    def settings_for(self, written: Any) -> PlatformSettings:
        """The user's section, with the simulator's credentials. Its `api_url` stays, as cards may show it."""

    @property
    @abstractmethod
    def api_url(self) -> str:
        """What takes the place of the section's `api_url`."""

    @abstractmethod
    async def connect(self, gateway_url: str) -> None:
        """Return once a tap would reach the gateway."""

    @abstractmethod
    def add_account(self, account_id: str, name: str) -> None:
        """Does nothing if it is there already."""

    @abstractmethod
    def made_up_account(self, number: int) -> str:
        """An id for someone whom the configuration does not know."""

    @abstractmethod
    def add_place(self, place: Address) -> None:
        """Anything under `notify`, other than `NAME:approvers`."""

    @abstractmethod
    def set_members(self, group: Address, account_ids: Sequence[str]) -> None: ...

    @abstractmethod
    def add_webhook(self, connector: str) -> None: ...

    @abstractmethod
    def webhook_address(self, connector: str, url: URL) -> URL | None:
        """Where the simulator takes this call, if the connector is one of `webhooks`."""

    @abstractmethod
    def acknowledgement(self, url: URL) -> Json | str | None:
        """The platform's word for success, if a plain `http` call goes to its API."""

    @abstractmethod
    def conversations(self) -> list[Conversation]:
        """Those in which the app has posted."""

    @abstractmethod
    def text_of(self, message: Any) -> str:
        """What a reader sees of one message, for a terminal."""

    @abstractmethod
    def drawing(self, conversation: Conversation, files: ChatFiles) -> Drawing: ...
