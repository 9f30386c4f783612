"""The campaign's counts, as Markdown tables."""

from collections import Counter
from collections.abc import Iterable, Sequence

from chaos.checker import Breach
from chaos.faults import Fault
from chaos.stage import Result

_NAMES = {"sqlite": "SQLite", "postgres": "3 replicas on PostgreSQL"}
_LOAD = ("runs", "acknowledged", "automatic", "folded", "outsiders", "writes", "files")


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in (heading, *rows)]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return "\n".join([lines[0], "|" + "---|" * len(heading), *lines[1:]])


def summary(results: Sequence[Result]) -> str:
    def row(label: str, counts: Iterable[int]) -> list[object]:
        each = list(counts)
        return [label, *each, sum(each)]

    def counted(label: str, *names: str) -> list[object]:
        return row(label, (sum(result.counts[name] for name in names) for result in results))

    traffic = sorted({name for result in results for name in result.counts} - {*_LOAD, *Fault, "seconds"})
    endings = sum((result.endings for result in results), Counter[str]())
    breaches = [Counter(objection.breach for objection in result.objections) for result in results]
    rows = [
        counted("Runs", "runs"),
        *(row(f"… {name}", (result.endings[name] for result in results)) for name, _ in endings.most_common()),
        counted("Decisions acknowledged", "acknowledged"),
        counted("… of requests folded into a flood", "folded"),
        counted("Automatic approvals", "automatic"),
        counted("Runs tried with another team's key", "outsiders"),
        counted("Writes that took effect", "writes"),
        counted("… files", "files"),
        *(counted(fault, fault) for fault in Fault),
        counted("Requests and replies spoilt", *(name for name in traffic if not name.startswith("tap"))),
        counted(
            "Taps unanswered, late, repeated or contradicted", *(name for name in traffic if name.startswith("tap"))
        ),
        *(row(f"**{breach.capitalize()}**", (each[breach] for each in breaches)) for breach in Breach),
        counted("Seconds", "seconds"),
    ]
    return table(["", *(_NAMES[result.plan.database] for result in results), "In all"], rows)


def boundaries(results: Sequence[Result]) -> str:
    kinds = sorted({name.partition(" ")[2] for result in results for name in result.boundaries})
    rows = [
        [
            f"`{kind}`",
            *(f"{each.boundaries[f'before {kind}']} / {each.boundaries[f'after {kind}']}" for each in results),
        ]
        for kind in kinds
    ]
    return table(["Kills before / after", *(_NAMES[result.plan.database] for result in results)], rows)
