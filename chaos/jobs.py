"""The seeded load, and the record of what the gateway answered to each part of it."""

from dataclasses import dataclass, field
from random import Random

UNNAMED = "unnamed"
TEAMS = (UNNAMED, "finance", "press")
BUDGET = 220_000
"""In cents, for each payer. A payer asks for nearly twice as much, and none of it leaves the period."""
AUTO_BUDGET = 70_000
AUTO_COUNT = 2
PARAGRAPHS = 6

_TEAM_OF_KIND = {"payment": "finance", "bulletin": "press"}
_MIX = ["report-slack"] * 5 + ["report-wecom"] * 5 + ["order"] * 6 + ["direct"] * 3 + ["bulletin"] * 3
_PAYMENTS_OF_A_PAYER = 8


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
    caller: str = "agent"
    """The name of its key."""
    outsider: str | None = None
    """Another team, whose key tries to reach the run while it waits."""
    leaks: list[str] = field(default_factory=list)
    """What that key was not refused."""
    refused: bool = False
    """For its caller's budget."""
    automatic: bool = False
    """The gateway said that its policy had approved it, so nobody tapped."""

    @property
    def team(self) -> str:
        return _TEAM_OF_KIND.get(self.kind, UNNAMED)

    @property
    def paragraphs(self) -> list[str]:
        """Of a bulletin, which is too long for one WeCom message."""
        return [f"{self.name} paragraph {number}{' sales rose' * 70}" for number in range(PARAGRAPHS)]

    @property
    def figures(self) -> str:
        """A bulletin's file."""
        return f"job,cents\n{self.name},{self.cents}\n"


def planned(random: Random, count: int) -> list[Job]:
    """A payer's payments come in a row, so that they race for its budget."""
    jobs: list[Job] = []
    while len(jobs) < count:
        kinds = random.sample(_MIX, len(_MIX))
        place = random.randrange(len(kinds))
        kinds[place:place] = ["payment"] * _PAYMENTS_OF_A_PAYER
        callers = {"payment": f"payer{len(jobs)}", "bulletin": "editor"}
        for kind in kinds:
            job = Job(
                name=f"job{len(jobs)}",
                kind=kind,
                approve=random.random() < 0.85,
                cents=random.randrange(100, 100_000),
                tap=random.choices(("once", "late", "repeated", "contradicted"), (14, 2, 2, 2))[0],
                caller=callers.get(kind, "agent"),
            )
            if kind == "bulletin" or random.random() < 0.1:
                job.outsider = random.choice([team for team in TEAMS if team != job.team])
            jobs.append(job)
    return jobs[:count]
