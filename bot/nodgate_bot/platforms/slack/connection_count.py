"""Notices another program on the same Slack app, to which Slack would hand some of the taps.

Slack says how many connections an app has only when it greets a new one. Closing a connection loses a tap that is on
its way, so the gateway renews its own for a count only while it finds too many. Otherwise it waits for Slack to do so.
"""

import random
from collections.abc import Awaitable, Callable

import structlog

from nodgate_engine.errors import Unavailable

_log = structlog.get_logger()

RECOUNT_SECONDS = 60.0

CountPeers = Callable[[], Awaitable[int]]
"""How many other replicas are running. Each has a connection."""


class ConnectionCount:
    def __init__(self, count_peers: CountPeers) -> None:
        self._count_peers = count_peers
        self._foreign: int | None = None
        self.is_shared = False

    async def note(self, total: object, own: int) -> None:
        """`total` is from Slack's greeting, and `own` is how many this process has open."""
        if not isinstance(total, int):
            return
        try:
            peers = await self._count_peers() if total > own else 0
        except Unavailable:
            return
        foreign = max(0, total - own - peers)
        # Slack may still be counting a connection that we lost, so after the first count it takes two in a row.
        is_shared = foreign > 0 and self._foreign != 0
        if is_shared and not self.is_shared:
            problem = "another program is connected as this Slack app, and takes some of its taps"
            fix = "stop it, or give this gateway a Slack app of its own"
            _log.error("slack_socket.shared", problem=f"{problem}; {fix}", connections=foreign)
        elif self.is_shared and not is_shared:
            _log.info("slack_socket.no_longer_shared")
        self.is_shared = is_shared
        self._foreign = foreign

    def seconds_to_next(self) -> float | None:
        """None while all is well. Jitter keeps replicas apart."""
        return RECOUNT_SECONDS * random.uniform(0.8, 1) if self._foreign else None  # noqa: S311
