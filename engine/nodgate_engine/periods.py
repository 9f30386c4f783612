"""A stretch of time by which a list is filtered, read from the two ends that someone gives."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement

from nodgate_engine.errors import Invalid
from nodgate_engine.messages import message

_DAY = re.compile(r"(\d{4})[-/](\d{1,2})[-/](\d{1,2})", re.ASCII)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(?P<offset>Z|[+ -]\d\d:?\d\d)?", re.ASCII)
_YEARS = range(1970, 9000)
_MILLISECOND = timedelta(milliseconds=1)


class Period(NamedTuple):
    """From `start` up to, and not including, `end`. None leaves that side open."""

    start: float | None = None
    end: float | None = None

    @classmethod
    def read(
        cls, first: str | None, last: str | None, zone: tzinfo | None, names: tuple[str, str] = ("from", "to")
    ) -> "Period":
        """Both ends are included. Each is a whole day in the zone, or an ISO 8601 time. `names` are for refusals."""
        period = cls(_edges(first, zone or UTC, names[0])[0], _edges(last, zone or UTC, names[1])[1])
        if period.start is not None and period.end is not None and period.start >= period.end:
            raise Invalid(message("`{first}` is later than `{last}`; swap them", first=names[0], last=names[1]))
        return period

    def conditions(self, column: ColumnElement[Any]) -> list[ColumnElement[bool]]:
        """That the time in this column lies in the period."""
        found = []
        if self.start is not None:
            found.append(column >= self.start)
        if self.end is not None:
            found.append(column < self.end)
        return found


ALL_TIME = Period()


def _edges(given: str | None, zone: tzinfo, name: str) -> tuple[float | None, float | None]:
    """When the day or the moment begins, and when it is over."""
    text = (given or "").strip()
    if not text:
        return None, None
    try:
        start, length = _start_and_length(text, zone)
    except ValueError:
        raise Invalid(
            message(
                "`{name}` is not a date; write a day such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z",
                name=name,
            )
        ) from None
    # Added on the wall clock, so a day on which the clocks change has its 23 or 25 hours.
    return start.timestamp(), (start + length).timestamp()


def _start_and_length(text: str, zone: tzinfo) -> tuple[datetime, timedelta]:
    if int(text[:4]) not in _YEARS:
        raise ValueError(text)
    if day := _DAY.fullmatch(text):
        return datetime.combine(date(*map(int, day.groups())), time(), zone), timedelta(days=1)
    moment = _MOMENT.fullmatch(text)
    if moment is None:
        raise ValueError(text)
    if offset := moment["offset"]:  # in an address, a plus that was not escaped arrives as a space
        start = datetime.fromisoformat(text.removesuffix(offset) + offset.replace(" ", "+"))
    else:
        start = datetime.fromisoformat(text).replace(tzinfo=zone)
    return start, _MILLISECOND  # to which the API and the log give times
