"""Edits to a gateway's configuration, and the two ways in which they come into force."""

import pytest

from nodgate_bot.reload.reloader import Reloader
from nodgate_engine.operations import send

on_reload_and_restart = pytest.mark.parametrize("edit", ["reload", "restart"], indirect=True)


def reloader(rig, **changes):
    return Reloader(rig.parts, rig.write_config(**changes), rig.parts.config.on_port(0))


async def reload(rig, **changes):
    await reloader(rig, **changes).reload("signal")


async def reload_text(rig, text):
    waiting = reloader(rig)
    (rig.folder / "nodgate.yml").write_text(text)
    await waiting.reload("signal")


async def restart(rig, **changes):
    await rig.start(**changes)


async def pause(rig):
    await rig.engine.store.write(lambda tx: send.pause_writes(tx, "test", ""))


async def lift(rig):
    await rig.engine.store.write(lambda tx: send.resume_writes(tx, "test", ""))
    await rig.settle()


async def works(rig, key):
    return (await rig.call("GET", "/api/workflows", key=key)).status != 401


async def readiness(rig):
    return (await rig.call("GET", "/readyz", key=None)).body
