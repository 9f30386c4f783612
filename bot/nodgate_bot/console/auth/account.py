"""Who I am and where I am signed in; and, for admins, where everyone is."""

from itertools import groupby
from typing import Any

from aiohttp import web

from nodgate_bot.console.auth import login
from nodgate_bot.console.auth.choices import label_of
from nodgate_bot.console.visit import Visit
from nodgate_engine.sessions import Session
from nodgate_engine.values import sha256

_PEOPLE_A_PAGE = 25
# The first that a User-Agent holds, as each browser also names those after it.
_BROWSERS = {"wxwork": "WeCom", "Edg": "Edge", "Firefox": "Firefox", "Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = {"iPhone": "iPhone", "iPad": "iPad", "Android": "Android", "Windows": "Windows", "Mac": "macOS"}


async def show(visit: Visit) -> web.Response:
    mine = await visit.engine.sign_in.own_sessions(visit.principal, login.session_check(visit.config))
    return visit.page("auth/account.html", person=visit.me.person, rows=[_row(visit, each) for each in mine])


async def sign_out(visit: Visit) -> web.Response:
    """Ends this session, or the one of mine that the form names."""
    current = sha256(visit.cookie)
    digest = visit.form.get("session", current)
    if digest.isalnum():
        await visit.engine.sign_in.sign_out(visit.principal, digest)
    return _signed_out(visit) if digest == current else visit.redirect("/account", done="sessions-ended")


async def sign_out_everywhere(visit: Visit) -> web.Response:
    await visit.engine.sign_in.sign_out(visit.principal)
    return _signed_out(visit)


async def show_everyone(visit: Visit) -> web.Response:
    everyone = await visit.engine.sign_in.all_sessions(visit.principal, login.session_check(visit.config))
    by_person = groupby(sorted(everyone, key=lambda each: each.person), key=lambda each: each.person)
    rest = [(person, list(theirs)) for person, theirs in by_person][(visit.page_number - 1) * _PEOPLE_A_PAGE :]
    people = {person: [_row(visit, each) for each in theirs] for person, theirs in rest[:_PEOPLE_A_PAGE]}
    return visit.page("auth/sessions.html", people=people, more=len(rest) > _PEOPLE_A_PAGE)


async def end_someones(visit: Visit) -> web.Response:
    person = visit.form.get("person", "").replace("\0", "")
    await visit.engine.sign_in.end_sessions_of(visit.principal, person)
    if person == visit.me.person.key:
        return _signed_out(visit)
    return visit.redirect("/admin/sessions", done="sessions-ended")


def _signed_out(visit: Visit) -> web.Response:
    visit.renew_cookie()
    return visit.redirect("/sign-in", done="signed-out")


def _row(visit: Visit, session: Session) -> dict[str, Any]:
    kind, _, provider = session.method.partition(":")
    found = (next((names[mark] for mark in names if mark in session.browser), "") for names in (_BROWSERS, _SYSTEMS))
    return {
        "session": session,
        "device": " · ".join(filter(None, found)) or visit.say("sessions.browser"),
        "method": label_of(visit.config, provider) if provider else visit.say(f"sessions.{kind}"),
        "current": session.digest == sha256(visit.cookie),
    }
