"""Delegations: everyone's for an admin, and each person's own."""

from aiohttp import web

from nodgate_bot.console.admin.common import chosen
from nodgate_bot.console.routing import Page
from nodgate_bot.console.visit import Visit
from nodgate_engine.approvals import delegations
from nodgate_engine.approvals.loosening import WeakSignIn
from nodgate_engine.errors import NotFound
from nodgate_engine.store import Tx

_DAYS = ("1", "3", "7", "14", "30", "90")


async def everyones(visit: Visit) -> web.Response:
    active = await visit.engine.store.read(delegations.active)
    return visit.page("admin/delegations.html", delegations=active, rules=visit.engine.setup.rules)


async def end_anyones(visit: Visit) -> web.Response:
    rules = visit.engine.setup.rules
    await visit.engine.store.write(lambda tx: delegations.revoke(tx, rules, visit.me.actor, visit.form.get("id", "")))
    return visit.redirect("/admin/delegations", done="delegation-ended")


async def mine(visit: Visit, refusal: WeakSignIn | None = None) -> web.Response:
    active, me = await visit.engine.store.read(delegations.active), visit.me.person.key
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
    terms = (visit.me.actor, visit.me.person.key, visit.form.get("delegate", ""), seconds, policies)
    try:
        await visit.engine.store.write(lambda tx: delegations.grant(tx, visit.engine.setup.rules, *terms))
    except WeakSignIn as refusal:
        return await mine(visit, refusal)
    return visit.redirect("/account/delegations", done="vote-lent")


async def end_mine(visit: Visit) -> web.Response:
    given = visit.form.get("id", "")

    def end(tx: Tx) -> None:
        if not any((each.id, each.grantor) == (given, visit.me.person.key) for each in delegations.active(tx)):
            raise NotFound("you have no such delegation")
        delegations.revoke(tx, visit.engine.setup.rules, visit.me.actor, given)

    await visit.engine.store.write(end)
    return visit.redirect("/account/delegations", done="delegation-ended")


PAGES = [
    Page("GET", "/admin/delegations", "delegation.read", everyones),
    Page("POST", "/admin/delegations/end", "gateway.manage", end_anyones),
    Page("GET", "/account/delegations", "person", mine),
    Page("POST", "/account/delegations/lend", "person", lend),
    Page("POST", "/account/delegations/end", "person", end_mine),
]
