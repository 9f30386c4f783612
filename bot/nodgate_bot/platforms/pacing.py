"""How a platform's sender counts its calls."""

from collections.abc import Awaitable, Callable, Sequence

from nodgate_engine.calls import RateLimit

Pace = Callable[[str, Sequence[RateLimit]], Awaitable[None]]
"""Counts one call in the window of this name, or raises TryLater: the engine's `pace`, or that of a caller's share."""
