"""Ports for a process that binds one later.

They lie below the range from which the system gives out port 0, or another test's gateway could take one meanwhile
and answer in its place. For the same reason each test process on this machine has a block of its own.
"""

import atexit
import socket
from contextlib import suppress
from functools import cache
from itertools import cycle, islice

_BLOCK_SIZE = 200
_BLOCK_STARTS = range(20_000, 32_000, _BLOCK_SIZE)


def free_port():
    for port in islice(_own_ports(), _BLOCK_SIZE):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no port is free in this process's block")


@cache
def _own_ports():
    """Claim a block by holding its first port for as long as this process lives."""
    for start in _BLOCK_STARTS:
        claim = socket.socket()
        try:
            claim.bind(("127.0.0.1", start))
        except OSError:
            claim.close()
            continue
        atexit.register(claim.close)
        return cycle(range(start + 1, start + _BLOCK_SIZE))
    raise OSError("every block of test ports is taken")
