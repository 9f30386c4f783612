"""Whether the database can be used, and whether a gateway is working on it."""

import os
from pathlib import Path

from sqlalchemy import text

from nodgate_bot.config import Config
from nodgate_bot.database import require_own_keys
from nodgate_bot.doctor.findings import Finding, fault, from_message, ok, warning
from nodgate_engine.errors import Conflict, Invalid, NodgateError, NotFound
from nodgate_engine.operations import pausing
from nodgate_engine.ports import Clock
from nodgate_engine.store import Store, store_for
from nodgate_engine.store.migrate import Outdated

_SQLITE = "sqlite:///"
# Each worker holds a lock on its `Store.owner`, which is at least 2**62; `classid` is the upper half.
_WORKERS = text(
    "SELECT count(*) FROM pg_locks JOIN pg_database ON pg_database.oid = pg_locks.database"
    " WHERE datname = current_database() AND locktype = 'advisory' AND classid::bigint >= 1073741824"
)


def kind_of(config: Config) -> str:
    return "SQLite" if config.database.get_secret_value().startswith(_SQLITE) else "PostgreSQL"


async def check_database(config: Config, clock: Clock) -> tuple[Finding, bool]:
    """Also says whether the database has a worker."""
    url = config.database.get_secret_value()
    try:
        store = store_for(url, clock)
        try:
            await store.open(create=False, if_older="refuse")
            return await _judge_keys(store, config), await _has_worker(store)
        finally:
            await store.close()
    except NotFound:
        if url.startswith(_SQLITE):
            folder = next(filter(os.path.exists, Path(url.removeprefix(_SQLITE)).parents))
            if not folder.is_dir() or not os.access(folder, os.W_OK):
                return fault("database", f"it cannot be created in {folder}", "name another `database`"), False
        return ok("database", "empty; `nodgate serve` will create the tables"), False
    except Outdated:
        return warning("database", "an earlier release wrote it", "take a backup; `nodgate serve` upgrades it"), False
    except NodgateError as error:
        return from_message("database", str(error), "check `database`, and that this user may write to it"), False


async def _judge_keys(store: Store, config: Config) -> Finding:
    try:
        await store.read(lambda tx: require_own_keys(tx, config))
    except (Conflict, Invalid) as error:
        return from_message("database", str(error), "correct `signing_keys`")
    if await store.read(pausing.is_paused):
        return warning("database", "all writes are paused", "see why in the console, then run `nodgate pause --lift`")
    return ok("database", f"{kind_of(config)} answers, and its schema is current")


async def _has_worker(store: Store) -> bool:
    if workers := await store.read(lambda tx: [tx.execute(_WORKERS).scalar()] if tx.on_postgres else []):
        return bool(workers[0])
    try:
        await store.enlist()  # takes no job, and closing the store lets go
    except Conflict:
        return True
    return False
