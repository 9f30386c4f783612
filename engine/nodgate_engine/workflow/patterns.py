"""The JSON Schema keywords that match a pattern, with a time limit. The stock ones can backtrack for years."""

from collections.abc import Iterator
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError

_LONGEST_MATCH = 0.25
_STOCK = Draft202012Validator.VALIDATORS

Errors = Iterator[ValidationError]


class TooSlow(Exception):
    """Ends the whole check, or each further value could take as long again."""

    def __init__(self, pattern: str) -> None:
        super().__init__(f"a value takes too long to match against {pattern[:100]!r}, so it is refused")


def _matches(pattern: str, text: str) -> bool:
    try:
        return regex.search(pattern, text, timeout=_LONGEST_MATCH) is not None
    except TimeoutError:
        raise TooSlow(pattern) from None


def _pattern(validator: Any, pattern: str, value: Any, schema: dict[str, Any]) -> Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, schemas: dict[str, Any], value: Any, schema: dict[str, Any]) -> Errors:
    for pattern, inner in schemas.items() if isinstance(value, dict) else ():
        for name in (name for name in value if _matches(pattern, name)):
            yield from validator.descend(value[name], inner, path=name, schema_path=pattern)


def _additional_properties(validator: Any, allowed: Any, value: Any, schema: dict[str, Any]) -> Errors:
    patterns = schema.get("patternProperties", {}) if isinstance(value, dict) else {}
    matched = {name: True for pattern in patterns for name in value if _matches(pattern, name)}
    yield from _STOCK["additionalProperties"](
        validator, allowed, value, {"properties": schema.get("properties", {}) | matched}
    )


KEYWORDS = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
}
