"""The demo's page: what it shows, and what a visitor can do on it. It is served on loopback, to that page alone."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from nodgate_bot.api.routing import as_problems, problem, status_of, takes_file
from nodgate_bot.console.html import ICON
from nodgate_bot.console.visit import COOKIE
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.sandbox.demo.forms import InputsForm
from nodgate_bot.sandbox.demo.stage import Stage
from nodgate_bot.sandbox.demo.translation import Translation
from nodgate_bot.sandbox.server import ChatFiles, Json, image_type
from nodgate_bot.sandbox.window import Posted, Viewer, pick
from nodgate_bot.words import Words
from nodgate_engine.errors import Conflict, Forbidden, Invalid, NodgateError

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
async def published(stages: Sequence[Stage], port: int | None, default_port: int = DEFAULT_PORT) -> AsyncIterator[str]:
    """Serve the page and yield its address. With no port given, take the default one or else any that is free.

    The page picks a language, and with it a stage.
    """
    app = web.Application(middlewares=[as_problems, _own_page_only])
    by_language = {language: stage for stage in stages for language in stage.languages}
    files = {path.name: path for path in (*_PAGE.iterdir(), ICON) if path.suffix in _MEDIA_TYPES}

    async def file(request: web.Request) -> web.FileResponse:
        path = pick("file", files, request.match_info.get("name", "index.html"))
        return web.FileResponse(path, headers={"Content-Type": f"{_MEDIA_TYPES[path.suffix]}; charset=utf-8"})

    async def languages(_: web.Request) -> web.Response:
        return web.json_response({each: Words(each, None)("language.name") for each in by_language})

    app.add_routes([web.get("/", file), web.get("/page/{name}", file), web.get("/languages", languages)])
    for language, stage in by_language.items():
        app.add_routes(_Site(stage, language).routes())
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await _listen(runner, port, default_port)
        yield f"http://{_HOST}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()


class _Filled(Posted):
    """A workflow's form, as it was sent."""

    workflow: str
    fields: list[tuple[str, str]] = []
    uploads: dict[str, list[str]] = {}
    """The ids of the files, by input."""
    options: Json = {}


class _Site:
    """A stage, in one language."""

    def __init__(self, stage: Stage, language: str) -> None:
        self._stage = stage
        self._say = Translation(language)
        self._words = Words(language, None)
        self._prefix = f"/{language}"
        self._files = ChatFiles(f"{self._prefix}/files")
        self._viewers = stage.viewers(self._say)

    def routes(self) -> list[web.RouteDef]:
        prefix = self._prefix
        return [
            web.get(f"{prefix}/files/{{digest}}", self._chat_file),
            web.get(f"{prefix}/setup", self._setup),
            web.get(f"{prefix}/workflow", self._explained(self._workflow)),
            web.get(f"{prefix}/state", self._state),
            web.post(f"{prefix}/sign-in", self._explained(self._sign_in)),
            web.post(f"{prefix}/uploads", takes_file(self._explained(self._upload))),
            web.post(f"{prefix}/moves/{{name:start|revise}}", self._explained(self._send_form)),
            web.post(f"{prefix}/moves/{{name}}", self._explained(self._gesture)),
            web.post(f"{prefix}/settings/{{name}}", self._explained(self._adjust)),
        ]

    def _explained(self, handler: Handler) -> Handler:
        """Its refusals are in the page's language."""

        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                return await handler(request)
            except ValidationError:
                refusal: NodgateError = Invalid("that is not a move that the page makes; reload the page")
            except NodgateError as error:
                refusal = error
            return problem(status_of(refusal), self._say(self._words.translate(refusal)))

        return handle

    async def _chat_file(self, request: web.Request) -> web.Response:
        content = pick("file", self._files.by_digest, request.match_info["digest"])
        return web.Response(body=content, content_type=image_type(content) or "application/octet-stream")

    async def _setup(self, _: web.Request) -> web.Response:
        stage = self._stage
        workflows = [stage.engine.config.workflows[each] for each in stage.workflows()]
        listed = [
            {"id": each.id, "name": each.definition.name if each.definition else each.id, "faulty": not each.definition}
            for each in workflows
        ]
        people = [asdict(each) for each in self._viewers.values()]
        console = stage.engine.config.rules.console_url
        common = {"people": people, "workflows": listed, "console": console, "texts": self._say.texts}
        chats = {"platforms": list(stage.windows), "panes": self._panes()}
        return web.json_response(stage.setup() | common | chats)

    def _panes(self) -> list[Json]:
        """From left to right: a phone comes last, and what the page's readers are likeliest to use comes first."""
        language = self._say.language
        windows = sorted(self._stage.panes(), key=lambda each: (each.is_phone, each.home_language != language))
        return [
            {
                "platform": each.platform,
                "label": self._words.translate(PLATFORMS[each.platform].label),
                "isPhone": each.is_phone,
                "own": self._say(each.own_chat),
                "empty": self._say(each.when_empty),
            }
            for each in windows
        ]

    async def _workflow(self, request: web.Request) -> web.Response:
        workflow = pick("workflow", self._stage.engine.config.workflows, request.query.get("id", ""))
        faults = [{"text": each.brief, "warning": each.warning} for each in workflow.faults]
        if workflow.definition is None:
            return web.json_response({"faults": faults})
        form = self._form(workflow.id)
        own = {"faults": faults, "description": workflow.definition.description, "form": form.html, "files": form.files}
        return web.json_response(self._stage.describe(workflow.id) | own)

    async def _state(self, request: web.Request) -> web.Response:
        stage = self._stage
        viewer = self._viewer(request.query.get("person"))
        story = [{"id": index, **asdict(event)} for index, event in enumerate(await stage.story(self._say))]
        windows = stage.windows.items()
        return web.json_response(
            {
                "timeline": story,
                "changes": await stage.changes_requested(),
                "inbox": await stage.inbox(viewer),
                "unlinked": await stage.is_unlinked(viewer),
                "ledger": stage.ledger(),
                "screens": {name: each.seen_by(viewer.accounts.get(name), self._files) for name, each in windows},
                "groups": [group for _, each in windows for group in each.groups(self._files)],
            }
        )

    async def _sign_in(self, request: web.Request) -> web.Response:
        viewer = self._viewer(request.query.get("person"))
        response = web.json_response({})
        # A cookie belongs to a host whatever the port, so the console gets this one.
        if viewer.is_listed:
            cookie = await self._stage.console_cookie(viewer)
            response.set_cookie(COOKIE, cookie, path="/console", httponly=True, samesite="Lax")
        else:  # or a card's link would open as whoever was picked before
            response.del_cookie(COOKIE, path="/console")
        return response

    async def _upload(self, request: web.Request) -> web.Response:
        query = request.query
        caller = self._stage.caller(query.get("workflow", ""), query.get("caller"))
        content = request.content.iter_any()
        file_id = await self._stage.upload(caller, query.get("name", ""), content, request.content_length)
        return web.json_response({"id": file_id})

    async def _send_form(self, request: web.Request) -> web.Response:
        """Start or revise a run, or else answer with the form to draw in place of this one."""
        filled = _Filled.model_validate_json(await request.read())
        form = self._form(filled.workflow)
        inputs = form.read(filled.fields, filled.uploads)
        if inputs is None:
            return web.json_response({"form": form.html})
        if request.match_info["name"] == "revise":
            await self._stage.revise(filled.workflow, inputs)
        else:
            await self._stage.start_as_set(filled.workflow, inputs, filled.options)
        return web.json_response({})

    async def _gesture(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        window = pick("move", {move: each for each in self._stage.windows.values() for move in each.gestures}, name)
        gesture = window.gestures[name].model_validate_json(await request.read())
        try:
            answer = await gesture.play(window, window.account_of(self._viewer(gesture.person)))
        except (LookupError, ValueError) as error:  # how a simulator refuses what no real client could do
            raise Conflict(str(error)) from None
        return web.json_response(answer or {})

    async def _adjust(self, request: web.Request) -> web.Response:
        await self._stage.adjust(request.match_info["name"], await request.read())
        return web.json_response({})

    def _form(self, workflow: str) -> InputsForm:
        stage = self._stage
        definition = pick("workflow", stage.engine.config.workflows, workflow).definition
        if definition is None:
            raise Conflict("this workflow has faults; mend them, and run the demo again")
        return InputsForm(definition, self._words, stage.sample(workflow), stage.attached(workflow))

    def _viewer(self, name: str | None) -> Viewer:
        return pick("person", self._viewers, name or "")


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
