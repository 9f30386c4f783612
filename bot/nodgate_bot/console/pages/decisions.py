"""The auditor's list of decisions, its CSV, and the evidence of one."""

import re
import unicodedata
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, get_args

from aiohttp import web

from nodgate_bot import downloads
from nodgate_bot.console.decision_sheet import Sheet
from nodgate_bot.console.visit import Visit
from nodgate_bot.decision_text import DecisionText, names
from nodgate_engine.access import teams_for
from nodgate_engine.approvals.amount_settings import written
from nodgate_engine.errors import Invalid
from nodgate_engine.messages import message
from nodgate_engine.people import Person
from nodgate_engine.periods import Period
from nodgate_engine.records import DecisionFilter, DecisionPage, Part, Place, WantedOutcome
from nodgate_engine.teams import UNNAMED

_PAGE_SIZE = 25
_FILTERS = ("from", "to", "team", "person", "part", "workflow", "outcome", "min", "max")
_NO_TEAM = "(none)"
"""Stands for the unnamed team in an address, where nothing means every team."""
_AMOUNT = re.compile(r"([0-9]{1,50}|[0-9]{1,3}(,[0-9]{3}){1,15})(\.[0-9]{1,50})?")
_PLACE = re.compile(r"([0-9]{1,12}\.[0-9]{1,20})-(\w{1,100})", re.ASCII)


async def show_decisions(visit: Visit) -> web.Response:
    given = {name: visit.request.query.get(name, "").strip() for name in _FILTERS}
    found = DecisionPage([], 0, None, [])
    complaint = ""
    wanted = None
    try:
        wanted = _filter(visit)
        found = await visit.engine.decisions.page(visit.principal, wanted, _after(visit), _PAGE_SIZE)
    except Invalid as refusal:  # said beside the form, which keeps what was typed
        complaint = visit.say.translate(refusal)
    teams = _teams(visit)
    return visit.page(
        "admin/decisions.html",
        status=400 if complaint else 200,
        given=given,
        complaint=complaint,
        found=found,
        bounds=_bounds_as_shown(visit, wanted, teams) if wanted else {},
        texts=[DecisionText(each, visit.say) for each in found.decisions],
        names=names,
        older=found.next and f"{found.next.decided_at!r}-{found.next.request_id}",
        teams={team or _NO_TEAM: team or visit.say("decisions.no-team") for team in teams},
        people=_approvers(visit, teams),
        parts=get_args(Part),
        outcomes=get_args(WantedOutcome),
        zone=str(visit.engine.config.timezone),
        fingerprints=visit.engine.config.signer.fingerprints(),
    )


async def download_sheet(visit: Visit) -> web.Response:
    """The file's name has the number of rows, by which a whole file can be told from a part."""
    query = visit.request.query
    typed = {name: query[name] for name in _FILTERS if query.get(name)}
    export = await visit.engine.decisions.export(visit.principal, _filter(visit), typed)
    zone = visit.config.timezone or UTC
    name = f"decisions-{datetime.fromtimestamp(visit.now, zone):%Y-%m-%d}-{export.total}-rows.csv"
    return web.Response(body=Sheet(export.pages, visit.say, zone), headers=downloads.attachment(name))


async def download_evidence(visit: Visit) -> web.Response:
    body = await visit.engine.decisions.evidence(visit.principal, visit.id)
    headers = downloads.attachment(f"evidence-{visit.id}.json")
    return web.Response(body=body, content_type="application/json", charset="utf-8", headers=headers)


def _filter(visit: Visit) -> DecisionFilter:
    given = {name: visit.short_text(visit.request.query.get(name, "")) for name in _FILTERS}
    label = {name: visit.say(f"decisions.filter.{name}") for name in _FILTERS}
    least, most = (_amount(given[name], label[name]) for name in ("min", "max"))
    if least is not None and most is not None and least > most:
        raise Invalid(message("`{first}` is more than `{last}`; swap them", first=label["min"], last=label["max"]))
    return DecisionFilter(
        period=Period.read(given["from"], given["to"], visit.config.timezone, (label["from"], label["to"])),
        team=UNNAMED if given["team"] == _NO_TEAM else given["team"] or None,
        person=given["person"],
        part=_one_of(visit, given["part"], Part, label["part"]),
        workflow=given["workflow"],
        outcome=_one_of(visit, given["outcome"], WantedOutcome, label["outcome"]),
        least=least,
        most=most,
    )


def _amount(typed: str, label: str) -> Decimal | None:
    text = unicodedata.normalize("NFKC", typed)  # a Chinese keyboard gives wide digits
    if text and not _AMOUNT.fullmatch(text):
        raise Invalid(message("`{name}` is not an amount; write a number such as 5000 or 49.90", name=label))
    return Decimal(text.replace(",", "")) if text else None


def _bounds_as_shown(visit: Visit, wanted: DecisionFilter, teams: list[str]) -> dict[str, list[str]]:
    """Someone who types 5000 and means dollars should see that they have asked for $50.00."""
    searched = [team for team in teams if wanted.team in (None, team)]
    policies = visit.engine.config.rules.policies.values()
    formats = [each.amount_format for each in policies if each.amount_format and each.team in searched]
    return {
        name: list(dict.fromkeys(written(bound, each) for each in formats))
        for name, bound in (("min", wanted.least), ("max", wanted.most))
        if bound is not None and any(each.decimals for each in formats)
    }


def _one_of(visit: Visit, typed: str, choices: Any, label: str) -> Any:
    if typed and typed not in get_args(choices):
        raise Invalid(visit.say("admin.choose", field=label, choices=", ".join(get_args(choices))))
    return typed or None


def _after(visit: Visit) -> Place | None:
    place = _PLACE.fullmatch(visit.request.query.get("after", ""))
    return Place(float(place[1]), place[2]) if place else None


def _teams(visit: Visit) -> list[str]:
    own = teams_for(visit.principal, "audit.read")
    return [team for team in visit.engine.config.rules.teams.names if own is None or team in own]


def _approvers(visit: Visit, teams: list[str]) -> list[Person]:
    """Those whom these teams' policies name, to choose from. Any other name can be typed."""
    rules = visit.engine.config.rules
    entries = {
        (entry, each.team) for each in rules.policies.values() if each.team in teams for entry in each.stage_approvers
    }
    keys = {person.key for entry, team in entries for person in rules.people_named_by(entry, team)}
    return [person for key, person in rules.people.items() if key in keys]
