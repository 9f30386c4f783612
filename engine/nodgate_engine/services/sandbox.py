"""What a sandbox asks of the gateway inside it, to move its clock and to judge a run. Not for a large database."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, select, update

from nodgate_engine.access import Principal, authorize
from nodgate_engine.approvals import lifecycle, requests
from nodgate_engine.approvals.approvers import Entitlement
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.directory import Lookups
from nodgate_engine.operations import cases
from nodgate_engine.operations.records import SEND_JOB, Operation
from nodgate_engine.people import is_group
from nodgate_engine.runs import queries, records
from nodgate_engine.runs.queries import RunDetail
from nodgate_engine.services.core import Service
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import runs, work

_QUEUE = select(func.count(work.c.owner).label("taken"), func.min(work.c.due_at).label("due_at"))


class Queue(NamedTuple):
    is_busy: bool
    """A job is running."""
    next_due: float | None


class RunSnapshot(NamedTuple):
    """Where a run and those that it started have got to."""

    runs: list[RunDetail]
    """The run itself comes first."""
    open_requests: list[Request]
    """Oldest first."""
    may_approve: set[str]
    """The keys of the people who could now approve one of those."""
    held: set[str]
    """The ids of the runs that have an open case."""


class SandboxQueries(Service):
    async def queue(self, principal: Principal) -> Queue:
        authorize(principal, "gateway.run")
        (row,) = await self._store.peek(lambda tx: tx.rows(_QUEUE))
        return Queue(bool(row["taken"]), row["due_at"])

    async def skip_retries(self, principal: Principal, operation: Operation) -> None:
        """Put its next try off until its time for retries ends. Every other job keeps its time."""
        authorize(principal, "gateway.run")
        its_job = update(work).where(work.c.kind == SEND_JOB, work.c.subject == operation.id, work.c.owner.is_(None))
        await self._store.write(lambda tx: tx.execute(its_job.values(due_at=operation.tries.retry_until)))

    async def snapshot(self, principal: Principal, run_id: str, accounts: Sequence[str] = ()) -> RunSnapshot:
        """`accounts` may be in a group whose members cannot be listed, so each is asked about by itself."""
        authorize(principal, "gateway.run")
        config = self._core.config

        def read(tx: Tx, lookups: Lookups) -> RunSnapshot:
            family = [queries.run_detail(tx, each, config.workflows) for each in _with_descendants(tx, run_id)]
            waiting = [request for each in family for request, _ in each.requests if request.state == "pending"]
            able = {key for each in waiting for key in _may_approve(tx, config.rules, lookups, each, accounts)}
            held = {each.run.id for each in family if cases.any_open(tx, each.run.id)}
            return RunSnapshot(family, sorted(waiting, key=lambda request: request.created_at), able, held)

        return await self._core.directory.read(read)

    async def forget_groups(self, principal: Principal) -> None:
        """Have the directories asked again, as their members have changed."""
        authorize(principal, "gateway.run")
        self._core.directory.forget()

    async def is_unlinked(self, principal: Principal, run_id: str, name: str) -> bool:
        """Whether this approver would now be refused, as one who cannot be told apart from someone else."""
        authorize(principal, "gateway.run")
        rules = self._core.config.rules
        person = rules.identify(name)

        def read(tx: Tx, lookups: Lookups) -> bool:
            family = (each for run in _with_descendants(tx, run_id) for each in requests.of_run(tx, run))
            waiting = (lifecycle.approvers_of(tx, rules, each, lookups) for each in family if each.state == "pending")
            return any(each.may_approve(person) == "unlinked" for each in waiting)

        return await self._core.directory.read(read)


def _with_descendants(tx: Tx, run_id: str) -> list[str]:
    family = [run_id]
    since = records.load(tx, run_id).started_at
    for row in tx.rows(select(runs.c.id).where(runs.c.started_at >= since).order_by(runs.c.started_at)):
        parent = records.load(tx, row["id"]).checkpoint.parent
        if parent and parent.execution_id in family:
            family.append(row["id"])
    return family


def _may_approve(tx: Tx, rules: Rules, lookups: Lookups, request: Request, accounts: Sequence[str]) -> list[str]:
    approvers = lifecycle.approvers_of(tx, rules, request, lookups)
    people = [each.person for each in approvers.recipients(approvers.present_entries())]
    if any(is_group(person.key) for person in people):
        people += map(rules.identify, accounts)
    return [
        person.key
        for person in people
        if not is_group(person.key) and isinstance(approvers.may_approve(person), Entitlement)
    ]
