"""The audit log's pages: searching it, reading an entry, and checking its chain."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from nodgate_bot.console.html import timestamp
from nodgate_bot.console.visit import Visit
from nodgate_engine.people import Person
from nodgate_engine.periods import Period
from nodgate_engine.records import SearchQuery
from nodgate_engine.values import dump_json, parse_json

_PAGE_SIZE = 30
_LONGEST_SHOWN = 20_000
_LONGEST_FACT = 200
_FACTS = (
    "team",
    "key",
    "person",
    "workflow",
    "step",
    "policy",
    "before",
    "after",
    "grantor",
    "delegate",
    "to",
    "command",
    "outcome",
    "problem",
)
_ID = re.compile(r"[\w-]{1,100}", re.ASCII)


async def show_entries(visit: Visit) -> web.Response:
    query = visit.request.query
    given = {name: visit.short_text(query.get(name, "")) for name in ("kind", "run", "person", "text", "from", "to")}
    before = None
    if re.fullmatch(r"[1-9][0-9]{0,17}", query.get("before", "")):
        before = int(query["before"])
    zone = visit.engine.config.timezone
    period = Period.read(
        given["from"], given["to"], zone, (visit.say("decisions.filter.from"), visit.say("decisions.filter.to"))
    )
    wanted = SearchQuery(given["kind"], given["run"], _find_person(visit, given["person"]), given["text"], period)
    found = await visit.engine.audit.search(visit.principal, wanted, most=_PAGE_SIZE, before=before)
    recent_kinds = await visit.engine.audit.recent_kinds(visit.principal, besides=list(_TONES))
    kinds = {*recent_kinds, *_TONES, given["kind"]} - {""}
    return visit.page(
        "admin/audit.html",
        given=given,
        kinds={kind: _title(visit, kind) for kind in sorted(kinds)},
        people=visit.engine.config.rules.people.values(),
        entries=[read_entry(visit, row) for row in found.entries],
        zone=str(zone),
        before=before,
        older_than=found.older_than,
        stopped_early=found.older_than is not None and len(found.entries) < _PAGE_SIZE,
    )


async def verify(visit: Visit) -> web.Response:
    finding = await visit.engine.audit.verify(visit.principal)
    return visit.page("admin/verified.html", finding=finding)


def _find_person(visit: Visit, typed: str) -> Person | None:
    """Whom a search means: by their full name, or else by their key or an account."""
    if not typed:
        return None
    rules = visit.engine.config.rules
    for person in rules.people.values():
        if typed.casefold() in (person.key.casefold(), rules.name_of(person.key).casefold()):
            return person
    return rules.identify(typed)


@dataclass(frozen=True)
class Entry:
    """An audit entry as a page shows it."""

    seq: int
    kind: str
    title: str
    tone: str
    at: float | None
    who: str
    via: str
    reason: str
    facts: dict[str, str]
    run: str
    request: str
    text: str
    cut: bool
    hash: str


def read_entry(visit: Visit, row: dict[str, Any]) -> Entry:
    """Someone may have edited the row in the database, so nothing about its body's shape is assumed."""
    text = row["body"]
    body = {}
    at = None
    with suppress(ValueError):
        body = _as_mapping(parse_json(text))
        if body:
            text = dump_json(body, indent=2)
        at = timestamp(_as_short_text(body.get("at")))
    actor = _as_mapping(body.get("actor"))
    who = _as_short_text(actor.get("principal") or body.get("person"))
    facts = {name: _as_short_text(body.get(name)) for name in _FACTS}
    return Entry(
        seq=row["seq"],
        kind=row["kind"],
        title=_title(visit, row["kind"]),
        tone=_TONES.get(row["kind"], "quiet"),
        at=at,
        who=visit.engine.config.rules.name_of(who),
        via=_as_short_text(actor.get("via")),
        reason=_as_short_text(body.get("reason")),
        facts={name: value for name, value in facts.items() if value},
        run=_as_id(row["run_id"]),
        request=_as_id(body.get("request")),
        text=text[:_LONGEST_SHOWN],
        cut=len(text) > _LONGEST_SHOWN,
        hash=row["hash"],
    )


def _title(visit: Visit, kind: str) -> str:
    return visit.say(f"admin.kind.{kind}") if kind in _TONES else kind


def _as_mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _as_short_text(value: object) -> str:
    text = value if isinstance(value, str) else ""
    return text if len(text) <= _LONGEST_FACT else f"{text[:_LONGEST_FACT]}…"


def _as_id(value: object) -> str:
    return value if isinstance(value, str) and _ID.fullmatch(value) else ""


# The tone of each kind of entry that has a title, the phrase `admin.kind.KIND`. Any other is shown as it is spelled.
_TONES = {
    "account.deactivated": "warn",
    "account.reactivated": "quiet",
    "backup.restored": "warn",
    "caller.refused": "bad",
    "card.failed": "bad",
    "card.folded": "quiet",
    "flood.posted": "quiet",
    "flood.failed": "bad",
    "card.posted": "quiet",
    "card.renewed": "quiet",
    "card.retried": "busy",
    "case.closed": "good",
    "case.command": "busy",
    "case.given_back": "quiet",
    "case.opened": "warn",
    "case.taken": "quiet",
    "case.working": "quiet",
    "claim.refused": "warn",
    "config.reloaded": "busy",
    "config.rolled_back": "warn",
    "console.signed_in": "quiet",
    "console.signed_out": "quiet",
    "decision.refused": "bad",
    "decisions.downloaded": "quiet",
    "delegation.granted": "busy",
    "delegation.revoked": "busy",
    "event.abandoned": "bad",
    "evidence.downloaded": "quiet",
    "external_resume.turned_off": "warn",
    "external_resume.turned_on": "busy",
    "key.reinstated": "busy",
    "key.suspended": "bad",
    "keys.replaced": "warn",
    "operation.accepted": "quiet",
    "operation.cancelled": "quiet",
    "operation.failed": "bad",
    "operation.pending": "quiet",
    "operation.reconciling": "warn",
    "operation.recorded": "quiet",
    "operation.registered": "quiet",
    "operation.reported": "quiet",
    "operation.sending": "quiet",
    "operation.skipped": "quiet",
    "operation.succeeded": "good",
    "operation.unknown": "warn",
    "operation.withheld": "warn",
    "person.reinstated": "busy",
    "person.suspended": "bad",
    "policy.mode_set": "busy",
    "policy.override_ended": "busy",
    "request.altered": "bad",
    "request.amended": "busy",
    "request.approved": "good",
    "request.cancelled": "quiet",
    "request.escalated": "warn",
    "request.expired": "warn",
    "request.opened": "quiet",
    "request.rejected": "bad",
    "request.reminded": "quiet",
    "request.superseded": "quiet",
    "request.voted": "good",
    "run.admitted": "quiet",
    "run.cancel_requested": "warn",
    "run.finished": "quiet",
    "run.migrated": "busy",
    "run.pruned": "quiet",
    "run.restored": "warn",
    "run.started": "quiet",
    "step.withheld": "quiet",
    "writes.paused": "warn",
    "writes.resumed": "busy",
}
