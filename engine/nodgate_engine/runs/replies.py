"""Weighs a write's reply against what else has been heard of it. A contradiction goes to an operator."""

from nodgate_engine.calls import Reply, Verdict
from nodgate_engine.jobs import queue
from nodgate_engine.operations import outcomes
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.outcomes import Next
from nodgate_engine.operations.records import Operation, Outcome, State
from nodgate_engine.runs import records, retries
from nodgate_engine.runs.advance import advance_run
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.operation_updates import is_wanted, update_operation
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx

_UNSETTLED = ("sending", "pending", "reconciling", "unknown")


def weigh(tx: Tx, setup: EngineConfig, run: Run, operation: Operation, reply: Reply) -> Next:
    """Where the reply leads, together with any report that came while it was awaited."""
    verdict, doubted = outcomes.classify_reply(operation, reply)[0], operation.tries.in_doubt
    following = outcomes.apply_reply(operation, reply, tx.now, idempotent=_is_idempotent(setup, operation))
    if (report := run.checkpoint.early_reports.pop(operation.id, None)) is None:
        return following
    operation.evidence.report = report
    if _contradicts(verdict, report.outcome, doubted=doubted):
        return Next(_dispute(operation, reply, f"a report says that it {report.outcome}"))
    if verdict != "succeeded":
        return Next(outcomes.apply_report(operation, report))
    response = operation.evidence.reply = reply.response or {}
    if not response.get("data"):
        operation.outcome = Outcome(response=response | {"data": report.result})
    elif isinstance(response["data"], dict) and isinstance(report.result, dict):
        operation.outcome = Outcome(response=response | {"data": report.result | response["data"]})
    return following


def record_late(setup: EngineConfig, sent: Operation, reply: Reply, tx: Tx) -> None:
    """The sender has lost its job, as in a long outage of the database, and still knows what nobody else does."""
    run, operation = records.lock(tx, sent.run_id), operations.load(tx, sent.id)
    tries, verdict = operation.tries, outcomes.classify_reply(sent, reply)[0]
    resent = tries.sent > sent.tries.sent
    recorded = tries.answered == sent.tries.sent or (tries.part > sent.tries.part and len(sent.plan.call.bodies) > 1)
    if recorded or verdict == "unknown" or not sent.plan.is_write or run.pruned_at is not None:
        return
    state: State
    if resent:
        if verdict != "succeeded" or _is_idempotent(setup, operation):
            return
        state = _dispute(operation, reply, "it has been sent again since, so it may have been applied twice")
    elif operation.state in _UNSETTLED and not operation.evidence.disputed:
        tries.in_doubt, tries.answered = sent.tries.in_doubt, tries.sent
        state = weigh(tx, setup, run, operation, reply).state
    elif _contradicts(verdict, operation.state, doubted=sent.tries.in_doubt) and operation.state != "unknown":
        tries.answered = tries.sent
        state = _dispute(operation, reply, f"it had been recorded as {operation.state}")
    else:
        operation.evidence.reply, operation.evidence.problem = reply.response, reply.problem
        operations.save(tx, operation)
        return
    operations.drop_jobs(tx, operation)
    state = send_again(tx, setup, run, operation) if state == "pending" else state
    update_operation(tx, setup, run, operation, state, found_by="late reply", status=status_of(reply))
    advance_run(tx, setup, run, operation)


def send_again(tx: Tx, setup: EngineConfig, run: Run, operation: Operation) -> State:
    """For a write whose job has ended, and which has turned out to need another try."""
    if not is_wanted(run, operation):
        return outcomes.mark_unknown(operation) if operation.tries.in_doubt else "cancelled"
    if operation.tries.failures:
        retries.set_limit(tx, setup, operation)
    queue.enqueue(tx, operations.SEND_JOB, operation.id, lane=operation.plan.call.lane)
    return "pending"


def status_of(reply: Reply) -> int | None:
    return reply.response["status"] if reply.response else None


def _is_idempotent(setup: EngineConfig, operation: Operation) -> bool:
    terms = setup.connectors.terms(operation.plan.call)
    return bool(terms and terms.idempotent)


def _contradicts(verdict: Verdict, believed: str, *, doubted: bool) -> bool:
    if believed == "succeeded":  # perhaps by an earlier try, of which this reply says nothing
        return verdict in ("refused", "not-applied") and not doubted
    return verdict == "succeeded"


def _dispute(operation: Operation, reply: Reply, other_word: str) -> State:
    tries, evidence = operation.tries, operation.evidence
    evidence.reply, evidence.problem, evidence.disputed = reply.response, reply.problem, True
    tries.in_doubt, tries.part = True, min(tries.part, len(operation.plan.call.bodies) - 1)
    heard = f"it was answered [{status_of(reply)}]" if reply.response else reply.problem
    message = f"the accounts of this write disagree: {heard}, but {other_word}"
    operation.outcome = Outcome(error={"type": "ConnectorExecutionError", "message": message})
    return "unknown"
