"""The console's table of routes."""

from aiohttp import web

from nodgate_bot.assembly import Assembly
from nodgate_bot.chat import wording
from nodgate_bot.console import admin, approving, assets, forms, operating, phrases, signin
from nodgate_bot.console.routing import bind

PAGES = [*assets.PAGES, *signin.PAGES, *approving.PAGES, *operating.PAGES, *admin.PAGES]
PHRASES = {
    key: phrase
    for area in (wording, phrases, signin, forms, approving, operating, admin)
    for key, phrase in area.PHRASES.items()
}


def routes(parts: Assembly) -> list[web.RouteDef]:
    return [route for page in PAGES for route in bind(page, parts, PHRASES, signin.visitor_of)]
