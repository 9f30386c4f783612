"""Delegations: each person's own under Account, and everyone's under Admin."""

from collections.abc import Sequence

from aiohttp import web

from nodgate_bot.console.forms import Problem
from nodgate_bot.console.visit import Visit
from nodgate_engine.errors import NotFound
from nodgate_engine.records import WeakSignIn

_DAYS_OFFERED = ("1", "3", "7", "14", "30", "90")


async def show_own(visit: Visit, refusal: WeakSignIn | None = None, problems: Sequence[Problem] = ()) -> web.Response:
    in_force = await visit.engine.delegations.own(visit.principal)
    me = visit.me.person.key
    return visit.page(
        "account/delegations.html",
        status=403 if refusal else 400 if problems else 200,
        problems=problems,
        refusal=refusal,
        granted=[each for each in in_force if each.grantor == me],
        held=[each for each in in_force if each.delegate == me],
        rules=visit.engine.config.rules,
        policies=await visit.engine.delegations.policies(visit.principal),
        days=_DAYS_OFFERED,
    )


async def grant(visit: Visit) -> web.Response:
    seconds = int(visit.choice("days", *_DAYS_OFFERED)) * 86400
    policies = list(dict.fromkeys(visit.form.getall("policy", [])))
    delegate = visit.form.get("delegate", "")
    if not delegate:
        return await show_own(
            visit, problems=[Problem("delegate", visit.say("delegation.to"), visit.say("form.required"))]
        )
    try:
        await visit.engine.delegations.grant(visit.principal, visit.me.person.key, delegate, seconds, policies)
    except WeakSignIn as refusal:
        return await show_own(visit, refusal)
    return visit.redirect("/account/delegations", done="delegated")


async def end_own(visit: Visit) -> web.Response:
    try:
        await visit.engine.delegations.revoke_own(visit.principal, visit.form.get("id", ""))
    except NotFound:  # as after an earlier tap
        return visit.redirect("/account/delegations", done="delegation-gone")
    return visit.redirect("/account/delegations", done="delegation-ended")


async def show_all(visit: Visit) -> web.Response:
    in_force = await visit.engine.delegations.visible(visit.principal)
    return visit.page("admin/delegations.html", delegations=in_force, rules=visit.engine.config.rules)


async def end_any(visit: Visit) -> web.Response:
    try:
        await visit.engine.delegations.revoke(visit.principal, visit.form.get("id", ""))
    except NotFound:
        return visit.redirect("/admin/delegations", done="delegation-gone")
    return visit.redirect("/admin/delegations", done="delegation-ended")
