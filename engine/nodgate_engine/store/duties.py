"""What a worker needs to know about each kind of job."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nodgate_engine.store import queue
from nodgate_engine.store.queue import Job
from nodgate_engine.store.transaction import Tx

Perform = Callable[[Job, Any], Awaitable[None]]
Load = Callable[[Tx, Sequence[Job]], Sequence[Any]]


@dataclass(frozen=True)
class Duty:
    """One kind of job. `run` ends by finishing or releasing the job; if it raises, the job is tried again."""

    run: Perform
    load: Load = lambda tx, jobs: [None] * len(jobs)
    """Reads what `run` needs for each job while they are being claimed, which saves round trips."""
    take: Callable[[Tx, Job], Any] = lambda tx, job: None
    """Stands in for `load` at the end of the transaction that offers the job. None leaves the job to the queue."""
    put_back: Callable[[Tx, Job], None] = lambda tx, job: queue.release(tx, job, tx.now, attempts=0)
    """Undoes `take`, in case a transaction that seemed to fail did commit. Fenced."""


def one_by_one(load: Callable[[Tx, Job], Any]) -> Load:
    return lambda tx, jobs: [load(tx, job) for job in jobs]
