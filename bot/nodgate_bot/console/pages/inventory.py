"""The Admin pages for workflows and policies. They show what is in force, and change nothing."""

from collections.abc import Mapping
from typing import TypeVar

from aiohttp import web

from nodgate_bot.console import step_words
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.address_words import AddressWords
from nodgate_engine.access import GATEWAY
from nodgate_engine.approvals.amount_settings import written
from nodgate_engine.errors import NotFound

T = TypeVar("T")

_PER_PAGE = 20


async def show_workflows(visit: Visit) -> web.Response:
    entries = visit.engine.inventory.workflows(visit.principal)
    entries.sort(key=lambda entry: not entry.workflow.errors)
    shown, more = _page_of(visit, {entry.workflow.id: entry for entry in entries})
    definitions = filter(None, (entry.workflow.definition for entry in shown))
    places = [each for definition in definitions for each in step_words.destinations_of(definition) if "{{" not in each]
    await visit.engine.names.look_up(GATEWAY, [*places, *(each for entry in shown for each in entry.starters)])
    rules = visit.engine.config.rules
    return visit.page(
        "admin/workflows.html",
        entries=shown,
        more=more,
        faulty=sum(bool(entry.workflow.errors) for entry in entries),
        has_teams=bool(rules.teams.named),
        words=AddressWords(rules, visit.say),
        step_words=step_words,
    )


async def show_policies(visit: Visit) -> web.Response:
    entries = await visit.engine.inventory.policies(visit.principal)
    shown, more = _page_of(visit, {entry.name: entry for entry in entries})
    policies = [entry.policy for entry in shown]
    named = (each for policy in policies for each in (*policy.all_approvers, *policy.places))
    await visit.engine.names.look_up(GATEWAY, named)
    rules = visit.engine.config.rules
    return visit.page(
        "admin/policies.html",
        entries=shown,
        more=more,
        connectors={entry.name: _connectors_requiring(visit, entry.name) for entry in shown},
        has_teams=bool(rules.teams.named),
        words=AddressWords(rules, visit.say),
        written=written,
    )


def _page_of(visit: Visit, entries: Mapping[str, T]) -> tuple[list[T], bool]:
    """The one that `id` names, or else a page of them and whether another follows."""
    if wanted := visit.request.query.get("id"):
        if wanted not in entries:
            raise NotFound(wanted)
        return [entries[wanted]], False
    end = visit.page_number * _PER_PAGE
    return list(entries.values())[end - _PER_PAGE : end], len(entries) > end


def _connectors_requiring(visit: Visit, policy: str) -> list[str]:
    teams = visit.engine.config.rules.teams
    team = teams.of_policy(policy)
    return [
        name
        for name, connector in visit.config.connectors.items()
        if teams.has_connector(team, name) and policy in teams.policies_meant(team, connector.requires_policy)
    ]
