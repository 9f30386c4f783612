"""The switch that stops every write, on every replica and across restarts, until it is lifted."""

from sqlalchemy import update

from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job
from nodgate_engine.operations.records import SEND_JOB
from nodgate_engine.store import Tx, switches
from nodgate_engine.store.tables import work

_RECHECK = 60.0
_PARKED = -1
"""The count of attempts that marks a job as waiting for the pause to end, rather than for its backoff."""


def is_paused(tx: Tx) -> bool:
    return switches.get(tx, switches.PAUSED) is not None


def park(tx: Tx, job: Job) -> None:
    """Put a send job aside until writes are resumed."""
    queue.release(tx, job, tx.now + _RECHECK, attempts=_PARKED)


def pause_writes(tx: Tx, actor: object, reason: str) -> None:
    switches.put(tx, switches.PAUSED, "yes")
    tx.audit("writes.paused", None, actor=actor, reason=reason)


def resume_writes(tx: Tx, actor: object, reason: str) -> None:
    switches.put(tx, switches.PAUSED, None)
    tx.audit("writes.resumed", None, actor=actor, reason=reason)
    parked = (work.c.kind == SEND_JOB) & (work.c.attempts == _PARKED) & work.c.owner.is_(None)
    tx.execute(update(work).where(parked), due_at=tx.now)
    tx.work_due(tx.now)
