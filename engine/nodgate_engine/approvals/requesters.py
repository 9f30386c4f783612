"""Finds the people whom a caller names in `onBehalfOf`. A name that bans nobody is refused."""

from collections.abc import Iterable
from contextlib import suppress

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Invalid, Unavailable
from nodgate_engine.messages import message
from nodgate_engine.people import Address, is_group, platform_of


def listed(rules: Rules, names: Iterable[str]) -> list[str] | None:
    """The people with these names, or None if a directory must be asked."""
    found = [rules.people_called(name) for name in names]
    return _once_each(found) if all(found) else None


def find(rules: Rules, lookups: Lookups, names: Iterable[str]) -> list[str]:
    return _once_each(rules.people_called(name) or _accounts(rules, lookups, name) for name in names)


def _accounts(rules: Rules, lookups: Lookups, name: str) -> list[str]:
    if ":" not in name:
        possible = [f"{platform}:{name}" for platform in rules.platforms]
    elif platform_of(name) in rules.platforms and not is_group(name):
        possible = [name]
    else:
        possible = []
    if found := [account for account in possible if _exists(lookups, account, spelt_out=account == name)]:
        return [rules.identify(account).key for account in found]
    example = Address(rules.platforms[0], "", "U0ANN") if rules.platforms else "PLATFORM:ID"
    raise Invalid(
        message(
            "`onBehalfOf` names `{name}`, who is unknown; give a name under `people` or a chat account such as"
            " {example}, or have an admin add this name to the person's `aliases`",
            name=name,
            example=str(example),
        )
    )


def _exists(lookups: Lookups, account: str, *, spelt_out: bool) -> bool:
    """A whole address is taken at its word while its directory is down."""
    with suppress(*([Unavailable] if spelt_out else [])):
        return lookups.standing(account).status != "unknown"
    return True


def _once_each(found: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(key for keys in found for key in keys))
