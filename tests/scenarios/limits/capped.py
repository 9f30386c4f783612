"""A gateway process that cannot have more than a fixed amount of memory. Linux only."""

import asyncio
import resource

from tests.support.rig import eventually

MIB = 2**20
MEMORY_CAP = 384 * MIB


def cap_memory(pid):
    resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


async def spawn_capped(rig, **config):
    """The cap is set while Python is still starting, so it covers the loading of workflow files."""
    starting = asyncio.create_task(rig.spawn(**config))
    await eventually(lambda: rig.process or starting.done())
    cap_memory(rig.process.pid)
    await starting
