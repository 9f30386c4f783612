"""The seeded load, and the record of what the gateway answered to each part of it."""

from dataclasses import dataclass, field
from random import Random

_MIX = {"report-slack": 7, "report-wecom": 5, "order": 5, "direct": 3}


@dataclass
class Job:
    name: str
    kind: str
    approve: bool
    cents: int
    tap: str
    """How the tap travels: once, late, repeated or contradicted."""
    run: str | None = None
    ledgers_at_tap: dict[str, int] = field(default_factory=dict)
    """How long each ledger was when the first tap set out."""
    acknowledged: bool = False
    early_claims: int = 0
    """Granted before any tap."""
    claims: int = 0


def planned(random: Random, count: int) -> list[Job]:
    return [
        Job(
            name=f"job{number}",
            kind=random.choices(list(_MIX), list(_MIX.values()))[0],
            approve=random.random() < 0.85,
            cents=random.randrange(100, 100_000),
            tap=random.choices(("once", "late", "repeated", "contradicted"), (14, 2, 2, 2))[0],
        )
        for number in range(count)
    ]
