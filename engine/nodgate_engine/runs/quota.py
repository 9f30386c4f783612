"""The limit on one caller's open runs."""

from sqlalchemy import bindparam, func, select

from nodgate_engine.errors import OverLimit
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import runs

_CREDIT = 100
_OPEN = select(func.count()).where(runs.c.started_by == bindparam("caller"), runs.c.finished_at.is_(None))


class Quota:
    """Counting is slow, so a count far from the limit is good for a hundred starts. Near it, every start counts."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._credit: dict[str, int] = {}

    def admit(self, tx: Tx, caller: str) -> None:
        if self._credit.get(caller, 0) > 0:
            self._credit[caller] -= 1
            return
        tx.lock_name(f"quota {caller}")
        room = self._limit - tx.execute(_OPEN, caller=caller).scalar_one()
        if room <= 0:
            raise OverLimit(
                f"this key has reached its limit of {self._limit:,} open runs;"
                " wait for some to end, or raise `limits.open_requests_per_key`"
            )
        self._credit[caller] = _CREDIT if room > 10 * _CREDIT else 0
