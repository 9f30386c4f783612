"""Which workflows a person may start by hand. `starters` in the configuration says, and by default nobody may."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from nodgate_engine.approvals.approvers import Approvers
from nodgate_engine.approvals.policy import Policy, Rules
from nodgate_engine.directory import Lookups
from nodgate_engine.people import Person


def allowed(rules: Rules, lookups: Lookups, person: Person, workflow_ids: Iterable[str]) -> list[str]:
    """Those of these workflows that the person may start."""
    return [each for each in workflow_ids if _is_among(rules, lookups, person, _entries_for(rules, each))]


def _entries_for(rules: Rules, workflow_id: str) -> tuple[str, ...]:
    matching = (entries for pattern, entries in rules.starters.items() if fnmatchcase(workflow_id, pattern))
    return tuple(entry for entries in matching for entry in entries)


def _is_among(rules: Rules, lookups: Lookups, person: Person, entries: tuple[str, ...]) -> bool:
    """Starters are written as approvers are, so they are matched as approvers are."""
    if not entries:
        return False
    as_policy = Policy.model_validate({"approvers": entries})
    return Approvers.before_any_request(rules, as_policy, lookups).basis(person, entries) is not None
