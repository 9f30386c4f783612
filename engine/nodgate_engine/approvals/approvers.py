"""Who may vote on a request, who should be asked, and who counts as its requester."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from nodgate_engine.approvals.delegations import Delegation
from nodgate_engine.approvals.policy import Policy, Rules
from nodgate_engine.approvals.requests import Ballot
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Invalid, Unavailable
from nodgate_engine.messages import message
from nodgate_engine.people import Actor, Address, Person, is_group, platform_of

DenialReason = Literal["not-approver", "requester", "already-voted", "unlinked", "needed-later"]


class Entitlement(NamedTuple):
    holder: Person
    basis: str


class Candidate(NamedTuple):
    person: Person
    basis: str


@dataclass
class Approvers:
    rules: Rules
    policy: Policy
    ballot: Ballot
    lookups: Lookups | None
    """May be None only for a policy that names no group."""
    find_delegations: Callable[[], Sequence[Delegation]] = tuple
    may_escalate: bool = True
    """False if the request expires first."""

    @cached_property
    def _delegations(self) -> Sequence[Delegation]:
        return self.find_delegations()

    def entries(self, stage: int) -> tuple[str, ...]:
        escalated = self.ballot.escalated and stage == self.ballot.stage
        return self.policy.all_stages[stage].approvers + (self.policy.escalation if escalated else ())

    def asked_for_it(self, person: Person) -> bool:
        named = (self.rules.identify(requester).key.casefold() for requester in self.ballot.requesters)
        return any(name in person.spellings for name in named) or person.key in self._listed_requesters()

    def _listed_requesters(self) -> list[str]:
        """Looked up again, as a name that was stored may have become someone's alias since."""
        return [key for name in self.ballot.requesters for key in self.rules.people_called(name)]

    def is_requester(self, person: Person) -> bool:
        """One whom the policy bars from approving."""
        return not self.policy.self_approval and self.asked_for_it(person)

    def has_voted(self, person: Person) -> bool:
        # Accounts are identified again, in case two of them have been linked since the vote.
        return any(
            person.key in (vote.who, vote.seat, self.rules.identify(vote.actor.principal).key)
            for vote in self.ballot.votes
        )

    def seat_for(self, person: Person) -> Entitlement | DenialReason:
        """The seat from which this person may approve now, or what bars them."""
        if self.has_voted(person):
            return "already-voted"
        if self.is_requester(person):
            return "requester"
        if (seat := self._seat_to_approve(person)) is None:
            return "not-approver"
        return "unlinked" if self.unlinked_account(person) else seat

    def seat_to_reject(self, person: Person) -> Entitlement | DenialReason:
        """Naming someone as a requester takes away their yes, and never their no."""
        if self.has_voted(person):
            return "already-voted"
        seat = next(self.seats(person), None)
        return seat or (Entitlement(person, "requester") if self.asked_for_it(person) else "not-approver")

    def unlinked_account(self, person: Person) -> str | None:
        """The account to link before this person can be told apart from the voters and the requesters."""
        seat = self._seat_to_approve(person)
        voters = [name for vote in self.ballot.votes for name in (vote.actor.principal, vote.seat)]
        barred = () if self.policy.self_approval else (*self.ballot.requesters, *self._listed_requesters())
        others = [*voters, *(name for name in barred if name in self.rules.people or ":" in name)]
        mine = (person, seat.holder) if seat else (person,)
        found = (account_to_link(me, self.rules.identify(other)) for me in mine for other in others)
        return next(filter(None, found), None)

    def seats(self, person: Person) -> Iterator[Entitlement]:
        """Their own and those lent to them in the present stage, whoever asked."""
        entries = self.entries(self.ballot.stage)
        if basis := self.basis(person, entries):
            yield Entitlement(person, basis)
        for grantor in (self.rules.identify(each.grantor) for each in self._delegations if each.delegate == person.key):
            if not self.has_voted(grantor) and (seat := self.delegated_vote(person, grantor, entries)):
                yield seat

    def _seat_to_approve(self, person: Person) -> Entitlement | None:
        return next((seat for seat in self.seats(person) if not self.is_requester(seat.holder)), None)

    def delegated_vote(self, person: Person, grantor: Person, entries: Sequence[str]) -> Entitlement | None:
        lent = any((each.grantor, each.delegate) == (grantor.key, person.key) for each in self._delegations)
        # Only the grantor's own right counts, so a lent vote cannot be lent on.
        basis = self.basis(grantor, entries) if lent else None
        return Entitlement(grantor, basis) if basis and not self._directory().deactivated(grantor.accounts) else None

    def basis(self, person: Person, entries: Sequence[str]) -> str | None:
        """The first entry that includes this person. Groups come last, as they cost a lookup."""
        if person.key in self.rules.removed_accounts:
            return None
        for entry in sorted(entries, key=is_group):
            if entry.startswith("role:"):
                included = entry.removeprefix("role:") in person.roles
            elif is_group(entry):
                included = self._in_group(person, entry)
            else:
                included = self.rules.identify(entry).key == person.key
            if included:
                return entry
        return None

    def candidates(self, entries: Iterable[str], *, with_requesters: bool = False) -> list[Candidate]:
        """Those whom the entries name and who could still approve or, with the requesters, reject."""
        found: dict[str, Candidate] = {}
        for entry in entries:
            for person in (each for each in self._expand(entry) if each.key not in self.rules.removed_accounts):
                if not self.has_voted(person) and (with_requesters or not self.is_requester(person)):
                    found.setdefault(person.key, Candidate(person, entry))
        return list(found.values())

    def to_be_told(self, entries: Iterable[str]) -> list[Candidate]:
        people = self.candidates(entries, with_requesters=True)
        return people + self.delegates(people) if people else []

    def delegates(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        keys = {candidate.person.key for candidate in candidates}
        lent = {each.delegate: each.grantor for each in self._delegations if each.grantor in keys}
        stand_ins = self.candidates(lent.keys() - keys, with_requesters=True)
        return [Candidate(person, f"delegated by {lent[person.key]}") for person, _ in stand_ins if person.key in lent]

    def can_be_met(self) -> bool:
        """Whether every remaining vote can come from a different person."""
        seats: list[list[str]] = []
        for stage in range(self.ballot.stage, len(self.policy.all_stages)):
            entries = self.policy.all_stages[stage].approvers + (self.policy.escalation if self.may_escalate else ())
            people = [each.person for each in self.candidates(entries)]
            if not any(is_group(person.key) for person in people):  # else nobody knows how many they are
                seats += [[person.key for person in people]] * votes_needed(self.policy, self.ballot, stage)
        return _can_fill(seats)

    def _expand(self, entry: str) -> list[Person]:
        if entry.startswith("role:"):
            return [person for person in self.rules.people.values() if entry.removeprefix("role:") in person.roles]
        if not is_group(entry):
            return [self.rules.identify(entry)]
        lookups = self._directory()
        members = sorted(lookups.members(entry))
        accounts = [member for member in members if not is_group(member)]
        standings = lookups.standings(accounts)
        active = [account for account, known in zip(accounts, standings, strict=True) if known.status == "active"]
        return [self.rules.identify(member) for member in (*active, *filter(is_group, members))]

    def _in_group(self, person: Person, group: str) -> bool:
        for account in person.accounts:
            if platform_of(account) == platform_of(group):
                members = {member.casefold() for member in self._directory().members(group)}
                known = self._directory().standing(account)
                if known.status == "active" and (account.casefold() in members or known.groups & members):
                    return True
        return False

    def _directory(self) -> Lookups:
        if self.lookups is None:
            raise RuntimeError("the directory is needed here")
        return self.lookups


def is_short_of_people(rules: Rules, policy: Policy) -> bool:
    """Only the directory knows how many a group has."""
    nobody_yet = Ballot(requesters=[], stage_began_at=0)
    return not policy.uses_groups and not Approvers(rules, policy, nobody_yet, None).can_be_met()


def mark_short_policies(rules: Rules) -> Rules:
    """Those that only removed people's accounts could meet. The file alone does not show that."""
    short = {
        name: policy.left_short()
        for name, policy in rules.policies.items()
        if rules.removed_accounts and is_short_of_people(rules, policy)
    }
    return replace(rules, policies={**rules.policies, **short}) if short else rules


def accounts_are_active(rules: Rules, actor: Actor, lookups: Lookups) -> bool:
    """No account of theirs has been deactivated, and one that vouched for them is an active member's."""
    vouched = actor.chat_account
    person = rules.identify(actor.principal)
    if lookups.deactivated(person.accounts if person.listed else (), along_with=vouched):
        return False
    return vouched is None or lookups.standing(vouched).status == "active"


def account_to_link(one: Person, other: Person) -> str | None:
    """None if they are known to be two people: both are listed, or they have different accounts on one platform."""
    for stranger, rest in ((one, other), (other, one)):
        if not stranger.listed and platform_of(stranger.key) not in map(platform_of, rest.accounts):
            return stranger.accounts[0]
    return None


def votes_needed(policy: Policy, ballot: Ballot, stage: int) -> int:
    return policy.all_stages[stage].quorum - sum(vote.stage == stage for vote in ballot.votes)


def _can_fill(seats: Sequence[Sequence[str]]) -> bool:
    """Bipartite matching: someone in two stages may have to give up the first to a colleague."""
    taken: dict[str, int] = {}

    def fill(seat: int, tried: set[str]) -> bool:
        for person in seats[seat]:
            if person not in tried:
                tried.add(person)
                if person not in taken or fill(taken[person], tried):
                    taken[person] = seat
                    return True
        return False

    return all(fill(seat, set()) for seat in range(len(seats)))


def listed_requesters(rules: Rules, names: Iterable[str]) -> list[str] | None:
    """The people with these names, or None if a directory must be asked."""
    found = [rules.people_called(name) for name in names]
    return _once_each(found) if all(found) else None


def find_requesters(rules: Rules, lookups: Lookups, names: Iterable[str]) -> list[str]:
    return _once_each(rules.people_called(name) or _look_up_requester(rules, lookups, name) for name in names)


def _look_up_requester(rules: Rules, lookups: Lookups, name: str) -> list[str]:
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
