"""The policies, people and roles of the configuration.

An approver is written as a person's name, `role:NAME`, an account (`PLATFORM:ID`) or a group (`PLATFORM-KIND:ID`).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, tzinfo
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from nodgate_engine import long_work
from nodgate_engine.approvals.amount_settings import Amount, AmountExpression, AmountFormat, Budget, plain
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import ExpressionError, condition_reads, evaluate_strict
from nodgate_engine.names import KnownNames, Names
from nodgate_engine.people import Actor, Address, Owner, Person, is_group
from nodgate_engine.teams import DEFAULT, POWERS, UNNAMED, Teams
from nodgate_engine.values import Duration, Setting, fingerprint

# The roles that carry powers of their own. In each tuple, any one is enough.
ADMINS = ("admin",)
OPERATORS = ("admin", "operator")
AUDITORS = ("admin", "auditor")
STAFF = POWERS

Mode = Literal["manual", "sampled", "auto"]
Scope = Literal["run", "read", "read-all", "decide", "operate", "report"]
_APPROVERS = "approvers"
"""In `notify`, `PLATFORM:approvers` stands for each approver's own account there."""
MODE_CHANGE = "mode-change"
"""The trigger of a run that asks to loosen a policy."""


def _require_parsable(condition: str) -> str:
    try:
        condition_reads(condition)
    except ExpressionError as error:
        raise ValueError(str(error)) from None
    return condition


Condition = Annotated[str, Field(min_length=1), AfterValidator(_require_parsable)]


def is_mode_change(context: Mapping[str, Any]) -> bool:
    """Whether the run with this template context asks to loosen a policy."""
    return bool(context["execution"]["triggeredBy"] == MODE_CHANGE)


def role_in(entry: str) -> str | None:
    """The role that an approver written as `role:NAME` names."""
    return entry.removeprefix("role:") if entry.startswith("role:") else None


class Stage(Setting):
    name: str = ""
    approvers: tuple[str, ...] = Field(min_length=1)
    quorum: int = Field(1, ge=1, le=100)


class Remind(Setting):
    every: Duration = Field(gt=0)


class Escalate(Setting):
    after: Duration
    to: tuple[str, ...] = Field(min_length=1)


class Policy(Setting):
    approvers: tuple[str, ...] = ()
    quorum: int = Field(1, ge=1, le=100)
    stages: tuple[Stage, ...] = ()
    self_approval: bool = False
    valid_for: Duration | None = Field(None, gt=0)
    notify: tuple[str, ...] | None = None
    """Left out, every approver gets a card on each platform where they have an account."""
    remind: Remind | None = None
    escalate: Escalate | None = None
    external_resume: bool = True
    systems: tuple[str, ...] = ()
    """Outside systems whose word on a vote is believed."""
    signed_in_within: Duration | None = Field(None, gt=0)
    """Only the console decides, and only after a sign-in this recent."""
    mode: Mode = "manual"
    sample: float = Field(0.1, ge=0, le=1)
    auto_when: Condition | None = None
    amount: AmountExpression | None = None
    """An expression, which the gateway reads at the gate."""
    amount_format: AmountFormat | None = None
    approval_limits: dict[str, Amount] = {}
    """By person or `role:NAME`. Above the lowest that applies to them, their yes does not count."""
    budget: Budget | None = None
    auto_budget: Budget | None = None
    _is_short: bool = PrivateAttr(default=False)
    _team: str = PrivateAttr(default=UNNAMED)

    @model_validator(mode="after")
    def _names_approvers_once(self) -> "Policy":
        if self.stages and {"approvers", "quorum"} & self.model_fields_set:
            raise ValueError("with `stages`, put `approvers` and `quorum` inside each stage")
        if not self.stages and not self.approvers:
            raise ValueError("nobody could approve; list at least one person under `approvers`")
        return self

    @property
    def is_short_of_people(self) -> bool:
        """A removal has left too few approvers to meet it."""
        return self._is_short

    def left_short(self) -> "Policy":
        """A copy that `is_short_of_people`."""
        copy = self.model_copy()
        copy._is_short = True
        return copy

    @property
    def team(self) -> str:
        """Whose roles its `role:NAME` means. `Rules` sets it."""
        return self._team

    def in_team(self, team: str) -> "Policy":
        if team == self._team:
            return self
        copy = self.model_copy()
        copy._team = team
        return copy

    @cached_property
    def all_stages(self) -> tuple[Stage, ...]:
        """`stages`, or the one stage of a policy that lists its approvers directly."""
        return self.stages or (Stage(approvers=self.approvers, quorum=self.quorum),)

    def is_last_stage(self, stage: int) -> bool:
        return stage == len(self.all_stages) - 1

    @cached_property
    def stage_approvers(self) -> tuple[str, ...]:
        """Those of every stage, without those to whom it escalates."""
        return tuple(entry for stage in self.all_stages for entry in stage.approvers)

    @cached_property
    def escalation(self) -> tuple[str, ...]:
        return self.escalate.to if self.escalate else ()

    @property
    def all_approvers(self) -> tuple[str, ...]:
        """Every entry that may be asked: those of the stages, then those to whom it escalates."""
        return self.stage_approvers + self.escalation

    @cached_property
    def uses_groups(self) -> bool:
        return any(map(is_group, self.all_approvers))

    @property
    def places(self) -> list[str]:
        """The shared places under `notify`."""
        return [address for address in self.notify or () if not address.endswith(f":{_APPROVERS}")]

    def notifies_approvers_on(self, platform: str) -> bool:
        return self.notify is None or str(Address(platform, "", _APPROVERS)) in self.notify

    def needs_new_sign_in(self, actor: Actor, now: float) -> bool:
        """Whether `signed_in_within` is set, and this actor has not signed in to the console that recently."""
        return self.signed_in_within is not None and now - (actor.signed_in_at or 0) > self.signed_in_within

    @cached_property
    def hash(self) -> str:
        """Covers who has authority and for how long. Where cards go can change without voiding an approval."""
        amounts = {
            "amount": self.amount,
            "approval_limits": {entry: plain(limit) for entry, limit in self.approval_limits.items()},
        }
        return fingerprint(
            {
                **{name: value for name, value in amounts.items() if value},
                "stages": [[sorted(stage.approvers), stage.quorum] for stage in self.all_stages],
                "self_approval": self.self_approval,
                "valid_for": self.valid_for,
                "signed_in_within": self.signed_in_within,
                "escalation": sorted(self.escalation),
                "systems": sorted(self.systems),
            }
        )


class Route(Setting):
    """A rule under `routing`, which picks a gate's policy."""

    when: Condition
    policy: str
    instead_of: tuple[str, ...] = (DEFAULT,)
    """A gate that names a policy keeps it unless it is listed here, so a broad rule cannot weaken it."""

    @cached_property
    def anchor(self) -> str:
        """The policy to whose team the rule belongs. Every team has a `default`, so any other name says more."""
        return next((name for name in (self.policy, *self.instead_of) if name != DEFAULT), DEFAULT)

    def matches(self, number: int, context: Mapping[str, Any]) -> bool | None:
        """None if that depends on steps yet to run. A rule that cannot tell refuses: it may be the strict one."""
        try:
            return long_work.result(lambda: ("rule", self.when, context), lambda: evaluate_strict(self.when, context))
        except ExpressionError as error:
            raise StepError("PolicyError", f"routing rule {number} cannot be applied: {error}") from None


@dataclass(frozen=True)
class KeyRights:
    """An API key, apart from its secret."""

    name: str
    person: str | None = None
    scopes: tuple[Scope, ...] = ()
    connectors: tuple[str, ...] = ()
    """Those on whose writes it may report."""
    policies: tuple[str, ...] = ()
    """Those that it may name when it asks for a direct approval."""
    workflows: tuple[str, ...] | None = None
    """Patterns of those that it may start. None for all of its team's."""
    actions: tuple[str, ...] | None = None
    """Patterns of the direct approvals that it may ask for. None for any."""
    default_policy: str | None = None
    max_open: int | None = None
    expires: date | None = None
    """The last day on which it works."""
    timezone: tzinfo = UTC
    marks: tuple[str, ...] = field(default=(), repr=False)
    """A digest of each of its secrets, by which a suspension knows it under another name."""

    @cached_property
    def ends_at(self) -> float | None:
        """The last moment of that day."""
        return datetime.combine(self.expires, time.max, self.timezone).timestamp() if self.expires else None

    def has_expired(self, now: float) -> bool:
        return self.ends_at is not None and now > self.ends_at

    def may_start(self, workflow_id: str) -> bool:
        """As far as its own `workflows` go. Its team limits it too."""
        return self.workflows is None or any(fnmatchcase(workflow_id, each) for each in self.workflows)

    def may_ask_for(self, action: str) -> bool:
        return self.actions is None or any(fnmatchcase(action, each) for each in self.actions)


@dataclass(frozen=True)
class Rules:
    """All that the configuration says about who may do what."""

    people: Mapping[str, Person] = field(default_factory=dict)
    policies: Mapping[str, Policy] = field(default_factory=dict)
    teams: Teams = field(default_factory=Teams)
    routing: tuple[Route, ...] = ()
    starters: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Who may start the workflows that match each pattern. They are written as approvers are."""
    key_rights: Mapping[str, KeyRights] = field(default_factory=dict)
    system_accounts: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """The person behind each outside system's id for them."""
    removed_accounts: frozenset[str] = frozenset()
    """Those of people who have been removed. No entry of a policy includes them."""
    platforms: tuple[str, ...] = ()
    external_resume: bool = True
    chat_sign_in_decides: bool = False
    console_url: str = ""
    token_ttl: float = 3600.0
    cards_per_minute: int = 30
    """Past it, a caller's further cards to one address fold into one."""
    operator_addresses: tuple[str, ...] = ()
    redact: Callable[[Any], Any] = field(default=lambda value: value, compare=False, repr=False)
    """Masks the configuration's secrets in a JSON value."""
    known_names: KnownNames = field(default_factory=KnownNames, compare=False, repr=False)

    def __post_init__(self) -> None:
        policies = {name: policy.in_team(self.teams.of_policy(name)) for name, policy in self.policies.items()}
        object.__setattr__(self, "policies", policies)

    @cached_property
    def _by_account(self) -> dict[str, Person]:
        return {account.casefold(): person for person in self.people.values() for account in person.accounts}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for person in self.people.values():
            for name in person.spellings | {alias.casefold() for alias in person.aliases}:
                found.setdefault(name, []).append(person.key)
        return found

    def people_called(self, name: str) -> list[str]:
        """Everyone under `people` whom this name, alias or account could mean."""
        return [name] if name in self.people else self._by_name.get(name.casefold(), [])

    def identify(self, name_or_account: str) -> Person:
        """The person under `people` with this name or account, or else one who stands for it alone."""
        if known := self.people.get(name_or_account) or self._by_account.get(name_or_account.casefold()):
            return known
        account = Address.parse(name_or_account)
        if account is None:
            return Person(name_or_account, name_or_account)
        return Person(name_or_account.casefold(), account.id, (name_or_account,))

    @cached_property
    def _names(self) -> Names:
        return Names(self.people, self.known_names)

    def name_of(self, name_or_account: str) -> str:
        """What to call them for a reader. It identifies nobody, so never store it or compare it."""
        return self._names.of(self.identify(name_or_account))

    def name_of_caller(self, started_by: str) -> str:
        """The same for a run's owner. A key goes by its own name."""
        owner = Owner.parse(started_by)
        return self.name_of(owner.name) if owner.kind == "console" else owner.name or started_by

    def is_removed(self, name_or_account: str) -> bool:
        """Whether it names someone who is not under `people`, or is an account of someone who was."""
        person = self.identify(name_or_account)
        return person.key not in self.people if person.listed else person.key in self.removed_accounts

    def people_named_by(self, entry: str, team: str) -> list[Person]:
        """Everyone in a role, as the team reads it, or the one person or account. Only a directory can list a group."""
        role = role_in(entry)
        if role is None:
            return [self.identify(entry)]
        return [person for person in self.people.values() if self.teams.holds(person, role, team)]

    def default_policy(self, team: str, caller: str = "") -> str:
        """What `default` means in this caller's runs."""
        key = self.key_rights.get(caller)
        pinned = key.default_policy if key and self.teams.of_key(caller) == team else None
        return pinned if pinned and pinned != DEFAULT else self.teams.default_policy(team)

    def person_deciding_with(self, key_name: str) -> str | None:
        """The person for whom this API key may vote."""
        key = self.key_rights.get(key_name)
        return key.person if key and "decide" in key.scopes else None

    def person_behind(self, system: str, account: str) -> str | None:
        """The person whom an outside system knows by this id."""
        return self.system_accounts.get((system, account))

    def resumes_externally(self, policy_name: str) -> bool:
        """Whether external resume is on, both for the gateway and for this policy."""
        policy = self.policies.get(policy_name)
        return self.external_resume and (policy is None or policy.external_resume)

    def chat_decides(self, policy_name: str) -> bool:
        """Whether a tap, or an outside system's answer, can count under this policy."""
        policy = self.policies.get(policy_name)
        return self.resumes_externally(policy_name) and not (policy and policy.signed_in_within)


def is_short_of_people(rules: Rules, policy: Policy) -> bool:
    """Whether too few people could ever approve. False with groups, whose size only the directory knows."""
    if policy.uses_groups:
        return False
    possible_voters = []
    for stage in policy.all_stages:
        entries = stage.approvers + policy.escalation
        people = (person for entry in entries for person in rules.people_named_by(entry, policy.team))
        keys = [person.key for person in people if person.key not in rules.removed_accounts]
        possible_voters += [keys] * stage.quorum
    return not has_enough_voters(possible_voters)


def mark_short_policies(rules: Rules) -> Rules:
    """Mark the policies that only removed people's accounts could meet. The file alone does not show that."""
    if not rules.removed_accounts:
        return rules
    short = {name: policy.left_short() for name, policy in rules.policies.items() if is_short_of_people(rules, policy)}
    return replace(rules, policies={**rules.policies, **short}) if short else rules


def has_enough_voters(possible_voters: Sequence[Sequence[str]]) -> bool:
    """Given who could cast each vote, whether a different person can be found for each.

    This is bipartite matching: someone in two stages may have to leave the first to a colleague.
    """
    vote_of: dict[str, int] = {}

    def assign(vote: int, tried: set[str]) -> bool:
        for person in possible_voters[vote]:
            if person not in tried:
                tried.add(person)
                if person not in vote_of or assign(vote_of[person], tried):
                    vote_of[person] = vote
                    return True
        return False

    return all(assign(vote, set()) for vote in range(len(possible_voters)))
