"""Plays Slack and the write's receiver, as cheaply as it can, and notes what reaches them for each cycle."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from benchmarks.contender import APPROVER, CHANNEL, TEAM

_NUMBER = re.compile(rb"Report (\d+):")
_PROSE = "sales rose 4% on last week, returns held steady, and two suppliers are late. " * 3
_FIXED_ANSWERS = {
    "/slack/auth.test": {"ok": True, "team_id": TEAM, "bot_id": "B0BENCH", "user_id": "U0BOT"},
    "/slack/users.info": {"ok": True, "user": {"id": APPROVER, "team_id": TEAM}},
}


@dataclass
class Cycle:
    number: int
    outcome: str
    card: asyncio.Future[dict[str, Any]] = field(default_factory=asyncio.Future)
    redrawn: asyncio.Event = field(default_factory=asyncio.Event)
    writes: list[float] = field(default_factory=list)
    run_id: str = ""
    tapped_at: float = 0.0
    acknowledged_at: float = 0.0

    @property
    def draft(self) -> str:
        return f"Report {self.number}: {_PROSE}"

    @property
    def ts(self) -> str:
        return f"1700000000.{self.number:06}"


class Outside:
    def __init__(self) -> None:
        self.cycles: list[Cycle] = []

    def new_cycle(self, outcome: str) -> Cycle:
        self.cycles.append(Cycle(len(self.cycles), outcome))
        return self.cycles[-1]

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[tuple[str, str]]:
        """The addresses of Slack's API and of the receiver."""
        runner = web.ServerRunner(web.Server(self._handle, access_log=None))
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
            url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield f"{url}/slack/", f"{url}/reports"
        finally:
            await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        body = await request.read()
        if answer := _FIXED_ANSWERS.get(request.path):
            return web.json_response(answer)
        if not (number := _NUMBER.search(body)):
            raise web.HTTPNotFound
        cycle = self.cycles[int(number[1])]
        match request.path:
            case "/reports":
                cycle.writes.append(time.perf_counter())
                return web.json_response({"ok": True})
            case "/slack/chat.postMessage" if not cycle.card.done():
                cycle.card.set_result(json.loads(body))
            case "/slack/chat.update" if cycle.outcome in json.loads(body)["text"]:
                cycle.redrawn.set()
        return web.json_response({"ok": True, "channel": CHANNEL, "ts": cycle.ts})
