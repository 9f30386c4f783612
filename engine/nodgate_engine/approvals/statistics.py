"""How people have decided under each policy."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from sqlalchemy import select

from nodgate_engine.approvals.modes import mode_of
from nodgate_engine.approvals.policy import Mode, Rules
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import requests

MOST_COUNTED = 50_000
_PAGE = 250
_COLUMNS = (requests.c.id, requests.c.policy, requests.c.state, requests.c.ballot, requests.c.created_at)


@dataclass
class Tally:
    policy: str = ""
    mode: Mode = "manual"
    asked: int = 0
    approved: int = 0
    rejected: int = 0
    edited: int = 0
    expired: int = 0
    automatic: int = 0
    pending: int = 0
    waits: list[float] = field(default_factory=list)

    @property
    def approval_rate(self) -> float | None:
        """Of the requests that people answered, the share that they approved as it stood."""
        answered = self.approved + self.rejected + self.edited
        return self.approved / answered if answered else None

    @property
    def median_wait(self) -> float | None:
        return median(self.waits) if self.waits else None


def tallies(tx: Tx, rules: Rules, since: float) -> list[Tally]:
    found = {name: Tally(name, mode_of(tx, name, policy)) for name, policy in rules.policies.items()}
    for row in tx.execute(select(*_COLUMNS).where(requests.c.created_at >= since, requests.c.policy.in_(found))):
        _count(found[row.policy], row.state, row.ballot, row.created_at)
    return list(found.values())


@dataclass
class Trend:
    whole: Tally
    spans: list[Tally]


@dataclass
class History:
    overall: Tally
    trends: dict[str, Trend]
    cut_at: float | None = None
    """Set if requests before this time were left out, as there were too many."""


def history(tx: Tx, rules: Rules, starts: Sequence[float]) -> History:
    """Each policy's requests, by the span in which they were opened. The last span runs until now."""
    modes = {name: mode_of(tx, name, policy) for name, policy in rules.policies.items()}
    found = History(Tally(), {name: Trend(Tally(name, modes[name]), [Tally() for _ in starts]) for name in modes})
    # Ids begin with the time, so the primary key leads to the newest without a scan.
    page = newest = select(*_COLUMNS).order_by(requests.c.id.desc()).limit(_PAGE)
    for _ in range(MOST_COUNTED // _PAGE):
        rows = tx.execute(page).all()
        recent = [row for row in rows if row.created_at >= starts[0]]
        if not recent:
            return found
        for row in recent:
            if trend := found.trends.get(row.policy):
                span = bisect_right(starts, row.created_at) - 1
                for tally in (found.overall, trend.whole, trend.spans[span]):
                    _count(tally, row.state, row.ballot, row.created_at)
        page = newest.where(requests.c.id < rows[-1].id)
    found.cut_at = max((row.created_at for row in tx.execute(page) if row.created_at >= starts[0]), default=None)
    return found


def _count(tally: Tally, state: str, ballot: dict[str, Any], created_at: float) -> None:
    """Takes the ballot as stored, since a page reads tens of thousands."""
    tally.asked += 1
    votes = ballot["votes"]
    if votes and votes[-1]["actor"]["via"] == "policy":
        tally.automatic += 1
    elif state in ("approved", "rejected"):
        tally.approved += state == "approved"
        tally.rejected += state == "rejected"
        tally.waits.append(votes[-1]["at"] - created_at)
    else:
        tally.edited += ballot["edited"]
        tally.expired += state == "expired"
        tally.pending += state == "pending"
