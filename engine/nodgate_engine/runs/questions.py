"""What a gate asks, and where: its message, its form and its own channels, rendered once on entry."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from nodgate_engine import passages
from nodgate_engine.approvals.revisions import Handover
from nodgate_engine.cards import Change, Entered, Question
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import render, template_reads
from nodgate_engine.passages import Passage
from nodgate_engine.people import Address
from nodgate_engine.runs import attachments
from nodgate_engine.runs.amendments import can_be_revised, editors_of
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.teams import Teams
from nodgate_engine.values import dump_json
from nodgate_engine.workflow import file_inputs, schemas
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import Gate, WaitForApproval, WaitForInput
from nodgate_engine.workflow.steps.slack import APP_PLATFORM

_APPROVAL_FORM = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "notes": {"type": "string", "maxLength": 3000}},
    "required": ["approved"],
}
_LONGEST_TITLE = 140
_LONGEST_LINE_PARSED = 1000
_MOST_MARKS_PARSED = 40
_TABLE_OR_CODE = re.compile(r"\||```|~~~|[^\n]*\n[ |:]*-[- :]*\|")


def question(run: Run, definition: Definition, gate: Gate, context: dict[str, Any], handover: Handover) -> Question:
    message = _message(run, gate, context)
    title, evidence = _title_and_evidence(message)
    labels = {}
    if isinstance(gate, WaitForApproval):
        written = {"approve_label": gate.with_.approve_label, "reject_label": gate.with_.reject_label}
        labels = {name: str(render(label, context)) for name, label in written.items() if label}
    fields = definition.input_schema.get("properties", {})
    inputs = run.checkpoint.inputs
    return Question(
        workflow=definition.name,
        requester=run.started_by,
        title=title or definition.name,
        evidence=evidence,
        passages=message,
        is_approval=gate.is_approval,
        form=_form(gate, context),
        editable={
            name: fields[name] | ({"default": inputs[name]} if name in inputs else {}) for name in gate.with_.editable
        },
        files=attachments.files_of(run, definition),
        changes=tuple(_as_in_the_form(change, definition.input_schema) for change in handover.changes),
        entered=_entered(run, definition.input_schema),
        in_answer_to=handover.answered,
        revisable=gate.with_.revisable and can_be_revised(run),
        edited_by=editors_of(run.checkpoint),
        **labels,
    )


def channels(gate: Gate, context: dict[str, Any]) -> dict[str, str | tuple[Passage, ...] | None]:
    """The addresses that the gate adds to its policy's, each with its own message if it has one."""

    def own_message(message: str | None) -> tuple[Passage, ...] | None:
        return passages.of_template(message, context) if message and isinstance(gate, WaitForInput) else None

    webhook = gate.with_.channels.webhook
    app = gate.with_.channels.app
    places: dict[str, str | tuple[Passage, ...] | None] = {}
    if webhook:
        connector = Address("connector", "", str(render(webhook.connector_id, context)))
        places[str(connector)] = own_message(webhook.message)
    if app:
        for name in app.channels:
            channel = Address(APP_PLATFORM, "", str(render(name, context)))
            places[str(channel)] = own_message(app.message)
    if not all(address.isprintable() for address in places):
        raise StepError("ValidationError", f"a channel of `{gate.name}` has a control character in its name")
    return places


def require_own_connectors(places: Iterable[str], teams: Teams, team: str) -> None:
    """A gate's channel may be computed, so loading the workflow could not tell whose it is."""
    for place in map(Address.of, places):
        if place.platform == "connector" and not teams.has_connector(team, place.id):
            raise StepError("ConnectorError", f"there is no connector `{place.id[:100]}`; add it under `connectors`")


def _entered(run: Run, schema: schemas.Schema) -> Entered | None:
    """Only a person's own answers. A program's inputs, and a child run's, may hold what approvers are not to see."""
    if run.owner.kind != "console" or run.checkpoint.parent is not None:
        return None
    inputs = run.checkpoint.inputs
    takes_files = file_inputs.names(schema)  # which the question lists by themselves
    fields = {
        name: field
        for name, field in schema.get("properties", {}).items()
        if name not in takes_files and inputs.get(name) not in (None, "", [], {})
    }
    secrets = tuple(name for name, field in fields.items() if _is_secret(field, schema))
    titles_only = {name: {"title": _title_of(fields[name])} for name in secrets}  # a default would give one away
    values = {name: inputs[name] for name in fields if name not in secrets}
    return Entered(form=schema | {"properties": fields | titles_only}, values=values, secrets=secrets)


def _as_in_the_form(change: Change, schema: schemas.Schema) -> Change:
    if change.kind not in ("value", "reverted"):
        return change
    field = schema.get("properties", {}).get(change.name)
    return change.model_copy(update={"title": _title_of(field), "is_secret": _is_secret(field, schema)})


def _title_of(field: Any) -> str:
    return str(field.get("title", "")) if isinstance(field, dict) else ""


def without_secrets(inputs: dict[str, Any], schema: schemas.Schema) -> dict[str, Any]:
    fields = schema.get("properties", {})
    return {name: value for name, value in inputs.items() if not _is_secret(fields.get(name), schema)}


def _is_secret(field: Any, schema: schemas.Schema) -> bool:
    """It is `writeOnly`, has a part that is, or refers to definitions among which one is."""
    text = dump_json(field)
    if '"$ref":' in text:
        text += dump_json([schema.get("$defs"), schema.get("definitions")])
    return '"writeOnly":true' in text


def _form(gate: Gate, context: dict[str, Any]) -> schemas.Schema:
    if not isinstance(gate, WaitForInput):
        return _APPROVAL_FORM
    if not template_reads(gate.with_.form):
        return gate.with_.form
    try:
        return schemas.checked(render(gate.with_.form, context))
    except ValueError as error:
        raise StepError("ValidationError", f"the schema of `{gate.name}`, once rendered: {error}") from None


def _message(run: Run, gate: Gate, context: dict[str, Any]) -> tuple[Passage, ...]:
    message = passages.of_template(gate.with_.message, context)
    if run.triggered_by == DIRECT:  # its first value is the caller's title, which is not Markdown
        return (Passage(text=message[0].text, origin="literal"), *message[1:])
    return message


def _title_and_evidence(message: Sequence[Passage]) -> tuple[str, str]:
    """The first line and the rest. A first line that is too long is cut, and repeated whole in the evidence."""
    text = passages.plain_text(message).strip()
    title, _, rest = text.partition("\n")
    if _begins_with_a_document(message):
        if _TABLE_OR_CODE.match(text):
            return "", text
        title = _without_marks(title)
    if len(title) > _LONGEST_TITLE:
        return title[: _LONGEST_TITLE - 1] + "…", text
    return title.strip(), rest.strip("\n")


def _without_marks(line: str) -> str:
    """Anyone may have written it, and marks can nest as deep as they are many."""
    if len(line) > _LONGEST_LINE_PARSED or sum(map(line.count, "*_[")) > _MOST_MARKS_PARSED:
        return line
    return " ".join(passages.plain_text([Passage(text=line, origin="author")]).splitlines()) or line


def _begins_with_a_document(message: Sequence[Passage]) -> bool:
    for at, passage in enumerate(message):
        if passage.text.strip():
            after = message[at + 1 : at + 2]
            ends_its_line = all(each.origin == "author" and each.text.lstrip(" ")[:1] in "\r\n" for each in after)
            return passage.origin == "value" and ends_its_line
    return False
