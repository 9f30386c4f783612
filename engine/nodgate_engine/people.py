"""Who and where: people, the addresses of their accounts and groups, and the actor behind a command."""

from typing import Literal, NamedTuple, get_args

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
