"""Each measure beside what it must reach and what it aims for."""

from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.driver import medians
from benchmarks.history import History
from benchmarks.race import Race
from benchmarks.stage import Plan
from benchmarks.waiting import Waiting

_SLACKS_DEADLINE_MS = 3000
_MILLION = 1_000_000
_WITHIN, _FLAT = 0.2, 0.05


@dataclass
class Results:
    plan: Plan
    race: Race = field(default_factory=dict)
    waiting: Waiting | None = None
    history: History | None = None
    scaled_on: str = "SQLite"
    postgres: str | None = None
    """The server's version and settings."""


class Row(NamedTuple):
    measure: str
    must: str
    aim: str
    measured: str = "skipped"
    meets_must: bool | None = None
    meets_aim: bool | None = None
    """None where this run cannot tell."""


def rows(results: Results) -> list[Row]:
    race = results.race
    return [
        _rate(race, Row("Cycles a second on SQLite, against the best peer", "3 times", "6 times"), False, 3, 6),
        _rate(race, Row("Cycles a second on PostgreSQL, against DBOS", "1.5 times", "3 times"), True, 1.5, 3),
        *(_tap_to_write(race, on_postgres) for on_postgres in (False, True)),
        *(_acknowledgement(race, on_postgres) for on_postgres in (False, True)),
        _waiting(results),
        *_history(results),
    ]


def _figure(race: Race, name: str, kind: str, *on_postgres: bool) -> list[float]:
    chosen = [rounds for each, rounds in race.items() if each.kind == kind and each.on_postgres in on_postgres]
    return [getattr(medians(rounds), name) for rounds in chosen]


def _store(on_postgres: bool) -> str:
    return "PostgreSQL" if on_postgres else "SQLite"


def _judged(row: Row, measured: str, must: bool | None, aim: bool | None) -> Row:
    return row._replace(measured=measured, meets_must=must, meets_aim=aim)


def _rate(race: Race, row: Row, on_postgres: bool, must: float, aim: float) -> Row:
    ours = _figure(race, "cycles_per_second", "nodgate", on_postgres)
    peers = _figure(race, "cycles_per_second", "peer", True, on_postgres)
    if not ours or not peers:
        return row
    lead = ours[0] / max(peers)
    return _judged(row, f"{lead:.2f} times ({ours[0]:.0f} against {max(peers):.0f})", lead >= must, lead >= aim)


def _tap_to_write(race: Race, on_postgres: bool) -> Row:
    row = Row(f"Tap to write when idle, p50, on {_store(on_postgres)}", "no slower than the best peer", "half")
    ours = _figure(race, "idle_tap_to_write_p50_ms", "nodgate", on_postgres)
    peers = _figure(race, "idle_tap_to_write_p50_ms", "peer", True, False)
    if not ours or not peers:
        return row
    best = min(peers)
    return _judged(row, f"{ours[0]:.1f} ms against {best:.1f} ms", ours[0] <= best, ours[0] <= best / 2)


def _acknowledgement(race: Race, on_postgres: bool) -> Row:
    must, aim = _SLACKS_DEADLINE_MS / 10, _SLACKS_DEADLINE_MS / 30
    row = Row(f"Acknowledgement under load, p99, on {_store(on_postgres)}", f"{must:.0f} ms", f"{aim:.0f} ms")
    if not (ours := _figure(race, "ack_p99_ms", "nodgate", on_postgres)):
        return row
    return _judged(row, f"{ours[0]:.0f} ms", ours[0] <= must, ours[0] <= aim)


def _waiting(results: Results) -> Row:
    count = results.plan.waiting
    must = "at 100,000: +30 MiB, under 1% CPU, ready in 3 s"
    row = Row(f"{count:,} waiting runs, on {results.scaled_on}", must, "the same at 1,000,000")
    if not results.waiting:
        return row
    none, many, _ = results.waiting
    added = many.mebibytes - none.mebibytes
    good = added <= 30 and many.cpu_share < 0.01 and many.ready_seconds <= 3

    def at(size: int) -> bool | None:
        """Doing well with fewer runs proves nothing, nor does doing badly with more."""
        return good if (count >= size if good else count <= size) else None

    ready = f"ready in {many.ready_seconds:.1f} s ({none.ready_seconds:.1f} s with none)"
    return _judged(row, f"{added:+.1f} MiB, {many.cpu_share:.1%} CPU, {ready}", at(_MILLION // 10), at(_MILLION))


def _history(results: Results) -> list[Row]:
    rate, pages = (
        Row(f"{what} with ten times the history, on {results.scaled_on}", "within 20%", "flat (within 5%)")
        for what in ("Cycle rate", "List pages")
    )
    if not results.history:
        return [rate, pages]
    short, long = results.history
    change = long.cycles_per_second / short.cycles_per_second - 1
    growth, path = max((long.pages[path] / short.pages[path] - 1, path) for path in short.pages)
    return [
        _judged(rate, f"{change:+.0%}", -change <= _WITHIN, -change <= _FLAT),
        _judged(pages, f"{growth:+.0%} in time at worst (`{path}`)", growth <= _WITHIN, growth <= _FLAT),
    ]
