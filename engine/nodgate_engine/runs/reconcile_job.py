"""Finds out what became of a write: by asking the other system, by being told, or by giving up in time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from nodgate_engine.calls import MAY_ONLY_READ, ONLY_READ, Call, ConnectorTerms, Reply
from nodgate_engine.errors import Conflict, StepError
from nodgate_engine.expressions import ExpressionError
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job
from nodgate_engine.messages import message
from nodgate_engine.operations import outcomes
from nodgate_engine.operations import plan as operation_plan
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import IN_DOUBT, Operation, Outcome, Report, State
from nodgate_engine.people import Actor
from nodgate_engine.runs import children, records, replies
from nodgate_engine.runs.advance import advance_run
from nodgate_engine.runs.checkpoint import Ending
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.operation_updates import update_operation
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Store, Tx


@dataclass(frozen=True)
class ReconcileJob:
    store: Store
    in_force: Callable[[], EngineConfig]
    job: Job

    @property
    def setup(self) -> EngineConfig:
        return self.in_force()

    async def run(self, operation: Operation) -> None:
        reply, lookup, asked_at = None, operation.plan.lookup, self.store.clock()
        if lookup and operation.state in ("reconciling", "accepted"):
            try:
                reply = await self.setup.connectors.send(self._question(operation), 0, None, lookup.timeout, None)
            except (StepError, ExpressionError) as error:
                reply = Reply(verdict="refused", problem=str(error))
        await self.store.write_patiently(partial(self._record, reply, asked_at))

    def _question(self, operation: Operation) -> Call:
        plan, connectors = operation.plan, self.setup.connectors
        if plan.lookup is None:
            raise StepError("ValidationError", "the step has no `reconcile`")
        # Another system's "never heard of it" would be taken for proof that nothing was applied.
        if (terms := connectors.terms(plan.call)) is None or terms.target != plan.call.target:
            raise StepError("ConnectorError", "the connector no longer points where the write went")
        context = outcomes.context_of(operation)
        operation_plan.require_complete_url(plan.lookup.params, context)
        call = connectors.prepare(plan.lookup.connector, "http", plan.lookup.params, context)
        own = connectors.terms(call) or ConnectorTerms(target=call.target)
        is_a_write = call.method not in MAY_ONLY_READ and not own.unapproved_writes
        if is_a_write or (call.method not in ONLY_READ and own.requires_policy):
            raise StepError("PolicyError", f"a lookup through `{call.connector}` must be a GET")
        return call

    def _record(self, reply: Reply | None, asked_at: float, tx: Tx) -> None:
        run = records.lock(tx, operations.run_of(self.job.subject))
        operation = operations.load(tx, self.job.subject)
        state: State | None = None
        if operation.plan.by_caller and operation.state == "pending":
            queue.finish(tx, self.job)
            return expire_unclaimed(tx, self.setup, run)
        if operation.state not in ("reconciling", "accepted"):
            pass
        elif operation.plan.child:
            state = children.outcome(tx, operation)
        elif reply is None:
            problem = "it was accepted, and no outcome was reported in time"
            operation.outcome, state = Outcome(error={"type": "TimeoutError", "message": problem}), "unknown"
        else:
            state, wait = outcomes.apply_lookup(operation, reply, asked_at)
            if state == operation.state:
                operations.move(tx, operation, state, looks=operation.tries.looks, problem=reply.problem or None)
                return queue.release(tx, self.job, tx.now + wait, attempts=0)
        queue.finish(tx, self.job)
        if state == "pending":
            state = replies.send_again(tx, self.setup, run, operation)
        if state:
            update_operation(tx, self.setup, run, operation, state, found_by="lookup")
            advance_run(tx, self.setup, run, operation)
        return None


def expire_unclaimed(tx: Tx, setup: EngineConfig, run: Run) -> None:
    error = StepError("TimeoutError", "it was approved, and its caller did not claim it in time").error
    run.checkpoint.ending = Ending(status="timed_out", outcome="expired", error=error)
    advance_run(tx, setup, run)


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
    undecided = operation.state in (*IN_DOUBT, "sending") or (operation.state == "pending" and operation.tries.in_doubt)
    if not undecided or not operation.plan.is_write or operation.plan.child or len(operation.plan.call.bodies) > 1:
        raise Conflict(message("no outcome is awaited for this operation; it is {state}", state=operation.state))
    evidence = operation.evidence
    if earlier := run.checkpoint.early_reports.get(operation.id) or (evidence.report if evidence.disputed else None):
        if earlier.outcome != outcome:
            raise Conflict(message("this operation has already been reported as {outcome}", outcome=earlier.outcome))
        return operation
    reason = reason or ("the other system reported a failure" if outcome == "failed" else "")
    word = Report(outcome=outcome, result=result, reason=reason, by=actor.principal)
    if operation.state == "sending":  # it has overtaken the reply, and is weighed with that
        run.checkpoint.early_reports[operation.id] = word
        tx.audit("operation.reported", run.id, operation=operation.id, step=operation.step, actor=actor, said=outcome)
        records.save(tx, run)
    elif evidence.disputed:
        raise Conflict(message("the accounts of this write disagree, so an operator must settle its case"))
    else:
        operations.drop_jobs(tx, operation)
        update_operation(
            tx, setup, run, operation, outcomes.apply_report(operation, word), actor=actor, found_by="report"
        )
        advance_run(tx, setup, run, operation)
    return operation
