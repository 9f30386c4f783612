"""Serves the demo's page on loopback, to that page alone."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from nodgate_bot.api.errors import as_problems
from nodgate_bot.console.templating import ICON
from nodgate_bot.console.visit import COOKIE
from nodgate_engine.errors import Conflict, Forbidden, Invalid

from ..wire import Json
from .company import CHANNEL_NAME, PEOPLE
from .moves import MOVES, pick
from .scenarios import SCENARIOS, Scenario
from .screens import screens
from .signing_in import cookie_for
from .stage import Stage

DEFAULT_PORT = 8765
_HOST = "127.0.0.1"
_PAGE = Path(__file__).with_name("page")
# Named here because some systems' own tables call a script plain text, which browsers refuse to run.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@asynccontextmanager
async def published(stage: Stage, port: int | None) -> AsyncIterator[str]:
    """Yields the page's address. With no port given, the default one or else any that is free."""
    app = web.Application(middlewares=[as_problems, _own_page_only])
    app.add_routes(_Site(stage).routes())
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await _listen(runner, port)
        yield f"http://{_HOST}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, port: int | None) -> None:
    try:
        await web.TCPSite(runner, _HOST, DEFAULT_PORT if port is None else port).start()
    except OSError as error:
        if port is not None:
            raise Conflict(f"cannot listen on port {port}: {error.strerror}; change `--port` or leave it out") from None
        await _listen(runner, 0)


@web.middleware
async def _own_page_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """There is no sign-in, so other sites are kept out, even one whose name resolves to loopback."""
    host = request.headers.get("Host", "")
    if host.partition(":")[0] not in (_HOST, "localhost"):
        raise Forbidden(f"open the demo at {_HOST} or localhost")
    if request.method == "POST" and request.headers.get("Origin") != f"http://{host}":
        raise Forbidden("only the demo's own page may post here")
    response = await handler(request)
    response.headers.update(_HEADERS)
    return response


class _Site:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._files = {path.name: path for path in (*_PAGE.iterdir(), ICON) if path.suffix in _MEDIA_TYPES}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._file),
            web.get("/page/{name}", self._file),
            web.get("/setup", self._setup),
            web.get("/state", self._state),
            web.post("/sign-in", self._sign_in),
            web.post("/moves/{name}", self._move),
        ]

    async def _file(self, request: web.Request) -> web.FileResponse:
        path = pick("file", self._files, request.match_info.get("name", "index.html"))
        return web.FileResponse(path, headers={"Content-Type": f"{_MEDIA_TYPES[path.suffix]}; charset=utf-8"})

    async def _setup(self, _: web.Request) -> web.Response:
        people = [{"name": person.name, "duty": person.duty} for person in PEOPLE.values()]
        scenarios = [await self._describe(scenario) for scenario in SCENARIOS.values()]
        return web.json_response({"channel": CHANNEL_NAME, "people": people, "scenarios": scenarios})

    async def _describe(self, scenario: Scenario) -> Json:
        workflow = await self._stage.agent.workflow(scenario.workflow)
        return {
            "id": scenario.workflow,
            "name": workflow["name"],
            "inputs": workflow["inputs"] or {},
            "sample": scenario.sample,
            "switches": {name: switch.label for name, switch in scenario.switches.items()},
        }

    async def _state(self, request: web.Request) -> web.Response:
        stage, person = self._stage, pick("person", PEOPLE, request.query.get("person", ""))
        story = [{"id": index, **asdict(event)} for index, event in enumerate(await stage.story())]
        return web.json_response({**screens(stage.platforms, person), "timeline": story, "ledger": stage.ledger()})

    async def _sign_in(self, request: web.Request) -> web.Response:
        stage, person = self._stage, pick("person", PEOPLE, request.query.get("person", ""))
        console_url = stage.engine.setup.rules.console_url
        response = web.json_response({"console": console_url})
        # A cookie belongs to a host whatever the port, so the console gets this one.
        cookie = await cookie_for(console_url, person.name, stage.password)
        response.set_cookie(COOKIE, cookie, path="/console", httponly=True, samesite="Lax")
        return response

    async def _move(self, request: web.Request) -> web.Response:
        kind = pick("move", MOVES, request.match_info["name"])
        try:
            await kind.model_validate_json(await request.read()).play(self._stage)
        except ValidationError:
            raise Invalid("that is not a move that the page makes; reload the page") from None
        except (LookupError, ValueError) as error:  # how a simulator refuses what no real client could do
            raise Conflict(str(error)) from None
        return web.json_response({})
