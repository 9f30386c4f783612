"""Decides who is one person.

A wrong link gives one person another's vote, so only an id or an email links. A missed link gives one person two
votes, so two entries that may be one person's halves are held back. A name is only ever a reason to hold back.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import regex

from nodgate_bot.people_import.evidence import Clue
from nodgate_bot.people_import.spreadsheet import Row
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.platforms.roster import Account
from nodgate_engine.names import outline, tidy
from nodgate_engine.people import Address

_CANNOT_VOTE = {
    "deactivated": "is deactivated",
    "guest": "is a guest",
    "bot": "is a bot",
    "outsider": "belongs to another organisation",
    "never-activated": "was never activated",
}
_ALPHABETS = {"latin": regex.compile(r"\p{Latin}"), "other": regex.compile(r"(?!\p{Latin})\p{Letter}")}
_MOST_NAMED = 3


@dataclass
class Human:
    """The clues that share an id or an email."""

    clues: list[Clue]
    left_out: str = ""
    """Why they are not someone who could approve."""
    held: str = ""
    """Why they could not be linked, with the fix."""
    remarks: list[str] = field(default_factory=list)
    """What is missing from an entry that is proposed all the same."""

    @cached_property
    def entries(self) -> list[str]:
        return [clue.entry for clue in self.clues if clue.entry is not None]

    @cached_property
    def rows(self) -> list[Row]:
        return [clue.row for clue in self.clues if clue.row]

    @cached_property
    def accounts(self) -> list[Account]:
        return list({each.address: each for clue in self.clues for each in clue.accounts}.values())

    @cached_property
    def listed_accounts(self) -> dict[str, Address]:
        return {each.casefold(): Address.of(each) for clue in self.clues for each in clue.listed_accounts}

    @cached_property
    def new_accounts(self) -> list[Address]:
        """Those that could vote, and that no entry has yet."""
        active = (each.address for each in self.accounts if each.known.status == "active")
        return sorted(address for address in active if str(address).casefold() not in self.listed_accounts)

    @cached_property
    def platforms(self) -> frozenset[str]:
        return frozenset(address.platform for address in (*self.listed_accounts.values(), *self.new_accounts))

    @cached_property
    def emails(self) -> list[str]:
        return list(dict.fromkeys(email for clue in self.clues for email in clue.emails))

    @cached_property
    def names(self) -> list[str]:
        """The best first: HR's or an admin's, and then those in their profiles."""
        given = (*(name for clue in self.clues for name in clue.names), *(each.known.name for each in self.accounts))
        return list(dict.fromkeys(filter(None, map(tidy, given))))

    @property
    def is_imported(self) -> bool:
        return len(self.entries) < len(self.clues)

    @property
    def label(self) -> str:
        """Their name, and where to find them."""
        places = [clue.place for clue in self.clues if clue.row or clue.entry][:_MOST_NAMED]
        where = ", ".join(places or [str(each.address) for each in self.accounts][:_MOST_NAMED])
        return f"{self.names[0]} ({where})" if self.names else where


def link(clues: Sequence[Clue], platforms: Sequence[str], *, separate: bool) -> list[Human]:
    """Those whom the sources name. With `separate`, an admin vouches that what is not linked is different people."""
    everyone = [Human(group) for group in _connected(clues)]
    imported = [human for human in everyone if human.is_imported]
    for human in imported:
        human.left_out = _why_gone(human)
        human.held = "" if human.left_out else _contradiction(human)
        if not human.left_out and not human.held:
            _judge_accounts(human, platforms)
    if not separate:
        _hold_possible_halves([human for human in everyone if human.entries or not human.left_out])
    return imported


def _connected(clues: Sequence[Clue]) -> Iterator[list[Clue]]:
    bearers: dict[str, list[int]] = {}
    for number, clue in enumerate(clues):
        for mark in _marks(clue):
            bearers.setdefault(mark, []).append(number)
    seen: set[int] = set()
    for first in range(len(clues)):
        if first in seen:
            continue
        seen.add(first)
        group = [first]
        for number in group:  # which grows
            others = {other for mark in _marks(clues[number]) for other in bearers.pop(mark, ())} - seen
            seen |= others
            group += others
        yield [clues[number] for number in sorted(group)]


def _marks(clue: Clue) -> list[str]:
    accounts = (*clue.listed_accounts, *(str(each.address) for each in clue.accounts))
    return [*(f"account {each.casefold()}" for each in accounts), *(f"email {each}" for each in clue.emails)]


def _why_gone(human: Human) -> str:
    """If only some of their rows or accounts say so, it is a contradiction instead."""
    remove = f"; remove `people.{human.entries[0]}`" if len(human.entries) == 1 else ""
    if human.rows and all(row.gone for row in human.rows):
        is_certain = len(human.rows) == 1 and not _contradiction(human)
        return f"has left: {human.rows[0].gone}{remove if is_certain else ''}"
    if human.accounts and not any(each.known.status == "active" for each in human.accounts):
        return _cannot_vote(human.accounts[0])
    return ""


def _contradiction(human: Human) -> str:
    if fault := next((row.fault for row in human.rows if row.fault), ""):
        return fault
    if len(human.entries) > 1:
        return "these entries share an email or a row; if they are one person, who now has two votes, merge them"
    if len({(outline(row.name), bool(row.gone)) for row in human.rows}) > 1:
        return "these rows share an email or an id, and differ in name or status; give each person one row"
    for platform in sorted(human.platforms):
        new = [str(each) for each in human.new_accounts if each.platform == platform]
        listed = [str(each) for each in human.listed_accounts.values() if each.platform == platform]
        if new and len(new + listed) > 1:
            return f"an email or a row leads to both {(new + listed)[0]} and {(new + listed)[1]}; correct the wrong one"
    return ""


def _judge_accounts(human: Human, platforms: Sequence[str]) -> None:
    bad_ids = {platform: why for clue in human.clues for platform, why in clue.bad_ids.items()}
    if closed := next((each for each in human.accounts if each.known.status == "deactivated"), None):
        human.left_out = f"seems to have left: {_cannot_vote(closed)}"
    elif unresolved := [why for platform, why in bad_ids.items() if platform not in human.platforms]:
        human.held = unresolved[0]
    elif not human.platforms and human.emails:
        human.held = f"no account has the email {' or '.join(human.emails)}; correct it, or give their id"
    elif not human.platforms:
        human.held = "the row has no email and no id, and a name is not enough; add one"
    else:
        human.remarks += [_cannot_vote(each) for each in human.accounts if each.known.status != "active"]
        found = human.platforms | {each.address.platform for each in human.accounts}
        human.remarks += [_not_found(human, platform) for platform in platforms if platform not in found]


def _cannot_vote(account: Account) -> str:
    return f"{account.address} {_CANNOT_VOTE.get(account.known.status, 'is unknown')}"


def _not_found(human: Human, platform: str) -> str:
    label = PLATFORMS[platform].label
    why = f"no {label} account was found for {human.emails[0]}" if human.emails else "their email is not known"
    return f"{why}; if they use {label}, add that account to this entry, and never as a second one"


# Two entries that have no platform in common may be one person's.


class _Traits(NamedTuple):
    """What says whether two could be halves. People are grouped by it, so that no step compares every pair."""

    platforms: frozenset[str]
    has_row: bool
    has_email: bool
    alphabets: frozenset[str]

    @classmethod
    def of(cls, human: Human) -> "_Traits":
        names = " ".join(human.names or human.entries)
        alphabets = frozenset(name for name, letter in _ALPHABETS.items() if letter.search(names))
        return cls(human.platforms, bool(human.rows), bool(human.emails), alphabets)

    def could_complete(self, other: "_Traits") -> bool:
        """Two rows are two people, on HR's word."""
        return not self.platforms & other.platforms and not (self.has_row and other.has_row)

    def cannot_be_compared(self, other: "_Traits") -> bool:
        return not (self.has_email and other.has_email) and not self.alphabets & other.alphabets


def _hold_possible_halves(people: Sequence[Human]) -> None:
    by_traits: dict[_Traits, list[Human]] = {}
    by_likeness: dict[tuple[_Traits, str], list[Human]] = {}
    for human in people:
        traits = _Traits.of(human)
        by_traits.setdefault(traits, []).append(human)
        for likeness in _likenesses(human):
            by_likeness.setdefault((traits, likeness), []).append(human)
    for human in people:
        if human.entries or human.held:
            continue
        own = _Traits.of(human)
        kinds = [traits for traits in by_traits if own.could_complete(traits)]
        alike = (by_likeness.get((traits, likeness), []) for traits in kinds for likeness in _likenesses(human))
        unknown = (by_traits[traits] for traits in kinds if traits.platforms and own.cannot_be_compared(traits))
        if others := _some_of(alike):
            human.held = f"may be {_named(others)}, whose name is alike; {_how_to_link(others)}"
        elif others := _some_of(unknown):
            human.held = f"may be {_named(others)}, as neither emails nor names can be compared; {_how_to_link(others)}"


def _some_of(groups: Iterable[Sequence[Human]]) -> list[Human]:
    return [human for group in groups for human in group[: _MOST_NAMED + 1]]


def _how_to_link(others: Sequence[Human]) -> str:
    """No row can lead to an entry that has no id, such as that of the first admin of a console."""
    has_no_id = any(other.entries and not other.platforms for other in others)
    fix = "write one of their ids in that entry" if has_no_id else "give both ids in one CSV row"
    return f"two entries would be two votes, so {fix}, or give --separate for two people"


def _named(people: Sequence[Human]) -> str:
    labels = list(dict.fromkeys(human.label for human in people))
    return " or ".join(labels[:_MOST_NAMED] + (["others"] if len(labels) > _MOST_NAMED else []))


def _likenesses(human: Human) -> list[str]:
    """So that `Wei Wang`, `WangWei` and `wei.wang@` meet."""
    ids = (each.address.id for each in human.accounts)
    names = (*human.names, *human.entries, *ids, *(email.partition("@")[0] for email in human.emails))
    return sorted({spelling for name in names for spelling in _spellings(name) if spelling})


def _spellings(name: str) -> frozenset[str]:
    """Its letters, with its words in either order."""
    words = [outline(word) for word in re.split(r"[\W_]+", name)]
    return frozenset({"".join(words), "".join(reversed(words))})
