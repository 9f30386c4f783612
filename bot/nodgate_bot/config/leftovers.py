"""Entries that still name something which has been removed from the configuration.

Suppose that Ann leaves, and an admin takes her out of `people` but forgets her API key. Refusing the file would leave
her access in force. So the file is accepted, the key is disabled, and the admins are told. A name that no configuration
has ever had is a misspelling, and is still refused.
"""

from collections.abc import Collection, Container, Iterator
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import BaseModel

from nodgate_bot.config import checks, team_checks
from nodgate_bot.config.settings import Config, PersonSettings
from nodgate_engine.approvals.policy import Policy, Stage, is_short_of_people
from nodgate_engine.people import Address
from nodgate_engine.workflow.document import Location

Model = TypeVar("Model", bound=BaseModel)


class Leftover(NamedTuple):
    """One such entry, and what became of it."""

    effect: Literal["key-disabled", "ignored", "cannot-be-met"]
    entry: str
    """Such as `api_keys.deploy`."""
    name: str = ""
    """What has been removed."""


class _Reference(NamedTuple):
    """A place in the file that names something, such as a person, a role or a policy."""

    at: Location
    kind: str
    name: str

    @property
    def target(self) -> str:
        """As it stands among the defined names."""
        return f"{self.kind} {self.name}"


class _EveryName:
    def __contains__(self, name: object) -> bool:
        return True


EVERY_NAME = _EveryName()
"""As `known`, for a command that only needs the file's addresses."""


def defined_names(config: Config) -> set[str]:
    """All that an entry can name, such as `person ann`. Once stored, they tell a removal from a misspelling."""
    kinds: dict[str, Collection[str]] = {
        "person": config.people,
        "account": [f"{name}:{each.casefold()}" for name, person in config.people.items() for each in person.accounts],
        "role": _roles_held(config),
        "key": config.api_keys,
        "receiver": config.receivers,
        "policy": config.policies,
        "connector": config.connectors,
        "system": config.systems,
        "provider": config.console.oidc,
        "quorum": [f"{policy.hash}{policy.team}" for policy in config.rules.policies.values()],
    }
    return {f"{kind} {name}" for kind, each in kinds.items() for name in each}


def _roles_held(config: Config) -> set[str]:
    """Each role that someone has, by itself and with every team in whose policies it means someone."""
    teams = config.rules.teams
    people = config.rules.people.values()
    held = {(role, team) for team in teams.names for each in people for role in teams.roles_in_policies(each, team)}
    return {role for role, _ in held} | {_role_in(role, team) for role, team in held if config.teams}


def _role_in(role: str, team: str) -> str:
    return f"{role} in teams.{team}" if team else f"{role} in people"


def unexplained_problems(config: Config, known: Container[str]) -> list[checks.Problem]:
    """The faults that no removal explains. `known` holds the defined names of every configuration so far."""
    dangling = _dangling(config)
    misspelt = {each.at for each in dangling if each.target not in known}
    excused = {each.at for each in dangling} - misspelt
    # Unchanged, a policy can be short of people only if one of them has gone, or has lost a role.
    policies = config.rules.policies.items()
    excused |= {("policies", name) for name, policy in policies if f"quorum {policy.hash}{policy.team}" in known}
    return [(at, problem) for at, problem in checks.problems(config) if at not in excused]


def removed_accounts(config: Config, known: Collection[str]) -> frozenset[str]:
    """The chat accounts of removed people, unless someone else has them. A policy or a group may still hold them."""
    pairs = (each.removeprefix("account ").split(":", 1) for each in known if each.startswith("account "))
    former = {account for person, account in pairs if person not in config.people}
    return frozenset(account for account in former if not config.rules.identify(account).listed)


def ignored_approvers(config: Config, accounts: Collection[str]) -> tuple[Leftover, ...]:
    """The policies' approvers that are among these `removed_accounts`."""
    entries = ((name, entry) for name, policy in config.policies.items() for _, entry in checks.approvers_in(policy))
    return tuple(Leftover("ignored", f"policies.{name}", each) for name, each in entries if each.casefold() in accounts)


def disable(config: Config) -> tuple[Config, tuple[Leftover, ...]]:
    """The configuration without its leftovers, and a list of them.

    Only keys, people and policies need a change. A route to a removed policy, for one, refuses whatever it matches.
    """
    found = []
    for reference in _dangling(config):
        section, entry, *inside = reference.at
        is_keys_person = section == "api_keys" and inside == ["person"]
        found.append(Leftover("key-disabled" if is_keys_person else "ignored", f"{section}.{entry}", reference.name))
    keys = {name: key for name, key in config.api_keys.items() if key.person is None or key.person in config.people}
    people = {name: _with_known_systems(config, person) for name, person in config.people.items()}
    policies = {name: _with_listed_people(config, policy) for name, policy in config.policies.items()}
    safe = copy_with(config, api_keys=keys, people=people, policies=policies)
    for name in [name for name, policy in safe.rules.policies.items() if is_short_of_people(safe.rules, policy)]:
        found.append(Leftover("cannot-be-met", f"policies.{name}"))
        policies[name] = policies[name].left_short()
    if not found:
        return config, ()
    return copy_with(safe, policies=policies), tuple(dict.fromkeys(found))


def copy_with(model: Model, **changes: Any) -> Model:
    """A copy without what was cached from the old values. It is not validated, so a list of approvers may be empty."""
    copy = model.model_copy(update=changes)
    for cached in vars(copy).keys() - type(model).model_fields.keys():
        del vars(copy)[cached]
    return copy


def with_stages(policy: Policy, stages: tuple[Stage, ...]) -> Policy:
    return policy if stages == policy.all_stages else copy_with(policy, approvers=(), stages=stages)


def _with_listed_people(config: Config, policy: Policy) -> Policy:
    """The policy without the people who have been removed. Each quorum stays as it is."""

    def listed(entries: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(entry for entry in entries if ":" in entry or entry in config.people)

    to = listed(policy.escalation)
    if policy.escalate and to != policy.escalation:
        policy = copy_with(policy, escalate=copy_with(policy.escalate, to=to) if to else None)
    return with_stages(
        policy, tuple(copy_with(stage, approvers=listed(stage.approvers)) for stage in policy.all_stages)
    )


def _with_known_systems(config: Config, person: PersonSettings) -> PersonSettings:
    return copy_with(person, systems={name: each for name, each in person.systems.items() if name in config.systems})


def _dangling(config: Config) -> list[_Reference]:
    """The references to what this configuration does not have."""
    present = defined_names(config)
    references = (*_to_people(config), *_to_policies(config), *_to_other_systems(config), *_from_teams(config))
    return [each for each in references if each.target not in present]


def _to_people(config: Config) -> Iterator[_Reference]:
    for name, key in config.api_keys.items():
        if key.person is not None:
            yield _Reference(("api_keys", name, "person"), "person", key.person)
    entries: list[tuple[Location, str, str | None]] = [(at, entry, None) for at, entry in checks.starters_in(config)]
    for name, policy in config.rules.policies.items():
        team = policy.team if config.teams else None
        entries += [(("policies", name, *at), entry, team) for at, entry in checks.approvers_in(policy)]
        entries += [(("policies", name, "approval_limits", entry), entry, team) for entry in policy.approval_limits]
    for at, entry, team in entries:
        if ":" not in entry:
            yield _Reference(at, "person", entry)
        elif entry.startswith("role:"):
            role = entry.removeprefix("role:")
            yield _Reference(at, "role", role if team is None else _role_in(role, team))


def _to_policies(config: Config) -> Iterator[_Reference]:
    return (_Reference(at, "policy", name) for at, names in checks.policies_named(config).items() for name in names)


def _to_other_systems(config: Config) -> Iterator[_Reference]:
    for name, person in config.people.items():
        yield from (_Reference(("people", name, "systems"), "system", each) for each in person.systems)
        yield from (_Reference(("people", name, "oidc", each), "provider", each) for each in person.oidc)
    for name, policy in config.policies.items():
        yield from (_Reference(("policies", name, "systems"), "system", each) for each in policy.systems)
    for at, _, addresses in team_checks.places_to_notify(config):
        for index, address in enumerate(addresses):
            if address.startswith("connector:"):
                yield _Reference((*at, index), "connector", Address.of(address).id)


def _from_teams(config: Config) -> Iterator[_Reference]:
    """A team stays as it is written. If its first policy has gone, `default` refuses, and never means its second."""
    for name, team in config.teams.items():
        lists: dict[Location, tuple[str, tuple[str, ...]]] = {
            **{(section,): (kind, getattr(team, section)) for section, kind in team_checks.LISTS.items()},
            **{("roles", role): ("person", people) for role, people in team.roles.items()},
        }
        for at, (kind, entries) in lists.items():
            yield from (_Reference(("teams", name, *at, index), kind, each) for index, each in enumerate(entries))
