"""The operator's pages: the queue of cases, and the page on which one is settled."""

from collections.abc import Awaitable, Sequence
from typing import Any

from aiohttp import web
from pydantic import ValidationError

from nodgate_bot.api.cases import CommandBody, evidence_of
from nodgate_bot.api.routing import status_of
from nodgate_bot.case_text import CaseText
from nodgate_bot.console.forms import Form, Problem
from nodgate_bot.console.visit import Visit
from nodgate_bot.platforms.action_text import ActionText
from nodgate_engine.errors import Conflict, Forbidden, Invalid
from nodgate_engine.messages import message
from nodgate_engine.records import Command
from nodgate_engine.services.cases import CaseWithCommands
from nodgate_engine.values import dump_json, parse_json

_PAGE_SIZE = 25
_MOST_COUNTED = 99
_LONGEST_TEXT = 2000
_REPLY_PREFIX = "reply:"
"""Starts the name of each input that takes a value from the other system's reply."""


async def count_for_menu(visit: Visit) -> str:
    """How many of the visitor's cases need a person. Empty if none does."""
    if visit.is_refresh or not visit.may("case.read"):
        return ""
    count = await visit.engine.cases.count_open(visit.principal, _MOST_COUNTED + 1)
    return f"{_MOST_COUNTED}+" if count > _MOST_COUNTED else str(count or "")


async def show_cases(visit: Visit) -> web.Response:
    closed = visit.request.query.get("state") == "closed"
    skip = (visit.page_number - 1) * _PAGE_SIZE
    found = await visit.engine.cases.listing(visit.principal, closed=closed, skip=skip, most=_PAGE_SIZE + 1)
    return visit.page(
        "cases/cases.html",
        texts=[CaseText(each, visit.engine.config.rules, visit.say) for each in found[:_PAGE_SIZE]],
        closed=closed,
        more=len(found) > _PAGE_SIZE,
    )


async def show_case(visit: Visit) -> web.Response:
    detail = await visit.engine.cases.with_commands(visit.principal, visit.id)
    return _case_page(visit, detail, await _corrections_form(visit, detail))


async def take(visit: Visit) -> web.Response:
    return await _change_taker(
        visit, visit.engine.cases.take(visit.principal, visit.id, visit.form.get("from")), "taken"
    )


async def give_back(visit: Visit) -> web.Response:
    return await _change_taker(visit, visit.engine.cases.give_back(visit.principal, visit.id), "given-back")


async def _change_taker(visit: Visit, change: Awaitable[None], done: str) -> web.Response:
    try:
        await change
    except Conflict as refusal:
        detail = await visit.engine.cases.with_commands(visit.principal, visit.id)
        return _case_page(visit, detail, await _corrections_form(visit, detail), 409, visit.say.translate(refusal))
    return visit.redirect(f"/cases/{visit.id}", done=done)


async def give_command(visit: Visit) -> web.Response:
    detail = await visit.engine.cases.with_commands(visit.principal, visit.id)
    corrections = await _corrections_form(visit, detail)
    is_correction = visit.form.get("command") == "correct"
    typed = corrections.read(visit.form) if is_correction else {}
    if corrections.regrow(visit.form):
        return _case_page(visit, detail, corrections)
    problems = _problems(visit, detail)
    if is_correction:
        corrections.check(typed)
    if problems or corrections.problems:
        return _case_page(visit, detail, corrections, 400, visit.say("request.fix"), problems)
    current = detail.listed.run.checkpoint.inputs
    changed = {name: value for name, value in typed.items() if dump_json(value) != dump_json(current.get(name))}
    if is_correction and not changed and _has_just_corrected(visit, detail):
        return visit.redirect(f"/cases/{visit.id}", done="command")
    try:
        await visit.engine.cases.command(visit.principal, visit.id, _read_command(visit, changed))
    except (Invalid, Conflict, Forbidden) as refusal:
        detail = await visit.engine.cases.with_commands(visit.principal, visit.id)
        return _case_page(visit, detail, corrections, status_of(refusal), visit.say.translate(refusal))
    return visit.redirect(f"/cases/{visit.id}", done="command")


def _has_just_corrected(visit: Visit, detail: CaseWithCommands) -> bool:
    """The engine knows a repeated command by its words, but the first correction leaves a second nothing to change."""
    case = detail.listed.case
    latest = [(entry["command"], entry["by"]) for entry in case.history if "result" in entry][-1:]
    return latest == [("correct", visit.me.actor.principal)] and visit.form.get("version") != str(case.version)


def _problems(visit: Visit, detail: CaseWithCommands) -> list[Problem]:
    """All that is wrong with the fields that `cases/commands.html` draws itself."""
    say = visit.say
    command = visit.form.get("command", "")
    on_their_word = detail.retry_needs_reason and command == "retry"
    fields = [
        ("outcome", "outcome", "case.outcome", command == "resolve"),
        ("evidence", "evidence", "case.proof", command == "resolve"),
        (
            "reason",
            f"{command}-reason",
            "case.word" if on_their_word else "case.reason",
            on_their_word or command == "skip",
        ),
    ]
    found = []
    for name, control, label, is_required in fields:
        text = visit.form.get(name, "")
        if is_required and not text.strip():
            found.append(Problem(control, say(label), say("form.required")))
        elif len(text) > _LONGEST_TEXT:
            found.append(Problem(control, say(label), say("form.max-length", count=_LONGEST_TEXT)))
    try:
        _result(visit)
    except ValueError:
        found.append(Problem(f"{command}-result", say("case.result"), say("form.not-json")))
    return found


def _result(visit: Visit) -> Any:
    return parse_json(visit.form.get("result", "").strip() or "null")


def _read_command(visit: Visit, corrected_inputs: dict[str, Any]) -> Command:
    """The command in the posted form, held to the same limits as one that comes through the API."""
    form = visit.form
    given = {name: form[name] for name in ("command", "reason", "outcome", "evidence") if form.get(name)}
    try:
        body = CommandBody.model_validate(given | {"version": form.get("version", ""), "result": _result(visit)})
    except ValidationError as error:
        field = error.errors()[0]["loc"][0]
        raise Invalid(
            message("`{field}` is missing or not valid; reload the page and try again", field=field)
        ) from None
    reply_fields = {
        name.removeprefix(_REPLY_PREFIX): text.strip()
        for name, text in form.items()
        if name.startswith(_REPLY_PREFIX) and text.strip()
    }
    terms: dict[str, Any] = dict(body)
    terms.update(inputs=corrected_inputs, fields=reply_fields, result_later="later" in form)
    return Command(name=body.command, **terms)


async def _corrections_form(visit: Visit, detail: CaseWithCommands) -> Form:
    """The run's inputs that the command `correct` may change, with the values that they have now."""
    schema = await visit.engine.cases.input_schema(visit.principal, visit.id)
    names = detail.listed.operation.plan.correctable
    inputs = detail.listed.run.checkpoint.inputs
    fields = {name: schema.get("properties", {}).get(name, {}) for name in names}
    values = {name: inputs[name] for name in names if name in inputs}
    return Form(schema | {"properties": fields, "required": list(values)}, visit.say, values)


def _case_page(
    visit: Visit,
    detail: CaseWithCommands,
    corrections: Form,
    status: int = 200,
    complaint: str = "",
    problems: Sequence[Problem] = (),
) -> web.Response:
    listed = detail.listed
    is_anothers = listed.taker not in (None, visit.me.person.key)
    return visit.page(
        "cases/case.html",
        status=status,
        complaint=complaint,
        problems=problems,
        detail=detail,
        case=listed.case,
        text=CaseText(listed, visit.engine.config.rules, visit.say),
        sent=ActionText(detail.sent, visit.say),
        evidence=evidence_of(listed.operation),
        is_anothers=is_anothers,
        corrections=corrections,
    )
