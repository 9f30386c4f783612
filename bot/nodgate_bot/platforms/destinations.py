"""Where an address in `chat.send` leads under the configuration, and whether a report can go there."""

from collections.abc import Sequence
from typing import NamedTuple

from nodgate_bot.config.settings import Config
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.platforms.reports import Recipient
from nodgate_engine.calls import app_connector
from nodgate_engine.cards import Destination
from nodgate_engine.errors import StepError
from nodgate_engine.people import Address
from nodgate_engine.workflow.document import suggestion
from nodgate_engine.workflow.steps.chat import EVERYONE


class Route(NamedTuple):
    destination: Destination
    connector: str
    recipient: Recipient


def route_to(config: Config, written: str) -> Route:
    """Raises StepError, with the fix."""
    address = Address.parse(written)
    if address and (address.platform, address.kind) == ("connector", ""):
        return _through_webhook(config, address)
    spec = PLATFORMS.get(address.platform) if address else None
    if not (address and spec and any(form.fits(address) for form in spec.destinations)):
        forms = ", ".join(form.example for each in PLATFORMS.values() for form in each.destinations)
        raise _refusal(f"a report cannot go to `{written[:100]}`; write {forms} or connector:NAME")
    settings = config.platforms.get(spec.name)
    if settings is None:
        raise _refusal(f"`{address}` needs a `{spec.name}` section in the configuration; add one, or remove this")
    if problem := spec.place_problem(settings, address):
        raise _refusal(problem)
    recipient = spec.recipient(settings, address)
    name = _person_with(config, address) or address.id
    destination = Destination(address=written, platform=spec.name, kind=recipient.kind, name=name)
    return Route(destination, app_connector(spec.name), recipient)


def require_takes_files(route: Route) -> None:
    if route.recipient.why_no_files:
        raise _refusal(f"`{route.destination.address}` cannot take a file: {route.recipient.why_no_files}")


def accounts_to_mention(config: Config, route: Route, mentions: Sequence[str]) -> dict[str, str]:
    """The id there of each person who is named. Raises StepError if any mention would mean nothing there."""
    destination = route.destination
    if mentions and route.recipient.why_no_mentions:
        raise _refusal(f"nobody can be mentioned in `{destination.address}`: {route.recipient.why_no_mentions}")
    return {name: _account_of(config, name, destination) for name in mentions if name != EVERYONE}


def report_problem(config: Config, address: str, has_files: bool, mentions: Sequence[str]) -> str | None:
    """For checking a workflow as it loads."""
    try:
        route = route_to(config, address)
        if has_files:
            require_takes_files(route)
        accounts_to_mention(config, route, mentions)
    except StepError as refusal:
        return str(refusal)
    return None


def _through_webhook(config: Config, address: Address) -> Route:
    name = address.id
    connector = config.connectors.get(name)
    if connector is None:
        hint = suggestion(name[:100], config.connectors) or "; add it under `connectors`"
        raise _refusal(f"there is no connector `{name[:100]}`{hint}")
    spec = next((each for each in PLATFORMS.values() if each.webhook_type == connector.type), None)
    recipient = spec.webhook_recipient() if spec else None
    if spec is None or recipient is None:
        types = " or ".join(f"`{each.webhook_type}`" for each in PLATFORMS.values() if each.webhook_recipient())
        raise _refusal(f"a report goes only through a chat's webhook; give connector `{name}` the type {types}")
    return Route(Destination(address=str(address), platform=spec.name, kind=recipient.kind, name=name), name, recipient)


def _person_with(config: Config, account: Address) -> str | None:
    wanted = str(account).casefold()
    return next((name for name, each in config.people.items() if wanted in map(str.casefold, each.accounts)), None)


def _account_of(config: Config, name: str, destination: Destination) -> str:
    person = config.people.get(name)
    if person is None:
        hint = suggestion(name[:100], config.people) or f"; write `{EVERYONE}`, or a name under `people`"
        raise _refusal(f"there is nobody called `{name[:100]}` to mention{hint}")
    for account in map(Address.of, person.accounts):
        if account.platform == destination.platform:
            return account.id
    fix = f"add `people.{name}.{destination.platform}`, or send there in a step of its own"
    raise _refusal(f"`{name}` has no account to mention in `{destination.address}`; {fix}")


def _refusal(problem: str) -> StepError:
    return StepError("ValidationError", problem)
