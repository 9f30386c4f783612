"""The configuration as one team's workflows see it."""

from nodgate_bot.config.leftovers import copy_with
from nodgate_bot.config.settings import Config
from nodgate_engine.teams import DEFAULT


def with_own_connectors(config: Config, team: str | None) -> Config:
    """Only the team's connectors, with `default` in their `requires_policy` spelt out. None keeps every team's."""
    if not config.teams:
        return config
    teams = config.rules.teams
    connectors = {
        name: copy_with(each, requires_policy=teams.policies_meant(teams.of_connector(name), each.requires_policy))
        for name, each in config.connectors.items()
        if team is None or teams.has_connector(team, name)
    }
    return copy_with(config, connectors=connectors)


def policies_to_name(config: Config, team: str) -> set[str]:
    """What a gate in one of the team's workflows may have as its `policy`."""
    teams = config.rules.teams
    own = {name for name in config.policies if teams.has_policy(team, name)}
    return own | {DEFAULT} if teams.default_policy(team) in own else own


def rerouted(config: Config, team: str) -> set[tuple[str, str]]:
    """Each policy that a gate may name, with one that it may get: by a rule, or as what `default` stands for."""
    rules = config.rules
    defaults = {rules.default_policy(team, caller) for caller in ("", *rules.key_rights)}
    pairs = {(DEFAULT, each) for each in defaults}
    for rule in config.routing:
        if rules.teams.has_policy(team, rule.anchor):
            named = {*rule.instead_of, DEFAULT} if defaults.intersection(rule.instead_of) else set(rule.instead_of)
            given = defaults if rule.policy == DEFAULT else {rule.policy}
            pairs |= {(own, each) for own in named for each in given}
    return pairs
