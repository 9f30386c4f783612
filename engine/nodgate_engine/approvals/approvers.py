"""Who may vote on a request, who should be asked, and who counts as its requester."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal, NamedTuple

from nodgate_engine.approvals.amount_settings import ZERO
from nodgate_engine.approvals.delegations import Delegation
from nodgate_engine.approvals.policy import Policy, Rules, has_enough_voters, role_in
from nodgate_engine.approvals.requests import Ballot, Request
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Invalid, Unavailable
from nodgate_engine.messages import message
from nodgate_engine.people import Actor, Address, Person, is_group, platform_of

DenialReason = Literal[
    "not-approver",
    "requester",
    "already-voted",
    "unlinked",  # their account cannot be told apart from that of a voter, a requester or someone over their limit
    "over-limit",  # the amount is above their approval limit, or that of the person who delegated to them
    "needed-later",  # a later stage cannot be met without them
]


class Entitlement(NamedTuple):
    """A right to cast one vote."""

    holder: Person
    """The voter, or the person who delegated to them."""
    basis: str
    """The policy's entry that includes the holder."""


class Candidate(NamedTuple):
    """Someone who could still vote, and why."""

    person: Person
    basis: str


@dataclass
class Approvers:
    """A policy's approvers, given the votes so far. An *entry* is one item of a list such as `approvers`."""

    rules: Rules
    policy: Policy
    ballot: Ballot
    lookups: Lookups | None
    """May be None only for a policy that names no group."""
    find_delegations: Callable[[], Sequence[Delegation]] = tuple
    may_escalate: bool = True
    """False if the request expires first."""
    is_suspended: Callable[[Person], bool] = lambda person: False
    amount: Decimal = ZERO
    """What approval limits are compared with."""

    @classmethod
    def before_any_request(cls, rules: Rules, policy: Policy, lookups: Lookups | None) -> "Approvers":
        """For asking about the policy itself: nobody has requested or voted."""
        return cls(rules, policy, Ballot(requesters=[], stage_began_at=0), lookups)

    # May this person vote?

    def may_approve(self, person: Person) -> Entitlement | DenialReason:
        if self.has_voted(person):
            return "already-voted"
        if self.is_barred_as_requester(person):
            return "requester"
        entitlement = self._entitlement_to_approve(person)
        if entitlement is None:
            return "over-limit" if any(self._unbarred_entitlements(person)) else "not-approver"
        if self._unlinked_account_among([person, entitlement.holder]):
            return "unlinked"
        return entitlement

    def may_reject(self, person: Person) -> Entitlement | DenialReason:
        """Naming someone as a requester takes away their yes, and never their no."""
        if self.has_voted(person):
            return "already-voted"
        if entitlement := next(self.entitlements(person), None):
            return entitlement
        return Entitlement(person, "requester") if self._is_requester(person) else "not-approver"

    def has_voted(self, person: Person) -> bool:
        """Themselves, or through a delegate."""
        # Accounts are identified again, in case two of them have been linked since the vote.
        return any(
            person.key in (vote.who, vote.seat, self.rules.identify(vote.actor.principal).key)
            for vote in self.ballot.votes
        )

    def is_barred_as_requester(self, person: Person) -> bool:
        return not self.policy.self_approval and self._is_requester(person)

    def limit_of(self, person: Person) -> Decimal | None:
        """The lowest of their own limit and their roles'. None if they have none."""
        limits = self.policy.approval_limits
        return min((limit for entry, limit in limits.items() if self._includes(entry, person)), default=None)

    def is_over_limit(self, person: Person) -> bool:
        limit = self.limit_of(person)
        return limit is not None and self.amount > limit

    def unlinked_account(self, person: Person) -> str | None:
        """The account to link before this person can be told apart from those whose yes would not count."""
        entitlement = self._entitlement_to_approve(person)
        return self._unlinked_account_among([person, entitlement.holder] if entitlement else [person])

    def entitlements(self, person: Person) -> Iterator[Entitlement]:
        """Their own vote in the present stage and those delegated to them, even if they are a requester."""
        entries = self.present_entries()
        if basis := self.basis(person, entries):
            yield Entitlement(person, basis)
        grantors = (self.rules.identify(each.grantor) for each in self._delegations if each.delegate == person.key)
        for grantor in grantors:
            if not self.has_voted(grantor) and (entitlement := self.delegated_vote(person, grantor, entries)):
                yield entitlement

    def delegated_vote(self, person: Person, grantor: Person, entries: Sequence[str]) -> Entitlement | None:
        """The grantor's vote under these entries, if they have one and have delegated it to this person."""
        if not any(each.grantor == grantor.key and each.delegate == person.key for each in self._delegations):
            return None
        basis = self.basis(grantor, entries)  # only their own right counts, so a vote cannot be delegated on
        if basis is None or self._directory().deactivated(grantor.accounts):
            return None
        return Entitlement(grantor, basis)

    def basis(self, person: Person, entries: Sequence[str]) -> str | None:
        """The first entry that includes this person. Groups come last, as they cost a lookup."""
        if person.key in self.rules.removed_accounts:
            return None
        return next((entry for entry in sorted(entries, key=is_group) if self._includes(entry, person)), None)

    def present_entries(self) -> tuple[str, ...]:
        """Those of the present stage and, once it has been escalated, those of the escalation."""
        approvers = self.policy.all_stages[self.ballot.stage].approvers
        return approvers + self.policy.escalation if self.ballot.escalated else approvers

    # Who is left to ask?

    def candidates(self, entries: Iterable[str], *, with_requesters: bool = False) -> list[Candidate]:
        """Those whom the entries name and who could still approve or, with the requesters, reject."""
        found: dict[str, Candidate] = {}
        for entry in entries:
            for person in self._people_in(entry):
                if person.key in self.rules.removed_accounts or self.is_suspended(person) or self.has_voted(person):
                    continue
                if with_requesters or not (self.is_barred_as_requester(person) or self.is_over_limit(person)):
                    found.setdefault(person.key, Candidate(person, entry))
        return list(found.values())

    def delegates(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """The other people to whom these have delegated."""
        keys = {candidate.person.key for candidate in candidates}
        grantors = {each.delegate: each.grantor for each in self._delegations if each.grantor in keys}
        return [
            Candidate(person, f"delegated by {grantors[person.key]}")
            for person, _ in self.candidates(grantors.keys() - keys, with_requesters=True)
            if person.key in grantors
        ]

    def recipients(self, entries: Iterable[str]) -> list[Candidate]:
        """Who gets a card: whoever could still answer under these entries, and their delegates."""
        people = self.candidates(entries, with_requesters=True)
        return people + self.delegates(people) if people else []

    def limited_delegates(self) -> list[str]:
        """The keys of those who stand in only for people whose limits the amount is above."""
        people = self.candidates(self.present_entries(), with_requesters=True)
        within = [each for each in people if not self.is_over_limit(each.person)]
        able = {each.person.key for each in self.delegates(within)}
        return [each.person.key for each in self.delegates(people) if each.person.key not in able]

    def can_be_met(self) -> bool:
        """Whether every remaining vote can come from a different person."""
        escalation = self.policy.escalation if self.may_escalate else ()
        possible_voters: list[list[str]] = []
        for stage in range(self.ballot.stage, len(self.policy.all_stages)):
            keys = [each.person.key for each in self.candidates(self.policy.all_stages[stage].approvers + escalation)]
            if not any(map(is_group, keys)):  # of a group that cannot be listed, nobody knows the size
                possible_voters += [keys] * votes_needed(self.policy, self.ballot, stage)
        return has_enough_voters(possible_voters)

    @cached_property
    def _delegations(self) -> Sequence[Delegation]:
        return self.find_delegations()

    def _entitlement_to_approve(self, person: Person) -> Entitlement | None:
        """A delegate has the lower of the two limits."""
        if self.is_over_limit(person):
            return None
        return next((each for each in self._unbarred_entitlements(person) if not self.is_over_limit(each.holder)), None)

    def _unbarred_entitlements(self, person: Person) -> Iterator[Entitlement]:
        return (each for each in self.entitlements(person) if not self.is_barred_as_requester(each.holder))

    def _is_requester(self, person: Person) -> bool:
        named = (self.rules.identify(requester).key.casefold() for requester in self.ballot.requesters)
        return any(name in person.spellings for name in named) or person.key in self._listed_requesters()

    def _listed_requesters(self) -> list[str]:
        """Looked up again, as a name that was stored may have become someone's alias since."""
        return [key for name in self.ballot.requesters for key in self.rules.people_called(name)]

    def _unlinked_account_among(self, people: Sequence[Person]) -> str | None:
        others = [name for vote in self.ballot.votes for name in (vote.actor.principal, vote.seat)]
        if not self.policy.self_approval:
            requesters = (*self.ballot.requesters, *self._listed_requesters())
            others += [name for name in requesters if name in self.rules.people or Address.parse(name)]
        if self.policy.approval_limits and not all(person.listed for person in people):
            others += [key for key, person in self.rules.people.items() if self.is_over_limit(person)]
        found = (account_to_link(person, self.rules.identify(other)) for person in people for other in others)
        return next(filter(None, found), None)

    def _includes(self, entry: str, person: Person) -> bool:
        if (role := role_in(entry)) is not None:
            return self.rules.teams.holds(person, role, self.policy.team)
        if is_group(entry):
            return any(self._is_active_member(account, entry) for account in person.accounts)
        return self.rules.identify(entry).key == person.key

    def _is_active_member(self, account: str, group: str) -> bool:
        return platform_of(account) == platform_of(group) and self._directory().is_active_member(account, group)

    def _people_in(self, entry: str) -> list[Person]:
        """A group that its directory cannot list stands as one `Person`."""
        if not is_group(entry):
            return self.rules.people_named_by(entry, self.policy.team)
        return [self.rules.identify(member) for member in self._directory().active_members(entry)]

    def _directory(self) -> Lookups:
        if self.lookups is None:
            raise RuntimeError("the directory is needed here")
        return self.lookups


def amount_to_approve(request: Request) -> Decimal:
    """A request to loosen a policy has no amount and could let any through, so it is above every limit."""
    return Decimal("Infinity") if request.amount is None else request.amount


def votes_needed(policy: Policy, ballot: Ballot, stage: int) -> int:
    """How many more approvals this stage needs."""
    return policy.all_stages[stage].quorum - sum(vote.stage == stage for vote in ballot.votes)


def accounts_are_active(rules: Rules, actor: Actor, lookups: Lookups) -> bool:
    """None of the actor's accounts has been deactivated, and the one that they came through is an active member's."""
    came_through = actor.chat_account
    person = rules.identify(actor.principal)
    if lookups.deactivated(person.accounts if person.listed else (), along_with=came_through):
        return False
    return came_through is None or lookups.account_status(came_through).status == "active"


def account_to_link(one: Person, other: Person) -> str | None:
    """The account that might be the other person's.

    None if they are known to be two people: both are listed, or they have different accounts on one platform.
    """
    for stranger, rest in ((one, other), (other, one)):
        if not stranger.listed and platform_of(stranger.key) not in map(platform_of, rest.accounts):
            return stranger.accounts[0]
    return None


# The people whom a caller names in `onBehalfOf`


def listed_requesters(rules: Rules, names: Iterable[str]) -> list[str] | None:
    """The keys of the people with these names, or None if a directory must be asked."""
    found = [rules.people_called(name) for name in names]
    return _once_each(found) if all(found) else None


def find_requesters(rules: Rules, lookups: Lookups, names: Iterable[str]) -> list[str]:
    """The keys of the people with these names. An unknown name is refused, as it would bar nobody from approving."""
    return _once_each(rules.people_called(name) or _look_up_requester(rules, lookups, name) for name in names)


def _look_up_requester(rules: Rules, lookups: Lookups, name: str) -> list[str]:
    address = Address.parse(name)
    accounts = []
    if address is None:
        possible = (str(Address(platform, "", name)) for platform in rules.platforms)
        accounts = [account for account in possible if _is_known(lookups, account)]
    elif address.platform in rules.platforms and not address.kind:
        try:
            accounts = [name] if _is_known(lookups, name) else []
        except Unavailable:  # a whole address is taken at its word while its directory is down
            accounts = [name]
    if accounts:
        return [rules.identify(account).key for account in accounts]
    example = Address(rules.platforms[0], "", "U0ANN") if rules.platforms else "PLATFORM:ID"
    raise Invalid(
        message(
            "`onBehalfOf` names `{name}`, who is unknown; give a name under `people` or a chat account such as"
            " {example}, or have an admin add this name to the person's `aliases`",
            name=name,
            example=str(example),
        )
    )


def _is_known(lookups: Lookups, account: str) -> bool:
    return lookups.account_status(account).status != "unknown"


def _once_each(found: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(key for keys in found for key in keys))
