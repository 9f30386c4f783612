"""How each key and person stands, as far as some teams may know it. No directory is asked."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from sqlalchemy import Select, func, select

from nodgate_engine.approvals import budgets, starters, suspensions
from nodgate_engine.approvals.amount_settings import written
from nodgate_engine.approvals.approvers import Approvers
from nodgate_engine.approvals.budgets import Spending
from nodgate_engine.approvals.policy import KeyRights
from nodgate_engine.approvals.suspensions import SubjectKind, Suspension
from nodgate_engine.people import Person, is_group
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.suspend import Subject
from nodgate_engine.runs.visibility import in_teams
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import accounts, budget_shares, requests, runs, votes
from nodgate_engine.teams import UNNAMED

Status = Literal["suspended", "deactivated", "expired", "active"]
"""A key is also suspended or deactivated while its person is."""

_MOST_VOTES_READ = 1000
_DEACTIVATED = select(accounts.c.address).where(accounts.c.has_left)


class RosterFilter(NamedTuple):
    words: str = ""
    status: str = ""


class Role(NamedTuple):
    team: str
    name: str


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A key or a person."""

    subject: Subject
    status: Status
    suspension: Suspension | None
    """Their own or, for a key that has none, its person's."""
    deactivated: list[str]
    """Accounts, as their platforms last reported them."""
    open_runs: int
    last_used: float | None
    key: KeyRights | None
    person: Person | None
    """For a key, its holder."""
    roles: list[Role]
    policies: dict[str, str]
    """Those that name the person as an approver, each with their approval limit in words, if they have one."""
    spending: list[Spending]
    """Of the key, or of what the person starts by hand. Budgets that they have not drawn on are left out."""
    keys: list[str]
    """A person's."""


class Listing(NamedTuple):
    entries: list[Entry]
    total: int


@dataclass
class Roster:
    tx: Tx
    config: EngineConfig
    teams: frozenset[str] | None
    """None for all."""
    last_used: Mapping[SubjectKind, Mapping[str, float]]

    def page(self, kind: SubjectKind, wanted: RosterFilter, skip: int, most: int) -> Listing:
        words = wanted.words.casefold().split()
        subjects = [Subject(kind, name) for name in self._names(kind)]
        found = [each for each in subjects if wanted.status in ("", self._status(each)) and self._matches(each, words)]
        found.sort(key=lambda each: (self._status(each) != "suspended", self._shown_as(each).casefold()))
        return Listing(self._entries(found[skip : skip + most]), len(found))

    def one(self, kind: SubjectKind, name: str) -> Entry | None:
        return self._entries([Subject(kind, name)])[0] if name in self._names(kind) else None

    # Who is listed

    def _names(self, kind: SubjectKind) -> list[str]:
        rules = self.config.rules
        if kind == "key":
            return self._keys
        if self.teams is None:  # with the accounts that are suspended and not under `people`
            suspended = (rules.identify(each.name) for each in self._in_force if each.kind == "person")
            return list(dict.fromkeys([*rules.people, *(each.key for each in suspended if not each.listed)]))
        parts = {team: self._people_of(team) for team in rules.teams.names}
        # Someone with no part anywhere belongs to the unnamed team, as all else does that no team lists.
        parts[UNNAMED] |= rules.people.keys() - set().union(*parts.values())
        return [name for name in rules.people if any(name in parts[team] for team in self.teams)]

    @cached_property
    def _keys(self) -> list[str]:
        rules = self.config.rules
        return [name for name in rules.key_rights if self._sees(rules.teams.of_key(name))]

    def _people_of(self, team: str) -> set[str]:
        """Those who have a role in the team, approve for it, start its workflows or hold one of its keys."""
        rules = self.config.rules
        teams = rules.teams
        policies = (policy for policy in rules.policies.values() if policy.team == team)
        workflows = (each for each in self.config.workflows if teams.of_workflow(each) == team)
        entries = {entry for policy in policies for entry in policy.all_approvers}
        entries |= {entry for each in workflows for entry in starters.entries_for(rules, each)}
        holders = {key.person for key in rules.key_rights.values() if key.person and teams.of_key(key.name) == team}
        with_roles = {name for name, person in rules.people.items() if teams.roles_of(person, team)}
        return self._named_by(entries, team) | holders | with_roles

    def _named_by(self, entries: Iterable[str], team: str) -> set[str]:
        rules = self.config.rules
        return {each.key for entry in entries if not is_group(entry) for each in rules.people_named_by(entry, team)}

    def _sees(self, team: str) -> bool:
        return self.teams is None or team in self.teams

    @cached_property
    def _sees_all(self) -> bool:
        return all(map(self._sees, self.config.rules.teams.names))

    def _matches(self, subject: Subject, words: list[str]) -> bool:
        if not words:
            return True
        rules = self.config.rules
        texts = [subject.name]
        if person := self._person_of(subject):
            texts += [person.key, rules.name_of(person.key)]
        if subject.kind == "key":
            texts.append(rules.teams.of_key(subject.name))
        elif person:
            texts += [*person.accounts, *(text for role in self._roles(person) for text in role)]
        text = " ".join(texts).casefold()
        return all(word in text for word in words)

    def _shown_as(self, subject: Subject) -> str:
        return subject.name if subject.kind == "key" else self.config.rules.name_of(subject.name)

    # How they stand

    def _entries(self, subjects: list[Subject]) -> list[Entry]:
        callers = {each: each.callers(self.config.rules) for each in subjects}
        theirs = runs.c.started_by.in_([name for names in callers.values() for name in names])
        count = select(runs.c.started_by, func.count().label("open")).where(runs.c.finished_at.is_(None), theirs)
        rows = self.tx.rows(count.where(in_teams(self.teams)).group_by(runs.c.started_by))
        open_runs = {row["started_by"]: row["open"] for row in rows}
        spending = self._spending([each.caller for each in subjects])
        voted = self._last_votes([each.name for each in subjects if each.kind == "person"])
        return [
            self._entry(
                each,
                open_runs=sum(open_runs.get(name, 0) for name in callers[each]),
                spending=spending.get(each.caller, []),
                last_vote=voted.get(each.name),
            )
            for each in subjects
        ]

    def _last_votes(self, people: list[str]) -> dict[str, float | None]:
        """A subquery for each person reads one entry of the index, where GROUP BY would read all their votes."""
        latest = [self._last_vote(name).scalar_subquery() for name in people]
        return dict(zip(people, self.tx.execute(select(*latest)).one(), strict=True)) if people else {}

    def _last_vote(self, person: str) -> Select[tuple[float]]:
        """In the teams that may be seen. Only their latest votes are searched, as they may never have voted there."""
        if self._sees_all:
            return select(func.max(votes.c.at)).where(votes.c.who == person)
        theirs = select(votes.c.at, votes.c.request_id).where(votes.c.who == person)
        latest = theirs.order_by(votes.c.at.desc()).limit(_MOST_VOTES_READ).subquery()
        its_run = (requests.c.id == latest.c.request_id, runs.c.id == requests.c.run_id)
        is_seen = select(in_teams(self.teams)).select_from(runs).where(*its_run).correlate(latest).scalar_subquery()
        return select(latest.c.at).where(is_seen).order_by(latest.c.at.desc()).limit(1)

    def _spending(self, callers: list[str]) -> dict[str, list[Spending]]:
        """Each budget costs a statement, so only those that a caller has ever drawn on are asked for."""
        rules = self.config.rules
        policies = [name for name in self._approvers if rules.policies[name].budget or rules.policies[name].auto_budget]
        shares = budget_shares.c
        drawn_on = select(shares.caller, shares.policy).where(shares.policy.in_(policies), shares.caller.in_(callers))
        found: dict[str, list[Spending]] = {}
        for row in self.tx.rows(drawn_on.distinct().order_by(shares.policy)) if policies else ():
            spent = budgets.spending(self.tx, rules, row["caller"], [row["policy"]])
            found.setdefault(row["caller"], []).extend(each for each in spent if each.used.shares)
        return found

    def _entry(self, subject: Subject, *, open_runs: int, spending: list[Spending], last_vote: float | None) -> Entry:
        rules = self.config.rules
        person = self._person_of(subject)
        is_key = subject.kind == "key"
        keys = [each for each in subject.keys(rules) if self._sees(rules.teams.of_key(each))]
        uses = [last_vote, *(self.last_used["key"].get(each) for each in keys)]
        if not is_key and self._sees_all:  # a visit to the console may have been on any team's business
            uses.append(self.last_used["person"].get(subject.name))
        return Entry(
            subject=subject,
            status=self._status(subject),
            suspension=self._suspension(subject),
            deactivated=self._deactivated_accounts(person),
            open_runs=open_runs,
            last_used=max(filter(None, uses), default=None),
            key=rules.key_rights[subject.name] if is_key else None,
            person=person,
            roles=list(self._roles(person)) if person and not is_key else [],
            policies=dict(self._limits(person)) if person and not is_key else {},
            spending=spending,
            keys=[] if is_key else keys,
        )

    def _status(self, subject: Subject) -> Status:
        if self._suspension(subject):
            return "suspended"
        if self._deactivated_accounts(self._person_of(subject)):
            return "deactivated"
        has_expired = subject.kind == "key" and self.config.rules.key_rights[subject.name].has_expired(self.tx.now)
        return "expired" if has_expired else "active"

    def _suspension(self, subject: Subject) -> Suspension | None:
        if not self._in_force:
            return None
        rules = self.config.rules
        found = subject.in_force(rules, self._in_force)
        if subject.kind == "key" and (holder := self._person_of(subject)):
            found += Subject("person", holder.key).in_force(rules, self._in_force)
        return next(iter(found), None)

    def _person_of(self, subject: Subject) -> Person | None:
        rules = self.config.rules
        return subject.person(rules) or rules.people.get(rules.key_rights[subject.name].person or "")

    def _roles(self, person: Person) -> Iterator[Role]:
        """Those under `people` are shown if they mean something in a team that may be seen."""
        teams = self.config.rules.teams
        seen = [team for team in teams.names if self._sees(team)]
        meant = {role for team in seen for role in teams.roles_in_policies(person, team)} | {"admin"}
        yield from (Role(UNNAMED, role) for role in person.roles if role in meant)
        for team in filter(None, seen):
            yield from (Role(team, role) for role, people in teams.named[team].roles.items() if person.key in people)

    def _limits(self, person: Person) -> Iterator[tuple[str, str]]:
        rules = self.config.rules
        for name in (name for name, named in self._approvers.items() if person.key in named):
            policy = rules.policies[name]
            limit = Approvers.before_any_request(rules, policy, None).limit_of(person)
            yield name, "" if limit is None else written(limit, policy.amount_format)

    def _deactivated_accounts(self, person: Person | None) -> list[str]:
        return [each for each in person.accounts if each.casefold() in self._deactivated] if person else []

    @cached_property
    def _approvers(self) -> dict[str, set[str]]:
        return {
            name: self._named_by(policy.all_approvers, policy.team)
            for name, policy in self.config.rules.policies.items()
            if self._sees(policy.team)
        }

    @cached_property
    def _in_force(self) -> list[Suspension]:
        return [each for each in suspensions.load(self.tx) if each.is_in_force]

    @cached_property
    def _deactivated(self) -> set[str]:
        return set(self.tx.execute(_DEACTIVATED).scalars())
