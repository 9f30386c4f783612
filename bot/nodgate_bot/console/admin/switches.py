"""The two switches for an emergency: all writes, and deciding in chat."""

from typing import Any

from aiohttp import web

from nodgate_bot.console.admin.common import chosen, reason_of
from nodgate_bot.console.admin.entries import Entry, readable
from nodgate_bot.console.routes import Page, refuse_a_chat_sign_in
from nodgate_bot.console.visit import Visit


async def switches(visit: Visit) -> web.Response:
    rules = visit.engine.setup.rules
    state = await visit.engine.admin.switches(visit.principal)
    never = [name for name, policy in rules.policies.items() if not policy.external_resume or policy.signed_in_within]
    return visit.page(
        "admin/switches.html",
        never_in_chat=never,
        paused=state.writes_paused,
        chat_on=state.external_resume,
        off_in_file=not rules.external_resume,
        distrusted=await visit.engine.sign_in.is_distrusted(visit.principal),
        writes_change=_readable(visit, state.last_writes_change),
        chat_change=_readable(visit, state.last_external_resume_change),
    )


async def set_writes(visit: Visit) -> web.Response:
    to = chosen(visit, "to", "on", "off")
    reason = reason_of(visit)
    if to == "on":
        await refuse_a_chat_sign_in(visit)
        await visit.engine.admin.resume_writes(visit.principal, reason)
    else:
        await visit.engine.admin.pause_writes(visit.principal, reason)
    return visit.redirect("/admin/switches", done=f"writes-{to}")


async def set_external_resume(visit: Visit) -> web.Response:
    to = chosen(visit, "to", "on", "off")
    reason = reason_of(visit)
    if to == "on":
        await visit.engine.admin.turn_external_resume_on(visit.principal, reason)
    else:
        await visit.engine.admin.turn_external_resume_off(visit.principal, reason)
    return visit.redirect("/admin/switches", done=f"chat-{to}")


def _readable(visit: Visit, entry: dict[str, Any] | None) -> Entry | None:
    return readable(visit, entry) if entry else None


PAGES = [
    Page("GET", "/admin/switches", "gateway.manage", switches),
    Page("POST", "/admin/switches/writes", "gateway.manage", set_writes, is_a_brake=True),
    Page("POST", "/admin/switches/external-resume", "gateway.manage", set_external_resume, is_a_brake=True),
]
