"""Dates: reading them, Elastic's date math, and the `date` filters."""

import calendar
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from nodgate_engine.errors import ExpressionError
from nodgate_engine.expressions.values import is_nil, known, to_number, to_text

# Reading a time

_LONGEST_DATE = 64
_OTHER_FORMATS = (
    "%Y",
    "%Y-%m",
    "%Y/%m/%d",
    "%Y/%m/%d %H:%M:%S",
    "%m/%d/%Y",
    "%B %d, %Y",
    "%b %d, %Y",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%a, %d %b %Y %H:%M:%S %z",
)


def parse_moment(text: str) -> datetime | None:
    """ISO text or one of a few common spellings, in UTC. A time with no offset is taken as UTC."""
    if len(text) > _LONGEST_DATE:
        return None
    with suppress(ValueError, OverflowError):
        return _in_utc(datetime.fromisoformat(text.strip()))
    for spelling in _OTHER_FORMATS:
        with suppress(ValueError, OverflowError):
            return _in_utc(datetime.strptime(text.strip(), spelling))  # noqa: DTZ007
    return None


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def iso_text(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def current_moment(context: Mapping[str, object]) -> datetime:
    """The context's `now`, or else the real time."""
    now = known(context.get("now"))
    if now is None:
        return datetime.now(UTC)
    moment = parse_moment(now) if isinstance(now, str) else None
    if moment is None:
        raise ExpressionError("the context's `now` is not a time; give ISO text like 2025-02-03T14:05:09Z")
    return moment


# Elastic's date math, such as `now-7d/d` or `2025-01-31||+1M`

_MATH_STEP = re.compile(r"([+-])([0-9]{0,12})(ms|[yMwdhHms])|/1?(ms|[yMwdhHms])")
_DATE_MATH = re.compile(rf"(?:now|(?P<anchor>[^|]+)\|\|)(?P<steps>(?:{_MATH_STEP.pattern}){{0,32}})")
_SPANS = {
    "w": timedelta(weeks=1),
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "H": timedelta(hours=1),
    "m": timedelta(minutes=1),
    "s": timedelta(seconds=1),
    "ms": timedelta(milliseconds=1),
}


def resolve_date_math(text: str, now: Callable[[], datetime]) -> str | None:
    """The ISO time that the text means, or None if it is not date math."""
    match = _DATE_MATH.fullmatch(text)
    if match is None:
        return None
    moment = parse_moment(match["anchor"]) if match["anchor"] else now()
    if moment is None:
        return None
    try:
        for sign, count, unit, rounding in _MATH_STEP.findall(match["steps"]):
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


# The `date` filters

_DEFAULT_FORMAT = "%A, %B %-e, %Y at %-l:%M %P %z"
_DIRECTIVE = re.compile(r"%(?P<flags>[-_0^#:]{0,6})(?P<width>[0-9]{0,2})[EO]?(?P<code>.)")
_OFFSET = re.compile(r"([+-])([01][0-9]|2[0-3])(?::?([0-5][0-9]))?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

# Each code's value, default width and default padding.
_NUMBERS: Mapping[str, tuple[Callable[[datetime], int], int, str]] = {
    "C": (lambda at: at.year // 100, 0, "0"),
    "d": (lambda at: at.day, 2, "0"),
    "e": (lambda at: at.day, 2, " "),
    "H": (lambda at: at.hour, 2, "0"),
    "I": (lambda at: at.hour % 12 or 12, 2, "0"),
    "j": (lambda at: at.timetuple().tm_yday, 3, "0"),
    "k": (lambda at: at.hour, 2, " "),
    "l": (lambda at: at.hour % 12 or 12, 2, " "),
    "L": (lambda at: at.microsecond // 1000, 3, "0"),
    "m": (lambda at: at.month, 2, "0"),
    "M": (lambda at: at.minute, 2, "0"),
    "s": (lambda at: (at - _EPOCH) // timedelta(seconds=1), 0, "0"),
    "S": (lambda at: at.second, 2, "0"),
    "u": (lambda at: at.isoweekday(), 0, "0"),
    "U": (lambda at: (at.timetuple().tm_yday + 6 - at.isoweekday() % 7) // 7, 2, "0"),
    "w": (lambda at: at.isoweekday() % 7, 0, "0"),
    "W": (lambda at: (at.timetuple().tm_yday + 6 - at.weekday()) // 7, 2, "0"),
    "y": (lambda at: at.year % 100, 2, "0"),
    "Y": (lambda at: at.year, 0, "0"),
}
_WORDS: Mapping[str, Callable[[datetime], str]] = {
    "a": lambda at: _DAYS[at.weekday()][:3],
    "A": lambda at: _DAYS[at.weekday()],
    "b": lambda at: _MONTHS[at.month - 1][:3],
    "B": lambda at: _MONTHS[at.month - 1],
    "c": lambda at: _format(at, "%x, %X"),
    "h": lambda at: _MONTHS[at.month - 1][:3],
    "n": lambda at: "\n",
    "p": lambda at: "AM" if at.hour < 12 else "PM",
    "P": lambda at: "am" if at.hour < 12 else "pm",
    "q": lambda at: "th" if 10 < at.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(at.day % 10, "th"),
    "t": lambda at: "\t",
    "x": lambda at: _format(at, "%-m/%-d/%Y"),
    "X": lambda at: _format(at, "%-I:%M:%S %p"),
    "Z": lambda at: at.tzinfo.key if isinstance(at.tzinfo, ZoneInfo) else at.tzname() or "",
    "%": lambda at: "%",
}


def _directive(moment: datetime, match: re.Match[str]) -> str:
    """Fill in one `%` code. The C library's strftime is not used, as it varies with platform and locale."""
    flags = match["flags"]
    code = match["code"]
    width = 0
    padding = " "
    if code in _NUMBERS:
        read, width, padding = _NUMBERS[code]
        text = str(read(moment))
    elif code in _WORDS:
        text = _WORDS[code](moment)
    elif code == "N":
        digits = int(match["width"] or 9)
        text = f"{moment.microsecond // 1000:03}".ljust(digits, "0")[:digits]
    elif code == "z":
        offset = f"{moment:%z}"
        text = offset[:3] + (":" if ":" in flags else "") + offset[3:5]
    else:
        return match[0]
    if "^" in flags or "#" in flags:
        text = text.lower() if "^" not in flags and text.isupper() else text.upper()
    if "_" in flags:
        padding = " "
    elif "0" in flags:
        padding = "0"
    return text if "-" in flags else text.rjust(int(match["width"] or width), padding)


def _format(moment: datetime, spelling: str) -> str:
    return _DIRECTIVE.sub(lambda match: _directive(moment, match), spelling)


def _moment(value: object) -> datetime | None:
    if isinstance(value, str) and not (value.isascii() and value.isdigit()):
        return parse_moment(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        return _EPOCH + timedelta(seconds=to_number(value))
    except (OverflowError, ValueError):
        return None


@cache
def _zone_names() -> Mapping[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _named_zone(name: str) -> tzinfo:
    """As in JavaScript, case does not matter, and an offset such as +08:00 will do."""
    if offset := _OFFSET.fullmatch(name):
        east = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(east if offset[1] == "+" else -east)
    return ZoneInfo(_zone_names().get(name.lower(), name))


def _zone(zone: object) -> tzinfo:
    if is_nil(zone):
        return UTC
    try:
        if isinstance(zone, str):
            return _named_zone(zone)
        # As in JavaScript, the minutes count westwards.
        return timezone(timedelta(minutes=-to_number(zone)))
    except (LookupError, ValueError, OSError):
        raise ExpressionError("`date` got an unknown time zone; name one like 'Asia/Shanghai'") from None


def _date(value: object, spelling: object = None, zone: object = None) -> object:
    moment = _moment(value)
    if moment is None:
        return value
    return _format(moment.astimezone(_zone(zone)), _DEFAULT_FORMAT if is_nil(spelling) else to_text(spelling))


DATE_FILTERS: Mapping[str, Callable[..., object]] = {
    "date": _date,
    "date_to_long_string": lambda value: _date(value, "%d %B %Y"),
    "date_to_rfc822": lambda value: _date(value, "%a, %d %b %Y %H:%M:%S %z"),
    "date_to_string": lambda value: _date(value, "%d %b %Y"),
    "date_to_xmlschema": lambda value: _date(value, "%Y-%m-%dT%H:%M:%S%:z"),
}
