"""Faults between the sign-in providers and the people linked to them."""

from collections.abc import Iterator

from nodgate_bot.config.shape import Config
from nodgate_engine.workflow.document import Location, suggestion


def problems(config: Config) -> Iterator[tuple[Location, str]]:
    providers, owners = config.console.oidc, dict[object, str]()
    for name, provider in providers.items():
        if provider.is_slack and not config.slack:
            yield ("console", "oidc", name), "Sign in with Slack needs a `slack` section; add one, or remove this"
    for name, person in config.people.items():
        for source, identity in person.oidc.items():
            at = ("people", name, "oidc", source)
            if source not in providers:
                hint = suggestion(source, providers) or "; add it under `console.oidc`"
                yield at, f"there is no provider `{source}`{hint}"
            elif providers[source].is_slack:
                yield at, "Sign in with Slack goes by the person's `slack` account; remove this"
            elif (owner := owners.setdefault((source, identity.key), name)) != name:
                yield at, f"this identity already belongs to `{owner}`; an identity is one person's"
