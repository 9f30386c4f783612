"""Where a write is sent. Every call that a step makes to another system leaves through `send`.

A send takes three steps, so that a crash can never repeat one in silence:

1. A transaction checks the operation and commits that it is being sent: `mark_sending`.
2. The request goes out: `send`.
3. Another transaction records the reply: see `outcomes`.

The job that takes these steps, and then advances the run, is `Sender` in `runs/operation_jobs.py`.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import structlog
from sqlalchemy import exists, update

from nodgate_engine import pauses
from nodgate_engine.calls import Reply, Upload
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job
from nodgate_engine.operations import parts, records
from nodgate_engine.operations.records import SEND_JOB, Operation, Outcome, Tries
from nodgate_engine.ports import Clock, Connectors, Prover
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import operations, runs, work
from nodgate_engine.values import Record, iso

_log = structlog.get_logger()

_LONGEST_OUTAGE = 86400.0
"""For how long a call is kept trying while its receiver is down, before it goes to an operator."""
_BLIP = 4.0
"""A wait shorter than this is not worth announcing, least of all on a card that can be edited only once."""

_DEADLINE: ContextVar[tuple[Clock, float] | None] = ContextVar("deadline", default=None)

_PAUSE_RECHECK = 60.0
_PARKED = -1
"""The count of attempts that marks a job as waiting for the pause to end, rather than for its backoff."""


class ClearedSend(NamedTuple):
    """An operation that has passed its checks, and is recorded as being sent."""

    operation: Operation
    connectors: Connectors
    """Those of the configuration that cleared it, whatever has been reloaded since."""
    prove: Prover | None
    """Signs the proof of its approvals."""
    leave_by: float
    """The first byte must leave by then, 15 s after the commit, while the job's lease is certain to hold.

    A write can still land late if the process freezes between the last look at the clock and the system call, or if
    the whole machine is suspended. Only a receiver that honours `Idempotency-Key` closes that gap.
    """
    upload: Upload | None = None
    """For a file. It was uploaded beforehand, so a slow upload or a crash during one leaves nothing in doubt."""


def mark_sending(
    tx: Tx, operation: Operation, connectors: Connectors, prove: Prover | None, upload: Upload | None = None
) -> ClearedSend:
    """Call once the operation has passed its checks, and `send` it once the transaction has committed."""
    operation.tries.sent += 1
    if upload and not upload.failure:
        operation.tries.upload = upload.reference
    records.move(tx, operation, "sending")
    return ClearedSend(operation, connectors, prove, leave_by=tx.now + queue.time_to_act(), upload=upload)


async def send(cleared: ClearedSend, clock: Clock) -> Reply:
    """Send the operation's next part through its connector. A write carries the operation's id as its key."""
    operation = cleared.operation
    plan = operation.plan
    idempotency_key = operation.id if plan.is_write else None
    if cleared.upload and cleared.upload.failure:
        return cleared.upload.failure
    with leaving_by(clock, cleared.leave_by):
        if plan.part:
            outgoing = parts.outgoing(operation, plan.timeout, cleared.upload)
            return await cleared.connectors.reports.send(outgoing, cleared.prove)
        return await cleared.connectors.send(
            plan.call, operation.tries.part, idempotency_key, plan.timeout, cleared.prove
        )


@contextmanager
def leaving_by(clock: Clock, at: float) -> Iterator[None]:
    """Set the deadline that `deadline_has_passed` tests."""
    token = _DEADLINE.set((clock, at))
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def deadline_has_passed() -> bool:
    """For whatever writes a request to a socket: whether the job behind it may have been lost by now."""
    deadline = _DEADLINE.get()
    if deadline is None:
        return False
    clock, at = deadline
    return clock() >= at


# Retries while a receiver is down.


def next_try(now: float, operation: Operation, wait: float, approvals_expire: Iterable[float]) -> float:
    """When the send job is next due: after the wait, or sooner if its time for retries ends."""
    if wait >= _BLIP:
        limit_retries(now, operation, approvals_expire)
    limit = operation.tries.retry_until
    return now + wait if limit is None else min(now + wait, limit)


def limit_retries(now: float, operation: Operation, approvals_expire: Iterable[float]) -> None:
    """Set, once, when a call that is waiting out an outage goes to an operator."""
    tries = operation.tries
    if tries.keeps_trying and tries.retry_until is None:
        tries.retry_until = min([now + _LONGEST_OUTAGE, *approvals_expire])


def is_out_of_time(now: float, operation: Operation) -> bool:
    limit = operation.tries.retry_until
    return limit is not None and now >= limit


def give_up(now: float, operation: Operation) -> Outcome:
    """Stop retrying, and return the last error with how long it was tried."""
    tries = operation.tries
    error = operation.outcome.error or {"type": "ConnectorExecutionError", "message": ""}
    problem = f"{error['message']}; it was tried until {iso(tries.retry_until or now)}"
    tries.gave_up = True
    tries.retry_until = None
    return Outcome(error=error | {"message": problem})


# Replies while the database is down.


class HeldReply(Record):
    operation: str
    tries: Tries
    """As they were when the request left."""
    reply: Reply


class HeldReplies:
    """Replies that the database could not take, kept in private files so that they outlive this process."""

    def __init__(self, marker: Path | None = None) -> None:
        """The files go beside the database's marker, and share its name. Without one, nothing is kept."""
        self._marker = marker

    def keep(self, sent: Operation, reply: Reply) -> Path | None:
        if self._marker is None or not sent.plan.is_write:
            return None
        path = self._marker.with_suffix(f".{sent.id}.{sent.tries.sent}.reply")
        held = HeldReply(operation=sent.id, tries=sent.tries, reply=reply)
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            with os.fdopen(descriptor, "wb", buffering=0) as file:
                file.write(held.model_dump_json().encode())
                os.fsync(file.fileno())
        except OSError as error:
            _log.error("operation.reply_not_kept", operation=sent.id, problem=f"cannot write {path}: {error.strerror}")
            return None
        return path

    def found(self) -> Iterator[tuple[Path, HeldReply]]:
        """What this or another process has kept, with each one's file."""
        if self._marker is None:
            return
        for path in sorted(self._marker.parent.glob(f"{self._marker.stem}.*.reply")):
            try:
                held = HeldReply.model_validate_json(path.read_bytes())
            except (OSError, ValueError):  # torn by a power cut, or another replica is at it
                continue
            yield path, held

    def discard(self, path: Path) -> None:
        with suppress(OSError):
            path.unlink()


# What a pause does to send jobs.


def would_be_held(operation: Operation) -> bool:
    """Whether it is a write that has yet to leave, or waits for a child run and so for that run's writes."""
    plan = operation.plan
    return plan.is_write and (operation.state == "pending" or (operation.state == "accepted" and bool(plan.child)))


def park(tx: Tx, job: Job) -> None:
    """Put a send job aside until writes are resumed."""
    pauses.lock(tx)  # a resume that is under way would not find the job
    is_held = pauses.of_run(tx, records.run_of(job.subject)) is not None
    queue.release(tx, job, tx.now + (_PAUSE_RECHECK if is_held else 0), attempts=_PARKED)


def was_parked(job: Job) -> bool:
    return job.attempts == _PARKED + 1


def pause_writes(tx: Tx, actor: object, reason: str, team: str | None = None) -> None:
    pauses.begin(tx, actor, reason, team)


def resume_writes(tx: Tx, actor: object, reason: str, team: str | None = None) -> None:
    """Lift the pause, and wake the jobs that it held. Those that another pause holds are parked again."""
    pauses.end(tx, actor, reason, team)
    parked = (work.c.kind == SEND_JOB) & (work.c.attempts == _PARKED) & work.c.owner.is_(None)
    if team is not None:
        parked &= exists().where(
            operations.c.id == work.c.subject, runs.c.id == operations.c.run_id, runs.c.team == team
        )
    tx.execute(update(work).where(parked), due_at=tx.now)
    tx.work_due(tx.now)


def is_paused(tx: Tx) -> bool:
    """Whether the whole gateway is. For one run's writes, ask `pauses.of_run`."""
    return pauses.of_gateway(tx) is not None
