"""Real `nodgate` processes without the seconds of imports, forked by nursery.py."""

import asyncio
import atexit
import json
import os
import signal
import socket
import subprocess
import sys
from asyncio.subprocess import PIPE
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

_READ_AT_START = ("PYTHON", "LANG", "LC_", "SSL_", "TZ")
forking = False  # conftest.py sets this for each test


def _python(environment):
    """What a fork cannot change: the interpreter, and the variables that it reads as it starts."""
    return sys.executable, {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)}


_ENVIRONMENT = dict(os.environ)
_PYTHON = _python(_ENVIRONMENT)


@cache
def _nursery():
    """It ends when our end of its socket closes."""
    ours, theirs = socket.socketpair()
    command = (sys.executable, "-P", Path(__file__).with_name("nursery.py"), str(theirs.fileno()))
    with theirs:
        # Pipes, so that the stream objects which its children inherit expect neither a terminal nor a file.
        parent = subprocess.Popen(
            command, env=_ENVIRONMENT, pass_fds=[theirs.fileno()], stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
    atexit.register(_stop_nursery, ours, parent)
    return ours, parent


def _stop_nursery(requests, parent):
    requests.close()
    with parent:  # closes its pipes, and waits for it
        pass


class Process:
    """As much of asyncio's Process as the tests use."""

    def __init__(self, pid, news, line, pipes):
        self.pid = pid
        self.returncode = None
        self.stdin, self.stdout, self.stderr = pipes
        self._ended = asyncio.create_task(self._follow(news, line))

    async def _follow(self, news, line):
        try:
            self.returncode = int(await news.readline())
        finally:
            line.close()
            if self.stdin:
                self.stdin.close()

    async def wait(self):
        await asyncio.shield(self._ended)
        return self.returncode

    async def communicate(self, given=None):
        if self.stdin and given is not None:
            self.stdin.write(given)
            self.stdin.close()
        outputs = (each.read() if each else asyncio.sleep(0) for each in (self.stdout, self.stderr))
        out, err, _ = await asyncio.gather(*outputs, self.wait())
        return out, err

    def send_signal(self, number):
        if self.returncode is not None:
            raise ProcessLookupError
        with suppress(ProcessLookupError):  # it has ended, and the news is on its way
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


async def _stream(number, wanted, handed_over):
    """The child's descriptor, and our end if it is a pipe."""
    if wanted != PIPE:
        return number if wanted is None else wanted.fileno(), None
    loop = asyncio.get_running_loop()
    (reading, writing) = os.pipe()
    theirs = reading if number == 0 else writing
    handed_over.callback(os.close, theirs)
    reader = asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(reader)
    if number == 0:
        transport, _ = await loop.connect_write_pipe(lambda: protocol, os.fdopen(writing, "wb", 0))
        return theirs, asyncio.StreamWriter(transport, protocol, None, loop)
    await loop.connect_read_pipe(lambda: protocol, os.fdopen(reading, "rb", 0))
    return theirs, reader


async def nodgate(*arguments, env=None, cwd=None, stdin=None, stdout=None, stderr=None, start_new_session=False):
    """`asyncio.create_subprocess_exec` for `python -m nodgate_bot`."""
    env = dict(os.environ if env is None else env)
    if not forking or _python(env) != _PYTHON:
        streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        command = (sys.executable, "-m", "nodgate_bot", *arguments)
        return await asyncio.create_subprocess_exec(
            *command, env=env, cwd=cwd, start_new_session=start_new_session, **streams
        )
    requests, parent = _nursery()
    ours, theirs = socket.socketpair()
    with theirs, ExitStack() as handed_over:
        streams = [await _stream(number, wanted, handed_over) for number, wanted in enumerate((stdin, stdout, stderr))]
        assert parent.poll() is None, parent.stderr.read().decode()
        socket.send_fds(requests, [b"!"], [theirs.fileno(), *(descriptor for descriptor, _ in streams)])
    news, line = await asyncio.open_connection(sock=ours)
    order = {"arguments": arguments, "env": env, "cwd": cwd or Path.cwd(), "new_session": start_new_session}
    line.write(json.dumps(order, default=os.fspath).encode() + b"\n")
    pid = await news.readline()
    assert pid, (await asyncio.to_thread(parent.communicate, timeout=10))[1].decode()
    return Process(int(pid), news, line, [pipe for _, pipe in streams])


async def shell(commands, *, env, **options):
    """`sh -ec`, in which `nodgate` is a fork too."""
    folders = [Path(sys.executable).parent, os.environ["PATH"]]
    if forking and _python(env) == _PYTHON:
        requests, _ = _nursery()
        folders.insert(0, Path(__file__).with_name("bin"))
        env = env | {"NODGATE_TEST_NURSERY": str(requests.fileno())}
        options["pass_fds"] = [requests.fileno()]
    path = os.pathsep.join(map(str, folders))
    return await asyncio.create_subprocess_exec("sh", "-ec", commands, env=env | {"PATH": path}, **options)
