"""The small value types that the whole engine shares: records, ids, times, durations and digests."""

import hashlib
import math
import os
import re
import secrets
import time
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
from functools import lru_cache
from itertools import chain
from json.encoder import encode_basestring
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import rfc8785
from pydantic import BaseModel, BeforeValidator, ConfigDict, WithJsonSchema
from pydantic_core import from_json, to_json

from nodgate_engine.long_work import pace

MAX_DEPTH = 64
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_LARGEST_EXACT_INTEGER = 2**53 - 1
_BETWEEN_PACES = 1000
_SHORT_KEYS = 500
_QUICK_TO_COPY = 500_000
_DURATION = r"^(\d{1,9})(ms|s|m|h|d|w)$"
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LONGEST_DURATION = 3650 * 86400


class Record(BaseModel):
    """An immutable value that is stored as JSON."""

    model_config = ConfigDict(frozen=True)


class MutableRecord(BaseModel):
    """A stored value that a transaction changes in place."""

    if not TYPE_CHECKING:
        __setattr__ = object.__setattr__  # pydantic's own only notes which fields were set, slowly


class Setting(BaseModel):
    """A part of a file that people write, where a misspelt key must not pass unnoticed."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


def boolean_meant(word: object) -> str | None:
    """How to spell what someone meant by a word such as `no`, which older YAML took for a boolean."""
    folded = str(word).casefold()
    if folded in ("true", "yes", "y", "on", "1", "是"):
        return "true"
    return "false" if folded in ("false", "no", "n", "off", "0", "否") else None


def seconds(text: object) -> float:
    """Read a duration such as `48h`."""
    match = re.fullmatch(_DURATION, text) if isinstance(text, str) else None
    if not match:
        raise ValueError("write a whole number and one unit (ms, s, m, h, d or w), such as 30s or 48h")
    total = float(int(match[1]) * _UNIT_SECONDS[match[2]])
    if total > _LONGEST_DURATION:
        raise ValueError("a duration can be at most 3650d")
    return total


Duration = Annotated[float, BeforeValidator(seconds), WithJsonSchema({"type": "string", "pattern": _DURATION})]


def new_id(prefix: str) -> str:
    """An id that cannot be guessed. It is led by the time so that new rows land at the end of an index."""
    return f"{prefix}_{time.time_ns() // 1000:013x}{secrets.token_hex(8)}"


def iso(timestamp: float) -> str:
    """Spell a time like 2030-01-31T09:00:00.000Z."""
    second, microseconds = divmod(round(timestamp * 1e6), 1_000_000)
    return f"{_iso_second(second)}.{microseconds // 1000:03}Z"


@lru_cache(maxsize=64)  # one second is spelt over and over
def _iso_second(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat().removesuffix("+00:00")


def is_date(text: str) -> bool:
    """Whether the text is a date written YYYY-MM-DD. Python alone would read other spellings too."""
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def fingerprint(value: Any) -> str:
    """SHA-256 over the RFC 8785 form of a JSON value."""
    return sha256(_Canonical().text(value))


def is_same_json(one: Any, other: Any) -> bool:
    """Whether they have the same fingerprint. The same text settles that at a fraction of the cost."""
    return dump_json(one) == dump_json(other) or fingerprint(one) == fingerprint(other)


class _Canonical:
    """Writes RFC 8785, several times as fast as the library, to which it leaves only the unusual numbers.

    RFC 8785 has only doubles, in which two 64-bit ids could become one. So a larger integer is written as
    `{"$integer": "DIGITS"}`, and a key that could pass for that gets another `$`.
    """

    def __init__(self) -> None:
        self._orders: dict[tuple[str, ...], list[tuple[str, str]]] = {}
        self._until_pace = 0

    def text(self, value: Any) -> str:
        self._until_pace -= 1
        if self._until_pace < 0:
            self._until_pace = _BETWEEN_PACES
            pace()
        if isinstance(value, str):
            return encode_basestring(value)
        if isinstance(value, dict):
            members = [label + self.text(value[key]) for key, label in self._order_of(tuple(value))]
            return f"{{{self._joined(members)}}}"
        if isinstance(value, list | tuple):
            return f"[{self._joined([self.text(item) for item in value])}]"
        if value is None:
            return "null"
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, int):
            return f"{value:d}" if abs(value) <= _LARGEST_EXACT_INTEGER else f'{{"$integer":"{value:d}"}}'
        if type(value) is float and 1e-4 <= abs(value) < 1e16:  # where Python writes no exponent either
            return repr(value).removesuffix(".0")
        return rfc8785.dumps(value).decode()

    def _joined(self, texts: list[str]) -> str:
        joined = ",".join(texts)
        if len(joined) > _QUICK_TO_COPY:
            pace()
        return joined

    def _order_of(self, keys: tuple[str, ...]) -> list[tuple[str, str]]:
        """Each key, with what is written before its value. The records of a list mostly have the same keys."""
        if keys not in self._orders:
            try:
                is_short = len(keys) + len("".join(keys)) <= _SHORT_KEYS
            except TypeError:
                raise rfc8785.CanonicalizationError("object keys must be strings") from None
            self._orders[keys] = _short_keys_in_order(keys) if is_short else _keys_in_order(keys)
        return self._orders[keys]


def _keys_in_order(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    spelt = {key: f"${key}" if key[:1] == "$" and key.lstrip("$") == "integer" else key for key in keys}
    in_order = sorted(keys, key=lambda key: spelt[key].encode("utf-16be"))
    return [(key, f"{encode_basestring(spelt[key])}:") for key in in_order]


_short_keys_in_order = lru_cache(maxsize=256)(_keys_in_order)  # every request of a gate has the same ones


def dump_json(value: Any, indent: int | None = None) -> str:
    if indent is not None:
        return to_json(value, indent=indent).decode()
    bulk = BulkFound()
    text = to_json(value, context=bulk).decode()
    return bulk.filled_in(text, lambda each: each.json) if bulk else text


class BulkFound(list[Any]):
    """As the context of `to_json`, it collects each value that has its JSON ready: see bulk.py."""

    __slots__ = ()
    STAND_IN = secrets.token_hex(16)
    """With its number, it is written in place of each. It never leaves this process, so no data can hold it."""

    def stand_in_for(self, bulk: Any) -> str:
        self.append(bulk)
        return f"{self.STAND_IN}{len(self) - 1}"

    def filled_in(self, text: str, spell: Callable[[Any], str]) -> str:
        return re.sub(f'"{self.STAND_IN}([0-9]+)"', lambda match: spell(self[int(match[1])]), text)


def as_text(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else dump_json(value)


def parse_json(text: str | bytes) -> Any:
    """JSON from outside. Raises ValueError if it is malformed or past the nesting limit."""
    try:
        value = from_json(text, allow_inf_nan=False)
    except ValueError as error:
        if str(error).startswith("recursion limit"):  # the parser's own, which is higher than ours
            raise ValueError(_TOO_DEEP) from None
        raise
    check_json(value)
    return value


def check_json(value: Any) -> None:
    """Raise ValueError if the value is nested too deeply, or holds a number that JSON cannot."""
    level: list[Iterable[Any]] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        nested: list[Iterable[Any]] = []
        for number, item in enumerate(chain.from_iterable(level), 1):
            if not number % _BETWEEN_PACES:
                pace()
            if isinstance(item, str):
                continue
            if isinstance(item, dict):
                nested.append(item.values())
            elif isinstance(item, list):
                nested.append(item)
            elif isinstance(item, float) and not math.isfinite(item):
                raise ValueError("a number is infinite or not a number")
        if not nested:
            return
        level = nested
    raise ValueError(_TOO_DEEP)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder last through a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
