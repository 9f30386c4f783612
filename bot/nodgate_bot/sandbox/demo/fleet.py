"""A made-up system that manages hosts. It carries out every request that it gets, repeats included."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web

from ..server import Server
from ..wire import Answer, Json

_MISSING = Answer({"error": "not_found"}, 404)


@dataclass(frozen=True)
class Action:
    id: str
    name: str
    host: str
    key: str | None


class Fleet(Server):
    """Faults go by the names host, lookup, isolate, restart and roll-back."""

    def __init__(self) -> None:
        super().__init__(time.time, rate_limits=False)
        self.roles: dict[str, str] = {}
        self.ledger: list[Action] = []

    def _routes(self) -> list[web.RouteDef]:
        return [
            self._route("GET", "/hosts/{host}", self._host, "host"),
            self._route("GET", "/actions/by-key/{sought}", self._look_up, "lookup"),
            self._route("POST", "/hosts/{host}/{action:isolate|restart|roll-back}", self._act),
        ]

    def _route(self, verb: str, path: str, rule: Callable[[Json], Answer], name: str = "") -> web.RouteDef:
        async def handle(request: web.Request) -> web.Response:
            asked: Json = {**request.match_info, "key": request.headers.get("Idempotency-Key")}
            return await self._serve(request, name or asked["action"], asked, lambda: rule(asked), _refusal)

        return web.route(verb, path, handle)

    def _host(self, asked: Json) -> Answer:
        return Answer({"role": self.roles[asked["host"]]}) if asked["host"] in self.roles else _MISSING

    def _look_up(self, asked: Json) -> Answer:
        return next((_receipt(action) for action in self.ledger if action.key == asked["sought"]), _MISSING)

    def _act(self, asked: Json) -> Answer:
        if asked["host"] not in self.roles:
            return _MISSING
        self.ledger.append(Action(self.new_id("action-"), asked["action"], asked["host"], asked["key"]))
        return _receipt(self.ledger[-1])


def _receipt(action: Action) -> Answer:
    return Answer({"id": action.id, "state": "done"})


def _refusal(code: str) -> Answer:
    return Answer({"error": code}, 422)
