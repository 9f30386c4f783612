"""The handlers of an operation's send and lookup jobs, and of reports on it.

Each has `operations/send.py` or `operations/reconcile.py` deal with the other system, records what came of that, and
then advances the run.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

import structlog

from nodgate_engine import pauses, proofs
from nodgate_engine.approvals import ownership, paused_cards
from nodgate_engine.approvals.requests import Request
from nodgate_engine.calls import Reply, Upload
from nodgate_engine.directory import DirectoryCache, Lookups, NeedsLookup
from nodgate_engine.errors import Conflict, NotFound, StepError, Unavailable
from nodgate_engine.files import FileAltered
from nodgate_engine.jobs import queue, rate_limits
from nodgate_engine.jobs.queue import Job, LeaseLost
from nodgate_engine.jobs.worker import Worker, backoff
from nodgate_engine.messages import message
from nodgate_engine.operations import outcomes, parts, reconcile, send
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import IN_DOUBT, LOOKUP_JOB, SEND_JOB, Operation, Outcome, Report, State
from nodgate_engine.operations.send import ClearedSend, HeldReplies, HeldReply
from nodgate_engine.people import Actor
from nodgate_engine.ports import Connectors
from nodgate_engine.runs import children, lineage, records
from nodgate_engine.runs.advance import advance_run, advance_without_queueing
from nodgate_engine.runs.checkpoint import Ending
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.operation_updates import is_wanted, update_operation
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.write_check import check_write
from nodgate_engine.store import Store, Tx, rule_history
from nodgate_engine.uploads import streams

_log = structlog.get_logger()

_MOST_TRIES_TO_CHECK = 20
_LOOKED_UP = ("reconciling", "accepted")
_CRASHED = Reply(verdict="unknown", problem="the gateway stopped while this was being sent")

_Write = Callable[[Callable[[Tx], Any]], Awaitable[Any]]


class Sender:
    """Runs this process's send jobs, whether they come from the queue or begin at once. Start reading at `run`."""

    def __init__(
        self, store: Store, directory: DirectoryCache, worker: Worker, in_force: Callable[[], EngineConfig]
    ) -> None:
        self.held_replies = HeldReplies()
        self._store = store
        self._directory = directory
        self._worker = worker
        self._in_force = in_force

    @property
    def _config(self) -> EngineConfig:
        """Asked for anew each time, as a reload may come while a job waits for a lock, a directory or a read."""
        return self._in_force()

    async def run(self, job: Job, cleared: ClearedSend | None) -> None:
        """Send each part of the job's operation. `cleared` is given if the first was begun by `begin_or_queue`."""
        while True:
            if cleared is None:
                cleared = await self._directory.write(partial(self._begin, job))
            if cleared is None:
                return
            # A write that is cut off has an unknown outcome. A read can simply be made again.
            with self._worker.seen_through() if cleared.operation.plan.is_write else nullcontext():
                reply = await send.send(cleared, self._store.clock)
            has_another_part = await self._keep_reply(job, cleared.operation, reply)
            if not has_another_part:
                return
            cleared = None

    def begin_or_queue(
        self, tx: Tx, recorded: Iterable[Operation], after: Job | None = None
    ) -> list[asyncio.Task[None]]:
        """Begin these new operations in the transaction that recorded them, which saves a claim and a commit.

        Those that cannot begin yet are queued. Returns the tasks that will send the rest after the commit.

        Call it only after a decision or a reply, never when a run starts. A crash straight after the commit leaves
        these writes unknown, and merely starting a run must not risk a case.

        `after` is the job that has just had its reply. The next part of its report keeps its turn in the lane.
        """
        begun = []
        for operation in recorded:
            if after and operation.plan.is_later_part and self._worker.follow(tx, after, operation.id, operation.lane):
                after = None
                continue
            reservation = self._worker.reserve(tx, SEND_JOB, operation.id, operation.lane)
            cleared = self._clear_at_once(tx, operation) if reservation else None
            if reservation and cleared:
                reservation.start(cleared)
                begun.append(reservation.task)
            else:
                operations.queue_send(tx, operation)
        return begun

    def put_back(self, tx: Tx, job: Job) -> None:
        """Undo `begin_or_queue`, in case a transaction that seemed to fail did commit. Nothing has left."""
        run_id = operations.run_of(job.subject)
        records.lock_unread(tx, run_id)
        queue.release(tx, job, tx.now, attempts=0)
        run = records.lock(tx, run_id)
        operation = operations.load(tx, job.subject)
        if operation.state == "sending":  # a report's next part has only been given its turn
            operation.tries.sent -= 1
            self._move(tx, run, operation, "pending")

    async def record_held_replies(self) -> None:
        """Recording one twice changes nothing, so replicas may share the folder."""
        for path, held in self.held_replies.found():
            with suppress(NotFound):
                await self._store.write(partial(self._record_held_reply, held))
            self.held_replies.discard(path)

    # Before the request leaves.

    def _clear_at_once(self, tx: Tx, operation: Operation) -> ClearedSend | None:
        """Only if every check passes with no call to the network. The queued job deals with all the rest."""
        config = self._config
        plan = operation.plan
        if plan.child or plan.call.rate_limits or rule_history.is_behind(tx, config.digest):
            return None
        if plan.call.files or parts.file_of(operation) or (plan.is_write and pauses.of_run(tx, operation.run_id)):
            return None
        try:
            check = check_write(tx, config, Lookups(self._directory), operation)
        except (StepError, Unavailable, NeedsLookup):
            return None
        if check.objection:
            return None
        return _mark_sending(tx, config, operation, check.approvals)

    def _begin(self, job: Job, tx: Tx, lookups: Lookups) -> ClearedSend | None:
        """None if nothing is to be sent now, and then the job has been finished or put off."""
        records.lock_unread(tx, operations.run_of(job.subject))
        queue.hold(tx, job)
        tx.now = max(tx.now, self._store.clock())  # the locks may have been long in coming
        operation = operations.load(tx, job.subject)
        plan = operation.plan
        if operation.state == "sending":  # by a worker that never came back
            self._take_over(tx, job, operation)
        elif operation.state != "pending":
            queue.finish(tx, job)
        elif plan.is_write and pauses.of_run(tx, operation.run_id):
            send.park(tx, job)
            if not send.was_parked(job):
                paused_cards.redraw_run(tx, operation.run_id)
        elif plan.child and plan.undoes and not operation.altered:
            run = records.lock(tx, operation.run_id)
            queue.finish(tx, job)
            self._move(tx, run, operation, children.undo(tx, self._config, run, operation, plan.undoes))
        elif outcomes.has_outlived_its_key(self._config.connectors, operation, tx.now):
            self._stop(tx, job, operation, "unknown", operation.outcome)
        elif send.is_out_of_time(tx.now, operation):
            self._stop(tx, job, operation, "failed", send.give_up(tx.now, operation))
        else:
            return self._check_and_clear(tx, job, lookups, operation)
        return None

    def _check_and_clear(self, tx: Tx, job: Job, lookups: Lookups, operation: Operation) -> ClearedSend | None:
        config = self._config
        plan = operation.plan
        try:
            check = check_write(tx, config, lookups, operation)
            if not check.objection:
                self._require_intact_files(lookups, operation)
        except StepError as refusal:
            self._stop(tx, job, operation, "failed", Outcome(error=refusal.error))
            return None
        except Unavailable as error:
            self._check_later(tx, job, operation, error)
            return None
        if check.objection:
            self._stop(tx, job, operation, "withheld", check.objection)
            return None
        if plan.child:
            run = records.lock(tx, operation.run_id)
            queue.finish(tx, job)
            self._move(tx, run, operation, children.launch(tx, config, run, operation, plan.child))
            return None
        if self._worker.is_closing:
            queue.release(tx, job, tx.now, attempts=0)
            return None
        wait = rate_limits.reserve(tx, plan.call.rate_window or plan.call.lane, plan.call.rate_limits)
        if wait:
            queue.release(tx, job, tx.now + wait, attempts=0)
            return None
        return _mark_sending(tx, config, operation, check.approvals, self._upload(config, lookups, operation))

    def _require_intact_files(self, lookups: Lookups, operation: Operation) -> None:
        """A report does not begin unless all its files can follow. Each is checked again as it goes up."""
        files = operation.plan.call.files
        if not files or operation.has_begun:
            return

        async def problem() -> str:
            try:
                await streams.require_intact(self._store, files)
            except FileAltered as altered:
                return str(altered)
            return ""

        if found := lookups.afresh("files", problem):
            raise StepError("ApprovalError", found)

    def _upload(self, config: EngineConfig, lookups: Lookups, operation: Operation) -> Upload | None:
        """A part's file goes up outside the transaction, which then makes all its checks again."""
        file = parts.file_of(operation)
        if file is None:
            return None
        stored = partial(streams.chunks, self._store, file)
        return lookups.afresh("upload", partial(config.connectors.reports.upload, operation.plan.call, file, stored))

    def _check_later(self, tx: Tx, job: Job, operation: Operation, error: Unavailable) -> None:
        """A directory or a watched read could not be reached."""
        _log.warning("operation.unchecked", run=operation.run_id, operation=operation.id, problem=str(error))
        outcome = Outcome.of_problem(f"the approval could not be checked again: {error}", "ApprovalError")
        if operation.tries.keeps_trying or job.attempts < _MOST_TRIES_TO_CHECK:
            operation.outcome = outcome
            queue.release(tx, job, self._next_try(tx, operation, backoff(job.attempts)))
            self._move(tx, records.lock(tx, operation.run_id), operation, "pending", problem=str(error))
        else:
            operation.tries.gave_up = operation.tries.patient
            self._stop(tx, job, operation, "failed", outcome)

    def _stop(self, tx: Tx, job: Job, operation: Operation, state: State, outcome: Outcome) -> None:
        """End the job without sending."""
        if operation.tries.in_doubt:  # it may have been applied already, so it is neither failed nor withheld
            state = outcomes.mark_unknown(operation)
        else:
            operation.outcome = outcome
        queue.finish(tx, job)
        changes = [(change.kind, change.name) for change in outcome.changes]
        problem = outcome.error["message"] if outcome.error else None
        self._move(tx, records.lock(tx, operation.run_id), operation, state, changes=changes, problem=problem)

    def _take_over(self, tx: Tx, job: Job, operation: Operation) -> None:
        """Deal with a send whose reply nobody has recorded."""
        run = records.lock(tx, operation.run_id)
        plan = operation.plan
        lookup = plan.lookup
        is_reported = operation.id in run.checkpoint.early_reports
        if is_reported or not (plan.is_write and lookup and lookup.absent_when):
            self._record_reply(job, operation, _CRASHED, tx)
            return
        # That worker may be alive, or its request still on the way, and until then "absent" would prove nothing.
        # The wait counts from now, as a leap of the clock may be the very reason why the job was taken.
        wait = max(queue.time_to_act() + plan.timeout, lookup.backoff.delay)
        outcomes.apply_reply(operation, _CRASHED, tx.now, idempotent=False)
        queue.finish(tx, job)
        state = outcomes.mark_unknown(operation)
        update_operation(tx, self._config, run, operation, state, status=None, problem=_CRASHED.problem)
        queue.enqueue(tx, LOOKUP_JOB, operation.id, at=tx.now + wait)
        advance_run(tx, self._config, run, operation)

    # After the reply.

    async def _keep_reply(self, job: Job, sent: Operation, reply: Reply) -> bool:
        """Only this process knows the reply, so it holds on to it until the database has it."""
        file: Path | None = None
        try:
            try:
                return await self._save_reply(self._store.write, job, sent, reply)
            except Unavailable:
                file = self.held_replies.keep(sent, reply)
            has_another_part = await self._save_reply(self._store.write_patiently, job, sent, reply)
        except asyncio.CancelledError:
            file = file or self.held_replies.keep(sent, reply)
            if file is None:
                heard = {"verdict": reply.verdict, "status": reply.status}
                _log.error("operation.reply_not_recorded", run=sent.run_id, operation=sent.id, **heard)
            raise
        if file:
            self.held_replies.discard(file)
        return has_another_part

    async def _save_reply(self, write: _Write, job: Job, sent: Operation, reply: Reply) -> bool:
        try:
            return bool(await write(partial(self._record_reply, job, sent, reply)))
        except LeaseLost:
            await write(lambda tx: _record_late_reply(tx, self._config, sent, reply))
            return False

    def _record_reply(self, job: Job, sent: Operation, reply: Reply, tx: Tx) -> bool:
        """Record the reply and advance the run. True if the operation's next part is to be sent at once."""
        config = self._config
        # The transaction may be run twice, so `sent` must stay as it is.
        operation = sent.model_copy(update={"tries": sent.tries.model_copy(), "evidence": sent.evidence.model_copy()})
        run = records.lock(tx, operation.run_id)
        if reply is not _CRASHED:
            operation.tries.answered = operation.tries.sent
        report = run.checkpoint.early_reports.get(operation.id)
        state, wait = reconcile.apply_reply_and_report(config.connectors, operation, reply, report, tx.now)
        details = {"status": reply.status, "problem": reply.problem or None}
        if state == "pending" and operation.tries.failures == 0:
            queue.hold(tx, job)
            operations.move(tx, operation, state, **details)
            return True
        if state == "pending":
            queue.release(tx, job, self._next_try(tx, operation, wait), attempts=0)
        else:
            queue.finish(tx, job)
        update_operation(tx, config, run, operation, state, **details)
        next_calls = advance_without_queueing(tx, config, run, operation)
        self.begin_or_queue(tx, next_calls, after=job)
        return False

    def _record_held_reply(self, held: HeldReply, tx: Tx) -> None:
        operation = operations.load(tx, held.operation)
        # A failure says nothing of the tries that a restored copy has forgotten.
        if held.reply.verdict == "succeeded" or not operation.tries.doubted_by_restore:
            sent = operation.model_copy(update={"tries": held.tries})
            _record_late_reply(tx, self._config, sent, held.reply)

    def _next_try(self, tx: Tx, operation: Operation, wait: float) -> float:
        return send.next_try(tx.now, operation, wait, lineage.approvals_expire(tx, self._config.rules, operation))

    def _move(self, tx: Tx, run: Run, operation: Operation, state: State, **details: Any) -> None:
        update_operation(tx, self._config, run, operation, state, **details)
        advance_run(tx, self._config, run, operation)


async def run_lookup(store: Store, in_force: Callable[[], EngineConfig], job: Job, operation: Operation) -> None:
    """The handler of the lookup job. It also ends the waits for a report, a claim or a child run."""
    reply = None
    asked_at = store.clock()
    if operation.plan.lookup and operation.state in _LOOKED_UP:
        connectors = await _connectors_of(store, in_force(), operation)
        reply = await reconcile.look_up(connectors, operation, operation.plan.lookup)
    await store.write_patiently(lambda tx: _record_lookup(tx, in_force(), job, reply, asked_at))


async def _connectors_of(store: Store, config: EngineConfig, operation: Operation) -> Connectors:
    if not config.rules.teams.named:
        return config.connectors
    return config.within(await store.read(lambda tx: ownership.team_of(tx, operation.run_id))).connectors


def record_report(
    tx: Tx,
    config: EngineConfig,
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
    update_operation(tx, config, run, operation, state, actor=actor, found_by="report")
    advance_run(tx, config, run, operation)
    return operation


def expire_unclaimed(tx: Tx, config: EngineConfig, run: Run) -> None:
    """End a direct approval that its caller has not used."""
    error = StepError("TimeoutError", "it was approved, and its caller did not claim it in time").error
    run.checkpoint.ending = Ending(status="timed_out", outcome="expired", error=error)
    advance_run(tx, config, run)


def _mark_sending(
    tx: Tx, config: EngineConfig, operation: Operation, approvals: list[Request], upload: Upload | None = None
) -> ClearedSend:
    prove = proofs.for_write(config.signer, config.public_url, approvals, operation, tx.now) if approvals else None
    return send.mark_sending(tx, operation, config.connectors, prove, upload)


def _record_late_reply(tx: Tx, config: EngineConfig, sent: Operation, reply: Reply) -> None:
    """A sender has lost its job, as in a long outage of the database, and still knows what nobody else does."""
    run = records.lock(tx, sent.run_id)
    operation = operations.load(tx, sent.id)
    if run.pruned_at is not None or not reconcile.is_news(config.connectors, operation, sent, reply, tx.now):
        return
    report = run.checkpoint.early_reports.get(operation.id)
    state = reconcile.apply_late_reply(config.connectors, operation, sent, reply, report, tx.now)
    if state is None:
        operations.save(tx, operation)
        return
    operations.drop_jobs(tx, operation)
    if state == "pending":
        state = _send_again(tx, config, run, operation)
    update_operation(tx, config, run, operation, state, found_by="late reply", status=reply.status)
    advance_run(tx, config, run, operation)


def _record_lookup(tx: Tx, config: EngineConfig, job: Job, reply: Reply | None, asked_at: float) -> None:
    run = records.lock(tx, operations.run_of(job.subject))
    operation = operations.load(tx, job.subject)
    if operation.state not in _LOOKED_UP:
        queue.finish(tx, job)
        if operation.plan.by_caller and operation.state == "pending":
            expire_unclaimed(tx, config, run)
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
        state = _send_again(tx, config, run, operation)
    if state:
        update_operation(tx, config, run, operation, state, found_by="lookup")
        advance_run(tx, config, run, operation)


def _takes_reports(operation: Operation) -> bool:
    plan = operation.plan
    if not plan.is_write or plan.child or plan.has_parts:
        return False
    awaits_resend = operation.state == "pending" and operation.tries.in_doubt
    return awaits_resend or operation.state in (*IN_DOUBT, "sending")


def _send_again(tx: Tx, config: EngineConfig, run: Run, operation: Operation) -> State:
    """For a write whose send job has ended, and which has turned out to need another try."""
    if not is_wanted(run, operation):
        return outcomes.mark_unknown(operation) if operation.tries.in_doubt else "cancelled"
    if operation.tries.failures:
        send.limit_retries(tx.now, operation, lineage.approvals_expire(tx, config.rules, operation))
    operations.queue_send(tx, operation)
    return "pending"
