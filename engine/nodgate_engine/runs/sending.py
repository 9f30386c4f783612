"""The job that sends an operation: commit that it is being sent, send it, commit what happened."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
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
from nodgate_engine.runs import children, deadline, held_replies, records, replies, retries
from nodgate_engine.runs.advancing import advance
from nodgate_engine.runs.clearance import clear
from nodgate_engine.runs.concluding import conclude
from nodgate_engine.runs.held_replies import HeldReplies
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Store, Tx, queue, windows
from nodgate_engine.store.queue import Job, LeaseLost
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
    in_force: Callable[[], Setup]
    job: Job
    held: HeldReplies = field(default_factory=HeldReplies)

    @property
    def setup(self) -> Setup:
        """Asked for anew each time, as a reload may come while the job waits for a lock, a directory or a read."""
        return self.in_force()

    async def run(self, begun: Go | None) -> None:
        while go := begun or await self.inquirer.write(self._begin):
            begun = None
            operation, plan = go.operation, go.operation.plan
            signer, issuer, now = go.setup.signer, go.setup.public_url, self.store.clock()
            prove = proofs.for_write(signer, issuer, go.approvals, operation, now) if go.approvals else None
            key = operation.id if plan.is_write else None
            with deadline.leaving_by(self.store.clock, go.leave_by):
                reply = await go.setup.connectors.send(plan.call, operation.tries.part, key, plan.timeout, prove)
            if not await self._keep(operation, reply):
                return

    async def _keep(self, sent: Operation, reply: Reply) -> bool:
        """Only this process knows the reply, so it holds on to it until the database has it."""
        file: Path | None = None
        try:
            try:
                return await self._save(self.store.write, sent, reply)
            except Unavailable:
                file = self.held.keep(sent, reply)
            goes_on = await self._save(self.store.write_patiently, sent, reply)
        except asyncio.CancelledError:
            if file or self.held.keep(sent, reply):
                raise
            heard = {"verdict": reply.verdict, "status": replies.status_of(reply)}
            _log.error("operation.reply_not_recorded", run=sent.run_id, operation=sent.id, **heard)
            raise
        held_replies.discard(file)
        return goes_on

    async def _save(
        self, write: Callable[[Callable[[Tx], Any]], Awaitable[Any]], sent: Operation, reply: Reply
    ) -> bool:
        try:
            return bool(await write(partial(self._record, sent, reply)))
        except LeaseLost:
            await write(lambda tx: replies.record_late(self.setup, sent, reply, tx))
            return False

    def _begin(self, tx: Tx, lookups: Lookups) -> Go | None:
        records.lock_unread(tx, operations.run_of(self.job.subject))
        queue.hold(tx, self.job)
        tx.now = max(tx.now, self.store.clock())  # the locks may have been long in coming
        operation = operations.load(tx, self.job.subject)
        if operation.state == "sending":  # by a worker that never came back
            self._take_over(tx, operation)
        elif operation.state != "pending":
            queue.finish(tx, self.job)
        elif operation.plan.is_write and pausing.is_paused(tx):
            queue.release(tx, self.job, tx.now + pausing.RECHECK, attempts=pausing.PARKED)
        elif operation.plan.child and operation.plan.undoes and not operation.altered:
            run, child_id = records.lock(tx, operation.run_id), (operation.plan.undoes.result or {})["executionId"]
            queue.finish(tx, self.job)
            self._conclude(tx, run, operation, children.undo(tx, self.setup, run, operation, child_id))
        elif retries.is_over(tx, operation):
            self._stop(tx, operation, "failed", retries.give_up(tx, operation))
        else:
            return self._clear(tx, lookups, operation)
        return None

    def _take_over(self, tx: Tx, operation: Operation) -> None:
        plan, run = operation.plan, records.lock(tx, operation.run_id)
        if (
            not (plan.is_write and plan.lookup and plan.lookup.absent_when)
            or operation.id in run.checkpoint.early_reports
        ):
            self._record(operation, _CRASHED, tx)
            return
        # That worker may be alive, or its request still on the way, and until then "absent" would prove nothing.
        # The wait counts from now, as a leap of the clock may be the very reason why the job was taken.
        wait = max(queue.time_to_act() + plan.timeout, plan.lookup.backoff.delay)
        outcomes.absorb(operation, _CRASHED, tx.now, idempotent=False)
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
        outcome = Outcome(error=StepError("ApprovalError", f"the approval could not be checked again: {error}").error)
        if operation.tries.keeps_trying or self.job.attempts < _MOST_TRIES_TO_CHECK:
            operation.outcome = outcome
            queue.release(tx, self.job, retries.next_try(tx, self.setup, operation, backoff(self.job.attempts)))
            self._conclude(tx, records.lock(tx, operation.run_id), operation, "pending", problem=str(error))
        else:
            operation.tries.gave_up = operation.tries.patient
            self._stop(tx, operation, "failed", outcome)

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
        copies = {"tries": sent.tries.model_copy(), "evidence": sent.evidence.model_copy()}  # this may be run twice
        operation = sent.model_copy(update=copies)
        run, tx.may_begin_writes = records.lock(tx, operation.run_id), True
        if reply is not _CRASHED:
            operation.tries.answered = operation.tries.sent
        state, wait = replies.weigh(tx, self.setup, run, operation, reply)
        details = {"status": replies.status_of(reply), "problem": reply.problem or None}
        if state == "pending" and operation.tries.failures == 0:
            queue.hold(tx, self.job)
            operations.move(tx, operation, state, **details)
            return True
        if state == "pending":
            queue.release(tx, self.job, retries.next_try(tx, self.setup, operation, wait), attempts=0)
        else:
            queue.finish(tx, self.job)
        self._conclude(tx, run, operation, state, **details)
        return False
