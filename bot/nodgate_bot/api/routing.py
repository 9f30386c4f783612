"""One table describes each route. Authentication, validation and `/openapi.json` all come from it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_origin

from aiohttp import web
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from nodgate_bot.api.errors import problem
from nodgate_bot.api.keys import Caller, Keys
from nodgate_engine.access import Action, Principal, authorize
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Invalid, NotFound
from nodgate_engine.values import parse_json

Args = TypeVar("Args")
Shaped = TypeVar("Shaped", bound="Shape")


class Shape(BaseModel):
    """A body or a query on the wire."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)


@dataclass(frozen=True)
class Call(Generic[Args]):
    engine: Engine
    caller: Caller
    id: str
    """The `{id}` in the path."""
    args: Args
    """The body of a POST, or else the query."""
    request: web.Request

    @property
    def principal(self) -> Principal:
        return Principal.of(self.engine.setup.rules, self.caller.actor)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    action: Action
    """A handler that finds its subject to be someone's asks `authorize` again, with that."""
    handler: Callable[[Call[Any]], Awaitable[Shape | None]]
    takes: type[Shape] | None = None
    gives: type[Shape] | None = None
    status: int = 200


def bind(route: Route, engine: Engine, keys: Keys) -> web.RouteDef:
    async def handle(request: web.Request) -> web.Response:
        caller = keys.caller(request)
        if caller is None:
            await engine.note_stranger("api", "missing or unknown key")
            message = "send a key from `api_keys` as `Authorization: Bearer KEY`"
            return problem(401, message, {"WWW-Authenticate": "Bearer"})
        await caller.require_active(engine)
        authorize(Principal.of(engine.setup.rules, caller.actor), route.action)
        subject = subject_of(request)
        args = await arguments(request, route.takes) if route.takes else None
        answer = await route.handler(Call(engine, caller, subject, args, request))
        if answer is None:
            return web.Response(status=route.status)
        return web.Response(status=route.status, text=answer.model_dump_json(), content_type="application/json")

    return web.route(route.method, route.path, handle)


def subject_of(request: web.Request) -> str:
    subject = request.match_info.get("id", "")
    if not subject.isprintable():
        raise NotFound("no id holds a control character")
    return subject


async def arguments(request: web.Request, shape: type[Shaped]) -> Shaped:
    try:
        given = (
            parse_json((await request.read()).decode("utf-8-sig"))
            if request.method == "POST"
            else _query(request, shape)
        )
    except ValueError as error:
        raise Invalid(f"the body is not usable JSON in UTF-8: {error}") from None
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        faults = (
            f"`{'.'.join(map(str, each['loc'])) or 'body'}`: {each['msg'].lower()}" for each in error.errors()[:5]
        )
        raise Invalid("; ".join(faults)) from None


def _query(request: web.Request, shape: type[Shape]) -> dict[str, Any]:
    lists = {field.alias for field in shape.model_fields.values() if get_origin(field.annotation) is list}
    return {
        name: [item for value in request.query.getall(name) for item in value.split(",")] if name in lists else value
        for name, value in request.query.items()
    }
