"""The demo's page: what it shows, and what a visitor can do on it. It is served on loopback, to that page alone."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, ValidationError

from nodgate_bot.api.routing import as_problems
from nodgate_bot.console.html import ICON
from nodgate_bot.console.visit import COOKIE
from nodgate_bot.sandbox import slack
from nodgate_bot.sandbox.demo.scenarios import (
    CHANNEL_ID,
    PEOPLE,
    SCENARIOS,
    TEAM_CHANNEL_ID,
    Person,
    Platforms,
    Scenario,
)
from nodgate_bot.sandbox.demo.screens import Screens
from nodgate_bot.sandbox.demo.stage import Stage, cookie_for
from nodgate_bot.sandbox.server import Json, Reply, image_type
from nodgate_bot.words import Words
from nodgate_engine.errors import Conflict, Forbidden, Invalid, Unavailable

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

T = TypeVar("T")


@asynccontextmanager
async def published(stages: Sequence[Stage], port: int | None, default_port: int = DEFAULT_PORT) -> AsyncIterator[str]:
    """Serve the page and yield its address. With no port given, take the default one or else any that is free.

    Each stage speaks one language, and the page picks among them.
    """
    app = web.Application(middlewares=[as_problems, _own_page_only])
    files = {path.name: path for path in (*_PAGE.iterdir(), ICON) if path.suffix in _MEDIA_TYPES}

    async def file(request: web.Request) -> web.FileResponse:
        path = _pick("file", files, request.match_info.get("name", "index.html"))
        return web.FileResponse(path, headers={"Content-Type": f"{_MEDIA_TYPES[path.suffix]}; charset=utf-8"})

    async def languages(_: web.Request) -> web.Response:
        return web.json_response(
            {each.say.language: Words(each.say.language, None)("language.name") for each in stages}
        )

    app.add_routes([web.get("/", file), web.get("/page/{name}", file), web.get("/languages", languages)])
    for stage in stages:
        app.add_routes(_Site(stage).routes())
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await _listen(runner, port, default_port)
        yield f"http://{_HOST}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()


class _Site:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._prefix = f"/{stage.say.language}"
        self._screens = Screens(stage.platforms.slack, f"{self._prefix}/files")

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(f"{self._prefix}/files/{{digest}}", self._chat_file),
            web.get(f"{self._prefix}/setup", self._setup),
            web.get(f"{self._prefix}/state", self._state),
            web.post(f"{self._prefix}/sign-in", self._sign_in),
            web.post(f"{self._prefix}/moves/{{name}}", self._move),
        ]

    async def _chat_file(self, request: web.Request) -> web.Response:
        content = _pick("file", self._screens.files, request.match_info["digest"])
        return web.Response(body=content, content_type=image_type(content) or "application/octet-stream")

    async def _setup(self, _: web.Request) -> web.Response:
        people = [{"name": person.name, "duty": person.duty} for person in PEOPLE.values()]
        scenarios = [await self._describe(scenario) for scenario in SCENARIOS.values()]
        return web.json_response({"people": people, "scenarios": scenarios, "texts": self._stage.say.texts})

    async def _describe(self, scenario: Scenario) -> Json:
        workflow = await self._stage.agent.workflow(scenario.workflow)
        return {
            "id": scenario.workflow,
            "name": workflow["name"],
            "inputs": workflow["inputs"] or {},
            "sample": self._stage.sample(scenario),
            "files": {name: path.name for name, path in scenario.files.items()},
            "switches": {name: switch.label for name, switch in scenario.switches.items()},
        }

    async def _state(self, request: web.Request) -> web.Response:
        stage = self._stage
        person = _pick("person", PEOPLE, request.query.get("person", ""))
        story = [{"id": index, **asdict(event)} for index, event in enumerate(await stage.story())]
        run = {"timeline": story, "ledger": stage.ledger(), "changes": await stage.changes_requested()}
        return web.json_response(self._screens_of(person) | run)

    def _screens_of(self, person: Person) -> Json:
        platforms = self._stage.platforms
        modal = platforms.slack.modal(person.slack)
        return {
            "channel": self._screens.slack(_slack_messages(platforms, person)),
            "team": self._screens.slack(platforms.slack.messages(TEAM_CHANNEL_ID)),
            "modal": modal and self._screens.slack_modal(modal),
            "phone": self._screens.wecom(platforms.wecom.inbox(person.wecom)),
            "group": self._screens.wecom_group(platforms.wecom.group()),
        }

    async def _sign_in(self, request: web.Request) -> web.Response:
        stage = self._stage
        person = _pick("person", PEOPLE, request.query.get("person", ""))
        console_url = stage.engine.config.rules.console_url
        response = web.json_response({"console": console_url})
        # A cookie belongs to a host whatever the port, so the console gets this one.
        cookie = await cookie_for(console_url, person.name, stage.password)
        response.set_cookie(COOKIE, cookie, path="/console", httponly=True, samesite="Lax")
        return response

    async def _move(self, request: web.Request) -> web.Response:
        kind = _pick("move", MOVES, request.match_info["name"])
        try:
            await kind.model_validate_json(await request.read()).play(self._stage)
        except ValidationError:
            raise Invalid("that is not a move that the page makes; reload the page") from None
        except (LookupError, ValueError) as error:  # how a simulator refuses what no real client could do
            raise Conflict(str(error)) from None
        return web.json_response({})


class Move(BaseModel):
    """Something that a visitor does. A tap reaches the gateway only as a simulator's signed or encrypted callback."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    person: str

    @property
    def actor(self) -> Person:
        return _pick("person", PEOPLE, self.person)

    @abstractmethod
    async def play(self, stage: Stage) -> None: ...


class Start(Move):
    scenario: str
    inputs: Json
    switches: tuple[str, ...] = ()

    async def play(self, stage: Stage) -> None:
        scenario = _pick("scenario", SCENARIOS, self.scenario)
        await stage.start(scenario, self.inputs, [_pick("switch", scenario.switches, each) for each in self.switches])


class Revise(Move):
    inputs: Json

    async def play(self, stage: Stage) -> None:
        if stage.latest_run is None:
            raise Conflict("there is no run to revise; ask for approval first")
        await stage.agent.revise(stage.latest_run, self.inputs)


class SlackTap(Move):
    message: str
    action: str

    async def play(self, stage: Stage) -> None:
        messages = {message.ts: message for message in _slack_messages(stage.platforms, self.actor)}
        card = _pick("message", messages, self.message)
        # The page may be a moment behind, as a real screen may, and the gateway has an answer for that.
        _confirm(await stage.platforms.slack.tap(self.actor.slack, card, self.action, stale=True))


class SlackSubmit(Move):
    values: dict[str, str | list[str]]

    async def play(self, stage: Stage) -> None:
        _confirm(await stage.platforms.slack.submit(self.actor.slack, self.values))


class SlackClose(Move):
    async def play(self, stage: Stage) -> None:
        stage.platforms.slack.close_modals(self.actor.slack)


class WeComTap(Move):
    message: str
    button: int
    option: str | None = None

    async def play(self, stage: Stage) -> None:
        wecom = stage.platforms.wecom
        userid = self.actor.wecom
        card = _pick("card", {each.msgid: each for each in wecom.cards(userid)}, self.message)
        _confirm(await wecom.tap(userid, card, self.button, selected=self.option, stale=True))


class WeComSay(Move):
    text: str

    async def play(self, stage: Stage) -> None:
        _confirm(await stage.platforms.wecom.say(self.actor.wecom, self.text))


MOVES: dict[str, type[Move]] = {
    "start": Start,
    "revise": Revise,
    "slack-tap": SlackTap,
    "slack-submit": SlackSubmit,
    "slack-close": SlackClose,
    "wecom-tap": WeComTap,
    "wecom-say": WeComSay,
}


async def _listen(runner: web.AppRunner, port: int | None, default_port: int) -> None:
    try:
        await web.TCPSite(runner, _HOST, default_port if port is None else port).start()
    except OSError as error:
        if port is not None:
            raise Conflict(f"cannot listen on port {port}: {error.strerror}; change `--port` or leave it out") from None
        await _listen(runner, 0, default_port)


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


def _pick(kind: str, choices: Mapping[str, T], name: str) -> T:
    if name not in choices:
        raise Invalid(f"there is no such {kind}; reload the page")
    return choices[name]


def _confirm(reply: Reply) -> None:
    if not reply.ok:
        raise Unavailable("the gateway did not acknowledge the tap in time; try again")


def _slack_messages(platforms: Platforms, person: Person) -> list[slack.Message]:
    """The channel, with the private answers that only this person sees among its messages."""
    return [*platforms.slack.messages(CHANNEL_ID), *platforms.slack.private(person.slack)]
