"""The values of JSON Schema's `format`. Each one that a workflow may name is checked."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from jsonschema import FormatChecker
from referencing.jsonschema import DRAFT202012

EXAMPLES = {
    "date": "2030-01-31",
    "date-time": "2030-01-31T09:00:00Z",
    "duration": "P1DT12H",
    "email": "ann@example.com",
    "hostname": "host.example.com",
    "idn-email": "李娜@example.com",
    "idn-hostname": "例子.example",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "iri": "https://example.com/周报",
    "iri-reference": "/周报",
    "json-pointer": "/orders/0",
    "regex": "^[a-z]+$",
    "relative-json-pointer": "1/orders",
    "time": "09:00:00Z",
    "uri": "https://example.com/orders",
    "uri-reference": "/orders",
    "uri-template": "/orders/{id}",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}


@cache
def _validator(name: str) -> Any:
    # jsonschema's own checks depend on what else is installed, and take any text with an `@` for an address.
    from jsonschema_rs import Draft202012Validator

    return Draft202012Validator({"format": name}, validate_formats=True, ignore_unknown_formats=False)


def _conforms(name: str, value: object) -> bool:
    return not isinstance(value, str) or bool(_validator(name).is_valid(value))


PATTERNS = FormatChecker(["regex"])
"""In the dialect that `pattern` is matched in."""
CHECKER = FormatChecker(["regex"])
for _name in EXAMPLES.keys() - {"regex"}:
    CHECKER.checks(_name, raises=ValueError)(partial(_conforms, _name))


def named_in(schema: Any) -> Iterator[str]:
    """Only where it is a keyword: a field or a default may be called `format` too."""
    if isinstance(schema, dict):
        if "format" in schema:
            yield schema["format"]
        for inner in DRAFT202012.subresources_of(schema):
            yield from named_in(inner)
