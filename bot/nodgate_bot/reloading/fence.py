"""Turns callers away from a replica that is behind, which would know them by old keys and old roles."""

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from nodgate_bot.assembly import Assembly
from nodgate_bot.monitoring.routes import route_of
from nodgate_bot.reloading import replica
from nodgate_engine.errors import Behind

_WHO_IS_WHO = frozenset(("people", "api_keys", "console"))
# Their transactions do not pass through the engine's guard.
_UNGUARDED = ("/api/delegations", "/api/cases")


async def require_newest(parts: Assembly, request: web.Request, *, afresh: bool = True) -> None:
    """Reading goes on, unless the newer rules may have taken the reader's access away.

    Without `afresh`, what is known is up to a second old. That will do where the transaction checks again.
    """
    if afresh or parts.behind:
        await replica.check(parts)
    if parts.behind and (request.method not in ("GET", "HEAD") or _WHO_IS_WHO.intersection(parts.behind)):
        raise Behind


def for_api(parts: Assembly) -> Middleware:
    @web.middleware
    async def fenced(request: web.Request, handler: Handler) -> web.StreamResponse:
        path = route_of(request).partition(" ")[2]
        if path.startswith("/api/"):
            await require_newest(parts, request, afresh=path.startswith(_UNGUARDED))
        return await handler(request)

    return fenced
