"""Names a call by the route that it matched, never by anything that the caller wrote."""

from functools import lru_cache

from aiohttp import web

OTHER = "other"


def route_of(request: web.Request) -> str:
    route = request.match_info.route
    return _name(route.method, route.resource.canonical) if route.resource else OTHER


@lru_cache(maxsize=1024)
def _name(method: str, pattern: str) -> str:
    pattern = pattern.removeprefix("/{_prefix}")
    # The name of WeCom's verification file comes from the configuration.
    return OTHER if pattern.startswith("/WW_verify") else f"{method} {pattern}"
