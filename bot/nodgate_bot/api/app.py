"""The HTTP application: the keyed API, the routes that need no key, and `/openapi.json`."""

import re
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from aiohttp import web
from pydantic.json_schema import JsonSchemaMode, models_json_schema
from yarl import URL

from nodgate_bot.api import cases, direct, files, requests, runs
from nodgate_bot.api.callers import Keys
from nodgate_bot.api.routing import MAX_BODY_BYTES, Route, Shape, as_problems, bind
from nodgate_bot.monitoring.metrics import for_scrapers
from nodgate_bot.monitoring.monitor import Monitor
from nodgate_engine.access import scopes_for
from nodgate_engine.engine import Engine
from nodgate_engine.files import ANY_BYTES, IMAGE_TYPES

ROUTES = [*runs.ROUTES, *direct.ROUTES, *files.ROUTES, *requests.ROUTES, *cases.ROUTES]

Readiness = Callable[[], Awaitable[tuple[bool, dict[str, Any]]]]

_SCHEMAS = "#/components/schemas/{model}"
_SIGNATURE = {"type": "apiKey", "in": "header", "name": "Signature", "description": "An RFC 9421 signature."}
_BYTES = {"schema": {"type": "string", "format": "binary"}}
_UPLOAD = {"content": {ANY_BYTES: _BYTES}}
_DOWNLOAD = {"content": dict.fromkeys((ANY_BYTES, *IMAGE_TYPES), _BYTES)}


def build(
    engine: Engine, keys: Keys, readiness: Readiness, monitor: Monitor, others: Sequence[web.RouteDef]
) -> web.Application:
    """Make the application. The routes in `others` authenticate their own callers: the console, and the platforms."""
    description = cache(lambda: describe(ROUTES))

    async def healthz(request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def readyz(request: web.Request) -> web.Response:
        ready, parts = await readiness()
        return web.json_response({"status": "ready" if ready else "not ready", **parts}, status=200 if ready else 503)

    async def openapi_json(request: web.Request) -> web.Response:
        return web.json_response(description() | {"servers": [{"url": engine.config.public_url}]})

    async def jwks(request: web.Request) -> web.Response:
        return web.json_response(engine.config.signer.jwks())

    open_routes = {
        "/healthz": healthz,
        "/readyz": readyz,
        "/metrics": for_scrapers(monitor.metrics.scrape, engine, keys),
        "/openapi.json": openapi_json,
        "/.well-known/jwks.json": jwks,
    }
    routes = [
        *others,
        *(bind(route, engine, keys) for route in ROUTES),
        requests.bind_signed_answer(engine, keys),
        *(web.get(path, handler) for path, handler in open_routes.items()),
    ]
    app = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[*monitor.middlewares, as_problems])
    app.add_routes(routes)
    prefix = URL(engine.config.public_url).path.strip("/")
    if prefix:  # a reverse proxy may strip it, or keep it
        # As a pattern, since aiohttp cannot match Chinese or a space in the fixed part of a path that has a variable.
        mount = "/{_prefix:" + "".join(f"\\U{ord(character):08x}" for character in prefix) + "}"
        app.add_routes(
            web.route(each.method, mount + each.path, each.handler, **each.kwargs | {"name": None}) for each in routes
        )
    return app


class Problem(Shape):
    status_code: int
    error: str
    message: str


def describe(routes: Sequence[Route]) -> dict[str, Any]:
    """The OpenAPI description of these routes, and of the signed answer."""
    shapes: list[tuple[type[Shape], JsonSchemaMode]] = [(Problem, "serialization")]
    shapes += [(route.takes, "validation") for route in routes if route.takes]
    shapes += [(route.gives, "serialization") for route in routes if route.gives]
    shapes += [(requests.SignedAnswer, "validation"), (requests.AnswerTaken, "serialization")]
    references, collected = models_json_schema(shapes, ref_template=_SCHEMAS)
    for shape, mode in shapes:
        if mode == "validation":
            collected["$defs"][references[shape, mode]["$ref"].rpartition("/")[2]]["additionalProperties"] = False

    def content(shape: type[Shape] | None, mode: JsonSchemaMode) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": references[shape, mode]}}} if shape else {}

    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        answer = _DOWNLOAD if route.gives_file else content(route.gives, "serialization")
        operation: dict[str, Any] = {
            "operationId": route.name,
            "summary": route.handler.__doc__,
            "description": f"Needs the scope {' or '.join(scopes_for(route.action))}.",
            "parameters": _parameters(route),
            "responses": {
                str(route.status): {"description": "Done.", **answer},
                "default": {"description": "Refused.", **content(Problem, "serialization")},
            },
        }
        if route.takes_file:
            operation["requestBody"] = {"required": True, **_UPLOAD}
        elif route.method == "POST" and route.takes:
            operation["requestBody"] = {"required": True, **content(route.takes, "validation")}
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    paths[requests.SIGNED_ANSWER_PATH] = {
        "post": {
            "operationId": "answers.answer",
            "summary": "Answer a request as a registered system, on behalf of someone who decided there.",
            "description": "The signature covers @method, @target-uri and content-digest, with created and nonce.",
            "security": [{"signature": []}],
            "parameters": _in_path(requests.SIGNED_ANSWER_PATH),
            "requestBody": {"required": True, **content(requests.SignedAnswer, "validation")},
            "responses": {
                "200": {"description": "Done.", **content(requests.AnswerTaken, "serialization")},
                "default": {"description": "Refused.", **content(Problem, "serialization")},
            },
        }
    }
    schemes = {"key": {"type": "http", "scheme": "bearer"}, "signature": _SIGNATURE}
    return {
        "openapi": "3.1.0",
        "info": {"title": "nodgate", "version": version("nodgate")},
        "paths": paths,
        "components": {"schemas": collected["$defs"], "securitySchemes": schemes},
        "security": [{"key": []}],
    }


def _parameters(route: Route) -> list[dict[str, Any]]:
    has_query = route.takes_file or route.method != "POST"
    query = route.takes.model_json_schema() if route.takes and has_query else {}
    in_query = [
        {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
        for name, schema in query.get("properties", {}).items()
    ]
    return [*_in_path(route.path), *in_query]


def _in_path(path: str) -> list[dict[str, Any]]:
    names = re.findall(r"\{(\w+)\}", path)
    return [{"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in names]
