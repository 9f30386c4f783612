"""The SQLite writer's fast path: SQLAlchemy compiles each statement once, and the driver runs it from then on.

`Connection.execute` costs about twice what SQLite does for our statements, all of it on the one writer thread.
"""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, cast

from sqlalchemy import Connection, CursorResult, Dialect, Executable, Select, TextClause, UpdateBase
from sqlalchemy.exc import DBAPIError

from nodgate_engine.store.transaction import Tx

_Convert = Callable[[Any], Any]


class _Prepared(NamedTuple):
    sql: str
    constants: dict[str, Any]
    parameters: list[tuple[str, _Convert | None]]
    converted_columns: list[tuple[int, _Convert]]
    returns_rows: bool

    def bind(self, given: Mapping[str, Any]) -> list[Any]:
        values = {**self.constants, **given}
        return [convert(values[name]) if convert else values[name] for name, convert in self.parameters]


class _RowCount(CursorResult[Any]):
    """All that a statement without rows has to tell."""

    def __init__(self, rowcount: int) -> None:
        self.rowcount = rowcount


class PreparedTx(Tx):
    """Behaves as Tx does, and hands back to it whatever needs SQLAlchemy at each call."""

    __slots__ = ("_driver",)

    def __init__(self, connection: Connection, now: float) -> None:
        super().__init__(connection, now)
        self._driver = driver_of(connection)

    def execute(self, statement: Executable, /, **params: Any) -> CursorResult[Any]:
        prepared = _prepare(self.connection.dialect, statement, *params)
        if prepared is None or prepared.returns_rows:
            return super().execute(statement, **params)
        return _RowCount(_run(self._driver.execute, prepared.sql, prepared.bind(params)).rowcount)

    def execute_many(self, statement: Executable, rows: Sequence[dict[str, Any]]) -> None:
        prepared = _prepare(self.connection.dialect, statement, *rows[0]) if rows else None
        if prepared is None or prepared.returns_rows:
            super().execute_many(statement, rows)
        else:
            _run(self._driver.executemany, prepared.sql, [prepared.bind(row) for row in rows])

    def rows(self, statement: Executable, /, **params: Any) -> list[dict[str, Any]]:
        prepared = _prepare(self.connection.dialect, statement, *params)
        if prepared is None:
            return super().rows(statement, **params)
        cursor = _run(self._driver.execute, prepared.sql, prepared.bind(params))
        return [_as_dict(prepared, cursor, values) for values in _run(cursor.fetchall)]

    def row(self, statement: Executable, /, **params: Any) -> dict[str, Any] | None:
        prepared = _prepare(self.connection.dialect, statement, *params)
        if prepared is None:
            return super().row(statement, **params)
        cursor = _run(self._driver.execute, prepared.sql, prepared.bind(params))
        values = _run(cursor.fetchone)
        row = None if values is None else _as_dict(prepared, cursor, values)
        cursor.close()
        return row


def driver_of(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


@lru_cache(maxsize=512)
def _prepare(dialect: Dialect, statement: Executable, *names: str) -> _Prepared | None:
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
    readers = [column.type.dialect_impl(dialect).result_processor(dialect, None) for column in columns]
    return _Prepared(
        sql=compiled.string,
        constants={name: compiled.params[name] for name, bind in binds if not bind.required},
        parameters=[(name, bind.type.dialect_impl(dialect).bind_processor(dialect)) for name, bind in binds],
        converted_columns=[(place, convert) for place, convert in enumerate(readers) if convert],
        returns_rows=returns_rows,
    )


def _is_plain_change(sql: str) -> bool:
    return sql.lstrip().startswith(("INSERT", "UPDATE", "DELETE")) and "RETURNING" not in sql.upper()


def _as_dict(prepared: _Prepared, cursor: sqlite3.Cursor, stored: Sequence[Any]) -> dict[str, Any]:
    values = list(stored)
    for place, convert in prepared.converted_columns:
        values[place] = convert(values[place])
    return {column[0]: value for column, value in zip(cursor.description, values, strict=True)}


def _run(method: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return method(*arguments)
    except sqlite3.Error as error:
        raise DBAPIError.instance(None, None, error, sqlite3.Error) from error
