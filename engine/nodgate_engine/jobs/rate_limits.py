"""Sliding windows for platforms that silently drop what exceeds their limits. Shared by replicas and restarts."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select, text, update

from nodgate_engine.calls import RateLimit
from nodgate_engine.store.tables import windows
from nodgate_engine.store.transaction import Tx

# The platform counts a message when it arrives, a little after we do.
_MARGIN = 2.0

_ENSURE = text("INSERT INTO windows (name, times) VALUES (:name, '[]') ON CONFLICT (name) DO NOTHING")
_LOCK = select(windows.c.times).where(windows.c.name == bindparam("name")).with_for_update()
_SAVE = update(windows).where(windows.c.name == bindparam("_name"))


def reserve(tx: Tx, name: str, limits: Sequence[RateLimit]) -> float:
    """Count one send and return 0, or count nothing and return the seconds to wait."""
    if not limits:
        return 0.0
    tx.changes(_ENSURE, name=name)
    times: list[float] = tx.rows(_LOCK, name=name)[0]["times"]
    waits = [times[-most] + window + _MARGIN - tx.now for most, window in limits if len(times) >= most]
    if (wait := max(waits, default=0.0)) > 0:
        return wait
    tx.execute(_SAVE, _name=name, times=[*times, tx.now][-max(most for most, _ in limits) :])
    return 0.0
