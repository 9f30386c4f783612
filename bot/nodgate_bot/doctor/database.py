"""Whether the database can be used, and whether a gateway is working on it."""

import os
from pathlib import Path

from nodgate_bot.config import Config
from nodgate_bot.config.loading import existing_secrets, key_file
from nodgate_bot.doctor.findings import Finding, fault, from_message, ok, warning
from nodgate_engine.access import GATEWAY
from nodgate_engine.errors import Conflict, Invalid, NodgateError, NotFound
from nodgate_engine.ports import Clock
from nodgate_engine.services.database import Database, open_database
from nodgate_engine.store.migrate import Outdated

_SQLITE = "sqlite:///"


def kind_of(config: Config) -> str:
    return "SQLite" if config.database.get_secret_value().startswith(_SQLITE) else "PostgreSQL"


async def check_database(config: Config, clock: Clock) -> tuple[Finding, bool]:
    """Also says whether the database has a worker."""
    url = config.database.get_secret_value()
    try:
        async with open_database(url, clock, create=False, if_older="refuse") as database:
            return await _judge_keys(database, config), await database.has_worker(GATEWAY)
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


async def _judge_keys(database: Database, config: Config) -> Finding:
    try:
        await database.require_own_keys(GATEWAY, existing_secrets(config), key_file(config))
    except (Conflict, Invalid) as error:
        return from_message("database", str(error), "correct `signing_keys`")
    if await database.writes_paused(GATEWAY):
        return warning("database", "all writes are paused", "see why in the console, then run `nodgate pause --lift`")
    return ok("database", f"{kind_of(config)} answers, and its schema is current")
