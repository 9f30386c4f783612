"""What each refusal costs a process under the memory cap."""

import os
import subprocess
import sys

from fuzz.limits.meter import cost, peak_mib
from tests.scenarios.limits import excess
from tests.scenarios.limits.capped import cap_memory
from tests.support.rig import REPORT

_FILES = {"sound": (REPORT, ""), **excess.FILES, "values": ("a: [" + "1," * 500_000 + "]", "100,000 values")}


async def measure(rig):
    print("| Input | Refusal names | CPU, ms | Peak so far, MiB |\n|---|---|---|---|")
    async with excess.gateway(rig):
        pid = rig.process.pid
        await cost(pid, rig.call("GET", "/readyz"))
        print(f"| Idle gateway | | | {peak_mib(pid):.0f} |")
        for name, (provoke, limit) in excess.CALLS.items():
            message, seconds = await cost(pid, provoke(rig))
            assert limit in message, message
            print(f"| {name} | {limit} | {seconds * 1000:.0f} | {peak_mib(pid):.0f} |")
    for name, (source, limit) in _FILES.items():
        rig.write_workflows(checked=source)
        message, usage = _check(rig.folder / "workflows/checked.yaml")
        assert limit in message, message
        seconds = usage.ru_utime + usage.ru_stime
        print(f"| `nodgate check`: {name} | {limit} | {seconds * 1000:.0f} | |")


def _check(path):
    command = (sys.executable, "-m", "nodgate_bot", "check", path)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        cap_memory(process.pid)
        return process.stdout.read(), os.wait4(process.pid, 0)[2]
