"""The console's table of routes."""

from aiohttp import web

from nodgate_bot import replica
from nodgate_bot.assembly import Assembly
from nodgate_bot.console import admin, approving, assets, auth, operating
from nodgate_bot.console.auth import login
from nodgate_bot.console.routes import bind

PAGES = [*assets.PAGES, *auth.PAGES, *approving.PAGES, *operating.PAGES, *admin.PAGES]


def routes(parts: Assembly) -> list[web.RouteDef]:
    return [route for page in PAGES for route in bind(page, parts, login.find_visitor, replica.require_newest)]
