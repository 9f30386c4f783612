"""What a transaction function is handed, and how its audit entries join the chain.

`Connection.execute` costs about twice what the database does for our statements.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    CursorResult,
    Dialect,
    Executable,
    Select,
    Text,
    TextClause,
    TypeDecorator,
    UpdateBase,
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

_Convert = Callable[[Any], Any]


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


class Prepared(NamedTuple):
    sql: str
    constants: dict[str, Any]
    parameters: list[tuple[str, _Convert | None]]
    converted_columns: list[tuple[str, _Convert]]
    returns_rows: bool

    def bind(self, given: Mapping[str, Any]) -> list[Any]:
        values = {**self.constants, **given} if self.constants else given
        return [convert(values[name]) if convert else values[name] for name, convert in self.parameters]

    def convert(self, row: dict[str, Any]) -> dict[str, Any]:
        for name, convert in self.converted_columns:
            row[name] = convert(row[name])
        return row


class _NoResult(CursorResult[Any]):
    """Of a change, which may not have been sent yet. Any use of it fails."""

    def __init__(self) -> None:
        pass


_NO_RESULT = _NoResult()


class PreparedTx(Tx, ABC):
    """Behaves as Tx does, and hands back to it whatever needs SQLAlchemy at each call."""

    @abstractmethod
    def change(self, sql: str, values: list[Any]) -> None: ...

    @abstractmethod
    def change_and_count(self, sql: str, values: list[Any]) -> int: ...

    @abstractmethod
    def change_many(self, sql: str, values: list[list[Any]]) -> None: ...

    @abstractmethod
    def fetch(self, sql: str, values: list[Any]) -> list[dict[str, Any]]: ...

    def flush(self) -> None:
        """Send any changes that are being held back."""

    def execute(self, statement: Executable, /, **params: Any) -> CursorResult[Any]:
        prepared = _prepare(self.connection.dialect, statement, *params)
        if prepared is None or prepared.returns_rows:
            self.flush()
            return super().execute(statement, **params)
        self.change(prepared.sql, prepared.bind(params))
        return _NO_RESULT

    def changes(self, statement: Executable, /, **params: Any) -> int:
        prepared = _prepare(self.connection.dialect, statement, *params)
        if prepared is None:
            self.flush()
            return super().changes(statement, **params)
        return self.change_and_count(prepared.sql, prepared.bind(params))

    def execute_many(self, statement: Executable, rows: Sequence[dict[str, Any]]) -> None:
        if not rows:
            return
        prepared = _prepare(self.connection.dialect, statement, *rows[0])
        if prepared is None or prepared.returns_rows:
            self.flush()
            super().execute_many(statement, rows)
        else:
            self.change_many(prepared.sql, [prepared.bind(row) for row in rows])

    def rows(self, statement: Executable, /, **params: Any) -> list[dict[str, Any]]:
        prepared = _prepare(self.connection.dialect, statement, *params)
        if prepared is None:
            self.flush()
            return super().rows(statement, **params)
        return [prepared.convert(row) for row in self.fetch(prepared.sql, prepared.bind(params))]

    def row(self, statement: Executable, /, **params: Any) -> dict[str, Any] | None:
        found = self.rows(statement, **params)
        return found[0] if found else None


@lru_cache(maxsize=512)
def _prepare(dialect: Dialect, statement: Executable, *names: str) -> Prepared | None:
    """None for a statement whose SQL or values are worked out at each call, such as `IN` with a list."""
    if not isinstance(statement, Select | UpdateBase | TextClause):
        return None
    compiled = statement.compile(dialect=dialect, column_keys=list(names))
    binds = [(name, compiled.binds[name]) for name in compiled.positiontup or ()]
    if compiled.prefetch or any(bind.expanding or bind.literal_execute or bind.callable for _, bind in binds):
        return None
    if isinstance(statement, TextClause):
        columns, returns_rows = [], not _is_plain_change(compiled.string)
    else:
        columns = list(statement.selected_columns if isinstance(statement, Select) else statement.exported_columns)
        returns_rows = isinstance(statement, Select) or bool(columns)
    readers = {column.key: _reader(dialect, column.type) for column in columns}
    return Prepared(
        sql=compiled.string,
        constants={name: compiled.params[name] for name, bind in binds if not bind.required},
        parameters=[(name, bind.type.dialect_impl(dialect).bind_processor(dialect)) for name, bind in binds],
        converted_columns=[(name, convert) for name, convert in readers.items() if name and convert],
        returns_rows=returns_rows,
    )


def _is_plain_change(sql: str) -> bool:
    return sql.lstrip().startswith(("INSERT", "UPDATE", "DELETE")) and "RETURNING" not in sql.upper()


def _reader(dialect: Dialect, kind: Any) -> _Convert | None:
    # asyncpg gives plain types as they should be, and SQLAlchemy would want each column's type code.
    if dialect.name == "postgresql" and not isinstance(kind, TypeDecorator):
        return None
    reader: _Convert | None = kind.dialect_impl(dialect).result_processor(dialect, None)
    return reader
