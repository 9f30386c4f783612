"""The results as Markdown, with what a reader needs to repeat them."""

import os
import platform
import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from benchmarks import pages, targets
from benchmarks.driver import Round, medians
from benchmarks.targets import Results

_VERDICTS = {True: ": met", False: ": **missed**", None: ": not measured"}
_MARKED = re.compile(r"(<!-- results: .*?-->\n).*(<!-- end of results -->)", re.DOTALL)


def markdown(results: Results, chart: str) -> str:
    parts = [_targets(results)]
    if results.race:
        parts += [f"![Cycles a second, and the time from tap to write, for each contender]({chart})", _race(results)]
    if results.waiting or results.history:
        parts.append(_scale(results))
    return "\n\n".join([*parts, f"{_hardware()}. {_versions(results)}."])


def publish(page: Path, text: str) -> None:
    filled, places = _MARKED.subn(lambda marks: f"{marks[1]}\n{text}\n\n{marks[2]}", page.read_text())
    assert places == 1, f"{page} has lost the marks around its results"
    page.write_text(filled)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], align: str = "---:") -> str:
    rule = ["---", *[align] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))


def _targets(results: Results) -> str:
    rows = [
        (row.measure, row.measured, row.must + _VERDICTS[row.meets_must], row.aim + _VERDICTS[row.meets_aim])
        for row in targets.rows(results)
    ]
    return _table(("Measure", "Measured", "Must", "Aim"), rows, "---")


def _race(results: Results) -> str:
    plan = results.plan
    headings = (
        "Contender",
        "Cycles/s (range)",
        "CPU per cycle",
        "Ack under load, p99",
        "Tap to write when idle, p50",
        "Driver's share of a core",
    )
    table = _table(headings, [(each.name, *_cells(rounds)) for each, rounds in results.race.items()])
    return (
        f"{table}\n\nMedians of {plan.rounds} interleaved rounds, each of {plan.cycles:,} cycles with"
        f" {plan.in_flight} in flight and {plan.idle_cycles} one at a time. CPU leaves out PostgreSQL's own."
    )


def _cells(rounds: Sequence[Round]) -> list[str]:
    middle, rates = medians(rounds), [each.cycles_per_second for each in rounds]
    return [
        f"{middle.cycles_per_second:.0f} ({min(rates):.0f} to {max(rates):.0f})",
        f"{middle.cpu_ms_per_cycle:.1f} ms",
        f"{middle.ack_p99_ms:.0f} ms",
        f"{middle.idle_tap_to_write_p50_ms:.1f} ms",
        f"{middle.driver_cpu_share:.0%}",
    ]


def _scale(results: Results) -> str:
    columns = [
        (f"{each.runs:,} finished", f"{each.cycles_per_second:.0f}", each.pages) for each in results.history or ()
    ]
    if results.waiting:
        columns.append((f"{results.plan.waiting:,} waiting", "", results.waiting.pages))
    headings, rates, times = zip(*columns, strict=True)
    rows = [(f"`{path}`", *(f"{each[path]:.1f} ms" for each in times)) for path in pages.PATHS]
    table = _table((f"nodgate on {results.scaled_on}", *headings), [("Cycles/s", *rates), *rows])
    if not results.waiting:
        return table
    none, many, _ = results.waiting
    return (
        f"{table}\n\nIdle, the gateway held {none.mebibytes:.0f} MiB and used {none.cpu_share:.1%} of a core with no"
        f" waiting run, and {many.mebibytes:.0f} MiB and {many.cpu_share:.1%} with {results.plan.waiting:,}."
    )


def _hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(FileNotFoundError):
        if named := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}"


def _versions(results: Results) -> str:
    packages = dict.fromkeys(["aiohttp", "slack-bolt", *(name for each in results.race for name in each.packages)])
    basics = [f"Python {platform.python_version()}", f"SQLite {sqlite3.sqlite_version}", results.postgres]
    return ", ".join([*filter(None, basics), *(f"{name} {version(name)}" for name in packages)])
