"""The one card that stands for a flood, as every platform draws it."""

from typing import Literal

from nodgate_engine.cards import Purpose
from nodgate_engine.values import Record

FloodPurpose = Purpose | Literal["alert"]
"""What the cards that it stands for would have been. Those of an `alert` flood are about cases."""


class FloodCounts(Record):
    waiting: int = 0
    approved: int = 0
    rejected: int = 0
    expired: int = 0
    withdrawn: int = 0
    """Cancelled, or replaced by a newer version."""
    closed: int = 0
    """Cases that have been settled."""
    troubled: int = 0
    """Those of the approved that then failed, or whose outcome is not known."""

    @property
    def total(self) -> int:
        return self.waiting + self.approved + self.rejected + self.expired + self.withdrawn + self.closed


class FloodCard(Record):
    """It holds nothing that a request says, and no token: it decides nothing."""

    caller: str
    """As a run's owner is stored."""
    caller_name: str
    purpose: FloodPurpose
    counts: FloodCounts
    is_new: bool
    """The flood began less than a minute ago."""
    is_growing: bool
    """Something was added less than a minute ago."""
    paused: bool = False
    """A pause holds up some of them, or would if they were approved."""
    link: str
    """Where they are listed in the console. Whoever opens it must sign in, and sees only what is theirs."""
