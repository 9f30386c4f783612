"""What people are called on cards and pages. A name is only for reading: keys and accounts say who someone is.

A listed person has their `name`, or else their key. Anyone else has the name in their chat profile, which they may
have chosen to deceive. So it is always quoted and marked with its platform, as in `“Cat Lee” (PLATFORM)`.
"""

import unicodedata
from collections import Counter
from collections.abc import Container, Mapping
from functools import cached_property

import regex

from nodgate_engine.people import Address, Person

LONGEST_NAME = 60
# With quotes or brackets, a name could close its own and go on in our words.
_UNFIT = regex.compile(r"[\p{Other}\p{Default_Ignorable_Code_Point}\p{Quotation_Mark}\p{Ps}\p{Pe}<>`]")
_APOSTROPHE = regex.compile(r"(?<=\p{Letter})['’](?=\p{Letter})")
_LOOKS_LATIN = regex.compile(r"[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}]")
_LATIN = regex.compile(r"\p{Latin}")


def tidy(name: str) -> str:
    """A name from outside, as one short line without quotes, brackets or hidden characters."""
    line = " ".join(unicodedata.normalize("NFC", name[: LONGEST_NAME * 4]).split())
    parts = (_UNFIT.sub("", part) for part in _APOSTROPHE.split(line))
    return " ".join("'".join(parts).split())[:LONGEST_NAME].rstrip()


def outline(name: str) -> str:
    """Equal for names that differ only in case, accents, width, spaces or punctuation."""
    return "".join(each for each in unicodedata.normalize("NFKD", name).casefold() if each.isalnum())


def _mixes_alphabets(name: str) -> bool:
    return bool(_LOOKS_LATIN.search(name) and _LATIN.search(name))


class KnownNames:
    """What the platforms call their accounts, groups and channels, as far as this process has heard."""

    def __init__(self, labels: Mapping[str, str] | None = None) -> None:
        self._labels = labels or {}
        self._names: dict[str, str] = {}
        self._bearers: Counter[tuple[str, str]] = Counter()

    def label(self, platform: str) -> str:
        return self._labels.get(platform, "")

    def get(self, address: str) -> str:
        """Empty if it is not known."""
        return self._names.get(address.casefold(), "")

    def accounts_called(self, name: str) -> list[str]:
        return [address for address, each in self._names.items() if each.casefold() == name.casefold()]

    def put(self, address: str, name: str) -> None:
        if before := self.get(address):
            self._bearers[_namesakes(address, before)] -= 1
        self._bearers[_namesakes(address, name)] += 1
        self._names[address.casefold()] = name

    def whose(self, recorded: str, listed: Container[str]) -> str:
        """The key or the account behind a `Person.name`, which for an account is its id without the platform."""
        accounts = [account for platform in self._labels if self.get(account := f"{platform}:{recorded}")]
        return accounts[0] if len(accounts) == 1 and recorded not in listed else recorded

    def is_shared(self, address: str) -> bool:
        """Whether another of its kind on that platform has a like name."""
        return self._bearers[_namesakes(address, self.get(address))] > 1


def _namesakes(address: str, name: str) -> tuple[str, str]:
    return address.partition(":")[0].casefold(), outline(name)


class Names:
    """The names under one configuration. No two people get the same one."""

    def __init__(self, people: Mapping[str, Person], known: KnownNames) -> None:
        self._people = people
        self._known = known

    def of(self, person: Person) -> str:
        if not person.listed:
            return self._of_account(person.accounts[0])
        if not person.display_name:
            return person.key
        name = person.display_name  # which an import may have taken from a profile
        return f"{name} ({person.key})" if self._listed[outline(name)] > 1 or _mixes_alphabets(name) else name

    def _of_account(self, account: str) -> str:
        address = Address.of(account)
        label = self._known.label(address.platform)
        if not label:  # such as `key:agent`
            return address.id
        name = self._known.get(account)
        if not name:
            return f"{address.id} ({label})"
        if _mixes_alphabets(name) or outline(name) in self._listed or self._known.is_shared(account):
            return f"“{name}” ({label} {address.id})"
        return f"“{name}” ({label})"

    @cached_property
    def _listed(self) -> Counter[str]:
        """How many listed people go by each outline."""
        outlines = ({outline(each.key), outline(each.display_name or each.key)} for each in self._people.values())
        return Counter(name for names in outlines for name in names)
