"""Cards that could not be delivered, and why."""

from aiohttp import web

from nodgate_bot.console.routing import Page
from nodgate_bot.console.visit import Visit
from nodgate_engine.approvals import undelivered
from nodgate_engine.errors import NotFound

_PAGE = 25


async def cards(visit: Visit) -> web.Response:
    skip = (visit.page_number - 1) * _PAGE
    found = await visit.engine.store.read(lambda tx: undelivered.newest(tx, skip=skip, most=_PAGE + 1))
    rules = visit.engine.setup.rules
    return visit.page("admin/deliveries.html", cards=found[:_PAGE], more=len(found) > _PAGE, rules=rules)


async def try_again(visit: Visit) -> web.Response:
    if not (given := visit.form.get("id", "")).isprintable():
        raise NotFound("there is no such card")
    await visit.engine.store.write(lambda tx: undelivered.try_again(tx, visit.me.actor, given))
    return visit.redirect("/admin/deliveries", done="card-queued")


PAGES = [
    Page("GET", "/admin/deliveries", "gateway.manage", cards),
    Page("POST", "/admin/deliveries/retry", "gateway.manage", try_again),
]
