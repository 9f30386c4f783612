"""How operators learn of cases: the lists that they read, and the alerts that they are sent."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import structlog
from sqlalchemy import ColumnElement, exists, func, select

from nodgate_engine.approvals import suspensions
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.cards import Alert
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job
from nodgate_engine.jobs.worker import backoff
from nodgate_engine.operations import cases
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.cases import Case
from nodgate_engine.operations.records import Operation
from nodgate_engine.people import platform_of
from nodgate_engine.ports import Channel
from nodgate_engine.runs import records
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Store, Tx, tables
from nodgate_engine.values import parse_json

_log = structlog.get_logger()


class CaseDetail(NamedTuple):
    case: Case
    run: Run
    operation: Operation
    operations: list[Operation]
    """All of the run's."""


def case_detail(tx: Tx, case_id: str) -> CaseDetail:
    case = cases.load(tx, case_id)
    everything = operations.of_run(tx, case.run_id)
    (own,) = (each for each in everything if each.id == case.operation_id)
    return CaseDetail(case, records.load(tx, case.run_id), own, everything)


def list_cases(
    tx: Tx, states: Sequence[str], run_id: str | None, number: int, size: int, owner: str | None = None
) -> tuple[list[CaseDetail], int]:
    """Oldest first, with the count of all that match. With an `owner`, only those of that key's runs."""
    table = tables.cases
    matching: list[ColumnElement[bool]] = [table.c.state.in_(states)]
    if run_id:
        matching.append(table.c.run_id == run_id)
    if owner is not None:
        matching.append(exists().where(tables.runs.c.id == table.c.run_id, tables.runs.c.started_by == owner))
    ids = select(table.c.id).where(*matching).order_by(table.c.opened_at).limit(size).offset((number - 1) * size)
    details = [case_detail(tx, case_id) for case_id in tx.execute(ids).scalars().all()]
    return details, tx.execute(select(func.count()).select_from(table).where(*matching)).scalar_one()


def load_alert(tx: Tx, rules: Rules, job: Job) -> Alert | None:
    """What an alert job is to say. None once the case no longer needs anyone."""
    case_id, address = parse_json(job.subject)
    case = cases.load(tx, case_id)
    if case.state != "open" or suspensions.current(tx).account(address):
        return None
    operation = operations.load(tx, case.operation_id)
    return Alert(
        case_id=case.id,
        run_id=case.run_id,
        workflow=records.load(tx, case.run_id).workflow_id,
        step=operation.step,
        kind=case.kind,
        link=f"{rules.console_url}/cases/{case.id}",
        problem=rules.redact((operation.outcome.error or {}).get("message", "")),
    )


async def send_alert(store: Store, channels: Mapping[str, Channel], job: Job, alert: Alert | None) -> None:
    """The handler of the job that tells one address of a case."""
    case_id, address = parse_json(job.subject)
    platform = platform_of(address)
    try:
        if platform not in channels:
            raise Undeliverable(f"`{platform}` is not in the configuration")
        if alert:
            await channels[platform].tell(alert, address)
    except TryLater as busy:
        wait = busy.after or backoff(job.attempts)
        await store.write(lambda tx: queue.release(tx, job, tx.now + wait))
        return
    except Undeliverable as refusal:
        _log.error("case.alert_not_delivered", case=case_id, to=address, problem=str(refusal))
    await store.write(lambda tx: queue.finish(tx, job))
