"""The geometry of a small chart. It is 100 by 100, and the style sheet stretches it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from nodgate_engine.approvals.statistics import Tally

_ROUND_TIMES = (10, 60, 300, 600, 1200, 1800, 3600, 7200, 4 * 3600, 12 * 3600)
_BAR = 0.7


@dataclass(frozen=True)
class Chart:
    top: float
    """The value at the upper edge."""
    paths: dict[str, str]
    """SVG path data, by the class that draws it."""


def volume(spans: Sequence[Tally]) -> Chart:
    top = max(2, ceil(max(span.asked for span in spans) / 2) * 2)
    width = 100 / len(spans)
    paths = dict.fromkeys(("approved", "automatic", "rejected", "other"), "")
    for index, span in enumerate(spans):
        left, floor = (index + (1 - _BAR) / 2) * width, 100.0
        rest = span.asked - span.approved - span.automatic - span.rejected
        for name, count in zip(paths, (span.approved, span.automatic, span.rejected, rest), strict=True):
            if count:
                height = 100 * count / top
                paths[name] += f"M{left:.2f} {floor:.2f}v-{height:.2f}h{width * _BAR:.2f}v{height:.2f}z"
                floor -= height
    return Chart(top, paths)


def approval_rate(spans: Sequence[Tally]) -> Chart:
    return _line([span.approval_rate for span in spans], 1)


def time_to_decide(spans: Sequence[Tally]) -> Chart:
    waits = [span.median_wait for span in spans]
    longest = max(wait or 0 for wait in waits)
    return _line(waits, next((top for top in _ROUND_TIMES if top >= longest), ceil(longest / 86400) * 86400))


def _line(values: Sequence[float | None], top: float) -> Chart:
    points = [
        f"{100 * (index + 0.5) / len(values):.2f} {100 - 100 * max(value, 0) / top:.2f}"
        for index, value in enumerate(values)
        if value is not None
    ]
    return Chart(top, {"line": "M" + "L".join(points) if points else "", "dots": "".join(f"M{at}h0" for at in points)})
