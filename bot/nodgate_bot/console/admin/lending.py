"""Delegations: everyone's for an admin, and each person's own."""

from aiohttp import web

from nodgate_bot.console.admin.common import chosen
from nodgate_bot.console.routes import Page
from nodgate_bot.console.visit import Visit
from nodgate_engine.approvals.external_resume import WeakSignIn

_DAYS = ("1", "3", "7", "14", "30", "90")


async def everyones(visit: Visit) -> web.Response:
    active = await visit.engine.delegations.visible(visit.principal)
    return visit.page("admin/delegations.html", delegations=active, rules=visit.engine.setup.rules)


async def end_anyones(visit: Visit) -> web.Response:
    await visit.engine.delegations.revoke(visit.principal, visit.form.get("id", ""))
    return visit.redirect("/admin/delegations", done="delegation-ended")


async def mine(visit: Visit, refusal: WeakSignIn | None = None) -> web.Response:
    active = await visit.engine.delegations.own(visit.principal)
    me = visit.me.person.key
    return visit.page(
        "admin/lending.html",
        status=403 if refusal else 200,
        refusal=refusal,
        lent=[each for each in active if each.grantor == me],
        held=[each for each in active if each.delegate == me],
        rules=visit.engine.setup.rules,
        days=_DAYS,
    )


async def lend(visit: Visit) -> web.Response:
    seconds = int(chosen(visit, "days", *_DAYS)) * 86400
    policies = list(dict.fromkeys(visit.form.getall("policy", [])))
    delegate = visit.form.get("delegate", "")
    try:
        await visit.engine.delegations.grant(visit.principal, visit.me.person.key, delegate, seconds, policies)
    except WeakSignIn as refusal:
        return await mine(visit, refusal)
    return visit.redirect("/account/delegations", done="delegated")


async def end_mine(visit: Visit) -> web.Response:
    await visit.engine.delegations.revoke_own(visit.principal, visit.form.get("id", ""))
    return visit.redirect("/account/delegations", done="delegation-ended")


PAGES = [
    Page("GET", "/admin/delegations", "delegation.read", everyones),
    Page("POST", "/admin/delegations/end", "gateway.manage", end_anyones),
    Page("GET", "/account/delegations", "person", mine),
    Page("POST", "/account/delegations/lend", "person", lend),
    Page("POST", "/account/delegations/end", "person", end_mine),
]
