"""The list of runs, and the page of one."""

from typing import get_args

from aiohttp import web

from nodgate_bot.console.operating import picture, timeline
from nodgate_bot.console.visit import Visit
from nodgate_engine.operations.records import unknown_steps
from nodgate_engine.runs.checkpoint import RunOutcome
from nodgate_engine.runs.queries import withheld_actions

_PAGE_SIZE = 25
_MOST_EVENTS = 300


async def search(visit: Visit) -> web.Response:
    query, skip = visit.request.query, (visit.page_number - 1) * _PAGE_SIZE
    words, state = query.get("q", "").strip()[:200], query.get("state", "")
    found = await visit.engine.runs.search(visit.principal, words, state, skip=skip, most=_PAGE_SIZE + 1)
    return visit.page(
        "operating/runs.html",
        runs=found[:_PAGE_SIZE],
        more=len(found) > _PAGE_SIZE,
        words=words,
        state=state,
        states=("live", *get_args(RunOutcome)),
    )


async def show(visit: Visit) -> web.Response:
    dossier, events = await visit.engine.runs.get_with_history(visit.principal, visit.id, _MOST_EVENTS)
    return visit.page(
        "operating/run.html",
        run=dossier.run,
        title=dossier.requests[-1][0].question.title if dossier.requests else dossier.run.workflow_id,
        nodes=picture.draw(dossier, visit.say),
        moments=timeline.tell(events, dossier, visit.say),
        unknown=unknown_steps(dossier.operations),
        withheld=withheld_actions(dossier),
        is_cut=len(events) == _MOST_EVENTS,
    )


async def cancel(visit: Visit) -> web.Response:
    await visit.engine.runs.cancel(visit.principal, visit.id)
    return visit.redirect(f"/runs/{visit.id}", done="cancelled")
