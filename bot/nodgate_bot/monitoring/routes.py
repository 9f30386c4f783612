"""The route of `/metrics`, and a name for each call that comes from its route and never from the caller."""

from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv6Address, ip_address

from aiohttp import HttpVersion11, web
from aiohttp.typedefs import Handler

from nodgate_bot.api.keys import Keys
from nodgate_bot.api.routing import refuse_stranger
from nodgate_engine.engine import Engine

OTHER = "other"
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip")


def route_of(request: web.Request) -> str:
    route = request.match_info.route
    return _name(route.method, route.resource.canonical) if route.resource else OTHER


@lru_cache(maxsize=1024)
def _name(method: str, pattern: str) -> str:
    pattern = pattern.removeprefix("/{_prefix}")
    # The name of WeCom's verification file comes from the configuration.
    return OTHER if pattern.startswith("/WW_verify") else f"{method} {pattern}"


def for_scrapers(scrape: Handler, engine: Engine, keys: Keys) -> Handler:
    async def guarded(request: web.Request) -> web.StreamResponse:
        if not _is_local_and_direct(request):
            if (caller := keys.caller(request)) is None:
                return await refuse_stranger(engine)
            await caller.require_active(engine)
        return await scrape(request)

    return guarded


def _is_local_and_direct(request: web.Request) -> bool:
    """A proxy on this machine calls from loopback too. One that adds no header may keep `Host`, or speak HTTP/1.0."""
    if request.version < HttpVersion11 or any(name.lower().startswith(_PROXY_HEADERS) for name in request.headers):
        return False
    with suppress(ValueError):
        return _is_loopback(request.remote) and (request.url.host == "localhost" or _is_loopback(request.url.host))
    return False


def _is_loopback(host: str | None) -> bool:
    address = ip_address(host or "")
    return ((isinstance(address, IPv6Address) and address.ipv4_mapped) or address).is_loopback
