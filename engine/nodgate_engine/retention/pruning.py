"""Takes the payloads out of one finished run, and leaves what proofs, statistics and idempotency keys rest on."""

from typing import Any

from sqlalchemy import bindparam, select, update

from nodgate_engine.approvals import deliveries, requests
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import Action, Question
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.plans import Backoff, Plan
from nodgate_engine.operations.records import Operation, Outcome
from nodgate_engine.runs import records
from nodgate_engine.runs.records import Checkpoint, Run
from nodgate_engine.store import Tx, queue, tables

PRUNED = "[pruned]"
"""Stands where text was, so that every page and card says why it is missing."""

_RUN, _REQUEST, _OPERATION, _CASE = (
    update(table).where(table.c.id == bindparam("_id"))
    for table in (tables.runs, tables.requests, tables.operations, tables.cases)
)
_STEP = update(tables.step_runs).where(
    tables.step_runs.c.run_id == bindparam("_run"), tables.step_runs.c.position == bindparam("_position")
)
_CASES = select(tables.cases.c.id, tables.cases.c.history).where(tables.cases.c.run_id == bindparam("run_id"))


def prune(tx: Tx, run: Run) -> None:
    """Call with the run locked."""
    for step in records.steps_of(tx, run):
        step.input, step.output, step.error = None, None, _error(step.error)
        tx.execute(_STEP, _run=run.id, _position=step.position, record=step)
    for request in requests.of_run(tx, run.id):
        tx.execute(_REQUEST, _id=request.id, **_request(request))
        for delivery in deliveries.of_request(tx, request.id):
            queue.drop(tx, deliveries.CARD_JOB, delivery.id)
            deliveries.save(tx, delivery.model_copy(update={"memo": {}}))
    for operation in operations.of_run(tx, run.id):
        tx.execute(_OPERATION, _id=operation.id, **_operation(operation))
    for case in tx.rows(_CASES, run_id=run.id):
        history = [each | {name: _text(each[name]) for name in ("reason", "evidence")} for each in case["history"]]
        tx.execute(_CASE, _id=case["id"], history=history)
    state = run.checkpoint
    kept = Checkpoint(inputs={}, requesters=state.requesters, parent=state.parent, not_undone=state.not_undone)
    tx.execute(_RUN, _id=run.id, checkpoint=kept, error=_error(run.error), pruned_at=tx.now)
    tx.audit("run.pruned", run.id)


def _request(request: Request) -> dict[str, Any]:
    intent, asked, ballot, progress = request.intent, request.question, request.ballot, request.progress
    actions = {name: tuple(map(_action, getattr(intent, name))) for name in ("actions", "on_decline")}
    votes = [vote.model_copy(update={"answer": {}, "note": _text(vote.note)}) for vote in ballot.votes]
    return {
        "intent": intent.model_copy(update={"values": {"inputs": {}}, "watched": {}, **actions}),
        "question": Question(
            workflow=asked.workflow, requester=asked.requester, title=PRUNED, is_approval=asked.is_approval, form={}
        ),
        "ballot": ballot.model_copy(update={"votes": votes, "also_notify": {}, "changes": [], "undoes": []}),
        "progress": progress and progress.model_copy(update={"problem": _text(progress.problem)}),
    }


def _action(action: Action) -> Action:
    kept = action.model_dump(include={"step", "operation_id", "connector", "target", "method", "undo"})
    return Action(**kept, where=PRUNED)


def _operation(operation: Operation) -> dict[str, Any]:
    plan = operation.plan
    gone = {"path": "", "headers": {}, "bodies": (None,), "where": PRUNED, "text": "", "mentions": ()}
    kept = Plan(
        call=plan.call.model_copy(update=gone),
        is_write=plan.is_write,
        definition_hash=plan.definition_hash,
        timeout=plan.timeout,
        backoff=Backoff(),
        approvals=plan.approvals,
        undoes=plan.undoes and plan.undoes.model_copy(update={"result": None, "problem": ""}),
    )
    return {"plan": kept, "receipt": None, "outcome": Outcome(error=_error(operation.outcome.error))}


def _error(error: dict[str, Any] | None) -> dict[str, Any] | None:
    return error and {"type": error["type"], "message": PRUNED}


def _text(text: str) -> str:
    return text and PRUNED
