"""PostgreSQL: the same transaction functions through asyncpg, with the database doing the co-ordination."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import NullPool, event, text
from sqlalchemy.exc import DBAPIError, DisconnectionError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from sqlalchemy.util import greenlet_spawn

from nodgate_engine.errors import Invalid, Unavailable
from nodgate_engine.messages import message
from nodgate_engine.ports import Clock
from nodgate_engine.store import postgres_tx
from nodgate_engine.store.base import Store, T
from nodgate_engine.store.marker import Marker
from nodgate_engine.store.migrate import IfOlder, migrate
from nodgate_engine.store.transaction import Tx

_LOCK_MIGRATIONS = text("SELECT pg_advisory_xact_lock(1)")
_TIME = "SELECT extract(epoch FROM clock_timestamp())::float8"
# A frozen replica must not keep its locks, nor may waiting for them use up another's connections.
_WRITING = {"idle_in_transaction_session_timeout": "5s", "lock_timeout": "10s"}
_READING = {"idle_in_transaction_session_timeout": "15s"}
_PATIENCE = 10.0
_TIME_TO_REJOIN = 15.0
_DEADLOCK = "40P01"
_DEADLOCK_TRIES = 3
_WRITERS, _READERS = 10, 5


class DatabaseClock:
    """Runs on the monotonic clock, so that nothing done to this machine's wall clock moves it."""

    def __init__(self) -> None:
        self._offset = 0.0

    def __call__(self) -> float:
        return time.monotonic() + self._offset

    async def follow(self, ask: Callable[[], Awaitable[Any]]) -> None:
        """Moves no further than the answer proves it wrong, so a slow answer cannot set it back."""
        before = time.monotonic()
        told = await ask()
        self._offset = min(max(self._offset, told - time.monotonic()), told - before)


class _Writer(NamedTuple):
    """Kept out of the pool between writes, as a checkout costs as much as several statements."""

    connection: AsyncConnection
    session: postgres_tx.Session


def _cause(error: BaseException | None) -> BaseException | None:
    return error.orig if isinstance(error, DBAPIError) else error


def _refuse_closed(connection: Any, record: object, proxy: object) -> None:
    """Has the pool replace a connection that the server closed, without the round trip of a ping."""
    if connection.driver_connection.is_closed():
        raise DisconnectionError


class PostgresStore(Store):
    starts_at_once = 3

    def __init__(self, url: str, clock: Clock | None, marker: Marker | None) -> None:
        self._marker = marker
        self._time = DatabaseClock()
        super().__init__(clock or self._time)
        try:
            import asyncpg
        except ImportError:
            raise Invalid("PostgreSQL needs its driver: install nodgate with the `postgres` extra") from None
        driver_faults = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
        self._faults = (OSError, PoolTimeout, DBAPIError, *driver_faults)
        self._connect: Callable[[dict[str, str]], Awaitable[asyncpg.Connection[Any]]] = lambda limits: asyncpg.connect(
            url, timeout=_PATIENCE, statement_cache_size=512, server_settings={"application_name": "nodgate", **limits}
        )
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=partial(self._connect, _READING),
            pool_size=_READERS,
            max_overflow=0,
            hide_parameters=True,
        )
        event.listen(self._engine.sync_engine, "checkout", _refuse_closed)
        self._writers = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=partial(self._connect, _WRITING),
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )
        self._turns = asyncio.Semaphore(_WRITERS)
        self._idle: list[_Writer] = []
        self._presence: asyncpg.Connection[Any] | None = None
        self._all_back_at = 0.0

    @property
    def can_detect_dead_workers(self) -> bool:
        return self._presence is None or (not self._presence.is_closed() and time.monotonic() >= self._all_back_at)

    @asynccontextmanager
    async def _translated(self) -> AsyncIterator[None]:
        try:
            yield
        except self._faults as error:
            cause = _cause(error)
            raise Unavailable(
                message("PostgreSQL cannot be used: {cause}", cause=str(cause) or type(cause).__name__)
            ) from error

    async def open(self, *, create: bool = True, if_older: IfOlder = "upgrade") -> None:
        async with self._translated(), self._engine.begin() as connection:
            await connection.execute(_LOCK_MIGRATIONS)
            await connection.run_sync(migrate, create=create, if_older=if_older)
            await self._time.follow(partial(connection.scalar, text(_TIME)))

    async def close(self) -> None:
        if self._presence:
            self._presence.terminate()
        await self._discard()
        await self._engine.dispose()

    async def register_worker(self) -> None:
        async with self._translated():
            known = self._presence
            presence = known if known and not known.is_closed() else await self._connect(_READING)
            try:
                async with asyncio.timeout(_PATIENCE):
                    if presence is not known:
                        # The lock dies with this process, which tells the others at once that its jobs are free.
                        # It is shared, as the server may not have noticed that our last connection is dead.
                        await presence.execute("SELECT pg_advisory_lock_shared($1)", self.owner)
                        await presence.add_listener(postgres_tx.CHANNEL, self._notified)
                    await self._time.follow(partial(presence.fetchval, _TIME))
            except BaseException:
                presence.terminate()
                raise
            if known and presence is not known:
                self._all_back_at = time.monotonic() + _TIME_TO_REJOIN
            self._presence = presence

    def _notified(self, connection: object, pid: int, channel: str, message: object) -> None:
        sender, _, due_at = str(message).partition(" ")
        if sender != str(self.owner):
            self.on_work(float(due_at))

    async def write(self, transaction: Callable[[Tx], T]) -> T:
        for tries_left in reversed(range(_DEADLOCK_TRIES)):
            try:
                async with self._translated(), self._turns:
                    result, tx = await self._write(partial(self._whole, transaction))
                break
            except Unavailable as error:
                if not tries_left or getattr(_cause(error.__cause__), "sqlstate", None) != _DEADLOCK:
                    raise
        self._committed(tx)
        return result

    async def _write(self, whole: Callable[[Tx], T]) -> tuple[T, Tx]:
        if self._idle and self._idle[-1].session.driver.is_closed():  # the server has restarted
            await self._discard()
        writer = self._idle.pop() if self._idle else await self._new_writer()
        try:
            # A new connection may lead to a copy that has taken the server's place.
            if self._marker and self._marker.check and not writer.session.checked:
                self._committed((await self._apply(writer, partial(self._whole, self._marker.check)))[1])
                writer.session.checked = True
            done = await self._apply(writer, whole)
        except BaseException as error:
            await self._recover(writer, cancelled=not isinstance(error, Exception))
            raise
        self._idle.append(writer)
        return done

    async def _apply(self, writer: _Writer, whole: Callable[[Tx], T]) -> tuple[T, Tx]:
        return await greenlet_spawn(postgres_tx.apply, writer.session, whole, self.clock(), self.owner, self._marker)

    async def _new_writer(self) -> _Writer:
        connection = await self._writers.connect()
        return _Writer(connection, await connection.run_sync(postgres_tx.Session))

    async def _recover(self, writer: _Writer, *, cancelled: bool) -> None:
        driver, sound = writer.session.driver, False
        try:
            with suppress(*self._faults):
                if not cancelled and driver.is_in_transaction():
                    await driver.execute("ROLLBACK")
                sound = not cancelled and not driver.is_closed()
        finally:
            if sound:
                self._idle.append(writer)
            else:  # it was cut off in mid-statement, or the server has gone, and then the idle ones have too
                driver.terminate()
                await asyncio.shield(self._discard(writer))

    async def _discard(self, *broken: _Writer) -> None:
        writers, self._idle = [*broken, *self._idle], []
        for writer in writers:
            await writer.connection.invalidate()
            await writer.connection.close()

    async def read(self, query: Callable[[Tx], T]) -> T:
        async with self._translated(), self._engine.connect() as connection:
            await connection.execution_options(isolation_level="REPEATABLE READ")
            return await connection.run_sync(lambda sync: self._query(query, sync))
