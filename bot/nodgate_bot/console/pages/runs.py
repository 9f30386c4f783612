"""The page of one run."""

from aiohttp import web

from nodgate_bot.case_text import CaseText
from nodgate_bot.console import timeline
from nodgate_bot.console.run_text import RunText
from nodgate_bot.console.visit import Visit
from nodgate_engine.access import Resource, may
from nodgate_engine.records import Wanted


async def show_run(visit: Visit) -> web.Response:
    query = visit.request.query
    wanted = Wanted(timeline.KINDS, query.get("loop", ""), query.get("only", ""), visit.page_number)
    overview = await visit.engine.overviews.get(visit.principal, visit.id, wanted)
    rules = visit.engine.config.rules
    cases = [CaseText(each, rules, visit.say) for each in overview.cases]
    return visit.page(
        "runs/run.html",
        overview=overview,
        run=overview.run,
        wanted=wanted,
        text=RunText(overview, rules, visit.say),
        cases=cases,
        other_takers=sorted({each.taker for each in cases if each.case.taken_by != visit.me.person.key} - {""}),
        timeline=timeline.events(overview, rules, visit.say),
        may=lambda action: may(visit.principal, action, Resource("run", team=overview.run.team)),
    )


async def cancel(visit: Visit) -> web.Response:
    cancellation = await visit.engine.runs.cancel(visit.principal, visit.id)
    return visit.redirect(f"/runs/{visit.id}", done=f"cancel-{cancellation.result}")
