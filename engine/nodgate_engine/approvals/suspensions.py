"""Which keys and people are suspended, and which once were.

A suspension ends whatever was begun before it is lifted, so lifting it revives no run and no vote.
This only keeps the record. What follows from a suspension is in `runs/suspend.py`.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Literal

from pydantic import Field, TypeAdapter

from nodgate_engine.approvals.policy import KeyRights, Policy, Rules, is_short_of_people
from nodgate_engine.approvals.requests import Vote
from nodgate_engine.people import Actor, Person, is_group
from nodgate_engine.store import Tx, switches
from nodgate_engine.values import Record, dump_json, parse_json

SubjectKind = Literal["key", "person"]

_RECORDS = "suspensions"
"""The switch with the whole records. `switches.SUSPENDED` has only what the checks need, as they read it often."""


class Effects(Record):
    """What a suspension ends."""

    runs: int
    """Unfinished ones, which are withdrawn."""
    claimed: int
    """Direct approvals that cannot be withdrawn, as their caller may have acted."""
    votes: int
    """On open requests, which are asked again."""
    sessions: int
    delegations: int
    keys: tuple[str, ...]
    """A person's."""
    awaited: int = Field(0, exclude_if=lambda count: not count)
    """Others' open requests under the policies that may ask this person. Those that need them are cancelled."""
    policies: tuple[str, ...] = Field((), exclude_if=lambda names: not names)
    """Those that too few people are left to meet."""


class Suspension(Record):
    kind: SubjectKind
    name: str
    accounts: tuple[str, ...] = ()
    """A person's, or a key's marks, so that giving them another name in the file does not let them back in."""
    by: str
    via: str
    by_team_admin: bool = False
    reason: str
    at: float
    effects: Effects
    lifted_at: float | None = None

    @property
    def is_in_force(self) -> bool:
        return self.lifted_at is None

    @property
    def changed_at(self) -> float:
        return self.lifted_at or self.at

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *(account.casefold() for account in self.accounts))


RECORDS = TypeAdapter(list[Suspension])


class Suspended:
    """Until when each key and person was suspended. For one who still is, that is for ever."""

    def __init__(self, stored: Mapping[SubjectKind, Mapping[str, float | None]]) -> None:
        self._keys = _times(stored.get("key", {}))
        self._people = _times(stored.get("person", {}))

    @property
    def is_empty(self) -> bool:
        """Whether nobody ever has been."""
        return not self._keys and not self._people

    @property
    def has_people(self) -> bool:
        """Whether anyone is suspended now."""
        return math.inf in self._people.values()

    def key(self, key: KeyRights, since: float = math.inf) -> bool:
        """Whether the key itself is suspended or, with `since`, has been at any moment from then on."""
        return any(self._keys.get(name, -math.inf) >= since for name in (key.name, *key.marks))

    def person(self, person: Person, since: float = math.inf) -> bool:
        """The same for a person."""
        return bool(self._people) and any(self._people.get(name, -math.inf) >= since for name in names_of(person))

    def account(self, address: str) -> bool:
        return self._people.get(address.casefold()) == math.inf

    def actor(self, rules: Rules, actor: Actor, since: float = math.inf) -> bool:
        """The same for whoever is acting, and the key that they use."""
        if actor.kind in ("policy", "cli"):
            return False
        if actor.kind == "api" and self.key(key_called(rules, actor.credential), since):
            return True
        return self.person(rules.identify(actor.principal), since)

    def voids(self, rules: Rules, vote: Vote) -> bool:
        """Whether the voter, their key or the person who delegated to them has been suspended since the vote."""
        if vote.actor.kind == "policy":
            return False
        return self.actor(rules, vote.actor, vote.at) or self.person(rules.identify(vote.seat), vote.at)


def current(tx: Tx) -> Suspended:
    """It is read together with the other switches, so it seldom costs a statement."""
    return _parsed(switches.get(tx, switches.SUSPENDED) or "{}")


def hold_off(tx: Tx) -> None:
    """Make a new suspension wait for this transaction, so that it finds whatever the transaction begins."""
    tx.share_name(_RECORDS)


def bars(tx: Tx, rules: Rules, actor: Actor) -> bool:
    """Whether this actor is suspended now."""
    return current(tx).actor(rules, actor)


def key_called(rules: Rules, name: str) -> KeyRights:
    """One that has left the file is known by its name alone."""
    return rules.key_rights.get(name) or KeyRights(name)


def leaves_short(rules: Rules, policy: Policy, is_out: Callable[[Person], bool]) -> bool:
    """Whether too few could ever approve without these people. False with groups, which only a directory can count."""
    out = {person.key for person in named_in(rules, policy) if is_out(person)}
    return bool(out) and is_short_of_people(replace(rules, removed_accounts=rules.removed_accounts | out), policy)


def named_in(rules: Rules, policy: Policy) -> list[Person]:
    """Those whom it names, by themselves or by a role."""
    entries = policy.all_approvers
    people = (
        person for entry in entries if not is_group(entry) for person in rules.people_named_by(entry, policy.team)
    )
    return list({person.key: person for person in people}.values())


def names_of(person: Person) -> tuple[str, ...]:
    return (person.key, *(account.casefold() for account in person.accounts))


def load(tx: Tx) -> list[Suspension]:
    """The last suspension of each key and person, lifted or not."""
    return RECORDS.validate_json(switches.get(tx, _RECORDS) or "[]")


def lock(tx: Tx) -> list[Suspension]:
    """`load`, once every transaction that called `hold_off` has ended."""
    tx.lock_name(_RECORDS)
    return load(tx)


def latest(*lists: Iterable[Suspension]) -> list[Suspension]:
    """The newest record of each key and person in these lists."""
    in_order = sorted(chain(*lists), key=lambda each: each.changed_at)
    return list({(each.kind, each.name): each for each in in_order}.values())


def save(tx: Tx, records: list[Suspension]) -> None:
    until: dict[str, dict[str, float | None]] = {}
    for each in sorted(records, key=lambda each: each.lifted_at or math.inf):  # the latest stands
        until.setdefault(each.kind, {}).update(dict.fromkeys(each.names, each.lifted_at))
    switches.put(tx, _RECORDS, RECORDS.dump_json(records).decode())
    switches.put(tx, switches.SUSPENDED, dump_json(until))


@lru_cache(maxsize=4)
def _parsed(stored: str) -> Suspended:
    return Suspended(parse_json(stored))


def _times(stored: Mapping[str, float | None]) -> dict[str, float]:
    return {name: math.inf if until is None else until for name, until in stored.items()}
