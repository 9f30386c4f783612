"""The results as Markdown, with what a reader needs to repeat them."""

import os
import platform
import re
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from statistics import median

from benchmarks.contender import Contender
from benchmarks.driver import Round
from benchmarks.race import Plan

_HEADINGS = (
    "Contender",
    "Cycles/s (range)",
    "First row's lead",
    "Server CPU per cycle",
    "Ack under load, p99",
    "Tap to write when idle, p50",
    "Driver's share of a core",
)


def markdown(results: Mapping[Contender, Sequence[Round]], plan: Plan) -> str:
    first_rate = _medians(next(iter(results.values()))).cycles_per_second
    rows = [_cells(contender, rounds, first_rate) for contender, rounds in results.items()]
    table = [f"| {' | '.join(row)} |" for row in (_HEADINGS, ["---", *["---:"] * (len(_HEADINGS) - 1)], *rows)]
    method = (
        f"Medians of {plan.rounds} interleaved rounds, each of {plan.cycles:,} cycles with {plan.in_flight} in flight"
        f" and {plan.idle_cycles} one at a time. A cycle is timed from its start until its card shows the outcome."
        " Afterwards every run was read back as complete, and had written exactly once."
        " Server CPU leaves out a database server's."
    )
    return "\n".join([*table, "", method, "", f"{_hardware()}. {_versions(results)}."])


def _medians(rounds: Sequence[Round]) -> Round:
    return Round(*map(median, zip(*rounds, strict=True)))


def _cells(contender: Contender, rounds: Sequence[Round], first_rate: float) -> list[str]:
    middle, rates = _medians(rounds), [each.cycles_per_second for each in rounds]
    return [
        contender.name,
        f"{middle.cycles_per_second:.0f} ({min(rates):.0f} to {max(rates):.0f})",
        f"{first_rate / middle.cycles_per_second:.2f}x",
        f"{middle.cpu_ms_per_cycle:.1f} ms",
        f"{middle.ack_p99_ms:.0f} ms",
        f"{middle.idle_tap_to_write_p50_ms:.1f} ms",
        f"{middle.driver_cpu_share:.0%}",
    ]


def _hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(FileNotFoundError):
        if named := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    return f"{processor}, {os.cpu_count()} cores, {platform.system()} {platform.release()}"


def _versions(contenders: Iterable[Contender]) -> str:
    packages = dict.fromkeys(["aiohttp", "slack-bolt", *(name for each in contenders for name in each.packages)])
    basics = [f"Python {platform.python_version()}", f"SQLite {sqlite3.sqlite_version}"]
    return ", ".join([*basics, *(f"{name} {version(name)}" for name in packages)])
