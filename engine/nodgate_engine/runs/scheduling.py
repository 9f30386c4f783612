"""Scheduled triggers. Each is one job in the queue, so one replica fires it, and a restart does not move it."""

from collections.abc import Iterator

import structlog
from sqlalchemy import select

from nodgate_engine.errors import Invalid
from nodgate_engine.runs import starting
from nodgate_engine.runs.setup import SCHEDULE, Setup
from nodgate_engine.runs.starting import Order
from nodgate_engine.store import Tx, queue
from nodgate_engine.store.queue import Job
from nodgate_engine.store.tables import work
from nodgate_engine.values import sha256

_log = structlog.get_logger()

SCHEDULE_JOB = "schedule"


def _timetable(setup: Setup, now: float) -> Iterator[tuple[str, str, float | None]]:
    """Each trigger's job, workflow and next time. A changed trigger is another job."""
    for workflow in setup.workflows.values():
        if (definition := workflow.definition) and definition.enabled:
            zone = definition.settings.timezone
            for schedule in definition.schedules:
                yield sha256(f"{workflow.id} {schedule!r} {zone}"), workflow.id, schedule.next_after(now, zone)


def arm(tx: Tx, setup: Setup) -> None:
    armed = set(tx.execute(select(work.c.subject).where(work.c.kind == SCHEDULE_JOB)).scalars())
    for subject, _, at in _timetable(setup, tx.now):
        if subject not in armed and at is not None:
            queue.enqueue(tx, SCHEDULE_JOB, subject, at=at)


def fire(tx: Tx, setup: Setup, job: Job) -> None:
    """Times missed while the gateway was down give one run, not one each."""
    found = next((entry for entry in _timetable(setup, tx.now) if entry[0] == job.subject), None)
    if found is None or found[2] is None:
        queue.finish(tx, job)
    else:
        queue.release(tx, job, found[2], attempts=0)
    if found:
        try:
            starting.start(tx, setup, Order(found[1], {}, SCHEDULE, trigger="scheduled"))
        except Invalid as refusal:
            _log.error("schedule.not_started", workflow=found[1], problem=str(refusal))
