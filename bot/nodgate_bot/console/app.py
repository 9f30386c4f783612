"""The console's table of routes."""

from aiohttp import web

from nodgate_bot import replica, words
from nodgate_bot.assembly import Assembly
from nodgate_bot.console import admin, approving, assets, auth, banners, forms, operating, phrases
from nodgate_bot.console.auth import login
from nodgate_bot.console.routes import bind

PAGES = [*assets.PAGES, *auth.PAGES, *approving.PAGES, *operating.PAGES, *admin.PAGES]
PHRASES = {
    key: phrase
    for area in (words, phrases, auth, forms, approving, operating, admin, banners)
    for key, phrase in area.PHRASES.items()
}


def routes(parts: Assembly) -> list[web.RouteDef]:
    return [route for page in PAGES for route in bind(page, parts, PHRASES, login.find_visitor, replica.require_newest)]
