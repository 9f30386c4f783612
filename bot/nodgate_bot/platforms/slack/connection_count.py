"""Notices another program on the same Slack app, to which Slack would hand some of the taps.

Slack says how many connections an app has only when it greets a new one. So the gateway renews its own now and then.
"""

import random
from collections.abc import Awaitable, Callable

import structlog

from nodgate_engine.errors import Unavailable

_log = structlog.get_logger()

RECOUNT_SECONDS = 600.0
RECOUNT_SECONDS_IN_DOUBT = 60.0
_MOST_CONNECTIONS = 10

CountPeers = Callable[[], Awaitable[int]]
"""How many other replicas are running. Each has a connection."""


class ConnectionCount:
    def __init__(self, count_peers: CountPeers) -> None:
        self._count_peers = count_peers
        self._total = 0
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
        self._total = total - own + 1

    def seconds_to_next(self) -> float | None:
        """None if one more connection would make Slack end another. Jitter keeps replicas apart."""
        if self._total >= _MOST_CONNECTIONS and not self._foreign:
            return None
        return (RECOUNT_SECONDS_IN_DOUBT if self._foreign else RECOUNT_SECONDS) * random.uniform(0.8, 1)  # noqa: S311
