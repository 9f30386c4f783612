"""The page on which an approver changes what was asked."""

from aiohttp import web

from nodgate_bot.console.approving.pages import aim, refused
from nodgate_bot.console.forms import Form
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.card_text import CardText
from nodgate_engine.approvals.queries import RequestView
from nodgate_engine.errors import Conflict, Invalid
from nodgate_engine.values import dump_json


async def show(visit: Visit) -> web.Response:
    view = await visit.engine.requests.view(visit.principal, visit.id)
    if view.bar or not view.card.question.editable:
        return visit.redirect(f"/requests/{visit.id}")
    return _page(visit, view, _form(visit, view))


async def save(visit: Visit) -> web.Response:
    view = await visit.engine.requests.view(visit.principal, visit.id)
    form, editable = _form(visit, view), view.card.question.editable
    typed = form.read(visit.form)
    if form.regrow(visit.form):
        return _page(visit, view, form)
    # An input that has a value can be changed, and not removed.
    removed = [name for name, field in editable.items() if field.get("default") is not None and name not in typed]
    form.blame(dict.fromkeys(removed, "is required"))
    if form.problems or removed:
        return _page(visit, view, form, visit.say("request.fix"))
    changed = {
        name: value for name, value in typed.items() if dump_json(value) != dump_json(editable[name].get("default"))
    }
    if not changed:
        return _page(visit, view, form, visit.say("edit.unchanged"))
    try:
        ruling = await visit.engine.requests.edit(visit.principal, aim(visit, view), changed)
    except (Conflict, Invalid) as refusal:
        return _page(visit, view, form, str(refusal))
    if ruling.problems:
        form.blame(ruling.problems)
        return _page(visit, view, form, visit.say("request.fix"))
    later = (await visit.engine.requests.view(visit.principal, visit.id)).later
    if ruling.code != "changed" or view.bar or later is None:
        return await refused(visit, ruling, edit=form)
    return visit.redirect(f"/requests/{later.id}", done="edited")


def _form(visit: Visit, view: RequestView) -> Form:
    editable = view.card.question.editable
    held = {name: field["default"] for name, field in editable.items() if "default" in field}
    return Form({"type": "object", "properties": editable}, visit.say, held)


def _page(visit: Visit, view: RequestView, form: Form, complaint: str = "") -> web.Response:
    text, status = CardText(view.card, visit.say), 400 if complaint else 200
    return visit.page("approving/edit.html", status=status, card=view.card, text=text, form=form, complaint=complaint)
