"""The job that finds the runs to prune. Each turn is one short transaction, so that other work is not held up."""

from sqlalchemy import bindparam, delete, select, tuple_

from nodgate_engine.events.outbox import EVENT_JOB
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import UNDER_WAY
from nodgate_engine.retention.pruning import prune
from nodgate_engine.runs import records
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Tx, queue, switches
from nodgate_engine.store.queue import Job
from nodgate_engine.store.tables import outbox, runs, windows
from nodgate_engine.values import dump_json, parse_json

RETENTION_JOB = "retention"
_BATCH = 20
_EVERY = 3600.0
_BREATHER = 0.05
_WINDOWS_KEPT = 86400.0  # longer than any platform counts for
_PLACE = "retention"
"""The switch that says how far this sweep has got, so that runs which must be kept do not block the rest."""

_DUE = (
    select(runs.c.finished_at, runs.c.id)
    .where(runs.c.finished_at.is_not(None), runs.c.pruned_at.is_(None), runs.c.finished_at < bindparam("before"))
    .where(
        tuple_(runs.c.finished_at, runs.c.id) > tuple_(bindparam("at", type_=runs.c.finished_at.type), bindparam("id"))
    )
    .order_by(runs.c.finished_at, runs.c.id)
    .limit(_BATCH)
)
_FORGET_WINDOW = delete(windows).where(windows.c.name == bindparam("name"), windows.c.times == bindparam("times"))


def arm(tx: Tx, setup: Setup) -> None:
    _sweep_windows(tx)
    if setup.retention is not None:
        queue.enqueue(tx, RETENTION_JOB, "")


def sweep(tx: Tx, setup: Setup, job: Job) -> None:
    if setup.retention is None:
        return queue.finish(tx, job)
    queue.hold(tx, job)
    at, after = parse_json(switches.get(tx, _PLACE) or '[0.0, ""]')
    due = tx.rows(_DUE, before=tx.now - setup.retention, at=at, id=after)
    ready = [run for run in (records.lock(tx, row["id"]) for row in due) if not _still_needed(tx, run)]
    for run in ready:
        prune(tx, run)
    of_these = outbox.c.run_id.in_([run.id for run in ready])
    for event_id in tx.execute(delete(outbox).where(of_these).returning(outbox.c.id)).scalars().all():
        queue.drop(tx, EVENT_JOB, event_id)
    more = len(due) == _BATCH
    switches.put(tx, _PLACE, dump_json([due[-1]["finished_at"], due[-1]["id"]]) if more else None)
    if not more:
        _sweep_windows(tx)
    return queue.release(tx, job, tx.now + (_BREATHER if more else _EVERY), attempts=0)


def _still_needed(tx: Tx, run: Run) -> bool:
    if any(each.tries.has_case or each.state in UNDER_WAY for each in operations.of_run(tx, run.id)):
        return True
    # An ancestor may yet read or undo what it did, and a child's writes are checked against its ancestors' cards.
    wanted = run.checkpoint.awaited_by or run.checkpoint.compensations
    return bool(wanted and _has_live_ancestor(tx, run)) or _has_live_child(tx, run.id)


def _has_live_ancestor(tx: Tx, run: Run) -> bool:
    parent = run.checkpoint.parent and records.load(tx, run.checkpoint.parent["executionId"])
    return bool(parent and (parent.finished_at is None or _has_live_ancestor(tx, parent)))


def _has_live_child(tx: Tx, run_id: str) -> bool:
    started = (each.receipt for each in operations.of_run(tx, run_id) if each.plan.child)
    children = (records.load(tx, receipt["executionId"]) for receipt in started if receipt)
    return any(child.finished_at is None or _has_live_child(tx, child.id) for child in children)


def _sweep_windows(tx: Tx) -> None:
    stale = [row for row in tx.rows(select(windows)) if max(row["times"], default=0) < tx.now - _WINDOWS_KEPT]
    tx.execute_many(_FORGET_WINDOW, stale)
