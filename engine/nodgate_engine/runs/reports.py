"""Runs `chat.send`. Each destination gets its parts in order, and none waits for another.

The step ends when every destination has ended, so one that fails takes nothing from the rest.
"""

from typing import Any

from nodgate_engine.calls import Call
from nodgate_engine.errors import StepError
from nodgate_engine.operations import parts
from nodgate_engine.operations.plan import PartOfReport, Plan
from nodgate_engine.operations.records import UNDER_WAY, Operation
from nodgate_engine.runs import attachments, lineage, planner
from nodgate_engine.runs.checkpoint import Frame, StepRun
from nodgate_engine.runs.context import Place
from nodgate_engine.runs.interpreter import LiveInterpreter
from nodgate_engine.workflow.steps import ChatSend


def begin(interpreter: LiveInterpreter, step: ChatSend, frame: Frame, place: Place, *, patient: bool) -> None:
    """Record the first part for each destination that has not had the report yet."""
    record = interpreter.step_run(frame)
    context = interpreter.context(place)
    own_files = attachments.in_inputs(interpreter.definition, interpreter.checkpoint.inputs)
    calls = planner.prepare_report(interpreter.config, step, context, own_files)
    left = {call.where: call for call in calls if call.where not in frame.reported}
    for call in left.values():  # before any is recorded
        lineage.check_shown(interpreter.tx, interpreter.run, step.name, call)
    record.input = {"to": [call.where for call in calls], "markdown": calls[0].text}
    for address, call in left.items():
        operation_id = interpreter.operation_id(step, place, address)
        plan = _first_plan(interpreter, step, place, call, operation_id)
        record.reports[address] = [operation_id]
        interpreter.record_operation(operation_id, step.name, plan, patient=patient)


def go_on(interpreter: LiveInterpreter, frame: Frame) -> dict[str, Operation]:
    """Record the next part wherever the last has arrived. Returns each destination's latest operation."""
    record = interpreter.step_run(frame)
    latest = {address: interpreter.operation(each) for address, each in frame.reported.items()}
    for address, ids in record.reports.items():
        operation = interpreter.operation(ids[-1])
        if operation.state == "succeeded" and operation.plan.has_more_parts:
            operation = _record_next(interpreter, record, address)
        latest[address] = operation
    return latest


def is_open(operation: Operation) -> bool:
    """Whether it is being sent, looked for or held for an operator."""
    return operation.state in UNDER_WAY or operation.tries.has_case


def is_complete(latest: Operation) -> bool:
    return latest.state == "succeeded" and not latest.plan.has_more_parts


def result(latest: dict[str, Operation]) -> dict[str, Any]:
    """How far each destination has got."""
    return {"destinations": [_result(address, operation) for address, operation in latest.items()]}


def output(record: StepRun, latest: dict[str, Operation]) -> dict[str, Any]:
    """The step's output, once no destination is open. Raises StepError if any has failed."""
    failed = {address: each.outcome.error or {} for address, each in latest.items() if each.state == "failed"}
    if failed:
        sentences = [f"{address}: {error.get('message')}" for address, error in failed.items()]
        if reached := [address for address, each in latest.items() if each.state == "succeeded"]:
            sentences.append(f"the report did reach {', '.join(reached)}")
        kind = next(iter(failed.values())).get("type", "ConnectorExecutionError")
        raise StepError(kind, "; ".join(sentences), result(latest))
    if any(each.state != "succeeded" for each in latest.values()):
        record.status = "skipped"  # the run goes on, and nothing calls this step a success
    return result(latest)


def _first_plan(interpreter: LiveInterpreter, step: ChatSend, place: Place, call: Call, operation_id: str) -> Plan:
    plan = planner.plan_of(interpreter, step, place, interpreter.run.definition_hash, call)
    part = PartOfReport(first=operation_id, index=0, count=len(call.parts), sent_since=_sent_since(interpreter))
    return plan.model_copy(update={"part": part, "lookup": parts.lookup_for(call)})


def _record_next(interpreter: LiveInterpreter, record: StepRun, address: str) -> Operation:
    ids = record.reports[address]
    first = interpreter.operation(ids[0])
    plan = parts.plan_for(first, len(ids), _sent_since(interpreter))
    ids.append(parts.id_of(first.id, len(ids)))
    return interpreter.record_operation(ids[-1], first.step, plan, patient=first.tries.patient)


def _sent_since(interpreter: LiveInterpreter) -> float:
    """If the run came out of a backup, the original gateway may have sent the part long before it is recorded here."""
    return interpreter.run.started_at if interpreter.checkpoint.restored else interpreter.tx.now


def _result(address: str, operation: Operation) -> dict[str, Any]:
    part = operation.plan.part
    if part is None:
        raise LookupError(f"operation {operation.id} is no part of a report")
    if is_complete(operation):
        status = "sent"
    elif operation.is_unknown or operation.verdict_awaited:
        status = "unknown"
    else:
        status = "failed" if operation.state == "failed" else "stopped"
    sent = part.index + 1 if operation.state == "succeeded" else part.index
    return {"to": address, "status": status, "parts": part.count, "sent": sent}
