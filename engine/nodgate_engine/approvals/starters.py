"""Which workflows a person may start by hand. `starters` in the configuration says, and by default nobody may."""

from collections.abc import Iterable

from nodgate_engine.approvals.approvers import Approvers
from nodgate_engine.approvals.policy import Policy, Rules
from nodgate_engine.directory import Lookups
from nodgate_engine.people import Person


def allowed(rules: Rules, lookups: Lookups, person: Person, workflow_ids: Iterable[str]) -> list[str]:
    """Those of these workflows that the person may start."""
    return [each for each in workflow_ids if _may_start(rules, lookups, person, each)]


def entries_for(rules: Rules, workflow_id: str) -> tuple[str, ...]:
    matching = (entries for pattern, entries in rules.starters.items() if rules.teams.reaches(pattern, workflow_id))
    return tuple(entry for entries in matching for entry in entries)


def _may_start(rules: Rules, lookups: Lookups, person: Person, workflow_id: str) -> bool:
    """Starters are written as approvers are, so they are matched as approvers are."""
    entries = entries_for(rules, workflow_id)
    if not entries:
        return False
    as_policy = Policy.model_validate({"approvers": entries}).in_team(rules.teams.of_workflow(workflow_id))
    return Approvers.before_any_request(rules, as_policy, lookups).basis(person, entries) is not None
