"""Which function does each kind of job in the queue."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from nodgate_engine.approvals import deliveries, lifecycle, posting
from nodgate_engine.cases import alerts
from nodgate_engine.events import outbox
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.cases import ALERT_JOB
from nodgate_engine.operations.records import LOOKUP_JOB, SEND_JOB, Operation
from nodgate_engine.ports import Channel
from nodgate_engine.retention import sweeping
from nodgate_engine.runs import records, scheduling, sending_at_once, timers, withdrawal
from nodgate_engine.runs.reconciling import Reconciling
from nodgate_engine.runs.sending import Go, Sending
from nodgate_engine.runs.setup import Setup
from nodgate_engine.services.core import Core
from nodgate_engine.store import Store, Tx, rule_order
from nodgate_engine.store.duties import Duty, one_by_one
from nodgate_engine.store.queue import Job

# The id of an operation or a case holds its run's, and that of a delivery its request's.
_ID = re.compile(r'(?:\[")?(run|op|case|req)_([0-9a-f]{29})')


class Handlers:
    def __init__(self, core: Core, channels: Mapping[str, Channel]) -> None:
        self._core = core
        self._channels = channels

    def by_kind(self) -> dict[str, Duty]:
        core = self._core
        return {
            deliveries.CARD_JOB: Duty(
                self._post_card,
                load=lambda tx, jobs: posting.load(tx, core.rules, jobs),
                take=lambda tx, job: posting.take(tx, core.rules, job),
            ),
            lifecycle.TIMER_JOB: Duty(self._attend_request),
            SEND_JOB: Duty(
                self.send,
                take=self._begin_send,
                put_back=lambda tx, job: sending_at_once.put_back(tx, core.setup, job),
            ),
            LOOKUP_JOB: Duty(self._look_up, one_by_one(lambda tx, job: operations.load(tx, job.subject))),
            ALERT_JOB: Duty(
                partial(alerts.tell, core.store, self._channels),
                one_by_one(lambda tx, job: alerts.load(tx, core.rules, job)),
            ),
            outbox.EVENT_JOB: Duty(
                lambda job, row: outbox.deliver(core.store, core.setup.receivers, job, row), one_by_one(outbox.load)
            ),
            records.WAKE_JOB: self._in_one_transaction(timers.wake_run),
            records.CANCEL_JOB: self._in_one_transaction(timers.cancel_child),
            records.ADMIT_JOB: self._in_one_transaction(timers.admit_queued),
            withdrawal.WITHDRAW_JOB: self._in_one_transaction(withdrawal.attend),
            scheduling.SCHEDULE_JOB: self._in_one_transaction(scheduling.fire),
            sweeping.RETENTION_JOB: self._in_one_transaction(sweeping.sweep),
        }

    async def send(self, job: Job, begun: Go | None) -> None:
        core = self._core
        await Sending(core.store, core.directory, lambda: core.setup, job, core.held_replies).run(begun)

    def _begin_send(self, tx: Tx, job: Job) -> Go | None:
        setup = self._core.setup
        if rule_order.is_behind(tx, setup.digest):
            return None
        return sending_at_once.take(tx, setup, self._core.directory, job)

    async def _post_card(self, job: Job, loaded: Any) -> None:
        await posting.post(self._core.store, self._channels, self._core.setup.keys, job, loaded)

    async def _attend_request(self, job: Job, loaded: None) -> None:
        core = self._core
        await core.directory.write(lambda tx, lookups: timers.attend_request(core.setup, job, tx, lookups))

    async def _look_up(self, job: Job, operation: Operation) -> None:
        await Reconciling(self._core.store, lambda: self._core.setup, job).run(operation)

    def _in_one_transaction(self, do: Callable[[Tx, Setup, Job], None]) -> Duty:
        core = self._core
        return Duty(lambda job, loaded: core.guard.write(lambda tx: do(tx, core.setup, job)))


def ids_in(subject: str) -> dict[str, str]:
    """The run or the request that an id belongs to, for logs. Only what has the shape of our own ids is taken."""
    found = _ID.match(subject)
    if not found:
        return {}
    return {"request": f"req_{found[2]}"} if found[1] == "req" else {"run": f"run_{found[2]}"}


def ids_of_job(job: Job, loaded: Any) -> dict[str, str]:
    ids = ids_in(job.subject)
    if job.kind == deliveries.CARD_JOB:
        _, request, _ = loaded
        ids["run"] = request.run_id
    return ids


async def approval_of_send(store: Store, job: Job, loaded: Any) -> str | None:
    """The id of the request that let this job's write go, if it is a send."""
    if job.kind != SEND_JOB:
        return None
    # Nothing that can fail may come between a send that is begun and its leaving, so that one is not read again.
    operation: Operation = loaded.operation if loaded else await store.read(lambda tx: operations.load(tx, job.subject))
    return operation.plan.approvals[-1] if operation.plan.approvals else None
