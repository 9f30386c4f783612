"""Teams, and what belongs to each. Whatever no team lists belongs to the unnamed team."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from nodgate_engine.people import Person
from nodgate_engine.values import Setting

UNNAMED = ""


class Team(Setting):
    workflows: tuple[str, ...] = ()
    """Ids, or patterns such as `hr-*`."""
    policies: tuple[str, ...] = ()
    """The first is what `default` means inside the team."""
    connectors: tuple[str, ...] = ()
    api_keys: tuple[str, ...] = ()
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

    def default_policy(self, team: str) -> str:
        found = self.named.get(team)
        return found.policies[0] if found and found.policies else "default"

    def roles_of(self, person: Person, team: str) -> frozenset[str]:
        """Roles under `people` reach the unnamed team only, except `admin`, who runs the whole gateway."""
        if team == UNNAMED:
            return frozenset(person.roles)
        holders = self.named[team].roles if team in self.named else {}
        own = {role for role, people in holders.items() if person.key in people}
        return frozenset(own | ({"admin"} & set(person.roles)))
