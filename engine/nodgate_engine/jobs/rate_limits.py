"""Rate limits for platforms that silently drop what exceeds them: sliding windows, shared by replicas and restarts."""

from collections.abc import Sequence

from sqlalchemy import bindparam, delete, select, text, update

from nodgate_engine.calls import RateLimit
from nodgate_engine.store.tables import windows
from nodgate_engine.store.transaction import Tx

# The platform counts a message when it arrives, a little after we do.
_MARGIN = 2.0
_KEPT_IDLE = 86400.0  # longer than any platform counts for

_ENSURE = text("INSERT INTO windows (name, times) VALUES (:name, '[]') ON CONFLICT (name) DO NOTHING")
_LOCK = select(windows.c.times).where(windows.c.name == bindparam("name")).with_for_update()
_SAVE = update(windows).where(windows.c.name == bindparam("_name"))
_ALL = select(windows)
_FORGET_IF_UNCHANGED = delete(windows).where(windows.c.name == bindparam("name"), windows.c.times == bindparam("times"))


def reserve(tx: Tx, name: str, limits: Sequence[RateLimit]) -> float:
    """Count one send and return 0, or count nothing and return the seconds to wait."""
    if not limits:
        return 0.0
    tx.changes(_ENSURE, name=name)
    times: list[float] = tx.rows(_LOCK, name=name)[0]["times"]
    waits = [times[-most] + window + _MARGIN - tx.now for most, window in limits if len(times) >= most]
    wait = max(waits, default=0.0)
    if wait > 0:
        return wait
    kept = max(most for most, _ in limits)
    tx.execute(_SAVE, _name=name, times=[*times, tx.now][-kept:])
    return 0.0


def forget_idle(tx: Tx) -> None:
    """Remove the windows in which nothing has been counted for a day."""
    idle = [row for row in tx.rows(_ALL) if max(row["times"], default=0) < tx.now - _KEPT_IDLE]
    tx.execute_many(_FORGET_IF_UNCHANGED, idle)
