"""Which function does each kind of job in the queue."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from nodgate_engine import alert_jobs, events, retention
from nodgate_engine.approvals import card_jobs, deliveries, lifecycle
from nodgate_engine.floods import jobs as flood_jobs
from nodgate_engine.floods.records import FLOOD_JOB
from nodgate_engine.jobs import lines
from nodgate_engine.jobs.chat_calls import ChatCalls
from nodgate_engine.jobs.lines import LineStatus
from nodgate_engine.jobs.queue import Job
from nodgate_engine.jobs.worker import JobHandler, one_by_one
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.cases import ALERT_JOB
from nodgate_engine.operations.records import LOOKUP_JOB, SEND_JOB, Operation
from nodgate_engine.ports import Channel
from nodgate_engine.runs import jobs, operation_jobs, records, withdrawals
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.search import entries as search_entries
from nodgate_engine.services.core import Core
from nodgate_engine.store import Store, Tx
from nodgate_engine.uploads import records as uploads

# The id of an operation or a case holds its run's, and that of a delivery its request's.
_ID = re.compile(r'(?:\[")?(run|op|case|req)_([0-9a-f]{29})')


class Handlers:
    def __init__(self, core: Core, channels: Mapping[str, Channel]) -> None:
        self._core = core
        self._chat = ChatCalls(core.store, channels, lambda: core.rules.cards_per_minute)

    def by_kind(self) -> dict[str, JobHandler]:
        core = self._core
        return {
            deliveries.CARD_JOB: JobHandler(
                self._post_card,
                load=lambda tx, jobs: card_jobs.load_for_jobs(tx, core.rules, jobs),
            ),
            FLOOD_JOB: JobHandler(self._show_flood, lines.statuses),
            flood_jobs.CHANGE_JOB: self._without_rules(flood_jobs.note_change),
            lines.LINE_JOB: self._without_rules(lines.give_turn),
            lifecycle.TIMER_JOB: JobHandler(self._run_request_timer),
            SEND_JOB: JobHandler(core.sender.run, put_back=core.sender.put_back),
            LOOKUP_JOB: JobHandler(self._look_up, one_by_one(lambda tx, job: operations.load(tx, job.subject))),
            ALERT_JOB: JobHandler(
                lambda job, loaded: alert_jobs.send(self._chat, core.rules, job, loaded),
                load=lambda tx, jobs: alert_jobs.load_for_jobs(tx, core.rules, jobs),
            ),
            events.EVENT_JOB: JobHandler(
                lambda job, row: events.deliver(core.store, core.config.receivers, job, row),
                one_by_one(lambda tx, job: events.load(tx, core.rules, job)),
            ),
            records.WAKE_JOB: self._in_one_transaction(jobs.wake_run),
            records.CANCEL_JOB: self._in_one_transaction(jobs.cancel_child),
            records.ADMIT_JOB: self._in_one_transaction(jobs.admit_queued),
            withdrawals.WITHDRAW_JOB: JobHandler(self._withdraw),
            withdrawals.EXPIRY_JOB: self._in_one_transaction(withdrawals.run_expiry),
            jobs.SCHEDULE_JOB: self._in_one_transaction(jobs.start_scheduled_run),
            retention.RETENTION_JOB: self._in_one_transaction(retention.sweep),
            search_entries.CATCH_UP_JOB: self._in_one_transaction(search_entries.catch_up),
            uploads.REMOVE_JOB: JobHandler(self._remove_file),
        }

    async def _post_card(self, job: Job, loaded: Any) -> None:
        await card_jobs.post(self._chat, self._core.config.keys, job, loaded)

    async def _show_flood(self, job: Job, line_status: LineStatus) -> None:
        rules = self._core.rules
        await flood_jobs.show(self._chat, rules.console_url, rules.name_of_caller, job, line_status)

    async def _run_request_timer(self, job: Job, loaded: None) -> None:
        core = self._core
        await core.directory.write(lambda tx, lookups: jobs.run_request_timer(core.config, job, tx, lookups))

    async def _look_up(self, job: Job, operation: Operation) -> None:
        await operation_jobs.run_lookup(self._core.store, lambda: self._core.config, job, operation)

    async def _remove_file(self, job: Job, loaded: None) -> None:
        store = self._core.store
        async with store.file_turns:
            await store.write(lambda tx: uploads.remove_if_expired(tx, job))

    async def _withdraw(self, job: Job, loaded: None) -> None:
        core = self._core
        async with core.withdrawals:
            await core.guard.write(lambda tx: withdrawals.run_withdrawal(tx, core.config, job))

    def _without_rules(self, do: Callable[[Tx, Job], None]) -> JobHandler:
        return JobHandler(lambda job, loaded: self._core.store.write(lambda tx: do(tx, job)))

    def _in_one_transaction(self, do: Callable[[Tx, EngineConfig, Job], None]) -> JobHandler:
        core = self._core
        return JobHandler(lambda job, loaded: core.guard.write(lambda tx: do(tx, core.config, job)))


def ids_in(subject: str) -> dict[str, str]:
    """The run or the request that an id belongs to, for logs. Only what has the shape of our own ids is taken."""
    found = _ID.match(subject)
    if not found:
        return {}
    return {"request": f"req_{found[2]}"} if found[1] == "req" else {"run": f"run_{found[2]}"}


def ids_of_job(job: Job, loaded: Any) -> dict[str, str]:
    """The ids that the job's log lines carry."""
    ids = ids_in(job.subject)
    if job.kind == deliveries.CARD_JOB:
        ids["run"] = loaded.request.run_id
    return ids


async def approval_of_send(store: Store, job: Job, loaded: Any) -> str | None:
    """The id of the request that let this job's write go, if it is a send."""
    if job.kind != SEND_JOB:
        return None
    # Nothing that can fail may come between a send that is begun and its leaving, so that one is not read again.
    operation: Operation = loaded.operation if loaded else await store.read(lambda tx: operations.load(tx, job.subject))
    return operation.plan.approvals[-1] if operation.plan.approvals else None
