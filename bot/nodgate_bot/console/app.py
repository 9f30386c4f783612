"""The console's table of routes."""

from aiohttp import web

from nodgate_bot.assembly import Assembly
from nodgate_bot.chat import wording
from nodgate_bot.console import admin, approving, assets, banners, forms, operating, phrases, signin
from nodgate_bot.console.routing import bind
from nodgate_bot.reloading import fence

PAGES = [*assets.PAGES, *signin.PAGES, *approving.PAGES, *operating.PAGES, *admin.PAGES]
PHRASES = {
    key: phrase
    for area in (wording, phrases, signin, forms, approving, operating, admin, banners)
    for key, phrase in area.PHRASES.items()
}


def routes(parts: Assembly) -> list[web.RouteDef]:
    return [route for page in PAGES for route in bind(page, parts, PHRASES, signin.visitor_of, fence.require_newest)]
