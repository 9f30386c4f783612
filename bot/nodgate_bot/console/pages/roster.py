"""The pages for keys and people, and the forms that suspend them."""

from typing import Any

from aiohttp import web

from nodgate_bot.config.key_advice import expires_soon
from nodgate_bot.console.visit import Visit
from nodgate_bot.suspension_text import effect_lines
from nodgate_engine.records import RosterFilter, SubjectKind

_PER_PAGE = 50
_LISTS = {"key": "/admin/keys", "person": "/admin/people"}
_STATUSES = {"key": ("active", "suspended", "expired", "deactivated"), "person": ("active", "suspended", "deactivated")}


async def show_list(kind: SubjectKind, visit: Visit) -> web.Response:
    query = visit.request.query
    status = query.get("status", "")
    wanted = RosterFilter(visit.short_text(query.get("q", "")), status if status in _STATUSES[kind] else "")
    skip = (visit.page_number - 1) * _PER_PAGE
    found = await visit.engine.rosters.page(visit.principal, kind, wanted, skip=skip, most=_PER_PAGE)
    return _page(
        visit,
        "roster/list.html",
        kind,
        wanted=wanted,
        statuses=_STATUSES[kind],
        entries=found.entries,
        total=found.total,
        more=found.total > skip + _PER_PAGE,
    )


async def show_one(kind: SubjectKind, visit: Visit) -> web.Response:
    """All about one, with the form that confirms a suspension or lifts it."""
    name = visit.request.query.get("name", "")
    if not name:
        return visit.redirect(_LISTS[kind])
    entry, effects = await visit.engine.rosters.one(visit.principal, kind, name)
    own = entry.suspension if entry.suspension and entry.suspension.kind == kind else None
    is_gateway_admin = visit.may("gateway.manage")
    return _page(
        visit,
        "roster/entry.html",
        kind,
        entry=entry,
        own=own,
        will=effect_lines(effects, visit.say, "will") if effects else [],
        # The counts of a person's suspension span every team.
        did=effect_lines(own.effects, visit.say, "did") if own and (kind == "key" or is_gateway_admin) else [],
        may_change=effects is not None,
        may_lift=is_gateway_admin or bool(own and own.by_team_admin),
        is_self=kind == "person" and name == visit.me.person.key,
    )


async def suspend(kind: SubjectKind, visit: Visit) -> web.Response:
    name = visit.form.get("name", "")
    outcome = await visit.engine.suspensions.suspend(visit.principal, kind, name, _reason(visit))
    return _to_entry(visit, kind, outcome.suspension.name, "suspended" if outcome.is_new else "already-suspended")


async def lift(kind: SubjectKind, visit: Visit) -> web.Response:
    name = visit.form.get("name", "")
    was_suspended = await visit.engine.suspensions.lift(visit.principal, kind, name, _reason(visit))
    done = "suspension-lifted" if was_suspended else "not-suspended"
    rules = visit.engine.config.rules
    if name not in (rules.key_rights if kind == "key" else rules.people):  # only its suspension gave it a page
        return visit.redirect(_LISTS[kind], done=done)
    return _to_entry(visit, kind, name, done)


def _page(visit: Visit, template: str, kind: SubjectKind, /, **values: Any) -> web.Response:
    return visit.page(
        template,
        kind=kind,
        home=_LISTS[kind],
        rules=visit.engine.config.rules,
        expires_soon=lambda key: expires_soon(key, visit.now),
        **values,
    )


def _to_entry(visit: Visit, kind: SubjectKind, name: str, done: str) -> web.Response:
    return visit.redirect(f"{_LISTS[kind]}/{kind}", name=name, done=done)


def _reason(visit: Visit) -> str:
    return visit.short_text(visit.form.get("reason", ""))
