"""The job that tells one address of a case. One caller's many cases fold as its cards do."""

from collections.abc import Sequence
from typing import NamedTuple

import structlog

from nodgate_engine.approvals.policy import Rules
from nodgate_engine.cards import Alert
from nodgate_engine.cases import queries
from nodgate_engine.floods import records as floods
from nodgate_engine.jobs import chat_calls, lines, queue
from nodgate_engine.jobs.chat_calls import CallerShare, ChatCalls, Outcome
from nodgate_engine.jobs.lines import LineStatus, Ticket
from nodgate_engine.jobs.queue import Job
from nodgate_engine.ports import Channel
from nodgate_engine.runs import records
from nodgate_engine.store import Tx
from nodgate_engine.values import parse_json

_log = structlog.get_logger()


class AlertJob(NamedTuple):
    alert: Alert | None
    """None once the case no longer needs anyone."""
    line_status: LineStatus


def load_for_jobs(tx: Tx, rules: Rules, jobs: Sequence[Job]) -> list[AlertJob]:
    statuses = lines.statuses(tx, jobs)
    return [AlertJob(queries.load_alert(tx, rules, job), each) for job, each in zip(jobs, statuses, strict=True)]


async def send(calls: ChatCalls, rules: Rules, job: Job, loaded: AlertJob) -> None:
    alert, line_status = loaded
    case_id, address = parse_json(job.subject)
    is_first_try = job.attempts == 1 and not line_status.has_waited

    def caller_unless_folded(tx: Tx) -> str | None:
        if alert is None:
            return None
        queue.hold(tx, job)
        run = records.load(tx, alert.run_id)
        source = floods.Source(address, run.started_by, run.team, "alert")
        is_folded = is_first_try and floods.fold(tx, source, case_id, rules.cards_per_minute)
        return None if is_folded else run.started_by

    caller = await calls.store.write(caller_unless_folded)
    outcome = Outcome()
    if alert and caller is not None:
        share = CallerShare(calls, caller, address)

        async def tell(channel: Channel) -> bool:
            await channel.tell(alert, address, share)
            return True

        outcome = await calls.attempt(job, line_status, share, tell, is_posted=False)
    if outcome.is_refused:
        _log.error("case.alert_not_delivered", case=case_id, to=address, problem=outcome.problem)
    ticket = Ticket(caller or "", lines.QUESTION, deadline=0.0)
    await calls.store.write(lambda tx: chat_calls.record(tx, job, line_status, ticket, outcome))
