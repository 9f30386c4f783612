"""Faults in `teams`, names that cross from one team into another, and advice on what teams will refuse."""

import re
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import combinations

from nodgate_bot.config.settings import Config
from nodgate_engine.teams import DEFAULT, POWERS, UNNAMED
from nodgate_engine.workflow.document import Location, suggestion

Problem = tuple[Location, str]

LISTS = {"policies": "policy", "connectors": "connector", "api_keys": "key", "receivers": "receiver"}
"""The lists of a team that name the entries of a section, each with the word for one."""
_PIECE = re.compile(r"\[!?\]?[^\]]*\]|.", re.DOTALL)


def problems(config: Config) -> Iterator[Problem]:
    if not config.teams:
        return
    for section in LISTS:
        yield from _listed(config, section)
    yield from _overlaps(config)
    for name, team in config.teams.items():
        if DEFAULT in team.policies[1:]:
            yield ("teams", name, "policies"), "inside a team, `default` means its first policy; put `default` first"
        for role, people in team.roles.items():
            for index, person in enumerate(people):
                if person not in config.people:
                    hint = suggestion(person, config.people) or "; add them under `people`, or take them out"
                    yield ("teams", name, "roles", role, index), f"there is no person `{person}`{hint}"
    yield from _crossings(config)


def _listed(config: Config, section: str) -> Iterator[Problem]:
    kind = LISTS[section]
    known = getattr(config, section)
    owners: dict[str, str] = {}
    for name, team in config.teams.items():
        for index, entry in enumerate(getattr(team, section)):
            at = ("teams", name, section, index)
            owner = owners.setdefault(entry, name)
            if entry in config.app_connectors:
                yield at, f"all teams share `{entry}`; take it out"
            elif entry not in known:
                yield at, f"there is no {kind} `{entry}`{suggestion(entry, known) or f'; add it under `{section}`'}"
            elif owner != name:
                yield at, f"the team `{owner}` lists the {kind} `{entry}` too; keep it in one, or give each its own"


def _overlaps(config: Config) -> Iterator[Problem]:
    patterns = [(name, *each) for name, team in config.teams.items() for each in enumerate(team.workflows)]
    for (owner, _, earlier), (name, index, pattern) in combinations(patterns, 2):
        if owner != name and can_match_same(earlier, pattern):
            problem = f"a workflow could match both `{pattern}` and `{earlier}` of the team `{owner}`"
            yield ("teams", name, "workflows", index), f"{problem}; narrow one, as a workflow has one team"


def can_match_same(one: str, other: str) -> bool:
    """Whether some id fits both patterns. Two sets in brackets are taken to have a character in common."""
    left, right = _PIECE.findall(one), _PIECE.findall(other)
    seen = set()
    ahead = [(0, 0)]
    while ahead:
        i, j = place = ahead.pop()
        if place in seen:
            continue
        seen.add(place)
        a, b = left[i : i + 1], right[j : j + 1]
        if not a and not b:
            return True
        if ["*"] in (a, b):  # it ends here, or takes in the other's next piece
            ahead += [(i + len(a), j), (i, j + len(b))]
        elif a and b and _share_a_character(*a, *b):
            ahead.append((i + 1, j + 1))
    return False


def _share_a_character(one: str, other: str) -> bool:
    if one == "?" or other == "?" or min(len(one), len(other)) > 1:
        return True
    character, piece = sorted((one, other), key=len)
    return fnmatchcase(character, piece)


def _crossings(config: Config) -> Iterator[Problem]:
    teams = config.rules.teams
    for name, key in config.api_keys.items():
        team = teams.of_key(name)
        pinned = [key.default_policy] if key.default_policy else []
        yield from _own(config, ("api_keys", name, "policies"), team, "policies", key.policies)
        yield from _own(config, ("api_keys", name, "default_policy"), team, "policies", pinned)
        yield from _own(config, ("api_keys", name, "connectors"), team, "connectors", key.connectors)
    for name, connector in config.connectors.items():
        at: Location = ("connectors", name, "requires_policy")
        yield from _own(config, at, teams.of_connector(name), "policies", connector.requires_policy)
    for name, receiver in config.receivers.items():
        at = ("receivers", name, "policies")
        yield from _own(config, at, teams.of_receiver(name), "policies", receiver.policies or ())
    for index, rule in enumerate(config.routing):
        yield from _own(config, ("routing", index), teams.of_policy(rule.anchor), "policies", rule.instead_of)
    for at, team, addresses in places_to_notify(config):
        through = [each.removeprefix("connector:") for each in addresses if each.startswith("connector:")]
        yield from _own(config, at, team, "connectors", through)


def places_to_notify(config: Config) -> Iterator[tuple[Location, str, tuple[str, ...]]]:
    """Each list of addresses, with where it stands and whose it is."""
    yield ("cases", "notify"), UNNAMED, config.cases.notify or ()
    for name, team in config.teams.items():
        yield ("teams", name, "notify"), name, team.notify or ()
    for name, policy in config.rules.policies.items():
        yield ("policies", name, "notify"), policy.team, policy.notify or ()


def _own(config: Config, at: Location, team: str, section: str, names: Iterable[str]) -> Iterator[Problem]:
    """Those of these names that are another team's. One that does not exist is reported elsewhere."""
    teams = config.rules.teams
    for name in names:
        if name not in getattr(config, section) or (section, name) == ("policies", DEFAULT):
            continue
        owner = teams.of_policy(name) if section == "policies" else teams.of_connector(name)
        if owner != team:
            problem = f"the {LISTS[section]} `{name}` is in {_called(owner)}, and this is in {_called(team)}"
            yield at, f"{problem}; list both under one team in `teams`, or name another"


def _called(team: str) -> str:
    return f"the team `{team}`" if team else "no team"


# Advice


def advice(config: Config) -> Iterator[Problem]:
    named = {entry for policy in config.policies.values() for entry in policy.all_approvers}
    for name, team in config.teams.items():
        if not team.policies:
            yield ("teams", name), f"`{name}` has no policy, so nothing in it can be approved; list its `policies`"
        for role in team.roles:
            if role not in POWERS and f"role:{role}" not in named and get_close_matches(role, POWERS, cutoff=0.8):
                yield ("teams", name, "roles", role), f"the role `{role}` gives nothing{suggestion(role, POWERS)}"
    if config.teams:
        yield from _keys_that_cannot_decide(config)


def advice_on_workflows(config: Config, workflow_ids: Collection[str]) -> Iterator[Problem]:
    for name, team in config.teams.items():
        for index, pattern in enumerate(team.workflows):
            if not any(fnmatchcase(each, pattern) for each in workflow_ids):
                hint = suggestion(pattern, workflow_ids) or "; a workflow's id is its file's name without `.yaml`"
                yield ("teams", name, "workflows", index), f"`{pattern}` matches no workflow{hint}"
    for pattern in config.starters:
        matching = (each for each in workflow_ids if fnmatchcase(each, pattern))
        if missed := next((each for each in matching if not config.rules.teams.reaches(pattern, each)), None):
            problem = f"`{pattern}` does not open a team's workflows, such as `{missed}`"
            yield ("starters", pattern), f"{problem}; give those an entry that begins as their ids do"


def _keys_that_cannot_decide(config: Config) -> Iterator[Problem]:
    """A person's key that is in none of the teams in which they approve."""
    rules = config.rules
    approves_in: dict[str, set[str]] = {}
    for policy in rules.policies.values():
        for entry in policy.stage_approvers:
            for person in rules.people_named_by(entry, policy.team):
                approves_in.setdefault(person.key, set()).add(policy.team)
    with_groups = {policy.team for policy in rules.policies.values() if policy.uses_groups}
    for name in config.api_keys:
        teams = approves_in.get(rules.person_deciding_with(name) or "")
        if teams and rules.teams.of_key(name) not in teams | with_groups:
            problem = f"`{name}` can decide nothing, as its person approves in {_called(min(teams))}"
            yield ("api_keys", name), f"{problem} and a key never leaves its own; move the key there"
