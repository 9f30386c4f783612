"""The job that tells an operator of a case."""

from collections.abc import Mapping

import structlog

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.cards import Alert
from nodgate_engine.errors import TryLater, Undeliverable
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job
from nodgate_engine.jobs.worker import backoff
from nodgate_engine.operations import cases
from nodgate_engine.operations import records as operations
from nodgate_engine.people import platform_of
from nodgate_engine.ports import Channel
from nodgate_engine.runs import records
from nodgate_engine.store import Store, Tx
from nodgate_engine.values import parse_json

_log = structlog.get_logger()


def load_alert(tx: Tx, rules: Rules, job: Job) -> Alert | None:
    """What an alert job is to say. None once the case no longer needs anyone."""
    case_id, _ = parse_json(job.subject)
    case = cases.load(tx, case_id)
    if case.state != "open":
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
