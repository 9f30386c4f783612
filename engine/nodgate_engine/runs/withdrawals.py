"""Ends what rested on a key or a person that has been removed or suspended, or on a key that has expired."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, select

from nodgate_engine.approvals import delegations, requests
from nodgate_engine.approvals.requests import Request
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job
from nodgate_engine.operations import records as operations
from nodgate_engine.runs import authority, mode_changes, records
from nodgate_engine.runs.advance import advance_run
from nodgate_engine.runs.authority import Loss, Origin
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import runs

WITHDRAW_JOB = "withdraw"
EXPIRY_JOB = "key-expiry"

_AFTER_EXPIRY = 1.0
"""A start that began in the key's last moment has been committed by then."""
_LIVE = runs.c.finished_at.is_(None)
_CONFIGURATION = {"principal": "configuration", "via": "files"}
"""The actor of what follows from an edit of the configuration."""
_SUSPENSION = {"principal": "suspension", "via": "gateway"}


def queue_withdrawals(tx: Tx, config: EngineConfig) -> None:
    """Call for each new configuration. Putting a key back stops none of the jobs."""
    callers = tx.execute(select(runs.c.started_by).where(_LIVE).distinct()).scalars().all()
    for caller in callers:
        for which in _lost_runs(tx, config, caller):
            queue_for(tx, runs.c.started_by == caller, *which)
    _end_delegations(tx, config)
    mode_changes.withdraw_orphans(tx, config, _CONFIGURATION)
    ends = [key.ends_at for key in config.rules.key_rights.values() if key.ends_at and not key.has_expired(tx.now)]
    if ends:
        queue.enqueue(tx, EXPIRY_JOB, "next", at=min(ends) + _AFTER_EXPIRY)


def queue_for(tx: Tx, *which: ColumnElement[bool]) -> None:
    """Each unfinished run that matches gets a job of its own, as a key may have thousands."""
    queue.enqueue_all(tx, WITHDRAW_JOB, select(runs.c.id).where(_LIVE, *which))


def run_expiry(tx: Tx, config: EngineConfig, job: Job) -> None:
    queue.finish(tx, job)
    queue_withdrawals(tx, config)


def run_withdrawal(tx: Tx, config: EngineConfig, job: Job) -> None:
    run = records.lock(tx, job.subject)
    queue.finish(tx, job)
    withdraw_run(tx, config, run)


def withdraw_run(tx: Tx, config: EngineConfig, run: Run, request: Request | None = None) -> None:
    """End a locked run whose caller is gone, as a cancellation does: what has been sent is compensated.

    `request` is one of its requests that has been loaded already, and is kept up to date.
    """
    checkpoint = run.checkpoint
    if run.finished_at is not None or checkpoint.ending or _is_claimed(tx, run):
        return
    loss = authority.loss_of(tx, config.rules, run) or _loss_since_undone(run)
    if loss in ("KeyRemoved", "PersonRemoved"):
        tx.audit("run.cancel_requested", run.id, actor=_CONFIGURATION, removed_key=run.started_by)
    else:
        actor = _SUSPENSION if loss in ("KeySuspended", "PersonSuspended") else _CONFIGURATION
        tx.audit("run.cancel_requested", run.id, actor=actor, caller=run.started_by, reason=loss)
    ending = checkpoint.ending = authority.ending_for(loss)
    if checkpoint.asking is None:
        advance_run(tx, config, run)
        return
    if request is None or request.id != checkpoint.asking.request_id:
        request = requests.load(tx, checkpoint.asking.request_id)
    request.ballot.problem = (ending.error or {})["message"]
    advance_run(tx, config, run, request)


def _lost_runs(tx: Tx, config: EngineConfig, caller: str) -> Iterator[tuple[ColumnElement[bool], ...]]:
    """Conditions that pick out those of a caller's runs to which they have lost the right."""
    if authority.loss_of(tx, config.rules, Origin(caller, "", "", tx.now)):
        yield ()
        return
    key = config.rules.key_rights.get(caller)
    if key is None or (key.workflows is None and key.actions is None and not config.rules.teams.named):
        return
    kinds = select(runs.c.workflow_id, runs.c.triggered_by, runs.c.team).where(_LIVE, runs.c.started_by == caller)
    for kind in tx.rows(kinds.distinct()):
        if authority.loss_of(tx, config.rules, Origin(started_by=caller, started_at=tx.now, **kind)):
            yield tuple(runs.c[name] == value for name, value in kind.items())


def _loss_since_undone(run: Run) -> Loss:
    """The configuration has been put back since the job was queued."""
    return "KeyRemoved" if run.owner.kind == "key" else "PersonRemoved"


def _is_claimed(tx: Tx, run: Run) -> bool:
    """If it is, its caller may have acted, and to call it cancelled would be untrue. Its silence opens a case."""
    return run.triggered_by == DIRECT and any(each.tries.sent for each in operations.of_run(tx, run.id))


def _end_delegations(tx: Tx, config: EngineConfig) -> None:
    """End those to or from someone who is gone, or they would come back with the next person of that name."""
    for each in delegations.active(tx):
        if not {each.grantor, each.delegate} <= config.rules.people.keys():
            delegations.end(tx, dict(each), actor=_CONFIGURATION)
