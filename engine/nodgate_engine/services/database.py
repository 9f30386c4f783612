"""The database as a whole: opening it, its signing keys, backups and restores."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager
from pathlib import Path

from sqlalchemy import text

from nodgate_engine import backup as engine_backup
from nodgate_engine import key_rotation, pauses
from nodgate_engine.access import Principal, authorize
from nodgate_engine.audit import Verification
from nodgate_engine.backup import Archive
from nodgate_engine.errors import Conflict, Invalid
from nodgate_engine.keys import derive_keys
from nodgate_engine.operations import send
from nodgate_engine.ports import Clock
from nodgate_engine.services import replica
from nodgate_engine.services.core import Service
from nodgate_engine.store import Store, Tx, marker, store_for
from nodgate_engine.store.marker import Marker
from nodgate_engine.store.migrate import IfOlder

# Each worker holds a lock on its `Store.owner`, which is at least 2**62; `classid` is the upper half.
_WORKERS = text(
    "SELECT count(*) FROM pg_locks JOIN pg_database ON pg_database.oid = pg_locks.database"
    " WHERE datname = current_database() AND locktype = 'advisory' AND classid::bigint >= 1073741824"
)


class Database:
    """What can be done before there is an engine, and so when the signing key is lost."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.clock = store.clock

    async def key_ids(self, principal: Principal) -> list[str]:
        """The ids of the signing keys that it was last used with. The first is the one that signs."""
        authorize(principal, "gateway.run")
        return await self.store.read(key_rotation.recorded_key_ids)

    async def require_own_keys(self, principal: Principal, secrets: Sequence[str], key_file: Path) -> None:
        """Refuse keys that are not its own. Call this before one is generated, which must not replace a lost one."""
        authorize(principal, "gateway.run")

        def check(tx: Tx) -> None:
            used = key_rotation.recorded_key_ids(tx)
            if not secrets and (used or not marker.is_unused(tx)):
                problem = f"the database has been used with a signing key, and {key_file} is missing"
                raise Conflict(f"{problem}; {key_rotation.WAYS_OUT.format(command=key_rotation.REPLACE)}")
            key_rotation.require_signing_key(used, ids_of(secrets))

        await self.store.read(check)

    async def take_into_use(self, principal: Principal, secrets: Sequence[str], shortest_key: int) -> None:
        """Become one of its workers, and record the signing keys. A short key is taken only in order to retire it."""
        authorize(principal, "gateway.run")
        given = ids_of(secrets)

        def record(tx: Tx) -> None:
            used = key_rotation.recorded_key_ids(tx)
            for index, secret in enumerate(secrets):
                is_being_retired = given[index] in used if used else not marker.is_unused(tx)
                if len(secret) < shortest_key and not is_being_retired:
                    raise Invalid(
                        f"`signing_keys.{index}` is short enough to guess, and the database does not use it; remove it"
                    )
            key_rotation.record_keys(tx, given)

        await self.store.register_worker()  # first, as a second gateway on one SQLite file must change nothing
        await self.store.write(record)

    async def known_names(self, principal: Principal) -> set[str]:
        authorize(principal, "gateway.run")
        return await self.store.read(replica.known_names)

    async def paused_teams(self, principal: Principal) -> list[str]:
        authorize(principal, "gateway.run")
        return list(await self.store.read(pauses.by_team))

    async def writes_paused(self, principal: Principal) -> bool:
        authorize(principal, "gateway.run")
        return await self.store.read(send.is_paused)

    async def has_worker(self, principal: Principal) -> bool:
        """Whether a gateway is working on it."""
        authorize(principal, "gateway.run")
        workers = await self.store.read(lambda tx: tx.execute(_WORKERS).scalar_one() if tx.on_postgres else None)
        if workers is not None:
            return bool(workers)
        try:
            await self.store.register_worker()  # takes no job, and closing the store lets go
        except Conflict:
            return True
        return False

    async def write_backup(self, principal: Principal, path: Path, secrets: Sequence[str]) -> Verification:
        """Write one snapshot to a new file, and say whether its audit log is intact."""
        authorize(principal, "gateway.manage")
        return await self.store.read(
            lambda tx: engine_backup.write_archive(tx, path, key_rotation.recorded_key_ids(tx) or ids_of(secrets))
        )


class Restores(Service):
    """Each of these pauses writes. `moved` is an admin's word that the original has not run since the copy was made."""

    async def from_backup(self, principal: Principal, backup: Archive, marker: Marker, *, moved: bool) -> int:
        """Fill an empty database. Returns how many of its runs are unfinished."""
        authorize(principal, "gateway.manage")
        return await self._store.write(
            lambda tx: engine_backup.restore(tx, self._core.config, marker, backup, principal.actor, moved=moved)
        )

    async def declare(self, principal: Principal, marker: Marker, *, moved: bool) -> int:
        """Treat the database as a restored copy. Returns how many of its runs are unfinished."""
        authorize(principal, "gateway.manage")
        return await self._store.write(
            lambda tx: engine_backup.declare_copy(tx, self._core.config, marker, principal.actor, moved=moved)
        )

    async def replace_keys(self, principal: Principal, lost: Sequence[str]) -> None:
        """Go on with the configured signing keys, in place of those with the ids `lost`."""
        authorize(principal, "gateway.manage")
        await self._store.write(lambda tx: engine_backup.adopt_keys(tx, self._core.config, lost, principal.actor))


@asynccontextmanager
async def open_database(
    url: str, clock: Clock | None = None, marker: Marker | None = None, *, create: bool, if_older: IfOlder
) -> AsyncIterator[Database]:
    """Without a clock, the database's own time is used."""
    store = store_for(url, clock, marker)
    try:
        await store.open(create=create, if_older=if_older)
        yield Database(store)
    finally:
        await store.close()


def open_backup(path: Path) -> AbstractContextManager[Archive]:
    """Raises Invalid unless the file is a whole backup."""
    return engine_backup.open_archive(path)


def require_keys_of(backup: Archive, secrets: Sequence[str]) -> None:
    key_rotation.require_signing_key(backup.label.key_ids, ids_of(secrets), "nodgate restore --replace-key")


def ids_of(secrets: Sequence[str]) -> list[str]:
    return [key.id for key in derive_keys(secrets)]
