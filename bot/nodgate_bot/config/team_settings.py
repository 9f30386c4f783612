"""The configuration as one team's workflows see it."""

from nodgate_bot.config.leftovers import copy_with
from nodgate_bot.config.settings import Config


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
