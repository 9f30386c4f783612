"""SQLite: one writer thread takes whole transactions and commits a batch at a time."""

import asyncio
import queue
import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, create_engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

from nodgate_engine.errors import Conflict, NotFound, Unavailable
from nodgate_engine.ports import Clock
from nodgate_engine.store.base import Store, T
from nodgate_engine.store.migrate import migrate
from nodgate_engine.store.prepared import PreparedTx, RowCount
from nodgate_engine.store.transaction import Entry, Tx, append_entries

_LARGEST_BATCH = 128


@dataclass(slots=True)
class _Write:
    transaction: Callable[[Tx], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None
    due_at: float | None = None
    entries: Sequence[Entry] = ()
    context: Context = field(default_factory=copy_context)


class _SqliteTx(PreparedTx):
    __slots__ = ("_driver",)

    def __init__(self, connection: Connection, driver: sqlite3.Connection, now: float) -> None:
        super().__init__(connection, now)
        self._driver = driver

    def change(self, sql: str, values: list[Any]) -> RowCount:
        return RowCount(self._driver.execute(sql, values).rowcount)

    def change_many(self, sql: str, values: list[list[Any]]) -> None:
        self._driver.executemany(sql, values)

    def fetch(self, sql: str, values: list[Any]) -> list[dict[str, Any]]:
        cursor = self._driver.execute(sql, values)
        if not (rows := cursor.fetchall()):
            return []
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in rows]


def driver_of(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


class SqliteStore(Store):
    starts_at_once = 12

    def __init__(self, path: str, clock: Clock) -> None:
        super().__init__(clock)
        self._path = Path(path)
        # Transactions are begun by hand, on the driver's connection: SQLAlchemy's savepoints halve the rate.
        options: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True}
        self._writer = create_engine(URL.create("sqlite", database=path), connect_args={"timeout": 30}, **options)
        self._readers = create_async_engine(URL.create("sqlite+aiosqlite", database=path), **options)
        self._writes: queue.SimpleQueue[_Write | None] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._worker_lock = FileLock(f"{path}.lock", thread_local=False)

    async def open(self, *, create: bool = True) -> None:
        if not create and not self._path.exists():
            raise NotFound(f"there is no database at {self._path}; check `database`, or run `nodgate serve` first")
        try:
            connection = await asyncio.to_thread(self._connect)
        except (OSError, DBAPIError, sqlite3.Error) as error:
            raise self._unavailable(error) from error
        loop = asyncio.get_running_loop()
        self._thread = threading.Thread(target=self._serve, args=(connection, loop), name="writer", daemon=True)
        self._thread.start()

    def _connect(self) -> Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not self._path.exists():
            self._path.touch(mode=0o600)
        connection = self._writer.connect()
        try:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("PRAGMA synchronous=FULL")
            # Savepoint journals, which recovery never reads, would otherwise be most of the bytes written.
            connection.exec_driver_sql("PRAGMA temp_store=MEMORY")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            migrate(connection)
            driver_of(connection).commit()
        except BaseException:
            connection.close()
            raise
        return connection

    async def close(self) -> None:
        thread, self._thread = self._thread, None
        if thread:
            self._writes.put(None)
            await asyncio.to_thread(thread.join)
        await self._readers.dispose()
        self._writer.dispose()
        self._worker_lock.release(force=True)

    async def enlist(self) -> None:
        try:
            if not self._worker_lock.is_locked:
                self._worker_lock.acquire(blocking=False)
        except Timeout:
            raise Conflict(
                f"another nodgate is serving {self._path}; stop it, or use PostgreSQL to run several"
            ) from None

    async def write(self, transaction: Callable[[Tx], T]) -> T:
        if self._thread is None:
            raise Unavailable("the gateway is shutting down; try again")
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._writes.put(_Write(transaction, future))
        return await future

    async def read(self, query: Callable[[Tx], T]) -> T:
        try:
            async with self._readers.connect() as connection:
                await connection.exec_driver_sql("BEGIN")
                try:
                    return await connection.run_sync(lambda sync: query(Tx(sync, self.clock())))
                finally:
                    await connection.exec_driver_sql("ROLLBACK")
        except DBAPIError as error:
            raise self._unavailable(error) from error

    def _serve(self, connection: Connection, loop: asyncio.AbstractEventLoop) -> None:
        with connection:
            stopping = False
            while not stopping:
                taken = [self._writes.get()]
                while len(taken) < _LARGEST_BATCH and not self._writes.empty():
                    taken.append(self._writes.get())
                batch = [write for write in taken if write]
                stopping = len(batch) < len(taken)
                self._commit(connection, batch)
                loop.call_soon_threadsafe(self._answer, batch)

    def _commit(self, connection: Connection, batch: list[_Write]) -> None:
        driver = driver_of(connection)
        try:
            driver.execute("BEGIN IMMEDIATE")
            entries = [entry for write in batch for entry in self._apply(connection, write)]
            append_entries(_SqliteTx(connection, driver, self.clock()), entries)
            driver.execute("COMMIT")
        except Exception as error:  # noqa: BLE001 - each caller is told; the thread must live on
            with suppress(sqlite3.Error):
                driver.rollback()
            for write in batch:
                write.error = self._unavailable(error)

    def _apply(self, connection: Connection, write: _Write) -> list[Entry]:
        driver = driver_of(connection)
        tx = _SqliteTx(connection, driver, self.clock())
        driver.execute("SAVEPOINT one")
        try:
            write.result = self._whole(write.transaction, tx)
        except Exception as error:  # noqa: BLE001 - raised again in the caller's task
            write.error = self._unavailable(error) if isinstance(error, DBAPIError | sqlite3.Error) else error
            tx.entries.clear()
            driver.execute("ROLLBACK TO one")
        driver.execute("RELEASE one")
        write.due_at, write.entries = tx.due_at, tx.entries
        return tx.entries

    def _answer(self, batch: list[_Write]) -> None:
        for write in batch:
            if write.error is None and write.due_at is not None:
                self.on_work(write.due_at)
            if write.error is None and write.entries:
                write.context.run(self.on_commit, write.entries)
            if write.future.cancelled():
                continue
            if write.error is None:
                write.future.set_result(write.result)
            else:
                write.future.set_exception(write.error)

    def _unavailable(self, error: Exception) -> Unavailable:
        cause = error.orig if isinstance(error, DBAPIError) else error
        return Unavailable(f"the database {self._path.name} cannot be used: {cause}")
