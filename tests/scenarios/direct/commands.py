"""Runs `nodgate exec` and `nodgate hook` as processes, since their signals and exit codes are the point."""

import asyncio
import os
import socket
import sys
from functools import partial
from pathlib import Path

from tests.support import processes

PIPE = asyncio.subprocess.PIPE


def environment(rig, **more):
    given = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "NODGATE_URL": rig.url,
        "NODGATE_KEY": rig.key("agent"),
        "NODGATE_HOOK_STATE": str(rig.folder / "hook"),
    }
    return {name: value for name, value in (os.environ | given | more).items() if value is not None}


async def start(rig, *arguments, program=None, **variables):
    launch = partial(asyncio.create_subprocess_exec, *program) if program else processes.nodgate
    return await launch(
        *arguments,
        env=environment(rig, **variables),
        cwd=rig.folder,
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        start_new_session=True,  # away from the terminal that runs the tests
    )


async def finish(process, given=None):
    out, err = await asyncio.wait_for(process.communicate(given), 60)
    return process.returncode, out.decode(), err.decode()


def closed_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{probe.getsockname()[1]}"
