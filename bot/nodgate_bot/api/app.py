"""The aiohttp application: the keyed API, and the routes that need no key."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cache

from aiohttp import web

from nodgate_bot.api import approvers, cases, executions, openapi, workflows
from nodgate_bot.api.errors import MAX_BODY_BYTES, as_problems
from nodgate_bot.api.keys import Keys
from nodgate_bot.api.routing import bind
from nodgate_engine.engine import Engine

ROUTES = [*workflows.ROUTES, *executions.ROUTES, *approvers.ROUTES, *cases.ROUTES]

Readiness = Callable[[], Awaitable[tuple[bool, dict[str, str]]]]


def build(engine: Engine, keys: Keys, readiness: Readiness, callbacks: Sequence[web.RouteDef]) -> web.Application:
    description = cache(lambda: openapi.describe(ROUTES))

    async def healthz(request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def readyz(request: web.Request) -> web.Response:
        ready, parts = await readiness()
        return web.json_response({"status": "ready" if ready else "not ready", **parts}, status=200 if ready else 503)

    async def openapi_json(request: web.Request) -> web.Response:
        return web.json_response(description())

    async def jwks(request: web.Request) -> web.Response:
        return web.json_response(engine.setup.signer.jwks())

    app = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[as_problems])
    app.add_routes(callbacks)
    app.add_routes(bind(route, engine, keys) for route in ROUTES)
    open_routes = {
        "/healthz": healthz,
        "/readyz": readyz,
        "/openapi.json": openapi_json,
        "/.well-known/jwks.json": jwks,
    }
    app.add_routes(web.get(path, handler) for path, handler in open_routes.items())
    return app
