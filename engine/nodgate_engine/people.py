"""Who and where: people, the addresses of their accounts and groups, and the actor behind a command."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from pydantic import Field

from nodgate_engine.values import Record

GroupKind = Literal["group", "department", "tag"]
"""Sets of accounts that a platform's directory can list, and that a policy may name as approvers."""
AddressKind = Literal["", "chat", GroupKind]
"""Empty for an account, or whatever else the platform names by a plain id. `chat` is a group conversation."""

_GROUP_KINDS: tuple[GroupKind, ...] = get_args(GroupKind)
_KINDS: tuple[AddressKind, ...] = ("chat", *_GROUP_KINDS)


class Address(NamedTuple):
    """An account, a group or a place for cards. It is written `PLATFORM:ID` or `PLATFORM-KIND:ID`."""

    platform: str
    kind: AddressKind
    id: str

    @classmethod
    def parse(cls, text: str) -> "Address | None":
        """None for what has no colon, such as a person's name.

        Only a known kind is split off, so a platform may have a hyphen in its name: `ms-teams:ID` is an account.
        """
        prefix, colon, name = text.partition(":")
        if not colon:
            return None
        for kind in _KINDS:
            if prefix.endswith(f"-{kind}"):
                return cls(prefix.removesuffix(f"-{kind}"), kind, name)
        return cls(prefix, "", name)

    @classmethod
    def of(cls, text: str) -> "Address":
        """For text that is known to be an address."""
        address = cls.parse(text)
        if address is None:
            raise ValueError(f"`{text}` is not an address")
        return address

    @property
    def is_group(self) -> bool:
        return self.kind in _GROUP_KINDS

    def __str__(self) -> str:
        prefix = f"{self.platform}-{self.kind}" if self.kind else self.platform
        return f"{prefix}:{self.id}"


@dataclass(frozen=True)
class Person:
    """One human, as far as we can tell: a listed person, or else a lone account."""

    key: str
    name: str
    accounts: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    """Other names by which a caller may say that it acts for them."""

    @property
    def listed(self) -> bool:
        return ":" not in self.key

    def is_among(self, roles: tuple[str, ...]) -> bool:
        return any(role in self.roles for role in roles)

    @cached_property
    def spellings(self) -> frozenset[str]:
        """Every way in which a policy or a caller may name them."""
        ids = (account.partition(":")[2] for account in self.accounts)
        return frozenset(name.casefold() for name in (self.key, *self.accounts, *ids))


def _is_none(value: object) -> bool:
    return value is None


class Assertion(Record):
    """An outside system's word on who decided there."""

    system: str
    account: str
    external_id: str


class Actor(Record):
    """Who is acting, as an edge has verified it. Never built from anything that a caller can set."""

    principal: str
    """An account that a platform vouched for, or the person behind an API key."""
    via: str
    """A platform's name, `api`, `console`, `cli`, `system` or `policy`."""
    credential: str
    """How they were authenticated; for `api`, the key's name."""
    signed_in_at: float | None = Field(default=None, exclude_if=_is_none)
    signed_in_with: str | None = Field(default=None, exclude_if=_is_none)
    """The chat account through which they signed in to the console, if that is how."""
    asserted: Assertion | None = Field(default=None, exclude_if=_is_none)

    @property
    def chat_account(self) -> str | None:
        return self.principal if self.in_chat else self.signed_in_with

    @property
    def in_chat(self) -> bool:
        return self.principal.startswith(f"{self.via}:") and self.via != "policy"
