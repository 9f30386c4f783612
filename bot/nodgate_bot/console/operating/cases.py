"""The operator's queue, and the page of one case."""

from typing import Any

from aiohttp import web
from pydantic import ValidationError

from nodgate_bot.api.cases import CommandBody, view
from nodgate_bot.api.routing import status_of
from nodgate_bot.console.forms import Form
from nodgate_bot.console.visit import Visit
from nodgate_engine.cases.commands import Command
from nodgate_engine.errors import Conflict, Forbidden, Invalid
from nodgate_engine.services.cases import CaseWithCommands
from nodgate_engine.values import dump_json, parse_json

_PAGE_SIZE = 25
_FIELD = "reply:"


async def queue(visit: Visit) -> web.Response:
    closed = visit.request.query.get("state") == "closed"
    states, number = ["closed"] if closed else ["open", "working"], visit.page_number
    found, total = await visit.engine.cases.page(visit.principal, states, number=number, size=_PAGE_SIZE)
    files = [each.file for each in found]
    return visit.page("operating/cases.html", files=files, closed=closed, more=total > number * _PAGE_SIZE)


async def show(visit: Visit) -> web.Response:
    return _page(visit, *await _load(visit))


async def command(visit: Visit) -> web.Response:
    detail, corrections = await _load(visit)
    inputs = corrections.read(visit.form) if visit.form.get("command") == "correct" else {}
    if corrections.regrow(visit.form) or corrections.problems:
        return _page(visit, detail, corrections)
    held = detail.file.run.checkpoint.inputs
    changed = {name: value for name, value in inputs.items() if dump_json(value) != dump_json(held.get(name))}
    try:
        order = _order(visit, changed)
        await visit.engine.cases.command(visit.principal, visit.id, order)
    except (Invalid, Conflict, Forbidden) as refusal:
        return _page(visit, (await _load(visit))[0], corrections, status_of(refusal), str(refusal))
    return visit.redirect(f"/cases/{visit.id}", done="command")


def _order(visit: Visit, inputs: dict[str, Any]) -> Command:
    given = {name: visit.form[name] for name in ("command", "reason", "outcome", "evidence") if visit.form.get(name)}
    try:
        result = parse_json(visit.form.get("result", "").strip() or "null")
    except ValueError:
        raise Invalid(visit.say("form.not-json")) from None
    try:
        body = CommandBody.model_validate(given | {"version": visit.form.get("version", ""), "result": result})
    except ValidationError as error:
        raise Invalid("; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())) from None
    typed = {name.removeprefix(_FIELD): text.strip() for name, text in visit.form.items() if name.startswith(_FIELD)}
    fields = {name: text for name, text in typed.items() if text}
    terms: dict[str, Any] = dict(body) | {"inputs": inputs, "fields": fields, "result_later": "later" in visit.form}
    return Command(name=body.command, **terms)


async def _load(visit: Visit) -> tuple[CaseWithCommands, Form]:
    detail = await visit.engine.cases.get(visit.principal, visit.id)
    schema = await visit.engine.cases.input_schema(visit.principal, visit.id)
    file = detail.file
    names, held = file.operation.plan.correctable, file.run.checkpoint.inputs
    fields = {name: schema.get("properties", {}).get(name, {}) for name in names}
    values = {name: held[name] for name in names if name in held}
    return detail, Form(schema | {"properties": fields, "required": list(values)}, visit.say, values)


def _page(
    visit: Visit, detail: CaseWithCommands, corrections: Form, status: int = 200, complaint: str = ""
) -> web.Response:
    case = view(detail)
    offered = [name for name in case.commands if name != "skip" or visit.may("case.skip")]
    shown = {"case": case, "opened_at": detail.file.case.opened_at, "offered": offered, "corrections": corrections}
    return visit.page("operating/case.html", status=status, complaint=complaint, **shown)
