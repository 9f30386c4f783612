"""The page on which an approver edits a request, which makes a new version of it."""

from typing import Any

from aiohttp import web

from nodgate_bot.console.forms import Form
from nodgate_bot.console.pages.requests import load, version_shown
from nodgate_bot.console.request_status import RequestStatus
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.taps import reply_text
from nodgate_engine.cards import Question
from nodgate_engine.errors import Conflict, Invalid
from nodgate_engine.messages import message
from nodgate_engine.records import RequestView
from nodgate_engine.values import dump_json


async def show_form(visit: Visit) -> web.Response:
    view = await load(visit)
    if visit.is_up_to_date(RequestStatus(visit, view).stamp):
        return web.Response(status=204)
    if view.card.edit == "none" and not visit.is_refresh:
        return visit.redirect(f"/requests/{visit.id}")
    return _edit_page(visit, view, _edit_form(visit, view))


async def save(visit: Visit) -> web.Response:
    view = await load(visit)
    form = _edit_form(visit, view)
    typed = form.read(visit.form)
    if form.regrow(visit.form):
        return _edit_page(visit, view, form)
    current = _editable_values(view.card.question)
    # An input that has a value can be changed, and not removed.
    removed = [name for name, value in current.items() if value is not None and name not in typed]
    form.blame(dict.fromkeys(removed, message("is required")))
    if form.problems:
        form.check(typed)
        return _edit_page(visit, view, form, visit.say("request.fix"))
    changed = {name: value for name, value in typed.items() if dump_json(value) != dump_json(current.get(name))}
    if not changed:
        return _edit_page(visit, view, form, visit.say("edit.unchanged"))
    try:
        result = await visit.engine.requests.edit(visit.principal, version_shown(visit, view), changed)
    except (Conflict, Invalid) as refusal:
        return await _after_conflict(visit, form, changed, visit.say.translate(refusal))
    if result.problems:
        form.blame(result.problems)
        return _edit_page(visit, view, form, visit.say("request.fix"))
    view = await load(visit)
    if result.next_step == "done" and view.later:
        return visit.redirect(f"/requests/{view.later.id}")
    complaint = visit.say("edit.not-saved") if view.denial else reply_text(result, visit.say)
    return _edit_page(visit, view, form, complaint, status=409)


async def _after_conflict(visit: Visit, form: Form, changed: dict[str, Any], complaint: str) -> web.Response:
    """After a double tap, the newer version that is in the way is this very edit."""
    view = await load(visit)
    later = view.later
    if later and visit.me.person.key in later.ballot.requesters:
        values = _editable_values(later.question)
        if dump_json(values | changed) == dump_json(values):
            return visit.redirect(f"/requests/{later.id}")
    if view.denial:  # the page gives the reason
        return _edit_page(visit, view, form, visit.say("edit.not-saved"), status=409)
    return _edit_page(visit, view, form, complaint)


def _edit_form(visit: Visit, view: RequestView) -> Form:
    question = view.card.question
    return Form({"type": "object", "properties": question.editable}, visit.say, _editable_values(question))


def _editable_values(question: Question) -> dict[str, Any]:
    """What each editable input holds now, which the question gives as that field's default."""
    return {name: field["default"] for name, field in question.editable.items() if "default" in field}


def _edit_page(visit: Visit, view: RequestView, form: Form, complaint: str = "", *, status: int = 400) -> web.Response:
    return visit.page(
        "requests/edit.html",
        status=status if complaint else 200,
        view=view,
        card=view.card,
        text=CardText(view.card, visit.say),
        request_status=RequestStatus(visit, view),
        form=form,
        complaint=complaint,
    )
