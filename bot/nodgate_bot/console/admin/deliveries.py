"""Cards that could not be delivered, and why."""

from aiohttp import web

from nodgate_bot.console.routes import Page
from nodgate_bot.console.visit import Visit
from nodgate_engine.errors import NotFound

_PAGE = 25


async def cards(visit: Visit) -> web.Response:
    skip = (visit.page_number - 1) * _PAGE
    found = await visit.engine.admin.undelivered_cards(visit.principal, skip=skip, most=_PAGE + 1)
    rules = visit.engine.setup.rules
    return visit.page("admin/deliveries.html", cards=found[:_PAGE], more=len(found) > _PAGE, rules=rules)


async def try_again(visit: Visit) -> web.Response:
    if not (given := visit.form.get("id", "")).isprintable():
        raise NotFound("there is no such card")
    await visit.engine.admin.retry_delivery(visit.principal, given)
    return visit.redirect("/admin/deliveries", done="card-queued")


PAGES = [
    Page("GET", "/admin/deliveries", "gateway.manage", cards),
    Page("POST", "/admin/deliveries/retry", "gateway.manage", try_again),
]
