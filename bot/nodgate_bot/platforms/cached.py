"""A `cached_property` for what a card works out, which may be in a thread.

That of Python 3.11 has one lock for all instances, so a large card in a thread would hold up the event loop's cards.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute = compute

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            value = vars(instance)[self._compute.__name__] = self._compute(instance)
            return value


__all__ = ["cached_property"]
