"""Reading points in time, the current one included."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from .errors import ExpressionError
from .pending import known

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
    now = known(context.get("now"))
    if now is None:
        return datetime.now(UTC)
    moment = parse_moment(now) if isinstance(now, str) else None
    if moment is None:
        raise ExpressionError("the context's `now` is not a time; give ISO text like 2025-02-03T14:05:09Z")
    return moment
