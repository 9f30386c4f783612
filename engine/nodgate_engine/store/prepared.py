"""The fast path of writes: SQLAlchemy compiles each statement once, and the driver runs it from then on.

`Connection.execute` costs about twice what the database does for our statements.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import CursorResult, Dialect, Executable, Select, TextClause, TypeDecorator, UpdateBase

from nodgate_engine.store.transaction import Tx

_Convert = Callable[[Any], Any]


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
