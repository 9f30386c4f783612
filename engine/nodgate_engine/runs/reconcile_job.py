"""Records what is found out about a write in doubt, then advances its run: the lookup job, reports and late replies.

What each finding means is in `operations/reconcile.py`.
"""

from collections.abc import Callable
from typing import Any, Literal

from nodgate_engine.calls import Reply
from nodgate_engine.errors import Conflict, StepError
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job
from nodgate_engine.messages import message
from nodgate_engine.operations import outcomes, reconcile, send
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import IN_DOUBT, Operation, Outcome, Report, State
from nodgate_engine.people import Actor
from nodgate_engine.runs import children, lineage, records
from nodgate_engine.runs.advance import advance_run
from nodgate_engine.runs.checkpoint import Ending
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.operation_updates import is_wanted, update_operation
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Store, Tx

_LOOKED_UP = ("reconciling", "accepted")


async def run_lookup(store: Store, in_force: Callable[[], EngineConfig], job: Job, operation: Operation) -> None:
    """The handler of the lookup job. It also ends the waits for a report, a claim or a child run."""
    reply = None
    asked_at = store.clock()
    if operation.plan.lookup and operation.state in _LOOKED_UP:
        reply = await reconcile.look_up(in_force().connectors, operation, operation.plan.lookup)
    await store.write_patiently(lambda tx: _record_lookup(tx, in_force(), job, reply, asked_at))


def record_report(
    tx: Tx,
    setup: EngineConfig,
    operation_id: str,
    outcome: Literal["succeeded", "failed"],
    result: Any,
    reason: str,
    actor: Actor,
) -> Operation:
    """The other system says how a write ended. Saying the same again changes nothing."""
    run = records.lock(tx, operations.load(tx, operation_id).run_id)
    operation = operations.load(tx, operation_id)
    if operation.state == outcome:
        return operation
    if run.pruned_at is not None:
        raise Conflict(message("this run has been pruned, so it takes no more reports"))
    if not _takes_reports(operation):
        raise Conflict(message("no outcome is awaited for this operation; it is {state}", state=operation.state))
    earlier = run.checkpoint.early_reports.get(operation.id)
    if earlier is None and operation.evidence.disputed:
        earlier = operation.evidence.report
    if earlier:
        if earlier.outcome != outcome:
            raise Conflict(message("this operation has already been reported as {outcome}", outcome=earlier.outcome))
        return operation

    if outcome == "failed" and not reason:
        reason = "the other system reported a failure"
    report = Report(outcome=outcome, result=result, reason=reason, by=actor.principal)
    if operation.state == "sending":  # it has overtaken the reply, and is weighed with that
        run.checkpoint.early_reports[operation.id] = report
        tx.audit("operation.reported", run.id, operation=operation.id, step=operation.step, actor=actor, said=outcome)
        records.save(tx, run)
        return operation
    if operation.evidence.disputed:
        raise Conflict(message("the accounts of this write disagree, so an operator must settle its case"))
    operations.drop_jobs(tx, operation)
    state = outcomes.apply_report(operation, report)
    update_operation(tx, setup, run, operation, state, actor=actor, found_by="report")
    advance_run(tx, setup, run, operation)
    return operation


def record_late_reply(tx: Tx, setup: EngineConfig, sent: Operation, reply: Reply) -> None:
    """A sender has lost its job, as in a long outage of the database, and still knows what nobody else does."""
    run = records.lock(tx, sent.run_id)
    operation = operations.load(tx, sent.id)
    if run.pruned_at is not None or not reconcile.is_news(setup.connectors, operation, sent, reply):
        return
    report = run.checkpoint.early_reports.get(operation.id)
    state = reconcile.apply_late_reply(setup.connectors, operation, sent, reply, report, tx.now)
    if state is None:
        operations.save(tx, operation)
        return
    operations.drop_jobs(tx, operation)
    if state == "pending":
        state = _send_again(tx, setup, run, operation)
    update_operation(tx, setup, run, operation, state, found_by="late reply", status=reply.status)
    advance_run(tx, setup, run, operation)


def expire_unclaimed(tx: Tx, setup: EngineConfig, run: Run) -> None:
    """End a direct approval that its caller has not used."""
    error = StepError("TimeoutError", "it was approved, and its caller did not claim it in time").error
    run.checkpoint.ending = Ending(status="timed_out", outcome="expired", error=error)
    advance_run(tx, setup, run)


def _record_lookup(tx: Tx, setup: EngineConfig, job: Job, reply: Reply | None, asked_at: float) -> None:
    run = records.lock(tx, operations.run_of(job.subject))
    operation = operations.load(tx, job.subject)
    if operation.state not in _LOOKED_UP:
        queue.finish(tx, job)
        if operation.plan.by_caller and operation.state == "pending":
            expire_unclaimed(tx, setup, run)
        return

    state: State | None
    if operation.plan.child:
        state = children.outcome(tx, operation)
    elif reply is None:
        operation.outcome = Outcome.of_problem("it was accepted, and no outcome was reported in time", "TimeoutError")
        state = "unknown"
    else:
        state, wait = reconcile.apply_lookup(operation, reply, asked_at)
        if state == operation.state:
            operations.move(tx, operation, state, looks=operation.tries.looks, problem=reply.problem or None)
            queue.release(tx, job, tx.now + wait, attempts=0)
            return
    queue.finish(tx, job)
    if state == "pending":
        state = _send_again(tx, setup, run, operation)
    if state:
        update_operation(tx, setup, run, operation, state, found_by="lookup")
        advance_run(tx, setup, run, operation)


def _takes_reports(operation: Operation) -> bool:
    plan = operation.plan
    if not plan.is_write or plan.child or plan.has_parts:
        return False
    awaits_resend = operation.state == "pending" and operation.tries.in_doubt
    return awaits_resend or operation.state in (*IN_DOUBT, "sending")


def _send_again(tx: Tx, setup: EngineConfig, run: Run, operation: Operation) -> State:
    """For a write whose send job has ended, and which has turned out to need another try."""
    if not is_wanted(run, operation):
        return outcomes.mark_unknown(operation) if operation.tries.in_doubt else "cancelled"
    if operation.tries.failures:
        send.limit_retries(tx.now, operation, lineage.approvals_expire(tx, setup.rules, operation))
    operations.queue_send(tx, operation)
    return "pending"
