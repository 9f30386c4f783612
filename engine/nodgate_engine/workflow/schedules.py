"""When a scheduled trigger fires."""

from datetime import UTC, datetime, time
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from dateutil import rrule
from pydantic import Field, model_validator

from nodgate_engine.values import Duration, Setting

_FREQUENCIES = {"DAILY": rrule.DAILY, "WEEKLY": rrule.WEEKLY, "MONTHLY": rrule.MONTHLY}
# Intervals count from here unless `dtstart` is given, so that a restart does not shift them. A Monday, the 1st.
_ANCHOR = datetime(2024, 1, 1)  # noqa: DTZ001 - read in the rule's own zone


class Recurrence(Setting):
    freq: Literal["DAILY", "WEEKLY", "MONTHLY"]
    interval: int = Field(default=1, ge=1, le=1000)
    tzid: ZoneInfo | None = None
    dtstart: datetime | None = None
    byhour: tuple[Annotated[int, Field(ge=0, le=23)], ...] = ()
    byminute: tuple[Annotated[int, Field(ge=0, le=59)], ...] = ()
    byweekday: tuple[Literal["MO", "TU", "WE", "TH", "FR", "SA", "SU"], ...] = ()
    bymonthday: tuple[Annotated[int, Field(ge=-31, le=31)], ...] = ()


class Schedule(Setting):
    every: Annotated[Duration, Field(ge=1)] | None = None
    rrule: Recurrence | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> "Schedule":
        if (self.every is None) == (self.rrule is None):
            raise ValueError("write either `every` or `rrule`")
        if self.rrule and 0 in self.rrule.bymonthday:
            raise ValueError("days of the month count from 1, or back from -1")
        return self

    def next_after(self, now: float, default_zone: ZoneInfo | None) -> float | None:
        if self.rrule is None:
            return now + (self.every or 0)
        rule, zone = self.rrule, self.rrule.tzid or default_zone or UTC
        written = rule.dtstart or _ANCHOR
        start = written.astimezone(zone) if written.tzinfo else written.replace(tzinfo=zone)
        # The rule picks only the days: it walks all that came before, and a day may have 1,440 times.
        days = rrule.rrule(
            _FREQUENCIES[rule.freq],  # type: ignore[arg-type]
            dtstart=datetime.combine(start, time()),
            interval=rule.interval,
            byweekday=[getattr(rrule, day) for day in rule.byweekday] or None,
            bymonthday=rule.bymonthday or None,
        ).xafter(datetime.combine(datetime.fromtimestamp(now, zone), time()), inc=True)
        moments = (
            datetime.combine(day, time(hour, minute, start.second), zone).timestamp()
            for day in days
            for hour in sorted(rule.byhour or [start.hour])
            for minute in sorted(rule.byminute or [start.minute])
        )
        return next((at for at in moments if at > now and at >= int(start.timestamp())), None)
