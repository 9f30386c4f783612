"""The two switches for an emergency: all writes, and deciding in chat."""

from typing import Any

from aiohttp import web

from nodgate_bot.console.admin.common import chosen, reason_of
from nodgate_bot.console.admin.entries import Entry, readable
from nodgate_bot.console.routing import Page, refuse_a_chat_sign_in
from nodgate_bot.console.visit import Visit
from nodgate_engine.approvals import chat_state, chat_switch
from nodgate_engine.audit import search
from nodgate_engine.operations import pausing
from nodgate_engine.store import Tx


async def switches(visit: Visit) -> web.Response:
    rules = visit.engine.setup.rules

    def last_change(tx: Tx, kind: str) -> Entry | None:
        return next((readable(visit, row) for row in search.find(tx, search.Query(kind), most=1).entries), None)

    def state(tx: Tx) -> dict[str, Any]:
        return {
            "paused": pausing.is_paused(tx),
            "chat_on": chat_state.in_force(tx, rules).external_resume,
            "off_in_file": not rules.external_resume,
            "distrusted": chat_state.distrusts(tx, rules, visit.me.actor),
            "writes_change": last_change(tx, "writes"),
            "chat_change": last_change(tx, "external_resume"),
        }

    never = [name for name, policy in rules.policies.items() if not policy.external_resume or policy.signed_in_within]
    return visit.page("admin/switches.html", never_in_chat=never, **await visit.engine.store.read(state))


async def set_writes(visit: Visit) -> web.Response:
    to, reason = chosen(visit, "to", "on", "off"), reason_of(visit)
    if to == "on":
        await refuse_a_chat_sign_in(visit)
    switch = pausing.lift if to == "on" else pausing.pause
    await visit.engine.store.write(lambda tx: switch(tx, visit.me.actor, reason))
    return visit.redirect("/admin/switches", done=f"writes-{to}")


async def set_external_resume(visit: Visit) -> web.Response:
    to, reason, actor = chosen(visit, "to", "on", "off"), reason_of(visit), visit.me.actor
    if to == "on":
        await visit.engine.store.write(lambda tx: chat_switch.lift(tx, visit.engine.setup.rules, actor, reason))
    else:
        await visit.engine.store.write(lambda tx: chat_switch.turn_off(tx, actor, reason))
    return visit.redirect("/admin/switches", done=f"chat-{to}")


PAGES = [
    Page("GET", "/admin/switches", "gateway.manage", switches),
    Page("POST", "/admin/switches/writes", "gateway.manage", set_writes, is_a_brake=True),
    Page("POST", "/admin/switches/external-resume", "gateway.manage", set_external_resume, is_a_brake=True),
]
