"""A request's page: reading it, and answering it."""

from collections.abc import Sequence
from typing import Any

from aiohttp import web

from nodgate_bot.console import changes
from nodgate_bot.console.form_controls import Text
from nodgate_bot.console.forms import Form
from nodgate_bot.console.page_text import PageText
from nodgate_bot.console.request_status import RequestStatus
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.first_values import first_values
from nodgate_bot.platforms.form_problems import problem_text
from nodgate_bot.platforms.taps import reply_text
from nodgate_engine import long_work
from nodgate_engine.access import Resource, may
from nodgate_engine.cards import NOTE_FIELDS, Question
from nodgate_engine.errors import Conflict
from nodgate_engine.records import RequestRef, RequestView, VoteResult, first_vote_mark
from nodgate_engine.values import dump_json

_NOTE_FIELD = {"notes": {"type": "string", "maxLength": 2000}}


class _AnswerForm(Form):
    """Later approvers agree to the first one's values, or reject."""

    def __init__(self, visit: Visit, view: RequestView, mark: str) -> None:
        """It starts with those values, unless `mark` is of a page from before them: that is read as it was drawn."""
        question = view.card.question
        votes = view.request.ballot.votes
        is_current = mark == first_vote_mark(view.request)
        values = question.terms(votes[0].answer) if votes and is_current else None
        super().__init__(_answer_schema(question), visit.say, values)
        self.mark = mark if is_current else ""


async def show_request(visit: Visit) -> web.Response:
    view = await load(visit)

    def answer() -> web.Response:
        if visit.is_refresh and visit.is_up_to_date(RequestStatus(visit, view).stamp):
            return web.Response(status=204)
        return _request_page(visit, view, _AnswerForm(visit, view, first_vote_mark(view.request)))

    return await long_work.in_background(answer)


async def decide(visit: Visit) -> web.Response:
    view = await load(visit)
    question = view.card.question
    form = _AnswerForm(visit, view, visit.form.get("mark", ""))
    answer = form.read(visit.form)
    choice = visit.form.get("choice")
    if form.regrow(visit.form) or choice not in ("approve", "reject", "changes"):
        return _request_page(visit, view, form)
    if choice == "changes":
        return await _request_changes(visit, view, form)
    if question.is_approval:
        answer["approved"] = choice == "approve"
    if form.problems:
        is_a_no = answer.get("approved") is False and question.is_approval  # which needs no form filled in
        form.check(answer, question.form | {"required": []} if is_a_no else question.form)
        return _request_page(visit, view, form, status=400, complaint=visit.say("request.fix"))
    if _is_counted(visit, view, answer):
        return visit.redirect(visit.here)
    try:
        result = await visit.engine.requests.answer(visit.principal, version_shown(visit, view), answer)
    except Conflict:
        result = VoteResult("closed")
    if result.next_step == "done":
        return visit.redirect(visit.here)
    view = await load(visit)
    if _is_counted(visit, view, answer):  # by a tap that was still on its way a moment ago
        return visit.redirect(visit.here)
    if result.missed_first_vote:
        return _page_to_agree(visit, view, form)
    form.blame(result.problems)
    return _refusal_page(visit, view, result, form)


async def _request_changes(visit: Visit, view: RequestView, form: _AnswerForm) -> web.Response:
    """Only the note is sent, so whatever else the form holds is not judged."""
    form.forgive()
    note = form.note.text if form.note else visit.form.get("note", "")
    try:
        result = await visit.engine.requests.request_changes(visit.principal, version_shown(visit, view), note)
    except Conflict:
        result = VoteResult("closed")
    view = await load(visit)
    asked = view.request.ballot.changes_requested
    # The caller may have revised it between two taps.
    if result.next_step == "done" or (asked and (asked.who, asked.note) == (visit.me.person.key, note.strip())):
        return visit.redirect(visit.here)
    for problem in result.problems.values():
        text = problem_text(problem, visit.say) if note.strip() else visit.say("request.say-what")
        if form.note:
            form.note.error = text
        else:
            form.general.append(text)
    return _refusal_page(visit, view, result, form)


def _page_to_agree(visit: Visit, view: RequestView, sent: Form) -> web.Response:
    """The form as the first approver filled it in, with the note that this one wrote."""
    form = _AnswerForm(visit, view, first_vote_mark(view.request))
    if form.note and sent.note:
        form.note.text = sent.note.text
    values = first_values(view.card, visit.say)
    complaint = visit.say("first-vote.missed", person=view.request.ballot.votes[0].name, values=values)
    return _request_page(visit, view, form, status=409, complaint=complaint)


def _is_counted(visit: Visit, view: RequestView, answer: dict[str, Any]) -> bool:
    """Whether this very answer is already their vote, as it is after a double tap."""
    vote = RequestStatus(visit, view).own_vote
    if vote is None or visit.form.get("fingerprint") != view.card.fingerprint:
        return False
    return all(dump_json(vote.answer.get(name)) == dump_json(value) for name, value in answer.items())


async def load(visit: Visit) -> RequestView:
    return await visit.engine.requests.view(visit.principal, visit.id)


def version_shown(visit: Visit, view: RequestView) -> RequestRef:
    """The request with the fingerprint that was on the page, so that an answer covers only what was read."""
    fingerprint = visit.form.get("fingerprint", "")
    return RequestRef(view.request.run_id, view.request.id, fingerprint=fingerprint, mark=visit.form.get("mark", ""))


def _refusal_page(visit: Visit, view: RequestView, result: VoteResult, form: _AnswerForm) -> web.Response:
    """The request as it stands now, and why nothing was done."""
    if result.problems:
        return _request_page(visit, view, form, status=400, complaint=visit.say("request.fix"))
    request_status = RequestStatus(visit, view)
    if request_status.own_vote:
        complaint = visit.say("request.vote-stands")
    elif not request_status.is_open:
        complaint = visit.say("request.too-late")
    elif result.code in (view.denial, "closed"):  # the page gives the reason
        complaint = visit.say("request.not-recorded")
    else:
        complaint = reply_text(result, visit.say)
    # What was typed into a form that this page does not draw again is shown as text, to be copied.
    unsaved = [] if request_status.may_answer else form.typed
    return _request_page(visit, view, form, status=409, complaint=complaint, unsaved=unsaved)


def _request_page(
    visit: Visit,
    view: RequestView,
    form: _AnswerForm,
    *,
    status: int = 200,
    complaint: str = "",
    unsaved: Sequence[Text] = (),
) -> web.Response:
    is_auditor = may(visit.principal, "audit.read", Resource("request", team=view.team))
    return visit.page(
        "requests/request.html",
        status=status,
        view=view,
        card=view.card,
        text=PageText(view.card, visit.say),
        request_status=RequestStatus(visit, view),
        reasons=changes.reasons(view.card, visit.say),
        differences=changes.differences(view),
        form=form,
        mark=form.mark,
        complaint=complaint,
        unsaved=unsaved,
        has_evidence=view.request.state != "pending" and is_auditor,
    )


def _answer_schema(question: Question) -> dict[str, Any]:
    """The question's own form. An approval also gets a field for a note, if it has none and allows more fields."""
    fields = question.fields
    allows_more = question.form.get("additionalProperties", True) is True
    if question.is_approval and allows_more and fields.keys().isdisjoint(NOTE_FIELDS):
        fields = fields | _NOTE_FIELD
    required = [name for name in question.form.get("required", ()) if name in fields]
    return question.form | {"properties": fields, "required": required}
