"""Gathers what the sources, the configuration and the platforms say about each person. Nothing is linked yet."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from nodgate_bot.config import Config
from nodgate_bot.people_import.spreadsheet import Row
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.platforms.roster import Account, Roster, folded
from nodgate_engine.names import outline
from nodgate_engine.people import Address

# What a spreadsheet makes of an id that it takes for a number or a date. It keeps only 15 digits.
_MANGLED = re.compile(r"[0-9]+([.,][0-9]+)?E[+-]?[0-9]+|[0-9]+([.,/-][0-9]+)+|[0-9]{15}0+|[0-9]{1,2}-[A-Z][a-z]{2}")
_AS_TEXT = "export the file again with that column formatted as text"
_LONGEST_NUMBER = 10


@dataclass
class Clue:
    """What one row, one member of a group or one existing entry says belongs to one person."""

    place: str
    names: list[str] = field(default_factory=list)
    emails: list[str] = field(default_factory=list)
    accounts: list[Account] = field(default_factory=list)
    row: Row | None = None
    entry: str | None = None
    """Its key under `people`."""
    listed_accounts: tuple[str, ...] = ()
    """The entry's, whether or not their platforms know them."""
    bad_ids: dict[str, str] = field(default_factory=dict)
    """By platform, why the row's id was not used."""

    @property
    def platforms(self) -> set[str]:
        listed = map(Address.of, self.listed_accounts)
        return {address.platform for address in (*listed, *(each.address for each in self.accounts))}

    def add(self, account: Account) -> None:
        self.accounts.append(account)
        self.emails += [email for email in account.emails if email not in self.emails]


async def gather(
    config: Config, rosters: Mapping[str, Roster], groups: Iterable[Address], rows: Iterable[Row]
) -> list[Clue]:
    clues = []
    for group in groups:
        for account in await rosters[group.platform].members(group):
            clues.append(Clue(str(group), emails=list(account.emails), accounts=[account]))
    clues += [await _of_row(rosters, row) for row in rows]
    entries = [await _of_entry(config, rosters, key) for key in config.people]
    for clue in clues:
        await _follow_emails(clue, rosters)
    # An account that shows no email can be found only from the other side.
    silent = {each.address.platform for clue in clues for each in clue.accounts if not each.emails}
    for entry in entries:
        await _follow_emails(entry, {name: rosters[name] for name in silent - entry.platforms})
    return clues + entries


async def _of_row(rosters: Mapping[str, Roster], row: Row) -> Clue:
    clue = Clue(row.place, names=[row.name] if row.name else [], emails=list(row.emails), row=row)
    for platform, written in row.ids.items():
        if platform in rosters:
            found = await _account_with(platform, rosters[platform], written, row)
            if isinstance(found, Account):
                clue.add(found)
            else:
                clue.bad_ids[platform] = found
    return clue


async def _account_with(platform: str, roster: Roster, written: str, row: Row) -> Account | str:
    """The account with a row's id, or why there is none."""
    spec = PLATFORMS[platform]
    is_an_id = any(form.fits(Address(platform, "", written)) for form in spec.approvers)
    account = await roster.by_id(written) if is_an_id else None
    if account and outline(account.known.name) == outline(row.name):
        return account
    if written.isdecimal() and (padded := await _with_zeros(roster, written)):
        return f"the {spec.label} id {written} may be {padded} without its zeros; {_AS_TEXT}"
    if _MANGLED.fullmatch(written) and (account is None or written.isdecimal()):
        return f"a spreadsheet seems to have turned the {spec.label} id into {written}; {_AS_TEXT}"
    return account or f"{spec.label} has no account `{written}` that the app can see; correct the id"


async def _with_zeros(roster: Roster, number: str) -> str | None:
    for width in range(len(number) + 1, _LONGEST_NUMBER + 1):
        if await roster.by_id(number.zfill(width)):
            return number.zfill(width)
    return None


async def _of_entry(config: Config, rosters: Mapping[str, Roster], key: str) -> Clue:
    person = config.people[key]
    spellings = (key, *person.aliases, *(identity.email or "" for identity in person.oidc.values()))
    emails = [folded(each) for each in spellings if "@" in each]
    names = [person.name] if person.name else []
    clue = Clue(f"people.{key}", names, emails, entry=key, listed_accounts=person.accounts)
    for address in map(Address.of, person.accounts):
        if address.platform in rosters and (account := await rosters[address.platform].by_id(address.id)):
            clue.add(account)
    return clue


async def _follow_emails(clue: Clue, rosters: Mapping[str, Roster]) -> None:
    """Add the accounts that have its addresses. One that contradicts a row's id is added too, and so is noticed."""
    is_wanted = not (clue.row and (clue.row.gone or clue.row.fault))
    if not clue.row and not clue.entry:
        is_wanted = clue.accounts[0].known.status == "active"
    for email in clue.emails:  # which grows as accounts are added
        for platform, roster in rosters.items():
            found = await roster.by_email(email, ask=is_wanted and platform not in clue.platforms)
            for account in _present_ones(found):
                if account not in clue.accounts:
                    clue.add(account)


def _present_ones(accounts: Sequence[Account]) -> Sequence[Account]:
    """Someone who came back may have an old account with the same address."""
    return [each for each in accounts if each.known.status != "deactivated"] or accounts
