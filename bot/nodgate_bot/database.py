"""What is made sure of before a database is used: that the signing keys are its own, and that it is no older copy."""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import structlog

from nodgate_bot.config import Config
from nodgate_bot.config.loading import SHORTEST_KEY, existing_secrets, key_file, sqlite_file
from nodgate_engine.backup import eras, key_ids, restoring
from nodgate_engine.engine import Engine
from nodgate_engine.errors import Conflict, Invalid
from nodgate_engine.keys import derive_keys
from nodgate_engine.runs.held_replies import HeldReplies
from nodgate_engine.store import Tx
from nodgate_engine.store.marker import Marker
from nodgate_engine.values import sha256

_log = structlog.get_logger()


def ids_of(secrets: Sequence[str]) -> list[str]:
    return [key.id for key in derive_keys(secrets)]


def require_own_keys(tx: Tx, config: Config) -> None:
    """Call before a key is generated: none may take the place of one that is lost."""
    secrets, used = existing_secrets(config), key_ids.recorded(tx)
    if not secrets and (used or not eras.is_unused(tx)):
        problem = f"the database has been used with a signing key, and {key_file(config)} is missing"
        raise Conflict(f"{problem}; {key_ids.WAYS_OUT.format(command=key_ids.REPLACE)}")
    key_ids.require(used, ids_of(secrets))


def marker_of(config: Config) -> Marker:
    if file := sqlite_file(config):
        # Beside the file, it goes by the name alone, so that the folder can be moved.
        return Marker(config.marker_folder or file.parent, _digest(str(file) if config.marker_folder else file.name))
    state_folder = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]  # systemd sets it
    address = re.sub(r"^.*@|password=[^&]*", "", config.database.get_secret_value())
    return Marker(config.marker_folder or Path(state_folder or config.folder), _digest(address))


async def take_into_use(engine: Engine, config: Config, marker: Marker) -> None:
    """For a gateway, before any job runs or any call is answered."""
    store = engine.store
    await store.enlist()  # a second gateway on one SQLite file must change nothing
    await store.write(lambda tx: _record_keys(tx, config))
    engine.held_replies = HeldReplies(marker.path)
    marker.check = partial(_check, engine, marker)
    await store.write(marker.check)
    await store.write(marker.follow)


def _record_keys(tx: Tx, config: Config) -> None:
    secrets, used = existing_secrets(config), key_ids.recorded(tx)
    given = ids_of(secrets)
    for index, secret in enumerate(secrets):
        is_being_retired = given[index] in used if used else not eras.is_unused(tx)
        if len(secret) < SHORTEST_KEY and not is_being_retired:
            raise Invalid(
                f"`signing_keys.{index}` is short enough to guess, and the database does not use it; remove it"
            )
    key_ids.record(tx, given)


def _check(engine: Engine, marker: Marker, tx: Tx) -> None:
    def tell(committed: bool) -> None:
        if committed:
            fix = "see what is unfinished with `nodgate list`, then run `nodgate pause --lift`"
            _log.error("database.restored", problem=f"the database is taken for a restored copy, as {sign}; {fix}")

    if sign := restoring.notice_copy(tx, engine.setup, marker):
        tx.afterwards.append(tell)


def _digest(name: str) -> str:
    return sha256(name)[:16]
