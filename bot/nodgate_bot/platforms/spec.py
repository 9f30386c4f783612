"""What a chat platform gives the gateway.

To add one, make a folder beside this file whose `__init__.py` has a `SPEC`, and list the folder in `registry.py`.
The spec needs the attributes that have no default here, and `connect`. Everything else is optional.

Every command that reads `nodgate.yml` imports every spec. So a spec imports only its settings at the top, and each of
its methods imports the part that it returns.

    settings.py  `settings`, `account_id`
    platform.py  `connect`: a `Platform`, made of the folder's client, channel, directory and inbound
    webhook.py   `formats`
    reports.py   `recipient`, `webhook_recipient`
    login.py     `login`
    doctor.py    `doctor`
    init.py      `starter`
    roster.py    `roster`
    bridge/      `bridge_command`
"""

from __future__ import annotations

import asyncio
import re
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

from nodgate_bot.setting_types import Language, WebAddress
from nodgate_engine.errors import NodgateError
from nodgate_engine.people import Address
from nodgate_engine.values import Setting

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Mapping
    from contextlib import AbstractAsyncContextManager

    import aiohttp
    from aiohttp import web

    from nodgate_bot.background import Background
    from nodgate_bot.connectors.formats import Format
    from nodgate_bot.console.auth.oauth_state import OAuthAttempt
    from nodgate_bot.doctor.platforms import PlatformDoctor
    from nodgate_bot.platforms.reports import Recipient
    from nodgate_bot.platforms.roster import Retrier, Roster
    from nodgate_bot.starter.questions import PlatformStarter
    from nodgate_bot.words import Words
    from nodgate_engine.engine import Engine
    from nodgate_engine.ports import Channel, Directory

HEALTHY = ("ok", "standby")
"""The states in which a part of the gateway needs no attention."""
SHARED = "shared"
"""The state of a connection that works, while another program takes some of its taps."""
_PROBE_TIMEOUT = 2.0


class PlatformSettings(Setting):
    """A platform's section of `nodgate.yml`. Each `Secret` in it is kept out of logs, cards and stored data."""

    api_url: WebAddress
    language: Language = "en"


class LoginSettings(Setting):
    """The keys under `console.NAME_login`."""

    enabled: bool = True


Settings = TypeVar("Settings", bound=PlatformSettings)


class PlatformSpec(ABC, Generic[Settings]):
    name: str
    """Its section of `nodgate.yml`, its key under each of `people`, and the start of its addresses."""
    label: str
    """What people call it. Write it with `message`, so that it is translated."""
    settings: type[Settings]
    account_id: Any
    """The pydantic type of an account's id under `people`."""
    approvers: tuple[AddressForm, ...]
    """The accounts and groups that a policy may name as approvers."""
    places: tuple[AddressForm, ...]
    """Where `notify` may send a card. `NAME:approvers` is a direct message to each approver."""

    @abstractmethod
    def connect(self, settings: Settings, engine: Engine, session: aiohttp.ClientSession, words: Words) -> Platform:
        """Build the platform's running parts. Nothing is sent yet."""

    def place_problem(self, settings: Settings | None, place: Address) -> str | None:
        """Why these settings cannot send a card to a well-formed place, with the fix."""
        return None

    # Messages that workflows send

    webhook_type: str | None = None
    """The `type` of a connector to one of its group webhooks. One of `formats` has this name."""
    webhook_fields: tuple[tuple[str, Any], ...] = ()
    """The names and pydantic types of further, optional keys of such a connector, such as a signing secret."""

    def formats(self) -> tuple[Format, ...]:
        """How its messages are escaped and its replies are read."""
        return ()

    def app_connector(self, settings: Settings) -> Mapping[str, Any] | None:
        """The keys of the connector `NAME:app`, through which steps post as the app. A new `url` is a new target."""
        return None

    # Reports, from `chat.send`

    destinations: tuple[AddressForm, ...] = ()
    """Where a report can go as the app. A platform that has any needs `recipient` and `app_connector`."""

    def recipient(self, settings: Settings, place: Address) -> Recipient:
        """For a place that fits one of `destinations`, and has no `place_problem`."""
        raise NotImplementedError

    def webhook_recipient(self) -> Recipient | None:
        """For a connector of the `webhook_type`."""
        return None

    # Signing in to the console

    login_settings: type[LoginSettings] | None = None
    """Set if the platform has a login of its own, which `login` then builds."""
    browser_mark: str = ""
    """What the browser inside the platform's app has in its User-Agent, in lower case."""
    oidc_hosts: tuple[str, ...] = ()
    """Set if the platform is an OpenID Connect provider: its issuers' hosts. `oidc_account` then names the account."""
    oidc_takes_pkce_with_secret: bool = True

    def login(self, settings: Settings, login_settings: Any) -> Login:
        raise NotImplementedError

    async def oidc_account(self, platform: Platform | None, claims: Mapping[str, Any]) -> Address:
        """The account that a verified ID token names. Raises SignInRefused."""
        raise NotImplementedError

    # `nodgate doctor` and `nodgate init`

    packages: tuple[str, ...] = ()
    """Libraries whose versions belong in doctor's report."""
    token_pattern: str | None = None
    """What its tokens look like, so that doctor can mask them even if the file does not load."""

    def doctor(self, settings: Settings) -> PlatformDoctor | None:
        return None

    def starter(self) -> PlatformStarter | None:
        return None

    # `nodgate people import`

    other_names: tuple[str, ...] = ()
    """What else the heading of a spreadsheet's column may call the platform."""

    def roster(self, settings: Settings, session: aiohttp.ClientSession, retrier: Retrier) -> Roster | None:
        """Reads the groups among `approvers`, and finds accounts by id and by email."""
        return None

    # `nodgate bridge NAME`

    def bridge_command(self) -> Callable[..., None] | None:
        """A typer command that puts requests to the platform's own approval product."""
        return None


class AddressForm(NamedTuple):
    """One way to write an address."""

    example: str
    """As an error message offers it, such as `NAME:ID` or `NAME-group:ID`."""
    id_pattern: str

    def fits(self, address: Address) -> bool:
        example = Address.of(self.example)
        same_kind = (address.platform, address.kind) == (example.platform, example.kind)
        return same_kind and re.fullmatch(self.id_pattern, address.id) is not None


class Platform(Protocol):
    """A configured platform in a running gateway."""

    @property
    def channel(self) -> Channel:
        """Posts and redraws cards."""

    @property
    def directory(self) -> Directory:
        """Says who is an active member, and who is in a group."""

    def routes(self, background: Background) -> list[web.RouteDef]:
        """Where the platform calls us. A path's pattern is a label in the metrics, so it holds no secret."""

    def listening(self, background: Background) -> AbstractAsyncContextManager[object]:
        """Holds open the connections on which taps arrive."""

    async def states(self) -> dict[str, str]:
        """For each part, `ok` or what is wrong. The API is `NAME`, and a held connection is `NAME_SOMETHING`."""


class Login(Protocol):
    """A platform's own way to sign in: the browser goes there, and comes back with a code."""

    @property
    def organisation(self) -> str:
        """The id of the organisation whose members it lets in. When this changes, their sessions end."""

    def links(self, *, in_app: bool) -> list[LoginLink]:
        """What the sign-in page offers. In the platform's own browser, the first link is followed unasked."""

    def destination(self, attempt: OAuthAttempt) -> str:
        """Where to send the browser."""

    async def account(self, attempt: OAuthAttempt, code: str) -> Address:
        """Trade the code for the account that signed in. Raises SignInRefused."""


class LoginLink(NamedTuple):
    text: str
    """Write it with `message`."""
    query: Mapping[str, str]
    """`Login.destination` finds this in the request."""


async def probe(attempt: Awaitable[object]) -> str:
    """A part's state: `ok` if the attempt succeeds in time, or else what went wrong."""
    try:
        await asyncio.wait_for(attempt, _PROBE_TIMEOUT)
    except (NodgateError, TimeoutError) as error:
        return str(error) or "no answer in time"
    return "ok"
