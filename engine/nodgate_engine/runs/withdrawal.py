"""Ends what rested on a key or a person that the configuration has lost."""

from sqlalchemy import select

from nodgate_engine.approvals import delegations, requests
from nodgate_engine.operations import records as operations
from nodgate_engine.runs import mode_changes, records
from nodgate_engine.runs.advancing import advance
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.runs.setup import KEY_REMOVED, Setup
from nodgate_engine.store import Tx, queue, tables
from nodgate_engine.store.queue import Job

WITHDRAW_JOB = "withdraw"

_RUNS = tables.runs
_LIVE = _RUNS.c.finished_at.is_(None)
_CONFIGURATION = {"principal": "configuration", "via": "files"}


def review(tx: Tx, setup: Setup) -> None:
    """For each new configuration. A job to a run, as a key may have thousands; putting the key back stops none."""
    callers = tx.execute(select(_RUNS.c.started_by).where(_LIVE).distinct()).scalars().all()
    for caller in filter(setup.is_removed_key, callers):
        queue.enqueue_all(tx, WITHDRAW_JOB, select(_RUNS.c.id).where(_LIVE, _RUNS.c.started_by == caller))
    _end_delegations(tx, setup)
    mode_changes.withdraw_orphans(tx, setup, _CONFIGURATION)


def attend(tx: Tx, setup: Setup, job: Job) -> None:
    run = records.lock(tx, job.subject)
    queue.finish(tx, job)
    withdraw(tx, setup, run)


def withdraw(tx: Tx, setup: Setup, run: Run) -> None:
    """As a cancellation does, so what has been sent is compensated. Call with the run locked."""
    state = run.checkpoint
    if run.finished_at is not None or state.ending or _is_claimed(tx, run):
        return
    tx.audit("run.cancel_requested", run.id, actor=_CONFIGURATION, removed_key=run.started_by)
    state.ending = KEY_REMOVED
    asked = [requests.load(tx, state.asking.request_id)] if state.asking else []
    for request in asked:
        request.ballot.problem = (KEY_REMOVED.error or {})["message"]
    advance(tx, setup, run, *asked)


def _is_claimed(tx: Tx, run: Run) -> bool:
    """Then its caller may have acted, and to call it cancelled would be untrue. Its silence opens a case."""
    return run.triggered_by == DIRECT and any(each.tries.sent for each in operations.of_run(tx, run.id))


def _end_delegations(tx: Tx, setup: Setup) -> None:
    """Or they would come back with the next person of that name."""
    for each in delegations.active(tx):
        if not {each.grantor, each.delegate} <= setup.rules.people.keys():
            delegations.end(tx, dict(each), actor=_CONFIGURATION)
