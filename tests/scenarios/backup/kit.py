"""Backing up, restoring and lifting the pause, as an admin does."""

from collections import Counter

from nodgate_engine.operations import send
from tests.scenarios.cli.terminal import nodgate
from tests.scenarios.failures.kit import rest

SPARE = "sqlite:///restored.db"


async def done(rig, *arguments):
    result = await nodgate(rig, *arguments)
    assert result.exit_code == 0, (result.output, result.exception)
    return result.stdout


async def back_up(rig):
    await done(rig, "backup", rig.folder / "备份.db")
    return rig.folder / "备份.db"


async def restore(rig, file, *flags, into=SPARE):
    """Stops the original, and serves the restored database."""
    await rig.stop()
    rig.write_config(database=into)
    said = await done(rig, "restore", file, *flags)
    await rig.start()
    return said


async def pause(rig):
    await rig.engine.store.write(lambda tx: send.pause_writes(tx, "test", ""))


async def lift(rig):
    await rig.engine.store.write(lambda tx: send.resume_writes(tx, "test", ""))
    await rest(rig)


def keys_sent(rig, path):
    return Counter(each.headers["Idempotency-Key"] for each in rig.other.writes if each.path == path)
