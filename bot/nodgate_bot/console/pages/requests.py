"""The approver's pages: the inbox, reading and deciding a request, and editing it."""

import re
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from aiohttp import web

from nodgate_bot.console.forms import Form
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.taps import reply_text
from nodgate_engine.cards import NOTE_FIELDS, Question
from nodgate_engine.errors import Conflict, Invalid
from nodgate_engine.messages import message
from nodgate_engine.records import Request, RequestRef, RequestView, VoteResult, readable
from nodgate_engine.values import dump_json

_NOTE_FIELD = {"notes": {"type": "string", "maxLength": 2000}}

_WORD = re.compile(r"[0-9]+(?:[.,][0-9]+)*|[A-Za-z]+|.", re.DOTALL)
_MOST_PIECES_COMPARED = 1000
_CONTEXT = 80
"""How many characters of a long unchanged stretch are shown at each of its ends."""


async def show_inbox(visit: Visit) -> web.Response:
    waiting = await visit.engine.requests.inbox(visit.principal, visit.request.query.get("after", ""))
    texts = [CardText(card, visit.say) for card in sorted(waiting.cards, key=lambda card: card.expires_at)]
    return visit.page("requests/inbox.html", waiting=waiting, texts=texts)


# Deciding


async def show_request(visit: Visit) -> web.Response:
    return _request_page(visit, await _load(visit))


async def decide(visit: Visit) -> web.Response:
    view = await _load(visit)
    form = _answer_form(visit, view)
    answer = form.read(visit.form)
    choice = visit.form.get("choice")
    if form.regrow(visit.form) or choice not in ("approve", "reject"):
        return _request_page(visit, view, form)
    if form.problems:
        return _request_page(visit, view, form, status=400, complaint=visit.say("request.fix"))
    if view.request.question.is_approval:
        answer["approved"] = choice == "approve"
    try:
        result = await visit.engine.requests.answer(visit.principal, _version_shown(visit, view), answer)
    except Conflict:
        result = VoteResult("closed")
    if result.next_step == "done":
        return visit.redirect(f"/requests/{visit.id}", done=result.code)
    form.blame(result.problems)
    return await _refusal_page(visit, result, form)


async def _load(visit: Visit) -> RequestView:
    return await visit.engine.requests.view(visit.principal, visit.id)


def _version_shown(visit: Visit, view: RequestView) -> RequestRef:
    """The request with the fingerprint that was on the page, so that an answer covers only what was read."""
    return RequestRef(view.request.run_id, view.request.id, fingerprint=visit.form.get("fingerprint", ""))


async def _refusal_page(
    visit: Visit, result: VoteResult, form: Form | None = None, edit_form: Form | None = None
) -> web.Response:
    """The request as it stands now, and why nothing was done."""
    view = await _load(visit)
    if result.problems:
        return _request_page(visit, view, form, status=400, complaint=reply_text(result, visit.say))
    page_gives_the_reason = result.code in (view.denial, "closed")
    complaint = visit.say("request.not-recorded") if page_gives_the_reason else reply_text(result, visit.say)
    return _request_page(visit, view, form, status=409, complaint=complaint, edit_form=edit_form)


def _request_page(
    visit: Visit,
    view: RequestView,
    form: Form | None = None,
    *,
    status: int = 200,
    complaint: str = "",
    edit_form: Form | None = None,
) -> web.Response:
    # What was typed into a form that this page does not draw again is shown as text, to be copied.
    unsaved = []
    if edit_form:
        unsaved = edit_form.typed
    elif form and view.denial and not view.may_reject:
        unsaved = form.typed
    return visit.page(
        "requests/request.html",
        status=status,
        view=view,
        card=view.card,
        text=CardText(view.card, visit.say),
        form=form or _answer_form(visit, view),
        complaint=complaint,
        unsaved=unsaved,
        differences=_differences(view.earlier, view.request) if view.earlier else [],
    )


def _answer_form(visit: Visit, view: RequestView) -> Form:
    question = view.card.question
    votes = view.request.ballot.votes
    # Later approvers agree to the first one's values, or reject.
    values = question.terms(votes[0].answer) if votes else None
    return Form(_answer_schema(question), visit.say, values)


def _answer_schema(question: Question) -> dict[str, Any]:
    """The question's own form. An approval also gets a field for a note, if it has none and allows more fields."""
    fields = question.fields
    allows_more = question.form.get("additionalProperties", True) is True
    if question.is_approval and allows_more and fields.keys().isdisjoint(NOTE_FIELDS):
        fields = fields | _NOTE_FIELD
    required = [name for name in question.form.get("required", ()) if name in fields]
    return question.form | {"properties": fields, "required": required}


# Editing


async def show_edit_form(visit: Visit) -> web.Response:
    view = await _load(visit)
    if view.denial or not view.card.question.editable:
        return visit.redirect(f"/requests/{visit.id}")
    return _edit_page(visit, view, _edit_form(visit, view))


async def save_edit(visit: Visit) -> web.Response:
    view = await _load(visit)
    form = _edit_form(visit, view)
    typed = form.read(visit.form)
    if form.regrow(visit.form):
        return _edit_page(visit, view, form)
    current = _editable_values(view)
    # An input that has a value can be changed, and not removed.
    removed = [name for name, value in current.items() if value is not None and name not in typed]
    form.blame(dict.fromkeys(removed, message("is required")))
    if form.problems or removed:
        return _edit_page(visit, view, form, visit.say("request.fix"))
    changed = {name: value for name, value in typed.items() if dump_json(value) != dump_json(current.get(name))}
    if not changed:
        return _edit_page(visit, view, form, visit.say("edit.unchanged"))
    try:
        result = await visit.engine.requests.edit(visit.principal, _version_shown(visit, view), changed)
    except (Conflict, Invalid) as refusal:
        return _edit_page(visit, view, form, visit.say.translate(refusal))
    if result.problems:
        form.blame(result.problems)
        return _edit_page(visit, view, form, visit.say("request.fix"))
    later = (await _load(visit)).later
    if result.next_step != "done" or later is None:
        return await _refusal_page(visit, result, edit_form=form)
    return visit.redirect(f"/requests/{later.id}", done="edited")


def _edit_form(visit: Visit, view: RequestView) -> Form:
    return Form({"type": "object", "properties": view.card.question.editable}, visit.say, _editable_values(view))


def _editable_values(view: RequestView) -> dict[str, Any]:
    """What each editable input holds now, which the question gives as that field's default."""
    return {name: field["default"] for name, field in view.card.question.editable.items() if "default" in field}


def _edit_page(visit: Visit, view: RequestView, form: Form, complaint: str = "") -> web.Response:
    return visit.page(
        "requests/edit.html",
        status=400 if complaint else 200,
        card=view.card,
        text=CardText(view.card, visit.say),
        form=form,
        complaint=complaint,
    )


# What changed since the last version


class Stretch(NamedTuple):
    kind: Literal["same", "removed", "added"]
    text: str


def compare(before: str, after: str) -> list[Stretch]:
    """Both texts as one, in stretches that are the same, removed or added."""
    old, new = _split_for_comparison(before, after)
    stretches = []
    for verb, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        old_text = "".join(old[old_start:old_end])
        new_text = "".join(new[new_start:new_end])
        if verb != "equal":
            stretches += [Stretch("removed", old_text), Stretch("added", new_text)]
        elif len(new_text) < 3 * _CONTEXT:
            stretches.append(Stretch("same", new_text))
        else:
            stretches.append(Stretch("same", f"{new_text[:_CONTEXT]} … {new_text[-_CONTEXT:]}"))
    return [stretch for stretch in stretches if stretch.text]


def _split_for_comparison(before: str, after: str) -> tuple[list[str], list[str]]:
    """Matching takes quadratic time, so texts with many words are compared by line, and beyond that as wholes."""
    by_word = (_WORD.findall(before), _WORD.findall(after))
    by_line = (before.splitlines(keepends=True), after.splitlines(keepends=True))
    for old, new in (by_word, by_line):
        if max(len(old), len(new)) <= _MOST_PIECES_COMPARED:
            return old, new
    return [before], [after]


def _differences(earlier: Request, request: Request) -> list[tuple[str, list[Stretch]]]:
    """Each step whose writes differ between the two versions, and how."""
    before = _writes_by_step(earlier)
    after = _writes_by_step(request)
    changed = [step for step in before | after if before.get(step) != after.get(step)]
    return [(step, compare(before.get(step, ""), after.get(step, ""))) for step in changed]


def _writes_by_step(request: Request) -> dict[str, str]:
    texts: dict[str, list[str]] = {}
    for action in readable(request.intent, request.intent.actions):
        texts.setdefault(action.step, []).append(f"{action.method} {action.where}\n{action.text}")
    return {step: "\n\n".join(each) for step, each in texts.items()}
