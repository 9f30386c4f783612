"""What the platforms' held connections have in common: where to dial, and how long to wait."""

import asyncio
import random
from contextlib import suppress

from yarl import URL

from nodgate_engine.ports import Clock
from nodgate_engine.records import backoff

STEADY_SECONDS = 30
"""A connection that lasted this long did not fail, however it ended."""
_LONGEST_PAUSE = 30
_CLOCK_CHECK = 0.25


def pause(failures: int) -> float:
    """Seconds before the next try: none after a connection that held, then doubling. Jitter keeps replicas apart."""
    return backoff(failures, _LONGEST_PAUSE) * random.uniform(0.5, 1) if failures else 0.0  # noqa: S311


def address_to_dial(offered: str, api_url: str) -> URL:
    """Frames are unsigned, so TLS is never given up. Under https, unlike wss, HTTPS_PROXY applies."""
    address = URL(offered, encoded=True)
    api_has_no_tls = URL(api_url).scheme == "http"
    return address.with_scheme("http" if address.scheme == "ws" and api_has_no_tls else "https")


async def sleep_by(clock: Clock, seconds: float) -> None:
    """Ends early if the clock leaps forward, as it does when a machine wakes with a dead connection."""
    until = clock() + seconds
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while clock() < until:  # noqa: ASYNC110
                await asyncio.sleep(_CLOCK_CHECK)
