"""How much load and which faults one stage of the campaign has."""

from dataclasses import dataclass
from typing import Literal

from chaos.faults import Fault

Database = Literal["sqlite", "postgres"]
_KILLS_FOR_EACH_OTHER_FAULT = 80


@dataclass(frozen=True)
class Plan:
    database: Database
    runs: int
    faults: dict[Fault, int]
    spoilt_share: float = 0.03
    """Of the calls that reach Slack, WeCom and the shop."""
    without: str | None = None
    patience: float = 30
    """How long runs may make no progress before they are left to the checker."""

    @property
    def replicas(self) -> int:
        return 3 if self.database == "postgres" else 1


def mixed(database: Database, runs: int, kills: int) -> Plan:
    others = [Fault.FREEZE, Fault.FULL_DISK, Fault.CLOCK_JUMP] + [Fault.DATABASE_CRASH] * (database == "postgres")
    faults = {Fault.AIMED_KILL: kills - kills // 4, Fault.RANDOM_KILL: kills // 4}
    return Plan(database, runs, faults | dict.fromkeys(others, max(1, kills // _KILLS_FOR_EACH_OTHER_FAULT)))


def trial(guard: str) -> Plan:
    """Short, and heavy on the fault that this guard is there for."""
    match guard:
        case "fence":
            return Plan("postgres", 180, {Fault.FREEZE: 5}, 0, guard)
        case "budget" | "auto-budget":
            return Plan("sqlite", 90, {Fault.RANDOM_KILL: 1}, 0, guard)
        case "hold-unknown" | "doubt":
            return Plan("sqlite", 60, {Fault.RANDOM_KILL: 2}, 0.35, guard, patience=3)
        case "commit-first" | "rescue":
            return Plan("sqlite", 60, {Fault.RANDOM_KILL: 8}, 0, guard, patience=3)
    return Plan("sqlite", 30, {Fault.RANDOM_KILL: 1}, 0, guard, patience=3)
