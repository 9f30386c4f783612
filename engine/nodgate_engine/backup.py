"""Backups: writing a snapshot of the whole database, and restoring one safely.

A backup is a SQLite file with the same schema, whichever database it came from, and a digest of all its rows.
It is restored in the one transaction that also makes its unfinished work safe.
"""

import hashlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
from sqlalchemy import (
    URL,
    ColumnClause,
    Connection,
    Executable,
    NullPool,
    TableClause,
    Text,
    column,
    create_engine,
    delete,
    insert,
    inspect,
    select,
    table,
    text,
    update,
)
from sqlalchemy.exc import DBAPIError

from nodgate_engine import audit, key_rotation, suspension_file
from nodgate_engine.approvals import lifecycle, requests
from nodgate_engine.errors import Conflict, Invalid, Unavailable
from nodgate_engine.operations import records as operations
from nodgate_engine.operations import send
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import jobs, operation_updates, records, suspend
from nodgate_engine.runs.advance import advance_run
from nodgate_engine.runs.checkpoint import Restored
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.jobs import SCHEDULE_JOB
from nodgate_engine.store import Tx, tables
from nodgate_engine.store.marker import (
    Marker,
    begin_first_generation,
    begin_generation,
    current_generation,
    evidence_of_copy,
    lock_generation,
)
from nodgate_engine.store.migrate import create_as, migrate, schema_of
from nodgate_engine.values import dump_json, iso, parse_json, sync_folder

LEFT_OUT = (tables.sessions, tables.sign_in_trips, tables.note_drafts)
_ROWS_AT_A_TIME = 100
_CHUNKS_AT_A_TIME = 4
_PARTIAL = ".nodgate-partial-"


class Label(NamedTuple):
    taken_at: float
    key_ids: list[str]
    """Of the signing keys then in use. The first is the one that signed."""


class Archive(NamedTuple):
    connection: Connection
    label: Label
    digest: str
    entries: int


# The file


def write_archive(tx: Tx, path: Path, key_ids: Sequence[str]) -> audit.Verification:
    """Copy the transaction's snapshot to a new file, which gets its name only once it is whole."""
    if os.path.lexists(path):
        raise Conflict(f"{path} already exists, and a backup overwrites nothing; give a new name")
    if tx.on_postgres:  # checking the copy of many files takes longer than a reader may otherwise be idle
        tx.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
    try:
        _remove_leftovers(path.parent)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=_PARTIAL) as folder, FileLock(Path(folder, "lock")):
            draft = Path(folder, "backup")
            draft.touch(mode=0o600)
            with _connected(draft) as file:
                # With the database's own schema, so that the release which wrote it can restore this.
                create_as(file, schema_of(tx.connection) or "head")
                _copy_tables(tx.connection, file)
                label = dump_json(Label(tx.now, list(key_ids)))
                file.exec_driver_sql("CREATE TABLE backup (label TEXT, digest TEXT)")
                file.exec_driver_sql("INSERT INTO backup VALUES (?, ?)", (label, _digest(file, label)))
                verification = audit.verify(Tx(file, tx.now))
            draft.rename(path)
        sync_folder(path.parent)
    except (OSError, DBAPIError) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error.strerror
        raise Unavailable(f"the backup could not be written to {path}: {cause}") from error
    return verification


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    """A private copy, checked and brought up to this release's schema. The file itself is only read."""
    with tempfile.TemporaryDirectory(prefix="nodgate-restore-") as folder:
        try:
            private = shutil.copyfile(path, Path(folder, "backup"))
        except OSError as error:
            raise Invalid(f"cannot copy {path} to {Path(folder).parent}: {error.strerror or error}") from None
        with _connected(private) as file:
            yield _check_and_migrate(file, path)


def _remove_leftovers(folder: Path) -> None:
    """A backup holds its lock from before it has a draft, so a draft with a free lock is of one that was killed."""
    for draft in folder.glob(f"{_PARTIAL}*/backup"):
        with suppress(OSError), FileLock(draft.with_name("lock"), blocking=False):
            shutil.rmtree(draft.parent)


def _copy_tables(source: Connection, target: Connection) -> None:
    target.execute(delete(tables.audit_head))
    for each in _tables_to_copy(target):
        at_a_time = _CHUNKS_AT_A_TIME if each.name == tables.file_chunks.name else _ROWS_AT_A_TIME
        with source.execute(select(each).execution_options(yield_per=at_a_time)) as found:
            for rows in found.partitions():
                target.execute(insert(each), [row._asdict() for row in rows])


def _tables_to_copy(database: Connection) -> Iterator[TableClause]:
    """The tables and columns that its schema has. JSON is copied as the text that it is stored as."""
    schema = inspect(database)
    for each in tables.metadata.sorted_tables:
        if each not in LEFT_OUT and schema.has_table(each.name):
            columns = []
            for found in schema.get_columns(each.name):
                kind = each.c[found["name"]].type
                columns.append(column(found["name"], Text if isinstance(kind, tables.Json) else kind))
            yield table(each.name, *columns)


def _check_and_migrate(file: Connection, path: Path) -> Archive:
    try:
        label, digest = file.exec_driver_sql("SELECT max(label), max(digest) FROM backup").one()
        whole = digest == _digest(file, label) and file.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
    except (DBAPIError, sqlite3.Error, UnicodeError):
        whole = False
    if not whole:
        raise Invalid(f"{path} is damaged, or `nodgate backup` did not make it; nothing was restored")
    migrate(file, create=False)
    verification = audit.verify(Tx(file, 0))
    if verification.bad_entry is not None:
        raise Invalid(f"the audit log in {path} is broken at entry {verification.bad_entry}: {verification.problem}")
    return Archive(file, Label(*parse_json(label)), digest, verification.entries)


def _digest(file: Connection, label: str) -> str:
    """Digest every row, as SQLite notices no flipped bit in a value. It knows no schema, so it suits any release."""
    digest = hashlib.sha256(ascii(label).encode())
    names = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'backup' ORDER BY name"
    for name in file.exec_driver_sql(names).scalars().all():
        everything: Executable = select(text("*")).select_from(table(name)).order_by(*_stored_order(file, name))
        found = file.execute(everything)
        digest.update(ascii((name, *found.keys())).encode())
        for row in found:
            values = (hashlib.sha256(value).digest() if isinstance(value, bytes) else value for value in row)
            digest.update(ascii(tuple(values)).encode())
    return digest.hexdigest()


def _stored_order(file: Connection, name: str) -> list[ColumnClause[Any]]:
    """A table that has no rowid is kept in the order of its primary key."""
    schema = inspect(file)
    if schema.get_table_options(name).get("sqlite_with_rowid", True):
        return [column("rowid")]
    return [column(each) for each in schema.get_pk_constraint(name)["constrained_columns"]]


@contextmanager
def _connected(path: Path) -> Iterator[Connection]:
    engine = create_engine(URL.create("sqlite", database=str(path)), poolclass=NullPool, hide_parameters=True)
    with engine.begin() as connection:
        yield connection


# Restoring


def restore(tx: Tx, config: EngineConfig, marker: Marker, backup: Archive, actor: object, *, moved: bool) -> int:
    """Fill an empty database from a backup, and return the number of unfinished runs.

    `moved` is the admin's word that the original has not run since the backup.
    """
    lock_generation(tx)
    _require_empty(tx)
    _copy_tables(backup.connection, tx.connection)
    tx.switches.clear()
    adopt_keys(tx, config, backup.label.key_ids, actor)
    return _make_safe(tx, config, marker, actor, moved=moved, taken_at=iso(backup.label.taken_at), digest=backup.digest)


def declare_copy(tx: Tx, config: EngineConfig, marker: Marker, actor: object, *, moved: bool, **details: str) -> int:
    """`restore`, for a database that was put back by other means."""
    lock_generation(tx)
    live = _make_safe(tx, config, marker, actor, moved=moved, **details)
    jobs.queue_schedules(tx, config)  # a gateway may be running
    return live


def detect_copy(tx: Tx, config: EngineConfig, marker: Marker) -> str | None:
    """Treat the database as restored if it can be told to be an older copy, and return what showed it."""
    if current_generation(tx) and not evidence_of_copy(tx, marker):
        return None  # with no lock, which a frozen replica could be holding
    lock_generation(tx)
    evidence = evidence_of_copy(tx, marker)
    if evidence:
        declare_copy(tx, config, marker, None, moved=False, reason=evidence)
    elif not current_generation(tx):
        begin_first_generation(tx, marker)
        key_rotation.seal_once(
            tx, config.rules
        )  # only as a generation begins, or taking seals away would earn new ones
    return evidence


def adopt_keys(tx: Tx, config: EngineConfig, used: Sequence[str], actor: object) -> None:
    """Record the configured keys. If the one that signed is not among them, an admin has said that it is lost."""
    given = [key.id for key in config.keys]
    key_rotation.overwrite_keys(tx, given)
    if used and used[0] not in given:
        tx.audit("keys.replaced", None, actor=actor, lost=used[0], keys=given)
        # Nothing can vouch for the seals of the lost key, so nothing is sent until the admin has had a look.
        key_rotation.seal_as_found(tx, config.rules)
        send.pause_writes(tx, actor, "a lost signing key was replaced")


def _require_empty(tx: Tx) -> None:
    for each in tables.metadata.sorted_tables:
        if each is not tables.audit_head and tx.execute(select(1).select_from(each).limit(1)).first():
            raise Conflict(
                "the configured database is not empty, and a restore overwrites nothing;"
                " point `database` at a new one, and restore before the first `nodgate serve`"
            )


def _make_safe(tx: Tx, config: EngineConfig, marker: Marker, actor: object, *, moved: bool, **details: str) -> int:
    """Pause all writes and, unless the database was only moved, assume that the original may have gone on."""
    begin_generation(tx, marker)
    key_rotation.seal_once(tx, config.rules)
    work = tables.work
    runs = tables.runs
    tx.execute(update(work).where(work.c.owner.is_not(None)).values(owner=None, due_at=tx.now))
    live = tx.execute(select(runs.c.id).where(runs.c.finished_at.is_(None)).order_by(runs.c.id)).scalars().all()
    tx.audit("backup.restored", None, actor=actor, **details, moved=moved, live_runs=len(live))
    send.pause_writes(tx, actor, "restored from a backup")
    suspend.put_back(tx, config.rules, suspension_file.read(suspension_file.path_for(tx, marker)))
    if not moved:
        for each in LEFT_OUT:  # a session may have been ended since
            tx.execute(delete(each))
        # A missed time may have been fired by the original. Each schedule is set again for its next one.
        tx.execute(delete(work).where(work.c.kind == SCHEDULE_JOB))
        for run_id in live:
            _make_run_safe(tx, config, run_id)
    return len(live)


def _make_run_safe(tx: Tx, config: EngineConfig, run_id: str) -> None:
    """Mark as unknown the writes that the original may have sent, and ask again what it may have had answered."""
    run = records.lock(tx, run_id)
    state = run.checkpoint
    state.restored = state.restored or Restored(epoch=state.epoch, was_ending=state.ending is not None)
    tx.audit("run.restored", run.id)
    for operation in filter(_could_be_sent, operations.of_run(tx, run.id)):
        operation_updates.mark_unknown_if_restored(tx, config, run, operation)
    # A new request voids the cards, tokens and signed answers that are out, spent or not.
    request = requests.load(tx, state.asking.request_id) if state.asking else None
    if request and request.state == "pending":
        lifecycle.supersede(tx, config.rules, request, request.question.changes)
    advance_run(tx, config, run)


def _could_be_sent(operation: Operation) -> bool:
    """The rest are settled, or unknown already. A registered compensation becomes unknown when it is needed."""
    if operation.state == "failed":
        return operation.tries.has_case
    in_parts = len(operation.plan.call.bodies) > 1
    return operation.state in ("pending", "sending") or (in_parts and operation.state in ("reconciling", "accepted"))
