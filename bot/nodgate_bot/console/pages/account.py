"""Sessions: the Account page with one's own, signing out, and the Admin page with everyone's."""

from typing import NamedTuple

from aiohttp import web

from nodgate_bot.console.auth import login
from nodgate_bot.console.auth.choices import method_label
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_engine.records import Session
from nodgate_engine.values import sha256

_PEOPLE_PER_PAGE = 25
# The first that a User-Agent holds counts, as each browser also names those after it.
_APPS = {spec.browser_mark: spec.label for spec in PLATFORMS.values() if spec.browser_mark}
_BROWSERS = {**_APPS, "Edg": "Edge", "Firefox": "Firefox", "Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = {"iPhone": "iPhone", "iPad": "iPad", "Android": "Android", "Windows": "Windows", "Mac": "macOS"}


async def show_account(visit: Visit) -> web.Response:
    sessions = await visit.engine.sign_in.own_sessions(visit.principal, login.session_check(visit.config))
    return visit.page("account/account.html", person=visit.me.person, rows=[_row(visit, each) for each in sessions])


async def sign_out(visit: Visit) -> web.Response:
    """End this session, or the one of the visitor's that the form names."""
    current = sha256(visit.cookie)
    digest = visit.form.get("session", current)
    if digest.isalnum():
        await visit.engine.sign_in.sign_out(visit.principal, digest)
    if digest == current:
        return _signed_out(visit)
    return visit.redirect("/account", done="sessions-ended")


async def sign_out_everywhere(visit: Visit) -> web.Response:
    await visit.engine.sign_in.sign_out(visit.principal)
    return _signed_out(visit)


async def show_all_sessions(visit: Visit) -> web.Response:
    by_person: dict[str, list[Session]] = {}
    for session in await visit.engine.sign_in.all_sessions(visit.principal, login.session_check(visit.config)):
        by_person.setdefault(session.person, []).append(session)
    skip = (visit.page_number - 1) * _PEOPLE_PER_PAGE
    remaining = sorted(by_person)[skip:]
    people = {person: [_row(visit, each) for each in by_person[person]] for person in remaining[:_PEOPLE_PER_PAGE]}
    return visit.page("admin/sessions.html", people=people, more=len(remaining) > _PEOPLE_PER_PAGE)


async def end_sessions_of_person(visit: Visit) -> web.Response:
    person = visit.form.get("person", "").replace("\0", "")
    await visit.engine.sign_in.end_sessions_of(visit.principal, person)
    if person == visit.me.person.key:
        return _signed_out(visit)
    return visit.redirect("/admin/sessions", done="sessions-ended")


def _signed_out(visit: Visit) -> web.Response:
    visit.renew_cookie()
    return visit.redirect("/sign-in", done="signed-out", out=1)


class _SessionRow(NamedTuple):
    session: Session
    device: str
    method: str
    current: bool


def _row(visit: Visit, session: Session) -> _SessionRow:
    return _SessionRow(
        session,
        device=_device(visit, session.browser),
        method=method_label(visit, session.method),
        current=session.digest == sha256(visit.cookie),
    )


def _device(visit: Visit, user_agent: str) -> str:
    """A few words by which someone can recognise a session, such as `Firefox · Windows`."""
    found = []
    for names in (_BROWSERS, _SYSTEMS):
        matches = [visit.say.translate(name) for mark, name in names.items() if mark in user_agent]
        found += matches[:1]
    return " · ".join(found) or visit.say("sessions.browser")
