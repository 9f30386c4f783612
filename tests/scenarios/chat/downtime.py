"""A gateway that is stopped for days."""

DAY = 24 * 3600


async def be_down_for(rig, seconds):
    await rig.stop()
    rig.clock.ahead += seconds
    await rig.start()
    await rig.settle()
