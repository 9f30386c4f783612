"""The CPU time and peak memory of another process."""

import asyncio
import re
import time
from pathlib import Path


def cpu_seconds(pid):
    return time.clock_gettime(~pid << 3 | 2)  # clock_getcpuclockid(3), which Python does not wrap


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def cost(pid, work):
    """The result, and the process's CPU seconds until it is idle again."""
    before = cpu_seconds(pid)
    result = await work
    while True:
        so_far = cpu_seconds(pid)
        await asyncio.sleep(0.1)
        if cpu_seconds(pid) - so_far < 0.001:
            return result, so_far - before
