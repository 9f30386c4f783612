"""Commands that back up a database, bring one back, and go on after the loss of its signing key."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from nodgate_bot.cli import offline
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile
from nodgate_engine.errors import Conflict

if TYPE_CHECKING:
    from nodgate_bot.assembly import Assembly
    from nodgate_bot.config import Config
    from nodgate_engine.store import Tx

T = TypeVar("T")

File = Annotated[Path, typer.Argument(metavar="FILE", help="The backup.")]
_MOVED = "The original gateway was stopped before the copy was made and has not run since, so nothing is in doubt."
Moved = Annotated[bool, typer.Option("--moved", help=_MOVED)]
_LOST = "The backup's signing key is lost for good: go on with the configured keys."


def backup(file: File, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Write one consistent snapshot of the database to a new file, whether or not a gateway is serving."""
    from nodgate_bot.config import load_config
    from nodgate_bot.config.leftovers import EVERY_NAME
    from nodgate_bot.config.loading import existing_secrets
    from nodgate_bot.database import ids_of
    from nodgate_engine.backup import archive, key_ids

    settings = load_config(config, known=EVERY_NAME)
    finding = _read_without_keys(
        settings, lambda tx: archive.write(tx, file, key_ids.recorded(tx) or ids_of(existing_secrets(settings)))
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
    from nodgate_bot.config import load_config
    from nodgate_bot.config.leftovers import EVERY_NAME
    from nodgate_bot.config.loading import existing_secrets
    from nodgate_bot.database import ids_of, marker_of
    from nodgate_engine.backup import archive, key_ids, restoring
    from nodgate_engine.values import iso

    async def fill(parts: "Assembly") -> int:
        setup, marker, actor = parts.engine.setup, marker_of(parts.config), offline.local_actor()
        return await parts.engine.store.write(
            lambda tx: restoring.restore(tx, setup, marker, found, actor, moved=moved)
        )

    with archive.opened(file) as found:
        if not key_is_lost:
            given = ids_of(existing_secrets(load_config(config, known=EVERY_NAME)))
            key_ids.require(found.label.key_ids, given, "nodgate restore --replace-key")
        live = offline.with_engine(config, fill, create=True)
    print(f"Restored the backup of {iso(found.label.taken_at)}. Its {found.entries} audit entries are intact.")
    _say_what_is_next(live, moved)


def restored(moved: Moved = False, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Treat the database as a restored backup, after putting back a snapshot or a dump. Run it before `serve`."""
    from nodgate_bot.database import marker_of
    from nodgate_engine.backup import restoring

    async def declare(parts: "Assembly") -> int:
        setup, marker, actor = parts.engine.setup, marker_of(parts.config), offline.local_actor()
        return await parts.engine.store.write(lambda tx: restoring.declare_copy(tx, setup, marker, actor, moved=moved))

    _say_what_is_next(offline.with_engine(config, declare, upgrade=True), moved)


def replace_key(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Go on without a signing key that is lost for good: with `signing_keys`, or else with a new `nodgate.key`."""
    from nodgate_bot.config import load_config
    from nodgate_bot.config.leftovers import EVERY_NAME
    from nodgate_bot.config.loading import existing_secrets
    from nodgate_bot.database import ids_of
    from nodgate_engine.backup import key_ids, restoring

    async def replace(parts: "Assembly") -> str:
        setup, actor = parts.engine.setup, offline.local_actor()
        await parts.engine.store.write(lambda tx: restoring.take_keys(tx, setup, used or ["unknown"], actor))
        return setup.keys[0].id

    settings = load_config(config, known=EVERY_NAME)
    used, present = _read_without_keys(settings, key_ids.recorded), ids_of(existing_secrets(settings))
    if present and (not used or used[0] in present):
        raise Conflict("the database accepts the configured signing keys, so nothing was replaced")
    print(f"The database takes the signing key {offline.with_engine(config, replace, any_key=True, upgrade=True)}.")
    print("Its votes could not be verified, so writes are paused. Next: nodgate serve; nodgate pause --lift")


def _say_what_is_next(live: int, moved: bool) -> None:
    if live and not moved:
        print(f"{live} unfinished run(s) may have gone on since: people are asked again, and writes are in doubt.")
    print("Writes are paused. Make sure that the original is stopped, then: nodgate serve; nodgate pause --lift")


def _read_without_keys(settings: "Config", query: Callable[["Tx"], T]) -> T:
    """For what must still work when the signing key is lost."""
    from nodgate_engine.store import read_once

    return asyncio.run(read_once(settings.database.get_secret_value(), query))
