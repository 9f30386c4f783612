"""One place for a gateway process, which is filled again after each death."""

import asyncio
import multiprocessing
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from chaos import child
from chaos.boundaries import Aim

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["chaos.preload"])
_PATIENCE = 60


class CampaignFailed(Exception):
    """The campaign could not go on, which says nothing yet about the promises."""


@contextmanager
def reserved_port() -> Iterator[int]:
    """Bound and not listening, so that no outgoing connection takes the port while its server is down."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


async def _readable(descriptor: int, timeout: float) -> bool:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(ready.wait(), timeout)
        return ready.is_set()
    finally:
        loop.remove_reader(descriptor)


class Replica:
    process: BaseProcess
    _pipe: Connection

    def __init__(self, config: Path, port: int, without: str | None) -> None:
        self.config, self.log, self.url = config, config.with_suffix(".log"), f"http://127.0.0.1:{port}"
        self.listening = False
        self.skew = 0.0
        self._port, self._without = port, without

    def fork(self) -> None:
        self._pipe, theirs = _FORKS.Pipe()
        with theirs:
            arguments = (self.config, self.log, theirs, self.skew, self._without)
            self.process = _FORKS.Process(target=child.serve, args=arguments, daemon=True)
            self.process.start()

    async def comes_up(self) -> bool:
        deadline = time.monotonic() + _PATIENCE
        while self.process.is_alive() and time.monotonic() < deadline:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self._port)):
                    self.listening = True
                    return True
            await asyncio.sleep(0.02)
        return False

    async def kill(self) -> int | None:
        """Its exit code, which tells whether it had already ended by itself."""
        self.listening = False
        if self.process.is_alive():
            self.process.kill()
            await _readable(self.process.sentinel, _PATIENCE)
        self._pipe.close()
        return self.process.exitcode

    async def trip(self, aim: Aim) -> str | None:
        """The boundary at which it signalled itself, if it passed one in time."""
        with suppress(EOFError, OSError):
            while self._pipe.poll():  # word of an earlier aim that came too late
                self._pipe.recv()
            self._pipe.send(aim)
            if await _readable(self._pipe.fileno(), aim.until - time.monotonic()):
                return str(self._pipe.recv())
        return None

    def set_skew(self, seconds: float) -> None:
        self.skew = seconds
        with suppress(OSError):
            self._pipe.send(seconds)

    async def run_command(self, *arguments: str) -> tuple[bool, str]:
        """Whether a `nodgate` command on this configuration succeeded, and what it said."""
        said = self.config.with_suffix(".said")
        process = _FORKS.Process(target=child.command, args=(said, *arguments, "--config", str(self.config)))
        process.daemon = True
        process.start()
        await _readable(process.sentinel, 10 * _PATIENCE)
        return process.exitcode == 0, said.read_text().strip()

    def last_words(self) -> str:
        return self.log.read_text(errors="replace")[-2000:] if self.log.exists() else ""
