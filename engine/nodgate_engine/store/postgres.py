"""PostgreSQL: the same transaction functions through asyncpg, with the database doing the co-ordination."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from sqlalchemy import NullPool, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from nodgate_engine.errors import Invalid, Unavailable
from nodgate_engine.ports import Clock
from nodgate_engine.store import postgres_tx
from nodgate_engine.store.base import Store, T
from nodgate_engine.store.migrate import migrate
from nodgate_engine.store.transaction import Tx

_LOCK_MIGRATIONS = text("SELECT pg_advisory_xact_lock(1)")
_DEADLOCK = "40P01"
_DEADLOCK_TRIES = 3
_WRITERS, _READERS = 10, 5


class PostgresStore(Store):
    def __init__(self, url: str, clock: Clock) -> None:
        super().__init__(clock)
        try:
            import asyncpg
        except ImportError:
            raise Invalid("PostgreSQL needs its driver: install nodgate with the `postgres` extra") from None
        self._faults = (OSError, PoolTimeout, DBAPIError, asyncpg.PostgresError, asyncpg.InterfaceError)
        # A frozen replica must not keep its locks, least of all the audit head's.
        settings = {"idle_in_transaction_session_timeout": "15s", "application_name": "nodgate"}
        self._connect: Callable[[], Awaitable[asyncpg.Connection[Any]]] = lambda: asyncpg.connect(
            url, timeout=10, statement_cache_size=512, server_settings=settings
        )
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            pool_size=_READERS,
            max_overflow=0,
            hide_parameters=True,
        )
        self._writers = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )
        self._turns = asyncio.Semaphore(_WRITERS)
        self._idle: list[AsyncConnection] = []
        self._presence: asyncpg.Connection[Any] | None = None

    @asynccontextmanager
    async def _translated(self) -> AsyncIterator[None]:
        try:
            yield
        except self._faults as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise Unavailable(f"PostgreSQL cannot be used: {cause or type(cause).__name__}") from error

    async def open(self, *, create: bool = True) -> None:
        async with self._translated(), self._engine.begin() as connection:
            await connection.execute(_LOCK_MIGRATIONS)
            await connection.run_sync(migrate, create=create)

    async def close(self) -> None:
        if self._presence:
            self._presence.terminate()
        await self._discard()
        await self._engine.dispose()

    async def enlist(self) -> None:
        if self._presence and not self._presence.is_closed():
            return
        async with self._translated():
            self._presence = await self._connect()
            # The lock dies with this process, which tells the others at once that its jobs are free.
            await self._presence.execute("SELECT pg_advisory_lock($1)", self.owner)
            await self._presence.add_listener(postgres_tx.CHANNEL, self._notified)

    def _notified(self, connection: object, pid: int, channel: str, message: object) -> None:
        sender, _, due_at = str(message).partition(" ")
        if sender != str(self.owner):
            self.on_work(float(due_at))

    async def write(self, transaction: Callable[[Tx], T]) -> T:
        for tries_left in reversed(range(_DEADLOCK_TRIES)):
            try:
                async with self._translated():
                    result, due_at = await self._write(transaction)
                break
            except Unavailable as error:
                cause = getattr(error.__cause__, "orig", error.__cause__)
                if not tries_left or getattr(cause, "sqlstate", None) != _DEADLOCK:
                    raise
        if due_at is not None:
            self.on_work(due_at)
        return result

    async def _write(self, transaction: Callable[[Tx], T]) -> tuple[T, float | None]:
        async with self._turns:
            # Kept out of the pool between writes, as a checkout costs as much as several statements.
            connection = self._idle.pop() if self._idle else await self._writers.connect()
            driver: Any = connection.sync_connection and connection.sync_connection.connection.driver_connection
            sound = False
            try:
                answer = await connection.run_sync(postgres_tx.apply, transaction, self.clock, self.owner)
                sound = True
                return answer
            except Exception:
                with suppress(*self._faults):
                    await driver.execute("ROLLBACK")
                    sound = True
                raise
            finally:
                if sound:
                    self._idle.append(connection)
                else:  # cancelled in mid-statement, or the server has gone, and then the idle ones have too
                    driver.terminate()
                    await asyncio.shield(self._discard(connection))

    async def _discard(self, *broken: AsyncConnection) -> None:
        connections, self._idle = [*broken, *self._idle], []
        for connection in connections:
            await connection.invalidate()
            await connection.close()

    async def read(self, query: Callable[[Tx], T]) -> T:
        async with self._translated(), self._engine.connect() as connection:
            await connection.execution_options(isolation_level="REPEATABLE READ")
            return await connection.run_sync(lambda sync: query(Tx(sync, self.clock())))
