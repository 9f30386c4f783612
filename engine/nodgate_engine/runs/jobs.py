"""The jobs that start, wake and end runs."""

from collections.abc import Iterator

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
from nodgate_engine.runs.config import KEY_REMOVED, EngineConfig
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.runs.start import StartRun
from nodgate_engine.store import Tx, tables
from nodgate_engine.store.tables import work
from nodgate_engine.values import sha256

_log = structlog.get_logger()

SCHEDULE_JOB = "schedule"

WITHDRAW_JOB = "withdraw"

_RUNS = tables.runs
_LIVE = _RUNS.c.finished_at.is_(None)
_CONFIGURATION = {"principal": "configuration", "via": "files"}


def run_request_timer(setup: EngineConfig, job: Job, tx: Tx, lookups: Lookups) -> None:
    run = records.lock_by_request(tx, job.subject)
    queue.hold(tx, job)
    request = requests.load(tx, job.subject)
    if request.state != "pending":
        return queue.finish(tx, job)
    try:
        lifecycle.run_timer(tx, setup.rules, request, lookups)
    except Unavailable as error:
        _log.warning("request.not_asked", run=run.id, request=request.id, problem=str(error))
        return queue.release(tx, job, min(request.expires_at, tx.now + backoff(job.attempts)))
    if request.state == "pending":
        return queue.release(tx, job, lifecycle.next_timer(setup.rules.policies[request.policy], request), attempts=0)
    return advance_run(tx, setup, run, request)


def wake_run(tx: Tx, setup: EngineConfig, job: Job) -> None:
    run = records.lock(tx, job.subject)
    queue.finish(tx, job)
    run.checkpoint.wake_at = None
    advance_run(tx, setup, run)


def cancel_child(tx: Tx, setup: EngineConfig, job: Job) -> None:
    run = records.lock(tx, job.subject)
    queue.finish(tx, job)
    parent = run.checkpoint.parent
    cancel_run(tx, setup, run, {"principal": parent.execution_id if parent else None, "via": "parent"})


def admit_queued(tx: Tx, setup: EngineConfig, job: Job) -> None:
    queue.finish(tx, job)
    start.admit_from_group(tx, setup, job.subject)


def _timetable(setup: EngineConfig, now: float) -> Iterator[tuple[str, str, float | None]]:
    """Each trigger's job, workflow and next time. A changed trigger is another job."""
    for workflow in setup.workflows.values():
        if (definition := workflow.definition) and definition.enabled:
            zone = definition.settings.timezone
            for schedule in definition.schedules:
                yield sha256(f"{workflow.id} {schedule!r} {zone}"), workflow.id, schedule.next_after(now, zone)


def queue_schedules(tx: Tx, setup: EngineConfig) -> None:
    armed = set(tx.execute(select(work.c.subject).where(work.c.kind == SCHEDULE_JOB)).scalars())
    for subject, _, at in _timetable(setup, tx.now):
        if subject not in armed and at is not None:
            queue.enqueue(tx, SCHEDULE_JOB, subject, at=at)


def start_scheduled_run(tx: Tx, setup: EngineConfig, job: Job) -> None:
    """Times missed while the gateway was down give one run, not one each."""
    found = next((entry for entry in _timetable(setup, tx.now) if entry[0] == job.subject), None)
    if found is None or found[2] is None:
        queue.finish(tx, job)
    else:
        queue.release(tx, job, found[2], attempts=0)
    if found:
        try:
            start.start_run(tx, setup, StartRun(found[1], {}, SCHEDULE, trigger="scheduled"))
        except Invalid as refusal:
            _log.error("schedule.not_started", workflow=found[1], problem=str(refusal))


def queue_withdrawals(tx: Tx, setup: EngineConfig) -> None:
    """For each new configuration. A job to a run, as a key may have thousands; putting the key back stops none."""
    callers = tx.execute(select(_RUNS.c.started_by).where(_LIVE).distinct()).scalars().all()
    for caller in filter(setup.is_removed_key, callers):
        queue.enqueue_all(tx, WITHDRAW_JOB, select(_RUNS.c.id).where(_LIVE, _RUNS.c.started_by == caller))
    _end_delegations(tx, setup)
    mode_changes.withdraw_orphans(tx, setup, _CONFIGURATION)


def run_withdrawal(tx: Tx, setup: EngineConfig, job: Job) -> None:
    run = records.lock(tx, job.subject)
    queue.finish(tx, job)
    withdraw_run(tx, setup, run)


def withdraw_run(tx: Tx, setup: EngineConfig, run: Run) -> None:
    """As a cancellation does, so what has been sent is compensated. Call with the run locked."""
    state = run.checkpoint
    if run.finished_at is not None or state.ending or _is_claimed(tx, run):
        return
    tx.audit("run.cancel_requested", run.id, actor=_CONFIGURATION, removed_key=run.started_by)
    state.ending = KEY_REMOVED
    asked = [requests.load(tx, state.asking.request_id)] if state.asking else []
    for request in asked:
        request.ballot.problem = (KEY_REMOVED.error or {})["message"]
    advance_run(tx, setup, run, *asked)


def _is_claimed(tx: Tx, run: Run) -> bool:
    """Then its caller may have acted, and to call it cancelled would be untrue. Its silence opens a case."""
    return run.triggered_by == DIRECT and any(each.tries.sent for each in operations.of_run(tx, run.id))


def _end_delegations(tx: Tx, setup: EngineConfig) -> None:
    """Or they would come back with the next person of that name."""
    for each in delegations.active(tx):
        if not {each.grantor, each.delegate} <= setup.rules.people.keys():
            delegations.end(tx, dict(each), actor=_CONFIGURATION)
