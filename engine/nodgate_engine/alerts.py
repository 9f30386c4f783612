"""Who is told when a team's case opens."""

from collections.abc import Iterable

from nodgate_engine.approvals.policy import ADMINS, OPERATORS, Rules
from nodgate_engine.people import Person, platform_of
from nodgate_engine.teams import UNNAMED


def addresses(rules: Rules, team: str) -> tuple[str, ...]:
    """Its `notify`, or else its operators and admins. If chat can reach none of those, the gateway's admins."""
    if team == UNNAMED:
        return rules.operator_addresses
    settings = rules.teams.named.get(team)
    if settings and settings.notify is not None:
        return settings.notify
    listed = {name for role in OPERATORS for name in settings.roles.get(role, ())} if settings else set()
    own = _accounts(rules, (person for person in rules.people.values() if person.key in listed))
    return own or _accounts(rules, (person for person in rules.people.values() if person.is_among(ADMINS)))


def _accounts(rules: Rules, people: Iterable[Person]) -> tuple[str, ...]:
    return tuple(account for person in people for account in person.accounts if platform_of(account) in rules.platforms)
