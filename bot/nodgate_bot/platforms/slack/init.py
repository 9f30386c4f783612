"""The Slack app's manifest. The repository's manifest.yml is this, for an example address."""

from ruamel.yaml import YAML

from nodgate_bot.starter.questions import render


def slack_manifest(public_url: str | None) -> str:
    """For callbacks to that address or, without one, for Socket Mode."""
    return render("manifest.yml.j2", events_url=public_url and f"{public_url.rstrip('/')}/slack/events")


def bot_scopes() -> frozenset[str]:
    return frozenset(YAML(typ="safe").load(slack_manifest(None))["oauth_config"]["scopes"]["bot"])
