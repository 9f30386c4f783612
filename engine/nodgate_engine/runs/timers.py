"""The jobs that move a run when its time comes, or when another run asks."""

import structlog

from nodgate_engine.approvals import lifecycle, requests
from nodgate_engine.errors import Unavailable
from nodgate_engine.lookups import Lookups
from nodgate_engine.runs import concurrency, records
from nodgate_engine.runs.advancing import advance, cancel
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Tx, queue
from nodgate_engine.store.queue import Job
from nodgate_engine.store.worker import backoff

_log = structlog.get_logger()


def attend_request(setup: Setup, job: Job, tx: Tx, lookups: Lookups) -> None:
    run = records.lock_by_request(tx, job.subject)
    queue.hold(tx, job)
    request = requests.load(tx, job.subject)
    if request.state != "pending":
        return queue.finish(tx, job)
    try:
        lifecycle.attend(tx, setup.rules, request, lookups)
    except Unavailable as error:
        _log.warning("request.not_asked", run=run.id, request=request.id, problem=str(error))
        return queue.release(tx, job, min(request.expires_at, tx.now + backoff(job.attempts)))
    if request.state == "pending":
        return queue.release(tx, job, lifecycle.next_timer(setup.rules.policies[request.policy], request), attempts=0)
    return advance(tx, setup, run, request)


def wake_run(tx: Tx, setup: Setup, job: Job) -> None:
    run = records.lock(tx, job.subject)
    queue.finish(tx, job)
    run.checkpoint.wake_at = None
    advance(tx, setup, run)


def cancel_child(tx: Tx, setup: Setup, job: Job) -> None:
    run = records.lock(tx, job.subject)
    queue.finish(tx, job)
    cancel(tx, setup, run, {"principal": (run.checkpoint.parent or {}).get("executionId"), "via": "parent"})


def admit_queued(tx: Tx, setup: Setup, job: Job) -> None:
    queue.finish(tx, job)
    concurrency.admit(tx, setup, job.subject)
