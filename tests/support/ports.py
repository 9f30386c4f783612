"""Ports for a process that binds one later."""

import os
import socket
from contextlib import suppress
from itertools import cycle

# Below the range from which the system gives out port 0, or another test's gateway could take one meanwhile and
# answer in its place. Each worker has a share of its own.
_FIRST = 20_000 + 200 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 60)
_SHARE = cycle(range(_FIRST, _FIRST + 200))


def free_port():
    for _ in range(200):
        port = next(_SHARE)
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError(f"no port is free from {_FIRST} to {_FIRST + 199}")
