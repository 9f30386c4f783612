"""The operator's pages: the queue of cases, and the page on which one is settled."""

from typing import Any

from aiohttp import web
from pydantic import ValidationError

from nodgate_bot.api.cases import CommandBody, view
from nodgate_bot.api.routing import status_of
from nodgate_bot.console.forms import Form
from nodgate_bot.console.visit import Visit
from nodgate_engine.errors import Conflict, Forbidden, Invalid
from nodgate_engine.messages import Message, message
from nodgate_engine.records import Command
from nodgate_engine.services.cases import CaseWithCommands
from nodgate_engine.values import dump_json, parse_json

_PAGE_SIZE = 25
_REPLY_PREFIX = "reply:"
"""Starts the name of each input that takes a value from the other system's reply."""


async def show_cases(visit: Visit) -> web.Response:
    closed = visit.request.query.get("state") == "closed"
    states = ["closed"] if closed else ["open", "working"]
    found, total = await visit.engine.cases.page(visit.principal, states, number=visit.page_number, size=_PAGE_SIZE)
    return visit.page(
        "cases/cases.html",
        files=[each.file for each in found],
        closed=closed,
        more=total > visit.page_number * _PAGE_SIZE,
    )


async def show_case(visit: Visit) -> web.Response:
    detail = await visit.engine.cases.get(visit.principal, visit.id)
    return _case_page(visit, detail, await _corrections_form(visit, detail))


async def give_command(visit: Visit) -> web.Response:
    detail = await visit.engine.cases.get(visit.principal, visit.id)
    corrections = await _corrections_form(visit, detail)
    typed = corrections.read(visit.form) if visit.form.get("command") == "correct" else {}
    if corrections.regrow(visit.form) or corrections.problems:
        return _case_page(visit, detail, corrections)
    current = detail.file.run.checkpoint.inputs
    changed = {name: value for name, value in typed.items() if dump_json(value) != dump_json(current.get(name))}
    try:
        await visit.engine.cases.command(visit.principal, visit.id, _read_command(visit, changed))
    except (Invalid, Conflict, Forbidden) as refusal:
        detail = await visit.engine.cases.get(visit.principal, visit.id)
        return _case_page(visit, detail, corrections, status_of(refusal), visit.say.translate(refusal))
    return visit.redirect(f"/cases/{visit.id}", done="command")


def _read_command(visit: Visit, corrected_inputs: dict[str, Any]) -> Command:
    """The command in the posted form, held to the same limits as one that comes through the API."""
    form = visit.form
    try:
        result = parse_json(form.get("result", "").strip() or "null")
    except ValueError:
        raise Invalid(visit.say("form.not-json")) from None
    given = {name: form[name] for name in ("command", "reason", "outcome", "evidence") if form.get(name)}
    try:
        body = CommandBody.model_validate(given | {"version": form.get("version", ""), "result": result})
    except ValidationError as error:
        raise Invalid(_first_problem(error)) from None
    reply_fields = {
        name.removeprefix(_REPLY_PREFIX): text.strip()
        for name, text in form.items()
        if name.startswith(_REPLY_PREFIX) and text.strip()
    }
    terms: dict[str, Any] = dict(body)
    terms.update(inputs=corrected_inputs, fields=reply_fields, result_later="later" in form)
    return Command(name=body.command, **terms)


def _first_problem(error: ValidationError) -> Message:
    problem = error.errors()[0]
    field = problem["loc"][0]
    if problem["type"] == "string_too_long":
        return message("`{field}` must have at most {most} characters", field=field, most=problem["ctx"]["max_length"])
    return message("`{field}` is missing or not valid; reload the page and try again", field=field)


async def _corrections_form(visit: Visit, detail: CaseWithCommands) -> Form:
    """The run's inputs that the command `correct` may change, with the values that they have now."""
    schema = await visit.engine.cases.input_schema(visit.principal, visit.id)
    names = detail.file.operation.plan.correctable
    inputs = detail.file.run.checkpoint.inputs
    fields = {name: schema.get("properties", {}).get(name, {}) for name in names}
    values = {name: inputs[name] for name in names if name in inputs}
    return Form(schema | {"properties": fields, "required": list(values)}, visit.say, values)


def _case_page(
    visit: Visit, detail: CaseWithCommands, corrections: Form, status: int = 200, complaint: str = ""
) -> web.Response:
    case = view(detail)
    return visit.page(
        "cases/case.html",
        status=status,
        complaint=complaint,
        case=case,
        opened_at=detail.file.case.opened_at,
        offered=[name for name in case.commands if name != "skip" or visit.may("case.skip")],
        corrections=corrections,
    )
