"""One write on PostgreSQL, in as few round trips as it can take."""

import re
from base64 import b64encode
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from sqlalchemy import Connection
from sqlalchemy.util import await_

from nodgate_engine.store.marker import Marker
from nodgate_engine.store.tables import metadata
from nodgate_engine.store.transaction import PreparedTx, Tx
from nodgate_engine.values import dump_json, sha256

T = TypeVar("T")

CHANNEL = "nodgate_work"
# `transaction.link`, done by the server in the message that commits. The head of the chain, which every writer needs,
# is then never held while a replica is busy, paused or cut off.
_APPEND = r"""
WITH RECURSIVE entries AS MATERIALIZED (SELECT $1::text::jsonb AS list),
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
_PLAIN = re.compile(r"[A-Za-z0-9_.:+ -]*")


class Session:
    """A connection in autocommit mode, and the names of the statements that are prepared on it."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.driver: Any = connection.connection.driver_connection
        self.prepared: dict[str, str] = {}
        self.checked = False
        """Against the marker."""


class _PostgresTx(PreparedTx):
    """Holds changes back until something needs their effect, and then sends them as one message.

    It begins only with its first change or lock: under READ COMMITTED, a plain read is the same outside.
    """

    def __init__(self, session: Session, now: float) -> None:
        super().__init__(session.connection, now)
        self._driver, self._prepared = session.driver, session.prepared
        self._begun = False
        self._held: list[str] = []
        self._held_tables: set[str] = set()

    def change(self, sql: str, values: list[Any]) -> None:
        if (name := self._prepared.get(sql)) is None:
            name = f"nodgate_{sha256(sql)[:24]}"
            await_(self._driver.execute(f"PREPARE {name} AS {sql}"))
            self._prepared[sql] = name
        self._held.append(f"EXECUTE {name}({', '.join(map(_literal, values))})" if values else f"EXECUTE {name}")
        self._held_tables |= _tables_in(sql)

    def change_and_count(self, sql: str, values: list[Any]) -> int:
        self.change(sql, values)
        return int(self._send().rpartition(" ")[2])

    def change_many(self, sql: str, values: list[list[Any]]) -> None:
        for each in values:
            self.change(sql, each)

    def fetch(self, sql: str, values: list[Any]) -> list[dict[str, Any]]:
        if self._held_tables & _tables_in(sql) or not _only_reads(sql):
            self.flush()
        return [dict(row) for row in await_(self._driver.fetch(sql, *values))]

    def flush(self) -> None:
        if self._held or not self._begun:
            self._send()

    def _send(self, *ending: str) -> str:
        """The server's tag for the last statement."""
        statements = [*([] if self._begun else ["BEGIN"]), *self._held, *ending]
        self._begun, self._held, self._held_tables = True, [], set()
        tag: str = await_(self._driver.execute("; ".join(statements)))
        return tag

    def commit(self, owner: int) -> None:
        ending = [] if self.due_at is None else [f"NOTIFY {CHANNEL}, '{owner:d} {self.due_at:f}'"]
        if self.entries:
            self.change(_APPEND, [dump_json(self.entries)])
        if (self._begun or self._held or ending) and self._send(*ending, "COMMIT") != "COMMIT":
            raise RuntimeError("a transaction went on after one of its statements had failed")


def _literal(value: str | float | None) -> str:
    """A message of several statements takes no parameters. Nothing is escaped: all but the plainest text is base64."""
    if value is None:
        return "NULL"
    if not isinstance(value, (str, int, float)):
        raise TypeError(f"a change cannot take a {type(value).__name__}")
    text = str(value)
    if _PLAIN.fullmatch(text):
        return f"'{text}'"
    return f"convert_from(decode('{b64encode(text.encode()).decode()}', 'base64'), 'UTF8')"


@lru_cache(maxsize=512)
def _tables_in(sql: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", sql)).intersection(metadata.tables)


@lru_cache(maxsize=512)
def _only_reads(sql: str) -> bool:
    return sql.startswith("SELECT") and not re.search(r"\bFOR\b|\bpg_", sql)


def apply(
    session: Session, transaction: Callable[[Tx], T], now: float, owner: int, marker: Marker | None
) -> tuple[T, Tx]:
    """The result, and the committed transaction."""
    tx = _PostgresTx(session, now)
    try:
        result = transaction(tx)
        tx.commit(owner)
        if tx.entries and marker:
            marker.follow(tx)
    except BaseException:
        tx.ended(committed=False)
        raise
    return result, tx
