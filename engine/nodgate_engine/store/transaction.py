"""What a transaction function is handed, and how its audit entries join the chain."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    CursorResult,
    Executable,
    Text,
    any_,
    bindparam,
    func,
    insert,
    select,
    text,
    update,
)

from nodgate_engine.keys import SigningKey
from nodgate_engine.store.tables import audit, audit_head
from nodgate_engine.values import dump_json, iso, sha256

GENESIS = "0" * 64

_LOCK_HEAD = select(audit_head.c.seq, audit_head.c.hash).with_for_update()
_MOVE_HEAD = update(audit_head)
_APPEND = insert(audit)
_LOCK_NAME = text("SELECT pg_advisory_xact_lock(0, hashtext(:name))")


class Entry(NamedTuple):
    kind: str
    run_id: str | None
    body: str


class Tx:
    """One transaction. It does no I/O but the database's, and may be run again from the start."""

    def __init__(self, connection: Connection, now: float) -> None:
        self.connection = connection
        self.now = now
        self.keys: Sequence[SigningKey] = ()
        self.entries: list[Entry] = []
        self.due_at: float | None = None
        self.saved: dict[str, Any] = {}
        """The records that it has written, by id, as it last wrote them."""
        self.switches: dict[str, str | None] = {}
        self.offers: dict[tuple[str, str], str] = {}
        """The lanes of new jobs, by kind and subject, which are taken or queued as it ends."""
        self.may_begin_writes = False
        """Lets a write be marked as being sent here. A crash just after a caller's answer must not leave it so."""
        self.taken: list[asyncio.Task[None]] = []
        self.afterwards: list[Callable[[bool], None]] = []
        """Each is told whether it is known to have committed."""

    @property
    def on_postgres(self) -> bool:
        return self.connection.dialect.name == "postgresql"

    def execute(self, statement: Executable, /, **params: Any) -> CursorResult[Any]:
        return self.connection.execute(statement, params)

    def changes(self, statement: Executable, /, **params: Any) -> int:
        """`execute`, for when it matters how many rows were changed."""
        return self.connection.execute(statement, params).rowcount

    def execute_many(self, statement: Executable, rows: Sequence[dict[str, Any]]) -> None:
        if rows:
            self.connection.execute(statement, rows)

    def rows(self, statement: Executable, /, **params: Any) -> list[dict[str, Any]]:
        return [row._asdict() for row in self.connection.execute(statement, params).all()]

    def row(self, statement: Executable, /, **params: Any) -> dict[str, Any] | None:
        row = self.connection.execute(statement, params).first()
        return None if row is None else row._asdict()

    def listed(self, values: list[str]) -> object:
        """The parameter for `one_of`."""
        return values if self.on_postgres else dump_json(values)

    def lock_name(self, name: str) -> None:
        """Take turns with other transactions over something that has no row yet."""
        if self.on_postgres:  # SQLite has one writer
            self.execute(_LOCK_NAME, name=name)
            self.switches.clear()  # whoever had the turn may have changed them

    def audit(self, kind: str, run_id: str | None, /, **details: Any) -> None:
        """Write an audit entry, which commits or rolls back with everything else."""
        body = dump_json({"at": iso(self.now), "kind": kind, "run": run_id, **details})
        self.entries.append(Entry(kind, run_id, body))

    def work_due(self, at: float) -> None:
        self.due_at = at if self.due_at is None else min(self.due_at, at)

    def ended(self, *, committed: bool) -> None:
        for tell in self.afterwards:
            tell(committed)


def one_of(column: ColumnElement[str], parameter: str, on_postgres: bool) -> ColumnElement[bool]:
    """`IN` with the list as one parameter, so that the statement can be prepared once."""
    if on_postgres:
        return column == any_(bindparam(parameter, type_=ARRAY(Text)))
    return column.in_(select(func.json_each(bindparam(parameter)).table_valued("value").c.value))


def link(previous: str, seq: int, body: str) -> str:
    return sha256(f"{previous}\n{seq}\n{body}")


def append_entries(tx: Tx, entries: Sequence[Entry]) -> None:
    """Call last before the commit: the head's lock makes other writers wait until then."""
    if not entries:
        return
    (end,) = tx.rows(_LOCK_HEAD)
    seq, head = end["seq"], end["hash"]
    rows = []
    for entry in entries:
        seq += 1
        head = link(head, seq, entry.body)
        rows.append({"seq": seq, "hash": head, "kind": entry.kind, "run_id": entry.run_id, "body": entry.body})
    tx.execute_many(_APPEND, rows)
    tx.execute(_MOVE_HEAD, seq=seq, hash=head)
