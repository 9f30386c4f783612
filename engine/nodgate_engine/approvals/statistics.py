"""How people have decided under each policy."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from sqlalchemy import Row, func, select

from nodgate_engine.approvals.modes import mode_of
from nodgate_engine.approvals.policy import Mode, Rules
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import requests, votes

MOST_COUNTED = 50_000
_PAGE = 250
_OWN_VOTES = votes.c.request_id == requests.c.id
_COLUMNS = (
    requests.c.id,
    requests.c.policy,
    requests.c.state,
    requests.c.ballot,
    requests.c.created_at,
    select(func.max(votes.c.at)).where(_OWN_VOTES).scalar_subquery().label("last_vote_at"),
    select(votes.c.actor).where(_OWN_VOTES, votes.c.position == 0).scalar_subquery().label("first_voter"),
)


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
        _count(found[row.policy], row)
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
                    _count(tally, row)
        page = newest.where(requests.c.id < rows[-1].id)
    found.cut_at = max((row.created_at for row in tx.execute(page) if row.created_at >= starts[0]), default=None)
    return found


def _count(tally: Tally, row: Row[Any]) -> None:
    """Takes a row rather than a `Request`, since a page reads tens of thousands."""
    tally.asked += 1
    if row.first_voter and row.first_voter["via"] == "policy":
        tally.automatic += 1
    elif row.state in ("approved", "rejected"):
        tally.approved += row.state == "approved"
        tally.rejected += row.state == "rejected"
        if row.last_vote_at is not None:
            tally.waits.append(row.last_vote_at - row.created_at)
    else:
        tally.edited += row.ballot["edited"]
        tally.expired += row.state == "expired"
        tally.pending += row.state == "pending"
