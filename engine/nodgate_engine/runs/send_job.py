"""The handler of the send job: check an operation, send it, record the reply and advance the run."""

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
from nodgate_engine.directory import DirectoryCache, Lookups, NeedsLookup
from nodgate_engine.errors import StepError, Unavailable
from nodgate_engine.jobs import queue, rate_limits
from nodgate_engine.jobs.queue import Job, LeaseLost
from nodgate_engine.jobs.worker import backoff
from nodgate_engine.operations import outcomes, pause_switch, send
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation, Outcome, State
from nodgate_engine.operations.send import HeldReplies
from nodgate_engine.runs import children, records, replies, retries
from nodgate_engine.runs.advance import advance_run
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.operation_updates import update_operation
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.write_check import check_write
from nodgate_engine.store import Store, Tx

_log = structlog.get_logger()

_MOST_TRIES_TO_CHECK = 20
_CRASHED = Reply(verdict="unknown", problem="the gateway stopped while this was being sent")


class ClearedSend(NamedTuple):
    operation: Operation
    approvals: list[Request]
    leave_by: float
    setup: EngineConfig
    """It is sent under the configuration that cleared it, whatever has been reloaded since."""


def mark_sending(tx: Tx, setup: EngineConfig, operation: Operation, approvals: list[Request]) -> ClearedSend:
    operation.tries.sent += 1
    operations.move(tx, operation, "sending")
    return ClearedSend(operation, approvals, tx.now + queue.time_to_act(), setup)


@dataclass(frozen=True)
class SendJob:
    store: Store
    inquirer: DirectoryCache
    in_force: Callable[[], EngineConfig]
    job: Job
    held: HeldReplies = field(default_factory=HeldReplies)

    @property
    def setup(self) -> EngineConfig:
        """Asked for anew each time, as a reload may come while the job waits for a lock, a directory or a read."""
        return self.in_force()

    async def run(self, begun: ClearedSend | None) -> None:
        while go := begun or await self.inquirer.write(self._begin):
            begun = None
            operation, plan = go.operation, go.operation.plan
            signer, issuer, now = go.setup.signer, go.setup.public_url, self.store.clock()
            prove = proofs.for_write(signer, issuer, go.approvals, operation, now) if go.approvals else None
            key = operation.id if plan.is_write else None
            with send.leaving_by(self.store.clock, go.leave_by):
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
        send.discard(file)
        return goes_on

    async def _save(
        self, write: Callable[[Callable[[Tx], Any]], Awaitable[Any]], sent: Operation, reply: Reply
    ) -> bool:
        try:
            return bool(await write(partial(self._record, sent, reply)))
        except LeaseLost:
            await write(lambda tx: replies.record_late(self.setup, sent, reply, tx))
            return False

    def _begin(self, tx: Tx, lookups: Lookups) -> ClearedSend | None:
        records.lock_unread(tx, operations.run_of(self.job.subject))
        queue.hold(tx, self.job)
        tx.now = max(tx.now, self.store.clock())  # the locks may have been long in coming
        operation = operations.load(tx, self.job.subject)
        if operation.state == "sending":  # by a worker that never came back
            self._take_over(tx, operation)
        elif operation.state != "pending":
            queue.finish(tx, self.job)
        elif operation.plan.is_write and pause_switch.is_paused(tx):
            queue.release(tx, self.job, tx.now + pause_switch.RECHECK, attempts=pause_switch.PARKED)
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
        outcomes.apply_reply(operation, _CRASHED, tx.now, idempotent=False)
        queue.finish(tx, self.job)
        update_operation(
            tx, self.setup, run, operation, outcomes.mark_unknown(operation), status=None, problem=_CRASHED.problem
        )
        queue.enqueue(tx, operations.LOOKUP_JOB, operation.id, at=tx.now + wait)
        advance_run(tx, self.setup, run, operation)

    def _clear(self, tx: Tx, lookups: Lookups, operation: Operation) -> ClearedSend | None:
        call = operation.plan.call
        try:
            approvals, objection = check_write(tx, self.setup, lookups, operation)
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
            elif wait := rate_limits.reserve(tx, call.lane, call.rate_limits):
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
            state = outcomes.mark_unknown(operation)
        else:
            operation.outcome = outcome
        changes = [(change.kind, change.name) for change in outcome.changes]
        queue.finish(tx, self.job)
        details = {"changes": changes, "problem": (outcome.error or {}).get("message")}
        self._conclude(tx, records.lock(tx, operation.run_id), operation, state, **details)

    def _conclude(self, tx: Tx, run: Run, operation: Operation, state: State, **details: Any) -> None:
        update_operation(tx, self.setup, run, operation, state, **details)
        advance_run(tx, self.setup, run, operation)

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


def take(tx: Tx, setup: EngineConfig, inquirer: DirectoryCache, job: Job) -> ClearedSend | None:
    """Only if every check passes with no call to the network. The queued job deals with all the rest."""
    operation: Operation = tx.saved[job.subject]
    plan = operation.plan
    if operation.state != "pending" or plan.child or plan.call.rate_limits:
        return None
    if plan.is_write and (not tx.may_begin_writes or pause_switch.is_paused(tx)):
        return None
    try:
        approvals, objection = check_write(tx, setup, Lookups(inquirer), operation)
    except (StepError, Unavailable, NeedsLookup):
        return None
    return None if objection else mark_sending(tx, setup, operation, approvals)


def put_back(tx: Tx, setup: EngineConfig, job: Job) -> None:
    """It was marked as being sent, and this worker knows that nothing has left."""
    run_id = operations.run_of(job.subject)
    records.lock_unread(tx, run_id)
    queue.release(tx, job, tx.now, attempts=0)
    run, operation = records.lock(tx, run_id), operations.load(tx, job.subject)
    operation.tries.sent -= 1
    update_operation(tx, setup, run, operation, "pending")
    advance_run(tx, setup, run, operation)
