"""JSON Schemas of inputs and answers."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.protocols import Validator
from jsonschema.validators import extend
from pydantic_core import from_json
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from nodgate_engine.values import dump_json, fingerprint
from nodgate_engine.workflow import formats, patterns
from nodgate_engine.workflow.document import IS_STORED, suggestion

Schema = dict[str, Any]
WHOLE = ""
"""The key of a problem that belongs to no one field."""
_LONGEST_PROBLEM = 200
_MOST_ERRORS = 200


def _unique_items(validator: Validator, wanted: bool, items: Any, schema: Schema) -> Iterator[ValidationError]:
    # The stock check compares every pair of maps, so one long list would stall every other caller.
    if wanted and isinstance(items, list) and len(set(map(fingerprint, items))) < len(items):
        yield ValidationError("has an item more than once")


_Validator = extend(Draft202012Validator, {"uniqueItems": _unique_items, **patterns.KEYWORDS})  # type: ignore[no-untyped-call]


def checked(schema: Schema) -> Schema:
    """The schema itself, or a ValueError that says what is wrong with it."""
    _validator(dump_json(schema))
    return schema


def declared(schema: Schema) -> Schema:
    """`checked`, for one in a workflow file, which may name no format that would go unchecked."""
    checked(schema)
    parts = (schema, *_referred_to(schema))
    unknown = {name for part in parts for name in formats.named_in(part)} - formats.EXAMPLES.keys()
    if unknown and not IS_STORED.get():
        hint = suggestion(min(unknown), formats.EXAMPLES) or f"; use `pattern`, or one of {', '.join(formats.EXAMPLES)}"
        raise ValueError(f"`format: {min(unknown)}` cannot be checked{hint}")
    return schema


@lru_cache(maxsize=512)
def _validator(text: str) -> Validator:
    schema = from_json(text)
    _check(schema)
    _referred_to(schema)
    # An empty registry fetches nothing, so a reference never reaches the network.
    validator: Validator = _Validator(schema, registry=Registry(), format_checker=formats.CHECKER)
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
        Draft202012Validator.check_schema(schema, format_checker=formats.PATTERNS)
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
    except patterns.TooSlow as error:
        found[WHOLE] = str(error)
    except OverflowError:
        found[WHOLE] = "a number is too large to check"
    return found


def _in_words(error: ValidationError) -> str:
    """The stock message starts with the value, which may be a whole report."""
    if limit := {"maxLength": "most", "minLength": "least"}.get(str(error.validator)):
        return f"must have at {limit} {error.validator_value} characters"
    if error.validator == "format":
        return f"is not a valid {error.validator_value}; write it like {formats.EXAMPLES[str(error.validator_value)]}"
    return error.message


def describe(found: dict[str, str]) -> str:
    return "; ".join(f"`{field}`: {problem}" if field else problem for field, problem in found.items())
