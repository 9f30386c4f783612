"""The job that sends an operation: commit that it is being sent, send it, commit what happened."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import structlog

from nodgate_engine.approvals.requests import Request
from nodgate_engine.audit import proofs
from nodgate_engine.calls import Reply
from nodgate_engine.errors import StepError, Unavailable
from nodgate_engine.lookups import Inquirer, Lookups
from nodgate_engine.operations import outcomes, pausing
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation, Outcome, State
from nodgate_engine.runs import children, deadline, records
from nodgate_engine.runs.advancing import advance
from nodgate_engine.runs.clearance import clear
from nodgate_engine.runs.concluding import conclude
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Store, Tx, queue, windows
from nodgate_engine.store.queue import Job
from nodgate_engine.store.worker import backoff

_log = structlog.get_logger()

_MOST_TRIES_TO_CHECK = 20
_CRASHED = Reply(verdict="unknown", problem="the gateway stopped while this was being sent")


class Go(NamedTuple):
    operation: Operation
    approvals: list[Request]
    leave_by: float
    setup: Setup
    """It is sent under the configuration that cleared it, whatever has been reloaded since."""


def mark_sending(tx: Tx, setup: Setup, operation: Operation, approvals: list[Request]) -> Go:
    operation.tries.sent += 1
    operations.move(tx, operation, "sending")
    return Go(operation, approvals, tx.now + queue.time_to_act(), setup)


@dataclass(frozen=True)
class Sending:
    store: Store
    inquirer: Inquirer
    setup: Setup
    job: Job

    async def run(self, begun: Go | None) -> None:
        while go := begun or await self.inquirer.write(self._begin):
            begun = None
            operation, plan = go.operation, go.operation.plan
            signer, issuer, now = go.setup.signer, go.setup.public_url, self.store.clock()
            prove = proofs.for_write(signer, issuer, go.approvals, operation, now) if go.approvals else None
            key = operation.id if plan.is_write else None
            with deadline.leaving_by(self.store.clock, go.leave_by):
                reply = await go.setup.connectors.send(plan.call, operation.tries.part, key, plan.timeout, prove)
            if not await self.store.write_patiently(partial(self._record, operation, reply)):
                return

    def _begin(self, tx: Tx, lookups: Lookups) -> Go | None:
        records.lock_unread(tx, operations.run_of(self.job.subject))
        queue.hold(tx, self.job)
        operation = operations.load(tx, self.job.subject)
        if operation.state == "sending":  # by a worker that never came back
            self._take_over(tx, operation)
        elif operation.state != "pending":
            queue.finish(tx, self.job)
        elif operation.plan.is_write and pausing.is_paused(tx):
            queue.release(tx, self.job, tx.now + pausing.RECHECK, attempts=pausing.PARKED)
        else:
            return self._clear(tx, lookups, operation)
        return None

    def _take_over(self, tx: Tx, operation: Operation) -> None:
        plan = operation.plan
        if not (plan.is_write and plan.lookup and plan.lookup.absent_when):
            self._record(operation, _CRASHED, tx)
            return
        # That worker may be alive, or its request still on the way, and until then "absent" would prove nothing.
        # The wait counts from now, as a leap of the clock may be the very reason why the job was taken.
        wait = max(queue.time_to_act() + plan.timeout, plan.lookup.backoff.delay)
        run = records.lock(tx, operation.run_id)
        outcomes.absorb(operation, _CRASHED, idempotent=False)
        queue.finish(tx, self.job)
        conclude(tx, self.setup, run, operation, outcomes.doubt(operation), status=None, problem=_CRASHED.problem)
        queue.enqueue(tx, operations.LOOKUP_JOB, operation.id, at=tx.now + wait)
        advance(tx, self.setup, run, operation)

    def _clear(self, tx: Tx, lookups: Lookups, operation: Operation) -> Go | None:
        call = operation.plan.call
        try:
            approvals, objection = clear(tx, self.setup, lookups, operation)
        except StepError as refusal:
            self._stop(tx, operation, "failed", Outcome(error=refusal.error))
        except Unavailable as error:
            self._check_later(tx, operation, error)
        else:
            if objection:
                self._stop(tx, operation, "withheld", objection)
            elif operation.plan.child:
                run = records.lock(tx, operation.run_id)
                queue.finish(tx, self.job)
                self._conclude(
                    tx, run, operation, children.launch(tx, self.setup, run, operation, operation.plan.child)
                )
            elif wait := windows.reserve(tx, call.lane, call.rate_limits):
                queue.release(tx, self.job, tx.now + wait, attempts=0)
            else:
                return mark_sending(tx, self.setup, operation, approvals)
        return None

    def _check_later(self, tx: Tx, operation: Operation, error: Unavailable) -> None:
        _log.warning("operation.unchecked", run=operation.run_id, operation=operation.id, problem=str(error))
        if self.job.attempts < _MOST_TRIES_TO_CHECK:
            queue.release(tx, self.job, tx.now + backoff(self.job.attempts))
        else:
            failure = StepError("ApprovalError", f"the approval could not be checked again: {error}")
            self._stop(tx, operation, "failed", Outcome(error=failure.error))

    def _stop(self, tx: Tx, operation: Operation, state: State, outcome: Outcome) -> None:
        if operation.tries.in_doubt:  # it may have been applied already, so it is neither failed nor withheld
            state = outcomes.doubt(operation)
        else:
            operation.outcome = outcome
        changes = [(change.kind, change.name) for change in outcome.changes]
        queue.finish(tx, self.job)
        details = {"changes": changes, "problem": (outcome.error or {}).get("message")}
        self._conclude(tx, records.lock(tx, operation.run_id), operation, state, **details)

    def _conclude(self, tx: Tx, run: Run, operation: Operation, state: State, **details: Any) -> None:
        conclude(tx, self.setup, run, operation, state, **details)
        advance(tx, self.setup, run, operation)

    def _record(self, sent: Operation, reply: Reply, tx: Tx) -> bool:
        """True if the next part is to be sent at once."""
        operation = sent.model_copy(update={"tries": sent.tries.model_copy()})  # this may be run twice
        run, tx.may_begin_writes = records.lock(tx, operation.run_id), True
        terms = self.setup.connectors.terms(operation.plan.call)
        state, wait = outcomes.absorb(operation, reply, idempotent=bool(terms and terms.idempotent))
        go_on = state == "pending" and operation.tries.failures == 0
        if go_on:
            queue.hold(tx, self.job)
        elif state == "pending":
            queue.release(tx, self.job, tx.now + wait, attempts=0)
        else:
            queue.finish(tx, self.job)
        details = {"status": reply.response and reply.response["status"], "problem": reply.problem or None}
        if go_on or (state == "pending" and not run.checkpoint.ending):
            operations.move(tx, operation, state, **details)
        else:
            self._conclude(tx, run, operation, state, **details)
        return go_on
