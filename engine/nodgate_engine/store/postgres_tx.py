"""One write on PostgreSQL, in as few round trips as it can take."""

from base64 import b64encode
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection
from sqlalchemy.util import await_

from nodgate_engine.store.prepared import PreparedTx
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


class _PostgresTx(PreparedTx):
    __slots__ = ("_driver",)

    def __init__(self, connection: Connection, driver: "asyncpg.Connection[Any]", now: float) -> None:
        super().__init__(connection, now)
        self._driver = driver

    def change(self, sql: str, values: list[Any]) -> int:
        return int(await_(self._driver.execute(sql, *values)).rpartition(" ")[2])

    def change_many(self, sql: str, values: list[list[Any]]) -> None:
        await_(self._driver.executemany(sql, values))

    def fetch(self, sql: str, values: list[Any]) -> list[dict[str, Any]]:
        return [dict(row) for row in await_(self._driver.fetch(sql, *values))]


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
    # A message of several statements takes no parameters. Base64 and numbers need no quoting.
    ending = []
    if tx.due_at is not None:
        ending.append(f"NOTIFY {CHANNEL}, '{owner:d} {tx.due_at:f}'")
    if tx.entries:
        ending.append(f"EXECUTE nodgate_append('{b64encode(dump_json(tx.entries).encode()).decode()}')")
    if await_(driver.execute("; ".join([*ending, "COMMIT"]))) != "COMMIT":
        raise RuntimeError("a transaction went on after one of its statements had failed")
    return result, tx
