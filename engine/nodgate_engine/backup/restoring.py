"""Brings back a backup or an older copy, in the one transaction that also makes its unfinished work safe."""

from collections.abc import Sequence

from sqlalchemy import delete, select, update

from nodgate_engine import seal_upkeep
from nodgate_engine.approvals import lifecycle, requests
from nodgate_engine.backup import archive, eras, key_ids
from nodgate_engine.backup.archive import Archive
from nodgate_engine.errors import Conflict
from nodgate_engine.operations import pausing
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import records, restored, scheduling
from nodgate_engine.runs.advancing import advance
from nodgate_engine.runs.records import Restored
from nodgate_engine.runs.scheduling import SCHEDULE_JOB
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Tx, tables
from nodgate_engine.store.marker import Marker
from nodgate_engine.values import iso


def restore(tx: Tx, setup: Setup, marker: Marker, backup: Archive, actor: object, *, moved: bool) -> int:
    """The number of unfinished runs. `moved` is the admin's word that the original has not run since the backup."""
    eras.take_turn(tx)
    _require_empty(tx)
    archive.copy(backup.connection, tx.connection)
    tx.switches.clear()
    take_keys(tx, setup, backup.label.key_ids, actor)
    return _make_safe(tx, setup, marker, actor, moved=moved, taken_at=iso(backup.label.taken_at), digest=backup.digest)


def take_keys(tx: Tx, setup: Setup, used: Sequence[str], actor: object) -> None:
    """Record the configured keys. If the one that signed is not among them, an admin has said that it is lost."""
    given = [key.id for key in setup.keys]
    key_ids.overwrite(tx, given)
    if used and used[0] not in given:
        tx.audit("keys.replaced", None, actor=actor, lost=used[0], keys=given)
        # Nothing can vouch for the seals of the lost key, so nothing is sent until the admin has had a look.
        seal_upkeep.seal_as_found(tx, setup.rules)
        pausing.pause(tx, actor, "a lost signing key was replaced")


def declare_copy(tx: Tx, setup: Setup, marker: Marker, actor: object, *, moved: bool, **details: str) -> int:
    """`restore`, for a database that was put back by other means."""
    eras.take_turn(tx)
    live = _make_safe(tx, setup, marker, actor, moved=moved, **details)
    scheduling.arm(tx, setup)  # a gateway may be running
    return live


def notice_copy(tx: Tx, setup: Setup, marker: Marker) -> str | None:
    """If the database can be told to be an older copy, it is treated as restored, and this says what told."""
    if eras.current(tx) and not eras.sign_of_a_copy(tx, marker):
        return None  # with no lock, which a frozen replica could be holding
    eras.take_turn(tx)
    if sign := eras.sign_of_a_copy(tx, marker):
        declare_copy(tx, setup, marker, None, moved=False, reason=sign)
    elif not eras.current(tx):
        eras.begin_first(tx, marker)
        seal_upkeep.seal_once(tx, setup.rules)  # only as an era begins, or taking seals away would earn new ones
    return sign


def _make_safe(tx: Tx, setup: Setup, marker: Marker, actor: object, *, moved: bool, **details: str) -> int:
    eras.begin(tx, marker)
    seal_upkeep.seal_once(tx, setup.rules)
    work, runs = tables.work, tables.runs
    tx.execute(update(work).where(work.c.owner.is_not(None)).values(owner=None, due_at=tx.now))
    live = tx.execute(select(runs.c.id).where(runs.c.finished_at.is_(None)).order_by(runs.c.id)).scalars().all()
    tx.audit("backup.restored", None, actor=actor, **details, moved=moved, live_runs=len(live))
    pausing.pause(tx, actor, "restored from a backup")
    if not moved:
        for each in archive.LEFT_OUT:  # a session may have been ended since
            tx.execute(delete(each))
        # A missed time may have been fired by the original. Each schedule is set again for its next one.
        tx.execute(delete(work).where(work.c.kind == SCHEDULE_JOB))
        for run_id in live:
            _distrust(tx, setup, run_id)
    return len(live)


def _require_empty(tx: Tx) -> None:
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
