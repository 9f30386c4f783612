"""Picks a gate's policy. Only the policies and routing rules of the run's own team have a part in it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from nodgate_engine.approvals.policy import Route, Rules, is_mode_change
from nodgate_engine.errors import StepError
from nodgate_engine.teams import DEFAULT


@dataclass(frozen=True)
class Routing:
    """The routing of one caller's runs in one team."""

    rules: Rules
    team: str
    caller: str = ""

    def policy_for(self, named: str | None, context: Mapping[str, Any], *, by_caller: bool = False) -> str:
        """The policy for a gate that names this one. What a caller names gives way as `default` does."""
        name = self.meant_by(named)
        if not is_mode_change(context):  # only the policy itself can agree to be loosened
            rules = self.replacing(named, by_caller=by_caller)
            name = next((self.meant_by(rule.policy) for number, rule in rules if rule.matches(number, context)), name)
        if name not in self.rules.policies:
            raise StepError("PolicyError", f"there is no policy `{name}`; add it under `policies`")
        if not self.rules.teams.has_policy(self.team, name):
            raise StepError("PolicyError", f"the policy `{name}` is another team's; name one of this team's")
        return name

    def meant_by(self, named: str | None) -> str:
        """The name of a policy, with `default` or no name replaced by what it stands for."""
        return self.rules.default_policy(self.team, self.caller) if named in (None, "", DEFAULT) else str(named)

    def replacing(self, named: str | None, *, by_caller: bool = False) -> Iterator[tuple[int, Route]]:
        """The rules that may take the place of this policy, each with its number in the file."""
        names = {named or DEFAULT, self.meant_by(named)}
        if by_caller or DEFAULT in names:  # or a key's `default_policy` would be a way round a rule of its team's
            names |= {DEFAULT, self.meant_by(DEFAULT), self.rules.teams.default_policy(self.team)}
        return ((number, rule) for number, rule in self._own_rules() if not names.isdisjoint(rule.instead_of))

    def possible(self, named: str | None) -> set[str]:
        """Every policy that a gate which names this one could end up with."""
        return {self.meant_by(named), *(self.meant_by(rule.policy) for _, rule in self.replacing(named))}

    def conditions(self) -> list[str]:
        """Those by which a policy is picked, or approves by itself."""
        teams = self.rules.teams
        policies = (policy for name, policy in self.rules.policies.items() if teams.has_policy(self.team, name))
        return [*(rule.when for _, rule in self._own_rules()), *(each.auto_when for each in policies if each.auto_when)]

    def _own_rules(self) -> Iterator[tuple[int, Route]]:
        numbered = enumerate(self.rules.routing, 1)
        return ((number, rule) for number, rule in numbered if self.rules.teams.has_policy(self.team, rule.anchor))
