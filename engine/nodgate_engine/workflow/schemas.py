"""JSON Schemas of inputs and answers: checking a schema, and checking a value against one."""

from collections.abc import Iterator
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any

import regex
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError
from jsonschema.protocols import Validator
from jsonschema.validators import extend
from pydantic_core import from_json
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from nodgate_engine.values import dump_json, fingerprint
from nodgate_engine.workflow.document import IS_STORED, suggestion

FORMAT_EXAMPLES = {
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


PATTERNS = FormatChecker(["regex"])
"""In the dialect that `pattern` is matched in."""
CHECKER = FormatChecker(["regex"])

_LONGEST_MATCH = 0.25
_STOCK = Draft202012Validator.VALIDATORS

Errors = Iterator[ValidationError]

Schema = dict[str, Any]
WHOLE = ""
"""The key of a problem that belongs to no one field."""
_LONGEST_PROBLEM = 200
_MOST_ERRORS = 200


@cache
def _format_validator(name: str) -> Any:
    # jsonschema's own checks depend on what else is installed, and take any text with an `@` for an address.
    from jsonschema_rs import Draft202012Validator

    return Draft202012Validator({"format": name}, validate_formats=True, ignore_unknown_formats=False)


def _conforms(name: str, value: object) -> bool:
    return not isinstance(value, str) or bool(_format_validator(name).is_valid(value))


for _name in FORMAT_EXAMPLES.keys() - {"regex"}:
    CHECKER.checks(_name, raises=ValueError)(partial(_conforms, _name))


def named_in(schema: Any) -> Iterator[str]:
    """Only where it is a keyword: a field or a default may be called `format` too."""
    if isinstance(schema, dict):
        if "format" in schema:
            yield schema["format"]
        for inner in DRAFT202012.subresources_of(schema):
            yield from named_in(inner)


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


def _unique_items(validator: Validator, wanted: bool, items: Any, schema: Schema) -> Iterator[ValidationError]:
    # The stock check compares every pair of maps, so one long list would stall every other caller.
    if wanted and isinstance(items, list) and len(set(map(fingerprint, items))) < len(items):
        yield ValidationError("has an item more than once")


_Validator = extend(Draft202012Validator, {"uniqueItems": _unique_items, **KEYWORDS})  # type: ignore[no-untyped-call]


def checked(schema: Schema) -> Schema:
    """The schema itself, or a ValueError that says what is wrong with it."""
    _validator(dump_json(schema))
    return schema


def declared(schema: Schema) -> Schema:
    """`checked`, for one in a workflow file, which may name no format that would go unchecked."""
    checked(schema)
    parts = (schema, *_referred_to(schema))
    unknown = {name for part in parts for name in named_in(part)} - FORMAT_EXAMPLES.keys()
    if unknown and not IS_STORED.get():
        hint = suggestion(min(unknown), FORMAT_EXAMPLES) or f"; use `pattern`, or one of {', '.join(FORMAT_EXAMPLES)}"
        raise ValueError(f"`format: {min(unknown)}` cannot be checked{hint}")
    return schema


@lru_cache(maxsize=512)
def _validator(text: str) -> Validator:
    schema = from_json(text)
    _check(schema)
    _referred_to(schema)
    # An empty registry fetches nothing, so a reference never reaches the network.
    validator: Validator = _Validator(schema, registry=Registry(), format_checker=CHECKER)
    return validator


def _referred_to(schema: Schema) -> list[Any]:
    registry: Registry[Any] = Registry()
    resolver, found = registry.resolver_with_root(DRAFT202012.create_resource(schema)), []
    for reference in set(_references(schema)):
        try:
            found.append(resolver.lookup(reference).contents)
            _check(found[-1])
        except (Unresolvable, TypeError, ValueError):
            raise ValueError(f"`$ref: {reference}` is not in this schema; put it under `$defs`") from None
    return found


def _check(schema: Any) -> None:
    try:
        Draft202012Validator.check_schema(schema, format_checker=PATTERNS)
    except SchemaError as error:
        raise ValueError(f"this is not a JSON Schema: at {error.json_path}, {error.message}") from None
    except (RecursionError, OverflowError):
        raise ValueError("this schema, or a `pattern` in it, is too large to check; simplify it") from None


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from (node[key] for key in ("$ref", "$dynamicRef") if isinstance(node.get(key), str))
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _references(child)


def defaults(schema: Schema) -> dict[str, Any]:
    fields = schema.get("properties", {})
    return {name: field["default"] for name, field in fields.items() if isinstance(field, dict) and "default" in field}


def problems(schema: Schema, value: dict[str, Any]) -> dict[str, str]:
    """The first thing wrong with each field, by the field's name."""
    found: dict[str, str] = {}
    try:
        for error in islice(_validator(dump_json(schema)).iter_errors(value), _MOST_ERRORS):
            if error.validator == "required" and not error.absolute_path:
                required: Any = error.validator_value
                found.update({name: "is required" for name in required if name not in value})
            else:
                field = str(error.absolute_path[0]) if error.absolute_path else WHOLE
                text = _in_words(error)
                found.setdefault(field, text if len(text) <= _LONGEST_PROBLEM else "…" + text[-_LONGEST_PROBLEM:])
    except (RecursionError, Unresolvable):
        found[WHOLE] = "the schema refers to itself without end, or to nothing; fix its `$ref`"
    except TooSlow as error:
        found[WHOLE] = str(error)
    except OverflowError:
        found[WHOLE] = "a number is too large to check"
    return found


def _in_words(error: ValidationError) -> str:
    """The stock message starts with the value, which may be a whole report."""
    if limit := {"maxLength": "most", "minLength": "least"}.get(str(error.validator)):
        return f"must have at {limit} {error.validator_value} characters"
    if error.validator == "format":
        return f"is not a valid {error.validator_value}; write it like {FORMAT_EXAMPLES[str(error.validator_value)]}"
    return error.message


def describe(found: dict[str, str]) -> str:
    return "; ".join(f"`{field}`: {problem}" if field else problem for field, problem in found.items())
