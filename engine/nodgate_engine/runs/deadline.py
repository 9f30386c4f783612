"""Tells whatever writes a request to a socket whether the job behind it may have been lost by now."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from nodgate_engine.ports import Clock

_DEADLINE: ContextVar[tuple[Clock, float] | None] = ContextVar("deadline", default=None)


@contextmanager
def leaving_by(clock: Clock, at: float) -> Iterator[None]:
    token = _DEADLINE.set((clock, at))
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def has_passed() -> bool:
    if (deadline := _DEADLINE.get()) is None:
        return False
    clock, at = deadline
    return clock() >= at
