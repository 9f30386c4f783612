"""The emergency switches: the pause and external resume. A form without a `team` throws the whole gateway's."""

from aiohttp import web

from nodgate_bot.console.pages.audit import read_entry
from nodgate_bot.console.visit import Visit
from nodgate_engine.errors import Forbidden


async def show_switches(visit: Visit) -> web.Response:
    rules = visit.engine.config.rules
    state = await visit.engine.admin.switches(visit.principal)
    writes_change = state.last_writes_change
    chat_change = state.last_external_resume_change
    runs_the_gateway = visit.may("gateway.manage")
    return visit.page(
        "admin/switches.html",
        rules=rules,
        never_in_chat=[
            name for name, policy in rules.policies.items() if not policy.external_resume or policy.signed_in_within
        ],
        runs_the_gateway=runs_the_gateway,
        paused=state.writes_paused,
        chat_on=state.external_resume,
        off_in_file=not rules.external_resume,
        distrusted=runs_the_gateway and await visit.engine.sign_in.is_distrusted(visit.principal, teams=()),
        writes_change=read_entry(visit, writes_change) if writes_change else None,
        chat_change=read_entry(visit, chat_change) if chat_change else None,
        teams=state.teams,
    )


async def set_writes(visit: Visit) -> web.Response:
    admin = visit.engine.admin
    to = visit.choice("to", "on", "off")
    reason = visit.short_text(visit.form.get("reason", ""))
    team = visit.form.get("team")
    state = await admin.switch_state(visit.principal, team)
    if to == "on" and state.distrusted:
        raise Forbidden(visit.say("problem.chat-sign-in"))
    if to == "on" and state.pause:
        await admin.resume_writes(visit.principal, reason, team)
    elif to == "off" and not state.pause:
        await admin.pause_writes(visit.principal, reason, team)
    if to == "on" and (await admin.pauses_affecting(visit.principal)):  # the banner says what is still paused
        return visit.redirect("/admin/switches", done="pause-lifted")
    return visit.redirect("/admin/switches", done=f"writes-{to}" if team is None else f"team-writes-{to}")


async def set_external_resume(visit: Visit) -> web.Response:
    admin = visit.engine.admin
    to = visit.choice("to", "on", "off")
    reason = visit.short_text(visit.form.get("reason", ""))
    team = visit.form.get("team")
    is_off = (await admin.switch_state(visit.principal, team)).is_chat_off
    if to == "on" and (is_off or not visit.engine.config.rules.external_resume):
        await admin.turn_external_resume_on(visit.principal, reason, team)
    elif to == "off" and not is_off:
        await admin.turn_external_resume_off(visit.principal, reason, team)
    return visit.redirect("/admin/switches", done=f"chat-{to}" if team is None else f"team-chat-{to}")
