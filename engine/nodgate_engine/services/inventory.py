"""The workflows and policies in force, with what uses what, for those who run a team."""

from typing import NamedTuple

from nodgate_engine.access import Principal, authorize, teams_for
from nodgate_engine.approvals import external_resume, modes, starters, suspensions
from nodgate_engine.approvals.policy import KeyRights, Mode, Policy, Route, Rules
from nodgate_engine.approvals.routing import Routing
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx
from nodgate_engine.workflow.catalog import Workflow
from nodgate_engine.workflow.steps import Gate


class GatePolicies(NamedTuple):
    usual: str
    others: list[str]
    """Those that a routing rule or a key's `default_policy` may put in its place."""


class WorkflowEntry(NamedTuple):
    workflow: Workflow
    team: str
    gates: dict[str, GatePolicies]
    starters: tuple[str, ...]
    """Written as approvers are."""
    keys: list[str]
    """Those that may start it."""


class PolicyEntry(NamedTuple):
    name: str
    policy: Policy
    mode: Mode
    """The one in force."""
    chat_decides: bool
    workflows: list[str]
    routes: dict[int, Route]
    """The rules that lead to it, by their numbers in the file."""
    default_of: list[str]
    """The keys whose direct approvals come to it unless they name another."""
    named_by: list[str]
    """The other keys that may name it."""
    suspended: list[str]
    """The keys of the people whom it names and who are suspended."""
    is_short_of_people: bool


class Inventory(Service):
    def workflows(self, principal: Principal) -> list[WorkflowEntry]:
        """With the files that do not load."""
        authorize(principal, "team.read")
        teams = teams_for(principal, "team.read")
        config = self._core.config
        owned = ((each, config.rules.teams.of_workflow(name)) for name, each in sorted(config.workflows.items()))
        return [_workflow_entry(config.rules, each, team) for each, team in owned if teams is None or team in teams]

    async def policies(self, principal: Principal) -> list[PolicyEntry]:
        authorize(principal, "team.read")
        teams = teams_for(principal, "team.read")
        rules = self._core.rules
        users: dict[str, dict[str, None]] = {}
        for entry in self.workflows(principal):
            for name in (name for gate in entry.gates.values() for name in (gate.usual, *gate.others)):
                users.setdefault(name, {})[entry.workflow.id] = None

        def read(tx: Tx) -> list[PolicyEntry]:
            in_force = external_resume.in_force(tx, rules)
            seen = (name for name, policy in rules.policies.items() if teams is None or policy.team in teams)
            return [_policy_entry(tx, in_force, name, list(users.get(name, ()))) for name in seen]

        return await self._store.read(read)


def _workflow_entry(rules: Rules, workflow: Workflow, team: str) -> WorkflowEntry:
    keys = [key for key in _asking_keys(rules, team) if key.may_start(workflow.id)]
    routings = [Routing(rules, team), *(Routing(rules, team, key.name) for key in keys if key.default_policy)]
    gates = {}
    for step in workflow.definition.by_name.values() if workflow.definition else ():
        if isinstance(step, Gate):
            usual = routings[0].meant_by(step.with_.policy)
            possible = {name for routing in routings for name in routing.possible(step.with_.policy)}
            gates[step.name] = GatePolicies(usual, sorted(possible - {usual}))
    return WorkflowEntry(workflow, team, gates, starters.entries_for(rules, workflow.id), [key.name for key in keys])


def _policy_entry(tx: Tx, rules: Rules, name: str, workflows: list[str]) -> PolicyEntry:
    policy = rules.policies[name]
    routing = Routing(rules, policy.team)
    routes = {
        number: rule
        for number, rule in enumerate(rules.routing, 1)
        if rules.teams.has_policy(policy.team, rule.anchor) and routing.meant_by(rule.policy) == name
    }
    keys = [key for key in _asking_keys(rules, policy.team) if key.actions != ()]
    default_of = [key.name for key in keys if rules.default_policy(policy.team, key.name) == name]
    named_by = [key.name for key in keys if name in map(routing.meant_by, key.policies) and key.name not in default_of]
    mode = modes.mode_of(tx, name, policy)
    is_suspended = suspensions.current(tx).person
    suspended = [person.key for person in suspensions.named_in(rules, policy) if is_suspended(person)]
    is_short = policy.is_short_of_people or suspensions.leaves_short(rules, policy, is_suspended)
    chat_decides = rules.chat_decides(name)
    return PolicyEntry(name, policy, mode, chat_decides, workflows, routes, default_of, named_by, suspended, is_short)


def _asking_keys(rules: Rules, team: str) -> list[KeyRights]:
    return [key for key in rules.key_rights.values() if "run" in key.scopes and rules.teams.of_key(key.name) == team]
