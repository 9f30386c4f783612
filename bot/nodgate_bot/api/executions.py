"""Routes that start, read, answer, amend and cancel runs."""

from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field
from pydantic.json_schema import SkipJsonSchema

from nodgate_bot.api import execution_shapes
from nodgate_bot.api.execution_shapes import Execution
from nodgate_bot.api.routing import Call, Route, Shape
from nodgate_bot.chat.card_text import answer_to
from nodgate_bot.chat.wording import Words
from nodgate_engine.errors import Conflict, Forbidden, Invalid, NodgateError, Unavailable
from nodgate_engine.runs.commands import Aim

_WORDS = Words("en", None)
_REFUSALS: dict[str, type[NodgateError]] = {
    "invalid-answer": Invalid,
    "closed": Conflict,
    "changed": Conflict,
    "already-voted": Conflict,
    "directory-down": Unavailable,
}

Names = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=200)]],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value or []),
    Field(max_length=20, validation_alias=AliasChoices("onBehalfOf", "on_behalf_of")),
]


class RunBody(Shape):
    inputs: dict[str, Any]
    metadata: dict[str, Any] = {}
    on_behalf_of: Names = []
    named_in_metadata: SkipJsonSchema[Names] = Field([], validation_alias=AliasPath("metadata", "on_behalf_of"))
    """For clients that know only Kibana's body."""


class Started(Shape):
    workflow_execution_id: str


class ExecutionQuery(Shape):
    include_input: bool = True
    include_output: bool = True


class ResumeBody(Shape):
    input: dict[str, Any]
    request_id: str | None = None
    step_execution_id: str | None = None
    fingerprint: str | None = None


class AmendBody(Shape):
    inputs: dict[str, Any]
    on_behalf_of: Names = []


class Acknowledged(Shape):
    success: bool = True
    execution_id: str
    message: str


async def run(call: Call[RunBody]) -> Started:
    """Start a run. Send an `Idempotency-Key` header to make a repeat harmless."""
    body = call.args
    run_id = await call.engine.runs.start(
        call.principal,
        call.id,
        body.inputs,
        on_behalf_of=[*body.on_behalf_of, *body.named_in_metadata],
        metadata=body.metadata,
        idempotency_key=idempotency_key(call),
    )
    return Started(workflow_execution_id=run_id)


async def get(call: Call[ExecutionQuery]) -> Execution:
    """Read a run, with its steps, requests and operations."""
    detail = await call.engine.runs.get(call.principal, call.id)
    return execution_shapes.execution(
        detail, call.engine.setup.public_url, with_input=call.args.include_input, with_output=call.args.include_output
    )


async def resume(call: Call[ResumeBody]) -> Acknowledged:
    """Answer the open request, as the key's person."""
    call.caller.require_person()
    body = call.args
    aim = Aim(call.id, body.request_id, body.step_execution_id, body.fingerprint)
    ruling = await call.engine.requests.answer(call.principal, aim, body.input)
    if not ruling.accepted:
        raise _REFUSALS.get(ruling.code, Forbidden)(answer_to(ruling, _WORDS))
    message = "Workflow resume scheduled" if ruling.code == "decided" else answer_to(ruling, _WORDS)
    if ruling.card and ruling.card.state == "rejected" and body.input.get("approved") is not False:
        message = 'Recorded as a rejection: only `"approved": true` approves'
    return Acknowledged(execution_id=call.id, message=message)


async def amend(call: Call[AmendBody]) -> Acknowledged:
    """Change inputs while a request is open. It is superseded, and earlier votes are void."""
    await call.engine.runs.amend(call.principal, call.id, call.args.inputs, call.args.on_behalf_of)
    return Acknowledged(execution_id=call.id, message="Amended; a new request is open")


async def cancel(call: Call[None]) -> None:
    """Cancel a run. With the `run` scope alone, only one that this key started."""
    await call.engine.runs.cancel(call.principal, call.id)


def idempotency_key(call: Call[Any]) -> str | None:
    return idempotency_header(call, "Idempotency-Key")


def idempotency_header(call: Call[Any], name: str) -> str | None:
    given = call.request.headers.get(name)
    if given is not None and not (0 < len(given) <= 255 and given.isprintable()):
        raise Invalid(f"an {name} has 1 to 255 printable characters")
    return given


_EXECUTION = "/api/workflows/executions/{id}"
ROUTES = [
    Route("POST", "/api/workflows/workflow/{id}/run", "run.start", run, RunBody, Started),
    Route("GET", _EXECUTION, "run.read", get, ExecutionQuery, Execution),
    Route("POST", f"{_EXECUTION}/resume", "request.decide", resume, ResumeBody, Acknowledged),
    Route("POST", f"{_EXECUTION}/amend", "run.amend", amend, AmendBody, Acknowledged),
    Route("POST", f"{_EXECUTION}/cancel", "run.cancel", cancel),
]
