"""What the page acts on: a real gateway between simulators, and the run that the visitor follows.

`example_stage.py` sets one up with a made-up company, and `own_stage.py` with the user's configuration.
"""

import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, Mapping, Sequence

import aiohttp

from nodgate_bot.api import cases, shapes
from nodgate_bot.cli.offline import local_admin
from nodgate_bot.console.protection import csrf_token
from nodgate_bot.console.visit import COOKIE
from nodgate_bot.sandbox.demo.timeline import Event, Timeline
from nodgate_bot.sandbox.demo.translation import Translation
from nodgate_bot.sandbox.server import Json
from nodgate_bot.sandbox.window import Viewer, Window
from nodgate_engine.access import Principal
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Conflict, Invalid, Unavailable
from nodgate_engine.people import Actor
from nodgate_engine.records import RunDetail

_MOST_LISTED = 20


class Stage(ABC):
    def __init__(self, engine: Engine, password: str, windows: Sequence[Window], languages: Sequence[str]) -> None:
        self.engine = engine
        self.windows = {window.platform: window for window in windows}
        self.languages = languages
        """Those in which the page offers it."""
        self.latest_run: str | None = None
        """The last one that the page started."""
        self._password = password
        self._started: tuple[str, Principal] | None = None

    @abstractmethod
    def viewers(self, say: Translation) -> dict[str, Viewer]:
        """By id."""

    @abstractmethod
    def describe(self, workflow: str) -> Json:
        """What the page needs of a workflow, besides its definition."""

    @abstractmethod
    def setup(self) -> Json:
        """What else the page needs at the start."""

    @abstractmethod
    def caller(self, workflow: str, name: str | None) -> Principal: ...

    @abstractmethod
    async def start_as_set(self, workflow: str, inputs: Json, options: Json) -> str:
        """Start a run, with what the visitor has chosen beside its inputs."""

    @abstractmethod
    def ledger(self) -> Json | None:
        """What the other systems have recorded since the latest run began."""

    def workflows(self) -> list[str]:
        return list(self.engine.config.workflows)

    def panes(self) -> list[Window]:
        """The windows in which people get cards. Any other has only webhooks."""
        return list(self.windows.values())

    def sample(self, workflow: str) -> Json:
        """What its form starts with, over the defaults."""
        return {}

    def attached(self, workflow: str) -> Mapping[str, str]:
        """The name of the file in each input that the visitor need not fill."""
        return {}

    async def adjust(self, what: str, posted: bytes) -> None:
        """Change the surroundings of the runs, such as the time."""
        raise Invalid("this demo has no such setting; reload the page")

    async def is_unlinked(self, viewer: Viewer) -> bool:
        """Whether their approval would be refused, as they cannot be told apart from someone else."""
        return False

    async def upload(self, caller: Principal, name: str, content: AsyncIterable[bytes], size: int | None) -> str:
        return (await self.engine.files.upload(caller, name, content, size)).id

    async def begin(self, caller: Principal, workflow: str, inputs: Json, on_behalf_of: Sequence[str] = ()) -> str:
        self.latest_run = await self.engine.runs.start(caller, workflow, inputs, on_behalf_of=on_behalf_of)
        self._started = workflow, caller
        return self.latest_run

    async def revise(self, workflow: str, inputs: Json) -> None:
        if self.latest_run is None or self._started is None or self._started[0] != workflow:
            raise Conflict("this workflow has no run to revise; ask for approval first")
        await self.engine.runs.amend(self._started[1], self.latest_run, inputs)

    async def execution(self, run: str) -> Json:
        """A run as the API gives it."""
        return self._as_on_the_wire(await self.engine.runs.get(local_admin(), run))

    async def story(self, say: Translation | None = None) -> list[Event]:
        run = await self._followed_run()
        if run is None:
            return []
        rules = self.engine.config.rules
        # First, so that a case is never shown ahead of its cause.
        found, _ = await self.engine.cases.page(
            local_admin(), ("open", "working"), number=1, size=_MOST_LISTED, run_id=run
        )
        detail = await self.engine.runs.get(local_admin(), run)
        timeline = Timeline(say or Translation(self.languages[0]), rules, detail)
        return timeline.events(
            self._as_on_the_wire(detail), [cases.view(each, rules).model_dump(mode="json") for each in found]
        )

    async def changes_requested(self) -> Json | None:
        """Who has sent the latest run back to the agent, and with what note."""
        if not self.latest_run:
            return None
        changes: Json | None = (await self.execution(self.latest_run))["changesRequested"]
        return changes

    async def inbox(self, viewer: Viewer) -> list[Json]:
        """What waits for them in the console."""
        if not viewer.is_listed:
            return []
        actor = Actor.from_console(viewer.id, "password", signed_in_at=self.engine.clock())
        waiting = await self.engine.inbox.page(self.engine.principal(actor))
        console = self.engine.config.rules.console_url
        return [
            {
                "id": card.request_id,
                "title": card.question.title,
                "stage": card.stage,
                "link": f"{console}/requests/{card.request_id}",
            }
            for card in waiting.cards
        ]

    async def console_cookie(self, viewer: Viewer) -> str:
        """Sign in to the real console as this person, so that the visitor needs no password."""
        stranger = secrets.token_urlsafe(32)
        form = {"name": viewer.id, "password": self._password, "csrf": csrf_token(stranger)}
        address = f"{self.engine.config.rules.console_url}/sign-in"
        async with (
            aiohttp.ClientSession(headers={"Cookie": f"{COOKIE}={stranger}"}) as session,
            session.post(address, data=form, allow_redirects=False) as response,
        ):
            if COOKIE not in response.cookies:
                raise Unavailable("the console refused the sign-in; try again in a minute")
            return response.cookies[COOKIE].value

    async def _followed_run(self) -> str | None:
        """The newest that somebody started, on the page or in the console."""
        rows, _ = await self.engine.runs.page(
            local_admin(), workflow_id=None, statuses=(), callers=(), number=1, size=_MOST_LISTED
        )
        return next((row["id"] for row in rows if row["triggered_by"] == "manual"), self.latest_run)

    def _as_on_the_wire(self, detail: RunDetail) -> Json:
        config = self.engine.config
        shape = shapes.execution(detail, config.public_url, config.rules, with_input=False, with_output=False)
        return shape.model_dump(mode="json")
