"""The backup file: a SQLite database with the same schema, whichever database it came from, sealed with a digest."""

import hashlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from sqlalchemy import (
    URL,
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
)
from sqlalchemy.exc import DBAPIError

from nodgate_engine.audit import log
from nodgate_engine.errors import Conflict, Invalid, Unavailable
from nodgate_engine.store import Tx, tables
from nodgate_engine.store.migrate import create_as, migrate, schema_of
from nodgate_engine.values import dump_json, parse_json

LEFT_OUT = (tables.sessions, tables.sign_in_trips)
_ROWS_AT_A_TIME = 100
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


def write(tx: Tx, path: Path, key_ids: Sequence[str]) -> log.Finding:
    """Copy the transaction's snapshot to a new file, which gets its name only once it is whole."""
    if os.path.lexists(path):
        raise Conflict(f"{path} already exists, and a backup overwrites nothing; give a new name")
    try:
        _remove_leftovers(path.parent)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=_PARTIAL) as folder, FileLock(Path(folder, "lock")):
            draft = Path(folder, "backup")
            draft.touch(mode=0o600)
            with _connected(draft) as file:
                # With the database's own schema, so that the release which wrote it can restore this.
                create_as(file, schema_of(tx.connection) or "head")
                copy(tx.connection, file)
                label = dump_json(Label(tx.now, list(key_ids)))
                file.exec_driver_sql("CREATE TABLE backup (label TEXT, digest TEXT)")
                file.exec_driver_sql("INSERT INTO backup VALUES (?, ?)", (label, _digest(file, label)))
                finding = log.verify(Tx(file, tx.now))
            draft.rename(path)
        sync_folder(path.parent)
    except (OSError, DBAPIError) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error.strerror
        raise Unavailable(f"the backup could not be written to {path}: {cause}") from error
    return finding


def _remove_leftovers(folder: Path) -> None:
    """A backup holds its lock from before it has a draft, so a draft with a free lock is of one that was killed."""
    for draft in folder.glob(f"{_PARTIAL}*/backup"):
        with suppress(OSError), FileLock(draft.with_name("lock"), blocking=False):
            shutil.rmtree(draft.parent)


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    """A private copy, checked and brought up to this release's schema. The file itself is only read."""
    with tempfile.TemporaryDirectory(prefix="nodgate-restore-") as folder:
        try:
            private = shutil.copyfile(path, Path(folder, "backup"))
        except OSError as error:
            raise Invalid(f"cannot copy {path} to {Path(folder).parent}: {error.strerror or error}") from None
        with _connected(private) as file:
            yield _checked(file, path)


def copy(source: Connection, target: Connection) -> None:
    target.execute(delete(tables.audit_head))
    for each in _copied(target):
        with source.execute(select(each).execution_options(yield_per=_ROWS_AT_A_TIME)) as found:
            for rows in found.partitions():
                target.execute(insert(each), [row._asdict() for row in rows])


def _copied(database: Connection) -> Iterator[TableClause]:
    """The tables and columns that its schema has. JSON is copied as the text that it is stored as."""
    schema = inspect(database)
    for each in tables.metadata.sorted_tables:
        if each not in LEFT_OUT and schema.has_table(each.name):
            present = (each.c[found["name"]] for found in schema.get_columns(each.name))
            yield table(
                each.name, *(column(c.name, Text if isinstance(c.type, tables.Json) else c.type) for c in present)
            )


def _checked(file: Connection, path: Path) -> Archive:
    try:
        label, digest = file.exec_driver_sql("SELECT max(label), max(digest) FROM backup").one()
        whole = digest == _digest(file, label) and file.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
    except (DBAPIError, sqlite3.Error, UnicodeError):
        whole = False
    if not whole:
        raise Invalid(f"{path} is damaged, or `nodgate backup` did not make it; nothing was restored")
    migrate(file, create=False)
    if (finding := log.verify(Tx(file, 0))).bad_entry is not None:
        raise Invalid(f"the audit log in {path} is broken at entry {finding.bad_entry}: {finding.problem}")
    return Archive(file, Label(*parse_json(label)), digest, finding.entries)


def _digest(file: Connection, label: str) -> str:
    """SQLite notices no flipped bit inside a value. This knows no schema, so it holds for every release's files."""
    digest = hashlib.sha256(ascii(label).encode())
    names = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'backup' ORDER BY name"
    for name in file.exec_driver_sql(names).scalars().all():
        everything: Executable = select(text("*")).select_from(table(name)).order_by(text("rowid"))
        found = file.execute(everything)
        digest.update(ascii((name, *found.keys())).encode())
        for row in found:
            digest.update(ascii(tuple(row)).encode())
    return digest.hexdigest()


@contextmanager
def _connected(path: Path) -> Iterator[Connection]:
    engine = create_engine(URL.create("sqlite", database=str(path)), poolclass=NullPool, hide_parameters=True)
    with engine.begin() as connection:
        yield connection


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
