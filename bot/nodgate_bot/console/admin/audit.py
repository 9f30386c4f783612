"""Searching the audit log, and checking its chain."""

import re

from aiohttp import web

from nodgate_bot.console.admin.common import short
from nodgate_bot.console.admin.entries import readable, title_of
from nodgate_bot.console.admin.kinds import KINDS
from nodgate_bot.console.routes import Page
from nodgate_bot.console.visit import Visit
from nodgate_engine.audit.log import SearchQuery

_PAGE = 30


async def entries(visit: Visit) -> web.Response:
    query, people = visit.request.query, visit.engine.setup.rules.people
    given = {name: short(visit, query.get(name, "")) for name in ("kind", "run", "person", "text")}
    before = int(query["before"]) if re.fullmatch(r"[1-9][0-9]{0,17}", query.get("before", "")) else None
    named = next((each for each in people.values() if each.name.casefold() == given["person"].casefold()), None)
    person = (named or visit.engine.setup.rules.identify(given["person"])) if given["person"] else None
    wanted = SearchQuery(given["kind"], given["run"], person, given["text"])
    found = await visit.engine.audit.search(visit.principal, wanted, most=_PAGE, before=before)
    kinds = await visit.engine.audit.recent_kinds(visit.principal)
    return visit.page(
        "admin/audit.html",
        given=given,
        kinds={kind: title_of(visit, kind) for kind in sorted({*kinds, *KINDS, given["kind"]} - {""})},
        people=people.values(),
        entries=[readable(visit, row) for row in found.entries],
        before=before,
        older_than=found.older_than,
        stopped_early=found.older_than is not None and len(found.entries) < _PAGE,
    )


async def verify(visit: Visit) -> web.Response:
    finding = await visit.engine.audit.verify(visit.principal)
    return visit.page("admin/verified.html", finding=finding)


PAGES = [Page("GET", "/admin/audit", "audit.read", entries), Page("GET", "/admin/audit/verify", "audit.read", verify)]
