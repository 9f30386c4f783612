"""The jobs that start, wake and end runs."""

from collections.abc import Iterator
from typing import NamedTuple

import structlog
from sqlalchemy import select

from nodgate_engine.approvals import delegations, lifecycle, requests
from nodgate_engine.directory import Lookups
from nodgate_engine.errors import Invalid, Unavailable
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job
from nodgate_engine.jobs.worker import backoff
from nodgate_engine.operations import records as operations
from nodgate_engine.people import SCHEDULE
from nodgate_engine.runs import mode_changes, records, start
from nodgate_engine.runs.advance import advance_run, cancel_run
from nodgate_engine.runs.context import EngineConfig, ending_of_removed
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.runs.start import StartRun
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import runs, work
from nodgate_engine.values import sha256

_log = structlog.get_logger()

SCHEDULE_JOB = "schedule"
WITHDRAW_JOB = "withdraw"

_LIVE = runs.c.finished_at.is_(None)
_CONFIGURATION = {"principal": "configuration", "via": "files"}
"""The actor of what follows from an edit of the configuration."""


class _Trigger(NamedTuple):
    subject: str
    """Of its job. A changed trigger is another job."""
    workflow_id: str
    next_at: float | None


# A run's time has come, or another run asks.


def run_request_timer(config: EngineConfig, job: Job, tx: Tx, lookups: Lookups) -> None:
    """Remind, escalate or expire a request, and advance its run if that closes it."""
    run = records.lock_by_request(tx, job.subject)
    queue.hold(tx, job)
    request = requests.load(tx, job.subject)
    if request.state != "pending":
        queue.finish(tx, job)
        return
    try:
        lifecycle.run_timer(tx, config.rules, request, lookups)
    except Unavailable as error:
        _log.warning("request.not_asked", run=run.id, request=request.id, problem=str(error))
        queue.release(tx, job, min(request.expires_at, tx.now + backoff(job.attempts)))
        return
    if request.state == "pending":
        queue.release(tx, job, lifecycle.next_timer(config.rules.policies[request.policy], request), attempts=0)
    else:
        advance_run(tx, config, run, request)


def wake_run(tx: Tx, config: EngineConfig, job: Job) -> None:
    run = records.lock(tx, job.subject)
    queue.finish(tx, job)
    run.checkpoint.wake_at = None
    advance_run(tx, config, run)


def cancel_child(tx: Tx, config: EngineConfig, job: Job) -> None:
    run = records.lock(tx, job.subject)
    queue.finish(tx, job)
    parent = run.checkpoint.parent
    cancel_run(tx, config, run, {"principal": parent.execution_id if parent else None, "via": "parent"})


def admit_queued(tx: Tx, config: EngineConfig, job: Job) -> None:
    queue.finish(tx, job)
    start.admit_from_group(tx, config, job.subject)


# Scheduled triggers. Each is one job in the queue, so one replica fires it, and a restart does not move it.


def queue_schedules(tx: Tx, config: EngineConfig) -> None:
    """Give a job to each scheduled trigger that has none."""
    queued = set(tx.execute(select(work.c.subject).where(work.c.kind == SCHEDULE_JOB)).scalars())
    for trigger in _triggers(config, tx.now):
        if trigger.subject not in queued and trigger.next_at is not None:
            queue.enqueue(tx, SCHEDULE_JOB, trigger.subject, at=trigger.next_at)


def start_scheduled_run(tx: Tx, config: EngineConfig, job: Job) -> None:
    """Times missed while the gateway was down give one run, not one each."""
    trigger = next((each for each in _triggers(config, tx.now) if each.subject == job.subject), None)
    if trigger is None:
        queue.finish(tx, job)
        return
    if trigger.next_at is None:
        queue.finish(tx, job)
    else:
        queue.release(tx, job, trigger.next_at, attempts=0)
    try:
        start.start_run(tx, config, StartRun(trigger.workflow_id, {}, SCHEDULE, trigger="scheduled"))
    except Invalid as refusal:
        _log.error("schedule.not_started", workflow=trigger.workflow_id, problem=str(refusal))


def _triggers(config: EngineConfig, now: float) -> Iterator[_Trigger]:
    for workflow in config.workflows.values():
        definition = workflow.definition
        if definition is None or not definition.enabled:
            continue
        zone = definition.settings.timezone
        for schedule in definition.schedules:
            yield _Trigger(sha256(f"{workflow.id} {schedule!r} {zone}"), workflow.id, schedule.next_after(now, zone))


# Withdrawals end what rested on a key or a person that the configuration has lost.


def queue_withdrawals(tx: Tx, config: EngineConfig) -> None:
    """Call for each new configuration.

    Each run gets a job of its own, as a key may have thousands. Putting the key back stops none of them.
    """
    callers = tx.execute(select(runs.c.started_by).where(_LIVE).distinct()).scalars().all()
    for caller in filter(config.is_removed, callers):
        queue.enqueue_all(tx, WITHDRAW_JOB, select(runs.c.id).where(_LIVE, runs.c.started_by == caller))
    _end_delegations(tx, config)
    mode_changes.withdraw_orphans(tx, config, _CONFIGURATION)


def run_withdrawal(tx: Tx, config: EngineConfig, job: Job) -> None:
    run = records.lock(tx, job.subject)
    queue.finish(tx, job)
    withdraw_run(tx, config, run)


def withdraw_run(tx: Tx, config: EngineConfig, run: Run) -> None:
    """End a locked run whose caller is gone, as a cancellation does: what has been sent is compensated."""
    checkpoint = run.checkpoint
    if run.finished_at is not None or checkpoint.ending or _is_claimed(tx, run):
        return
    tx.audit("run.cancel_requested", run.id, actor=_CONFIGURATION, removed_key=run.started_by)
    ending = checkpoint.ending = ending_of_removed(run.owner)
    if checkpoint.asking is None:
        advance_run(tx, config, run)
        return
    request = requests.load(tx, checkpoint.asking.request_id)
    request.ballot.problem = (ending.error or {})["message"]
    advance_run(tx, config, run, request)


def _is_claimed(tx: Tx, run: Run) -> bool:
    """If it is, its caller may have acted, and to call it cancelled would be untrue. Its silence opens a case."""
    return run.triggered_by == DIRECT and any(each.tries.sent for each in operations.of_run(tx, run.id))


def _end_delegations(tx: Tx, config: EngineConfig) -> None:
    """End those to or from someone who is gone, or they would come back with the next person of that name."""
    for each in delegations.active(tx):
        if not {each.grantor, each.delegate} <= config.rules.people.keys():
            delegations.end(tx, dict(each), actor=_CONFIGURATION)
