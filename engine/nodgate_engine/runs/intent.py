"""Freezes what a gate asks and what its approval would cover."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from nodgate_engine.approvals.requests import Ballot, Intent, Request
from nodgate_engine.cards import Change, Question
from nodgate_engine.errors import StepError
from nodgate_engine.expressions import Pending, Piece, lookup, parse_path, render, render_with, template_reads
from nodgate_engine.people import Address
from nodgate_engine.runs import preview
from nodgate_engine.runs.checkpoint import Grant
from nodgate_engine.runs.context import EngineConfig, Place, excerpt, released_within
from nodgate_engine.runs.interpreter import Interpreter
from nodgate_engine.runs.preview import PreviewResult, TooMuchToShow, preview_from
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.slots import unmistakable
from nodgate_engine.values import dump_json, fingerprint, new_id, sha256
from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.steps import Gate, WaitForApproval, WaitForInput
from nodgate_engine.workflow.steps.slack import APP_PLATFORM

_APPROVAL_FORM = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "notes": {"type": "string", "maxLength": 3000}},
    "required": ["approved"],
}
_LONGEST_TITLE = 140


def freeze(
    interpreter: Interpreter,
    setup: EngineConfig,
    run: Run,
    gate: Gate,
    grant: Grant,
    changes: Sequence[Change],
    now: float,
) -> Request:
    """A new request for this gate, not yet stored. Its writes are found by a preview of each answer.

    Raises StepError if a covered write could never be sent: nobody should be asked for that.
    """
    context = interpreter.context(Place(names=grant.names))
    policy, _ = setup.rules.route(gate.with_.policy, context, by_caller=run.triggered_by == DIRECT)
    question = _question(interpreter, run, gate, context, changes)
    try:
        approved = PreviewResult()
        preview_from(interpreter, setup, grant, _assumed_output(gate, question, approved=True), approved)
        declined = _preview_decline(interpreter, setup, gate, grant, question)
    except TooMuchToShow as error:
        raise StepError("LimitError", f"gate `{gate.name}` cannot be shown: {error}; split the work") from None
    intent = Intent(
        run=run.id,
        step=gate.name,
        step_run=grant.step_run,
        state_version=run.version,
        definition_hash=run.definition_hash,
        policy=policy,
        policy_hash=setup.rules.policies[policy].hash,
        question_hash=sha256(dump_json(question)),
        covered_steps=tuple(approved.covered),
        values=excerpt(context, (path for path in approved.reads if path[0] != "now")),
        watched={path: lookup(context, parse_path(path)) for path in gate.with_.watch},
        actions=tuple(approved.actions),
        on_decline=tuple(declined.actions),
    )
    ballot = Ballot(requesters=run.checkpoint.requesters, also_notify=_channels(gate, context), stage_began_at=now)
    return Request(
        id=new_id("req"),
        run_id=run.id,
        version=run.checkpoint.requests + 1,
        state="pending",
        policy=policy,
        fingerprint=fingerprint(intent.model_dump()),
        intent=intent,
        question=question,
        ballot=ballot,
        created_at=now,
        expires_at=now + gate.timeout,
    )


def gate_output(response: Any, responded_by: Any, responded_at: Any, channel: Any) -> dict[str, Any]:
    """What a gate's step gives: Kibana 9.5's shape, beside 9.4's flat paths. A field cannot overwrite who answered."""
    ours = {
        "response": response,
        "respondedBy": responded_by,
        "respondedAt": responded_at,
        "channel": channel,
    }
    return {**response, **ours}


def _assumed_output(gate: Gate, question: Question, *, approved: bool) -> Any:
    """The gate's output for a preview, with a slot for all that the answer has yet to say."""
    if isinstance(gate, WaitForInput) and not question.form.get("properties"):
        return Pending(gate.name)  # any object is taken, so nothing is known of it
    response: dict[str, Any] = {"approved": approved} if question.is_approval else {}
    if isinstance(gate, WaitForInput):
        response |= {name: Pending(name) for name in question.fields}
    output = gate_output(response, Pending("approver"), Pending("time of approval"), Pending("channel"))
    return preview.form_output(output) if isinstance(gate, WaitForInput) else output


def _preview_decline(
    interpreter: Interpreter, setup: EngineConfig, gate: Gate, grant: Grant, question: Question
) -> PreviewResult:
    found = PreviewResult()
    # Declining a second request ends the run, and without a condition on the answer all is withheld.
    has_steps_for_a_no = any(gate.name in released_within(step, [gate.name]) for step in interpreter.definition.steps)
    if question.is_approval and has_steps_for_a_no and not grant.request_id:
        refusal = grant.model_copy(update={"verdict": "rejected"})
        with suppress(StepError):
            preview_from(interpreter, setup, refusal, _assumed_output(gate, question, approved=False), found)
    return found


def _question(
    interpreter: Interpreter, run: Run, gate: Gate, context: dict[str, Any], changes: Sequence[Change]
) -> Question:
    title, evidence = _title_and_evidence(unmistakable(_plain_message(gate.with_.message, context)))
    labels = {}
    if isinstance(gate, WaitForApproval):
        written = {"approve_label": gate.with_.approve_label, "reject_label": gate.with_.reject_label}
        labels = {name: str(render(label, context)) for name, label in written.items() if label}
    fields = interpreter.definition.input_schema.get("properties", {})
    inputs = run.checkpoint.inputs
    return Question(
        workflow=interpreter.definition.name,
        requester=run.started_by,
        title=title or interpreter.definition.name,
        evidence=evidence,
        is_approval=gate.is_approval,
        form=_form(gate, context),
        editable={
            name: fields[name] | ({"default": inputs[name]} if name in inputs else {}) for name in gate.with_.editable
        },
        changes=tuple(changes),
        **labels,
    )


def _form(gate: Gate, context: dict[str, Any]) -> schemas.Schema:
    if not isinstance(gate, WaitForInput):
        return _APPROVAL_FORM
    if not template_reads(gate.with_.form):
        return gate.with_.form
    try:
        return schemas.checked(render(gate.with_.form, context))
    except ValueError as error:
        raise StepError("ValidationError", f"the schema of `{gate.name}`, once rendered: {error}") from None


def _channels(gate: Gate, context: dict[str, Any]) -> dict[str, str | None]:
    """The addresses that the gate adds to its policy's, each with its own message if it has one."""

    def own_message(message: str | None) -> str | None:
        return unmistakable(_plain_message(message, context)) if message and isinstance(gate, WaitForInput) else None

    webhook = gate.with_.channels.webhook
    app = gate.with_.channels.app
    places = {}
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


def _title_and_evidence(text: str) -> tuple[str, str]:
    """The first line and the rest. A first line that is too long is cut, and repeated whole in the evidence."""
    title, _, rest = text.strip().partition("\n")
    if len(title) > _LONGEST_TITLE:
        return title[: _LONGEST_TITLE - 1] + "…", text.strip()
    return title.strip(), rest.strip("\n")


# A gate's message, from Markdown to plain text

_MARKDOWN = MarkdownIt("commonmark", {"html": False})
_PLACEHOLDER = re.compile("\ue000([0-9]+)\ue001")


def _plain_message(message: str, context: Mapping[str, Any]) -> str:
    rendered = render_with(message, context, _plain_with_values)
    if rendered is None:
        return ""
    return rendered if isinstance(rendered, str) else dump_json(rendered, indent=2)


def _plain_with_values(pieces: Sequence[Piece]) -> str:
    """Only the author's own text is read as Markdown. Values go in afterwards, exactly as they are."""
    values: list[str] = []
    skeleton = []
    for piece in pieces:
        if piece.origin == "author":
            skeleton.append(piece.text.replace("\ue000", ""))
        else:
            skeleton.append(f"\ue000{len(values)}\ue001")
            values.append(piece.text)
    return _PLACEHOLDER.sub(lambda match: values[int(match[1])], _plain_text("".join(skeleton)))


@lru_cache(maxsize=128)
def _plain_text(markdown: str) -> str:
    return _node_text(SyntaxTreeNode(_MARKDOWN.parse(markdown)))


def _node_text(node: SyntaxTreeNode) -> str:
    parts = [_node_text(child) for child in node.children]
    match node.type:
        case "root" | "blockquote":
            return "\n\n".join(parts)
        case "bullet_list":
            return "\n".join(f"• {part}" for part in parts)
        case "ordered_list":
            start = int(node.attrs.get("start", 1))
            return "\n".join(f"{number}. {part}" for number, part in enumerate(parts, start))
        case "list_item":
            return "\n  ".join(parts)
        case "softbreak" | "hardbreak":
            return "\n"
        case "link" | "image":
            label = "".join(parts)
            target = _MARKDOWN.normalizeLinkText(str(node.attrs.get("href") or node.attrs.get("src", "")))
            return label if label == target else f"{label} ({target})"
        case _:
            return "".join(parts) if parts else node.content.removesuffix("\n")
