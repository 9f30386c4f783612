"""`nodgate backup` and `nodgate restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodgate_bot.cli import offline
from nodgate_bot.cli.options import DEFAULT_CONFIG, ConfigFile
from nodgate_engine.errors import Conflict

if TYPE_CHECKING:
    from nodgate_bot.assembly import Assembly

File = Annotated[Path, typer.Argument(metavar="FILE", help="The backup.")]
_MOVED = "The original gateway was stopped before the backup and has not run since, so nothing is in doubt."


def backup(file: File, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Write one consistent snapshot of the database to a new file, whether or not a gateway is serving."""
    from nodgate_engine.backup import archive

    finding = offline.read(config, lambda tx, setup: archive.write(tx, file, [key.id for key in setup.keys]))
    if finding.bad_entry is not None:
        broken = f"the audit log is broken at entry {finding.bad_entry}: {finding.problem}"
        raise Conflict(f"{file} was written, but `nodgate restore` will refuse it, as {broken}")
    print(f"Wrote {file}, with {finding.entries} audit entries. It holds no signing key and no configuration.")


def restore(
    file: File,
    moved: Annotated[bool, typer.Option("--moved", help=_MOVED)] = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Fill an empty database from a backup. Writes stay paused until you lift the pause."""
    from nodgate_engine.backup import archive, restoring
    from nodgate_engine.values import iso

    async def fill(parts: "Assembly") -> tuple[int, bool]:
        setup, actor = parts.engine.setup, offline.local_actor()
        live = await parts.engine.store.write(lambda tx: restoring.restore(tx, setup, found, actor, moved=moved))
        return live, any(key.id in found.label.key_ids for key in setup.keys)

    with archive.opened(file) as found:
        live, same_keys = offline.with_engine(config, fill, create=True)
    print(f"Restored the backup of {iso(found.label.taken_at)}. Its {found.entries} audit entries are intact.")
    if live and not moved:
        print(f"{live} unfinished run(s) may have gone on since: people are asked again, and writes are in doubt.")
    if not same_keys:
        print("The signing keys differ from the original's: put those back, or its proofs and checkpoints will fail.")
    print("Writes are paused. Make sure that the original is stopped, then: nodgate serve; nodgate pause --lift")
