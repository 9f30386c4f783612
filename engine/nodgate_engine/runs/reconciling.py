"""Finds out what became of a write: by asking the other system, by being told, or by giving up in time."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from nodgate_engine.calls import Call, Reply
from nodgate_engine.errors import Conflict, StepError
from nodgate_engine.expressions import ExpressionError
from nodgate_engine.operations import addresses, outcomes
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import IN_DOUBT, Operation, Outcome, State
from nodgate_engine.runs import children, records
from nodgate_engine.runs.advancing import advance
from nodgate_engine.runs.concluding import conclude, is_wanted
from nodgate_engine.runs.records import Ending, Run
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Store, Tx, queue
from nodgate_engine.store.queue import Job


@dataclass(frozen=True)
class Reconciling:
    store: Store
    setup: Setup
    job: Job

    async def run(self, operation: Operation) -> None:
        reply, lookup = None, operation.plan.lookup
        if lookup and operation.state in ("reconciling", "accepted"):
            try:
                reply = await self.setup.connectors.send(self._question(operation), 0, None, lookup.timeout, None)
            except (StepError, ExpressionError) as error:
                reply = Reply(verdict="refused", problem=str(error))
        await self.store.write(partial(self._record, reply))

    def _question(self, operation: Operation) -> Call:
        plan, connectors = operation.plan, self.setup.connectors
        if plan.lookup is None:
            raise StepError("ValidationError", "the step has no `reconcile`")
        # Another system's "never heard of it" would be taken for proof that nothing was applied.
        if (terms := connectors.terms(plan.call)) is None or terms.target != plan.call.target:
            raise StepError("ConnectorError", "the connector no longer points where the write went")
        context = outcomes.context_of(operation)
        addresses.require_whole(plan.lookup.params, context)
        call = connectors.prepare(plan.lookup.connector, "http", plan.lookup.params, context)
        if call.method not in ("GET", "HEAD") and (own := connectors.terms(call)) and own.requires_policy:
            raise StepError("PolicyError", f"a lookup through `{call.connector}` must be a GET")
        return call

    def _record(self, reply: Reply | None, tx: Tx) -> None:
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
            state, wait = outcomes.absorb_lookup(operation, reply)
            if state == operation.state:
                operations.move(tx, operation, state, looks=operation.tries.looks, problem=reply.problem or None)
                return queue.release(tx, self.job, tx.now + wait, attempts=0)
        queue.finish(tx, self.job)
        if state == "pending" and not is_wanted(run, operation):
            state = "cancelled"
        elif state == "pending":
            queue.enqueue(tx, operations.SEND_JOB, operation.id, lane=operation.plan.call.lane)
        if state:
            conclude(tx, self.setup, run, operation, state, found_by="lookup")
            advance(tx, self.setup, run, operation)
        return None


def expire_unclaimed(tx: Tx, setup: Setup, run: Run) -> None:
    error = StepError("TimeoutError", "it was approved, and its caller did not claim it in time").error
    run.checkpoint.ending = Ending(status="timed_out", outcome="expired", error=error)
    advance(tx, setup, run)


def report(
    tx: Tx,
    setup: Setup,
    operation_id: str,
    outcome: Literal["succeeded", "failed"],
    result: Any,
    reason: str,
    actor: object,
) -> Operation:
    """The other system says how a write ended. Saying the same again changes nothing."""
    run = records.lock(tx, operations.load(tx, operation_id).run_id)
    operation = operations.load(tx, operation_id)
    if operation.state == outcome:
        return operation
    if run.pruned_at is not None:
        raise Conflict("this run has been pruned, so it takes no more reports")
    # Its report can overtake its own 202.
    undecided = operation.state in (*IN_DOUBT, "sending") or (operation.state == "pending" and operation.tries.in_doubt)
    if not undecided or not operation.plan.is_write or operation.plan.child or len(operation.plan.call.bodies) > 1:
        raise Conflict(f"no outcome is awaited for this operation; it is {operation.state}")
    problem = reason or "the other system reported a failure"
    settle(tx, setup, run, operation, outcome, result, problem, actor=actor, found_by="report")
    return operation


def settle(
    tx: Tx,
    setup: Setup,
    run: Run,
    operation: Operation,
    outcome: Literal["succeeded", "failed"],
    result: Any,
    problem: str,
    **details: Any,
) -> None:
    """Record an outcome that was learnt from outside, and go on from it."""
    operations.drop_jobs(tx, operation)
    operation.tries.in_doubt = False
    if outcome == "succeeded":
        receipt = operation.receipt or {"statusText": "", "headers": {}, "data": None}
        operation.outcome = Outcome(response=receipt | {"status": 200} | ({} if result is None else {"data": result}))
    else:
        operation.outcome = Outcome(error={"type": "ConnectorExecutionError", "message": problem})
    conclude(tx, setup, run, operation, outcome, **details)
    advance(tx, setup, run, operation)
