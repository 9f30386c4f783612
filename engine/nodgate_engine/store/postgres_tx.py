"""One write on PostgreSQL, in as few round trips as it can take."""

import re
from base64 import b64encode
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection, CursorResult
from sqlalchemy.util import await_

from nodgate_engine.store.prepared import PreparedTx
from nodgate_engine.store.tables import metadata
from nodgate_engine.store.transaction import Tx
from nodgate_engine.values import dump_json

if TYPE_CHECKING:
    import asyncpg

T = TypeVar("T")

CHANNEL = "nodgate_work"
# `transaction.link`, done by the server in the message that commits. The head of the chain, which every writer needs,
# is then never held while a replica is busy, paused or cut off.
_PREPARE_APPEND = r"""
PREPARE nodgate_append(text) AS
WITH RECURSIVE entries AS MATERIALIZED (SELECT convert_from(decode($1, 'base64'), 'UTF8')::jsonb AS list),
head AS (SELECT seq, hash FROM audit_head FOR UPDATE),
chain(n, seq, hash) AS (
    SELECT 0, seq, hash FROM head
    UNION ALL
    SELECT n + 1, seq + 1, encode(sha256(convert_to(concat_ws(E'\n', hash, seq + 1, list->n->>2), 'UTF8')), 'hex')
    FROM chain, entries WHERE n < jsonb_array_length(list)
),
added AS (
    INSERT INTO audit (seq, hash, kind, run_id, body)
    SELECT seq, hash, list->(n - 1)->>0, list->(n - 1)->>1, list->(n - 1)->>2 FROM chain, entries WHERE n > 0
)
UPDATE audit_head SET (seq, hash) = (SELECT seq, hash FROM chain ORDER BY n DESC LIMIT 1)
"""


class _Change(CursorResult[Any]):
    """A statement that may not have been sent yet. Asking how many rows it changed sends it."""

    def __init__(self, tx: "_PostgresTx", sql: str, values: list[Any]) -> None:
        self.tx, self.sql, self.values = tx, sql, values
        self.changed: int | None = None

    @property
    def rowcount(self) -> int:
        if self.changed is None:
            self.tx.flush()
        return self.changed or 0


class _PostgresTx(PreparedTx):
    """Holds changes back, and sends those to different tables as one statement. They cannot see each other's
    effects, so whatever names a table that a held change names sends the held ones first."""

    __slots__ = ("_driver", "_held", "_held_tables")

    def __init__(self, connection: Connection, driver: "asyncpg.Connection[Any]", now: float) -> None:
        super().__init__(connection, now)
        self._driver = driver
        self._held: list[_Change] = []
        self._held_tables: set[str] = set()

    def change(self, sql: str, values: list[Any]) -> _Change:
        self._make_way_for(sql)
        self._held.append(_Change(self, sql, values))
        self._held_tables |= _tables_in(sql)
        return self._held[-1]

    def change_many(self, sql: str, values: list[list[Any]]) -> None:
        if len(values) == 1:
            self.change(sql, values[0])
        else:
            self._make_way_for(sql)
            await_(self._driver.executemany(sql, values))

    def fetch(self, sql: str, values: list[Any]) -> list[dict[str, Any]]:
        self._make_way_for(sql)
        return [dict(row) for row in await_(self._driver.fetch(sql, *values))]

    def flush(self) -> None:
        if held := self._held:
            self._held, self._held_tables = [], set()
            sql = _as_one(*((each.sql, len(each.values)) for each in held))
            (counts,) = await_(self._driver.fetch(sql, *(value for each in held for value in each.values)))
            for each, count in zip(held, counts, strict=True):
                each.changed = count

    def _make_way_for(self, sql: str) -> None:
        if self._held_tables & _tables_in(sql):
            self.flush()


@lru_cache(maxsize=512)
def _tables_in(sql: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", sql)).intersection(metadata.tables)


@lru_cache(maxsize=512)
def _as_one(*changes: tuple[str, int]) -> str:
    """Each change comes with its number of parameters. The one row that this gives has each one's row count."""
    parts, before = [], 0
    for place, (sql, parameters) in enumerate(changes):
        pieces = re.split(r"(?<=\$)(\d+)", sql)
        pieces[1::2] = [str(int(number) + before) for number in pieces[1::2]]
        parts.append(f"change{place} AS ({''.join(pieces)} RETURNING 1)")
        before += parameters
    counts = (f"(SELECT count(*) FROM change{place})" for place in range(len(changes)))  # noqa: S608
    return f"WITH {', '.join(parts)} SELECT {', '.join(counts)}"


def apply(
    connection: Connection, transaction: Callable[[Tx], T], clock: Callable[[], float], owner: int
) -> tuple[T, Tx]:
    """The result, and the committed transaction. The connection is in autocommit mode."""
    driver: Any = connection.connection.driver_connection
    if not connection.info.get("can_append"):
        await_(driver.execute(_PREPARE_APPEND))
        connection.info["can_append"] = True
    await_(driver.execute("BEGIN"))
    tx = _PostgresTx(connection, driver, clock())
    result = transaction(tx)
    tx.flush()
    # A message of several statements takes no parameters. Base64 and numbers need no quoting.
    ending = []
    if tx.due_at is not None:
        ending.append(f"NOTIFY {CHANNEL}, '{owner:d} {tx.due_at:f}'")
    if tx.entries:
        ending.append(f"EXECUTE nodgate_append('{b64encode(dump_json(tx.entries).encode()).decode()}')")
    if await_(driver.execute("; ".join([*ending, "COMMIT"]))) != "COMMIT":
        raise RuntimeError("a transaction went on after one of its statements had failed")
    return result, tx
