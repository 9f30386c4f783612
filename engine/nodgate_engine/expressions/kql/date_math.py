"""Elastic's date math, such as `now-7d/d` or `2025-01-31||+1M`."""

import calendar
import re
from collections.abc import Callable
from datetime import datetime, timedelta

from ..moments import iso_text, parse_moment

_STEP = re.compile(r"([+-])([0-9]{0,12})(ms|[yMwdhHms])|/1?(ms|[yMwdhHms])")
_EXPRESSION = re.compile(rf"(?:now|(?P<anchor>[^|]+)\|\|)(?P<steps>(?:{_STEP.pattern}){{0,32}})")
_SPANS = {
    "w": timedelta(weeks=1),
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "H": timedelta(hours=1),
    "m": timedelta(minutes=1),
    "s": timedelta(seconds=1),
    "ms": timedelta(milliseconds=1),
}


def resolve(text: str, now: Callable[[], datetime]) -> str | None:
    """The ISO time that the text means, or None if it is not date math."""
    match = _EXPRESSION.fullmatch(text)
    if match is None:
        return None
    moment = parse_moment(match["anchor"]) if match["anchor"] else now()
    if moment is None:
        return None
    try:
        for sign, count, unit, rounding in _STEP.findall(match["steps"]):
            moment = _start_of(moment, rounding) if rounding else _add(moment, int(sign + (count or "1")), unit)
    except (OverflowError, ValueError):
        return None
    return iso_text(moment)


def _add(moment: datetime, count: int, unit: str) -> datetime:
    if unit in _SPANS:
        return moment + count * _SPANS[unit]
    year, month = divmod(moment.year * 12 + moment.month - 1 + count * (12 if unit == "y" else 1), 12)
    day = min(moment.day, calendar.monthrange(year, month + 1)[1])
    return moment.replace(year=year, month=month + 1, day=day)


def _start_of(moment: datetime, unit: str) -> datetime:
    midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    if unit == "y":
        return midnight.replace(month=1, day=1)
    if unit == "M":
        return midnight.replace(day=1)
    if unit == "w":
        return midnight - timedelta(days=moment.isoweekday() % 7)  # Kibana's week starts on Sunday.
    return moment - (moment - midnight) % _SPANS[unit]
