"""Commands that back up a database, bring one back, and go on after the loss of its signing key."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from nodgate_bot.cli import offline
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile
from nodgate_engine.errors import Conflict

if TYPE_CHECKING:
    from nodgate_bot.assembly import Assembly
    from nodgate_bot.config import Config
    from nodgate_engine.services.database import Database

T = TypeVar("T")

File = Annotated[Path, typer.Argument(metavar="FILE", help="The backup.")]
_MOVED = "The original gateway was stopped before the copy was made and has not run since, so nothing is in doubt."
Moved = Annotated[bool, typer.Option("--moved", help=_MOVED)]
_LOST = "The backup's signing key is lost for good: go on with the configured keys."


def backup(file: File, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Write one consistent snapshot of the database to a new file, whether or not a gateway is serving."""
    from nodgate_bot.config import load_config
    from nodgate_bot.config.leftovers import EVERY_NAME
    from nodgate_bot.config.loading import read_signing_secrets

    settings = load_config(config, known=EVERY_NAME)
    finding = _without_keys(
        settings, lambda database: database.write_backup(offline.local_admin(), file, read_signing_secrets(settings))
    )
    if finding.bad_entry is not None:
        broken = f"the audit log is broken at entry {finding.bad_entry}: {finding.problem}"
        raise Conflict(f"{file} was written, but `nodgate restore` will refuse it, as {broken}")
    print(f"Wrote {file}, with {finding.entries} audit entries. It holds no signing key and no configuration.")


def restore(
    file: File,
    moved: Moved = False,
    key_is_lost: Annotated[bool, typer.Option("--replace-key", help=_LOST)] = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Fill an empty database from a backup. Writes stay paused until you lift the pause."""
    from nodgate_bot.assembly import marker_of
    from nodgate_bot.config import load_config
    from nodgate_bot.config.leftovers import EVERY_NAME
    from nodgate_bot.config.loading import read_signing_secrets
    from nodgate_engine.services.database import open_backup, require_keys_of
    from nodgate_engine.values import iso

    async def fill(parts: "Assembly") -> int:
        return await parts.engine.restores.from_backup(
            offline.local_admin(), found, marker_of(parts.config), moved=moved
        )

    with open_backup(file) as found:
        if not key_is_lost:
            require_keys_of(found, read_signing_secrets(load_config(config, known=EVERY_NAME)))
        live = offline.with_engine(config, fill, create=True)
    print(f"Restored the backup of {iso(found.label.taken_at)}. Its {found.entries} audit entries are intact.")
    _say_what_is_next(live, moved)


def restored(moved: Moved = False, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Treat the database as a restored backup, after putting back a snapshot or a dump. Run it before `serve`."""
    from nodgate_bot.assembly import marker_of

    async def declare(parts: "Assembly") -> int:
        return await parts.engine.restores.declare(offline.local_admin(), marker_of(parts.config), moved=moved)

    _say_what_is_next(offline.with_engine(config, declare, upgrade=True), moved)


def replace_key(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Go on without a signing key that is lost for good: with `signing_keys`, or else with a new `nodgate.key`."""
    from nodgate_bot.config import load_config
    from nodgate_bot.config.leftovers import EVERY_NAME
    from nodgate_bot.config.loading import read_signing_secrets
    from nodgate_engine.services.database import ids_of

    async def replace(parts: "Assembly") -> str:
        await parts.engine.restores.replace_keys(offline.local_admin(), used or ["unknown"])
        return parts.engine.config.keys[0].id

    settings = load_config(config, known=EVERY_NAME)
    used = _without_keys(settings, lambda database: database.key_ids(offline.local_admin()))
    present = ids_of(read_signing_secrets(settings))
    if present and (not used or used[0] in present):
        raise Conflict("the database accepts the configured signing keys, so nothing was replaced")
    print(f"The database takes the signing key {offline.with_engine(config, replace, any_key=True, upgrade=True)}.")
    print("Its votes could not be verified, so writes are paused. Next: nodgate serve; nodgate pause --lift")


def _say_what_is_next(live: int, moved: bool) -> None:
    if live and not moved:
        print(f"{live} unfinished run(s) may have gone on since: people are asked again, and writes are in doubt.")
    print("Writes are paused. Make sure that the original is stopped, then: nodgate serve; nodgate pause --lift")


def _without_keys(settings: "Config", query: Callable[["Database"], Awaitable[T]]) -> T:
    """For what must still work when the signing key is lost. The database is neither created nor upgraded."""
    from nodgate_engine.services.database import open_database

    async def run() -> T:
        async with open_database(settings.database.get_secret_value(), create=False, if_older="leave") as database:
            return await query(database)

    return asyncio.run(run())
