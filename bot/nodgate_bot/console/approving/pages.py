"""The inbox, and the page on which a request is read and decided."""

from typing import Any

from aiohttp import web

from nodgate_bot.console.approving.differences import differences
from nodgate_bot.console.forms import Form
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.taps import reply_text
from nodgate_engine.approvals.decide import VoteResult
from nodgate_engine.approvals.queries import RequestView
from nodgate_engine.cards import NOTE_FIELDS, Question
from nodgate_engine.errors import Conflict
from nodgate_engine.runs.commands import RequestRef

_NOTE = {"notes": {"type": "string", "maxLength": 2000}}


async def inbox(visit: Visit) -> web.Response:
    waiting = await visit.engine.requests.inbox(visit.principal, visit.request.query.get("after", ""))
    texts = [CardText(card, visit.say) for card in sorted(waiting.cards, key=lambda card: card.expires_at)]
    return visit.page("approving/inbox.html", waiting=waiting, texts=texts)


async def show(visit: Visit) -> web.Response:
    view = await visit.engine.requests.view(visit.principal, visit.id)
    return request_page(visit, view)


async def decide(visit: Visit) -> web.Response:
    view = await visit.engine.requests.view(visit.principal, visit.id)
    form, choice = _form(visit, view), visit.form.get("choice")
    answer = form.read(visit.form)
    if form.regrow(visit.form) or choice not in ("approve", "reject"):
        return request_page(visit, view, form)
    if form.problems:
        return request_page(visit, view, form, status=400, complaint=visit.say("request.fix"))
    if view.request.question.is_approval:
        answer["approved"] = choice == "approve"
    try:
        ruling = await visit.engine.requests.answer(visit.principal, aim(visit, view), answer)
    except Conflict:
        ruling = VoteResult("closed")
    if ruling.accepted:
        return visit.redirect(f"/requests/{visit.id}", done=ruling.code)
    form.blame(ruling.problems)
    return await refused(visit, ruling, form)


def aim(visit: Visit, view: RequestView) -> RequestRef:
    return RequestRef(view.request.run_id, view.request.id, fingerprint=visit.form.get("fingerprint", ""))


async def refused(visit: Visit, ruling: VoteResult, form: Form | None = None, edit: Form | None = None) -> web.Response:
    """The request as it stands now, and why nothing was done."""
    view = await visit.engine.requests.view(visit.principal, visit.id)
    if ruling.problems:
        return request_page(visit, view, form, status=400, complaint=reply_text(ruling, visit.say))
    said_below = view.bar == ruling.code or ruling.code == "closed"
    complaint = visit.say("request.not-recorded") if said_below else reply_text(ruling, visit.say)
    return request_page(visit, view, form, status=409, complaint=complaint, edit=edit)


def request_page(
    visit: Visit,
    view: RequestView,
    form: Form | None = None,
    *,
    status: int = 200,
    complaint: str = "",
    edit: Form | None = None,
) -> web.Response:
    not_redrawn = edit or (form if view.bar and not view.may_reject else None)
    return visit.page(
        "approving/request.html",
        status=status,
        view=view,
        card=view.card,
        text=CardText(view.card, visit.say),
        form=form or _form(visit, view),
        complaint=complaint,
        unsaved=not_redrawn.typed if not_redrawn else [],
        differences=differences(view.earlier, view.request) if view.earlier else [],
    )


def _form(visit: Visit, view: RequestView) -> Form:
    question, votes = view.card.question, view.request.ballot.votes
    # Later approvers agree to the first one's values, or reject.
    return Form(_schema(question), visit.say, question.terms(votes[0].answer) if votes else None)


def _schema(question: Question) -> dict[str, Any]:
    room_for_a_note = question.form.get("additionalProperties", True) is True
    wants_a_note = question.is_approval and room_for_a_note and not question.fields.keys() & set(NOTE_FIELDS)
    fields = question.fields | (_NOTE if wants_a_note else {})
    required = [name for name in question.form.get("required", ()) if name in fields]
    return question.form | {"properties": fields, "required": required}
