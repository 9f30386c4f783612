"""The list of runs, and its search."""

from typing import get_args

from aiohttp import web

from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms import titles
from nodgate_engine.periods import Period
from nodgate_engine.records import RunOutcome, RunSearch

_PAGE_SIZE = 25
_FIELDS = ("q", "requester", "approver", "state", "from", "to")


async def show_runs(visit: Visit) -> web.Response:
    typed = {name: visit.short_text(visit.request.query.get(name, "")) for name in _FIELDS}
    started = Period.read(typed["from"], typed["to"], visit.parts.config.timezone)
    search = RunSearch(typed["q"], typed["requester"], typed["approver"], typed["state"], started)
    skip = (visit.page_number - 1) * _PAGE_SIZE
    found = await visit.engine.search.runs(visit.principal, search, skip=skip, most=_PAGE_SIZE + 1)
    return visit.page(
        "runs/runs.html",
        runs=found.runs[:_PAGE_SIZE],
        more=len(found.runs) > _PAGE_SIZE,
        is_partial=found.is_partial,
        typed=typed,
        title_of=titles.of_run,
        states=("live", *get_args(RunOutcome)),
    )
