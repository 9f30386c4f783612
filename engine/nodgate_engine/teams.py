"""Teams, and what belongs to each. Whatever no team lists belongs to the unnamed team."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from nodgate_engine.people import Person
from nodgate_engine.values import Setting

UNNAMED = ""
DEFAULT = "default"
"""As a policy's name, it stands for the first policy of the team in which it is written."""
POWERS = ("admin", "operator", "auditor")
"""The roles that carry powers of their own."""


class Team(Setting):
    workflows: tuple[str, ...] = ()
    """Ids, or patterns such as `hr-*`."""
    policies: tuple[str, ...] = ()
    """The first is what `default` means inside the team."""
    connectors: tuple[str, ...] = ()
    api_keys: tuple[str, ...] = ()
    receivers: tuple[str, ...] = ()
    notify: tuple[str, ...] | None = None
    """Who hears of the team's cases. Left out, its operators and admins."""
    roles: dict[str, tuple[str, ...]] = {}
    """The people who have each role in this team."""


class Teams:
    """The section `teams`, for looking up."""

    def __init__(self, named: Mapping[str, Team] | None = None) -> None:
        self.named = dict(named or {})
        self.names = (UNNAMED, *self.named)
        self._by_policy = {each: name for name, team in self.named.items() for each in team.policies}
        self._by_connector = {each: name for name, team in self.named.items() for each in team.connectors}
        self._by_key = {each: name for name, team in self.named.items() for each in team.api_keys}
        self._by_receiver = {each: name for name, team in self.named.items() for each in team.receivers}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Teams) and self.named == other.named

    def __hash__(self) -> int:
        return hash(self.names)

    def of_workflow(self, workflow_id: str) -> str:
        for name, team in self.named.items():
            if any(fnmatchcase(workflow_id, pattern) for pattern in team.workflows):
                return name
        return UNNAMED

    def of_policy(self, name: str) -> str:
        return self._by_policy.get(name, UNNAMED)

    def of_connector(self, name: str) -> str:
        return self._by_connector.get(name, UNNAMED)

    def of_key(self, name: str) -> str:
        return self._by_key.get(name, UNNAMED)

    def of_receiver(self, name: str) -> str:
        return self._by_receiver.get(name, UNNAMED)

    def has_workflow(self, team: str, workflow_id: str) -> bool:
        return not self.named or self.of_workflow(workflow_id) == team

    def has_policy(self, team: str, name: str) -> bool:
        return not self.named or self.of_policy(name) == team

    def has_connector(self, team: str, name: str) -> bool:
        return not self.named or self.of_connector(name) == team

    def reaches(self, pattern: str, workflow_id: str) -> bool:
        """Whether a pattern under `starters` covers a workflow. A catch-all such as `*` does not open a team's."""
        team = self.of_workflow(workflow_id)
        is_catch_all = pattern.startswith(("*", "?", "[")) and self.of_workflow(pattern) != team
        return fnmatchcase(workflow_id, pattern) and (team == UNNAMED or not is_catch_all)

    def policies_meant(self, team: str, names: Iterable[str]) -> tuple[str, ...]:
        """These names as they read inside the team."""
        return tuple(self.default_policy(team) if name == DEFAULT else name for name in names)

    def default_policy(self, team: str) -> str:
        found = self.named.get(team)
        return found.policies[0] if found and found.policies else DEFAULT

    def roles_of(self, person: Person, team: str) -> frozenset[str]:
        """Roles under `people` reach the unnamed team only, except `admin`, who runs the whole gateway."""
        if team == UNNAMED:
            return frozenset(person.roles)
        holders = self.named[team].roles if team in self.named else {}
        own = {role for role, people in holders.items() if person.key in people}
        return frozenset(own | ({"admin"} & set(person.roles)))

    def every_role_of(self, person: Person) -> list[str]:
        """For people to read. A role in a team is followed by the team's name."""
        held = ((name, role, people) for name, team in self.named.items() for role, people in team.roles.items())
        return [*person.roles, *(f"{role} · {name}" for name, role, people in held if person.key in people)]

    def roles_in_policies(self, person: Person, team: str) -> tuple[str, ...]:
        """The roles by which `role:NAME` means this person in one of the team's policies.

        A role such as `finance` is the company's. One with powers is each team's own, so `role:admin` is its admins.
        """
        if team not in self.named:
            return person.roles
        own = (role for role, people in self.named[team].roles.items() if person.key in people)
        return tuple(dict.fromkeys((*own, *(role for role in person.roles if role not in POWERS))))

    def holds(self, person: Person, role: str, team: str) -> bool:
        return role in self.roles_in_policies(person, team)
