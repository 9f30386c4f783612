"""Fills an empty database from a backup, in the one transaction that also makes its unfinished work safe."""

from sqlalchemy import delete, select, update

from nodgate_engine.approvals import lifecycle, requests
from nodgate_engine.backup import archive
from nodgate_engine.backup.archive import Archive
from nodgate_engine.errors import Conflict
from nodgate_engine.operations import pausing
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import records, restored
from nodgate_engine.runs.advancing import advance
from nodgate_engine.runs.records import Restored
from nodgate_engine.runs.scheduling import SCHEDULE_JOB
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Tx, tables
from nodgate_engine.values import iso


def restore(tx: Tx, setup: Setup, backup: Archive, actor: object, *, moved: bool) -> int:
    """The number of unfinished runs. `moved` is the admin's word that the original has not run since the backup."""
    _require_empty(tx)
    archive.copy(backup.connection, tx.connection)
    work, runs = tables.work, tables.runs
    tx.execute(update(work).where(work.c.owner.is_not(None)).values(owner=None, due_at=tx.now))
    live = tx.execute(select(runs.c.id).where(runs.c.finished_at.is_(None)).order_by(runs.c.id)).scalars().all()
    details = {"taken_at": iso(backup.label.taken_at), "digest": backup.digest, "moved": moved, "live_runs": len(live)}
    tx.audit("backup.restored", None, actor=actor, **details)
    pausing.pause(tx, actor, "restored from a backup")
    if not moved:
        # A missed time may have been fired by the original. Start-up sets each schedule for its next one.
        tx.execute(delete(work).where(work.c.kind == SCHEDULE_JOB))
        for run_id in live:
            _distrust(tx, setup, run_id)
    return len(live)


def _require_empty(tx: Tx) -> None:
    tx.rows(select(tables.audit_head).with_for_update())  # two restores take turns
    for each in tables.metadata.sorted_tables:
        if each is not tables.audit_head and tx.execute(select(1).select_from(each).limit(1)).first():
            raise Conflict(
                "the configured database is not empty, and a restore overwrites nothing;"
                " point `database` at a new one, and restore before the first `nodgate serve`"
            )


def _distrust(tx: Tx, setup: Setup, run_id: str) -> None:
    run = records.lock(tx, run_id)
    state = run.checkpoint
    state.restored = state.restored or Restored(epoch=state.epoch, was_ending=state.ending is not None)
    tx.audit("run.restored", run.id)
    for operation in filter(_could_be_sent, operations.of_run(tx, run.id)):
        restored.doubt(tx, setup, run, operation)
    # A new request voids the cards, tokens and signed answers that are out, spent or not.
    if state.asking and (request := requests.load(tx, state.asking.request_id)).state == "pending":
        lifecycle.supersede(tx, setup.rules, request, request.question.changes)
    advance(tx, setup, run)


def _could_be_sent(operation: Operation) -> bool:
    """The rest are settled, or in doubt already. A registered compensation is doubted when it is needed."""
    if operation.state == "failed":
        return operation.tries.has_case
    in_parts = len(operation.plan.call.bodies) > 1
    return operation.state in ("pending", "sending") or (in_parts and operation.state in ("reconciling", "accepted"))
