"""JSON Schemas of inputs and answers."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from pydantic_core import from_json
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from nodgate_engine.values import dump_json

Schema = dict[str, Any]
WHOLE = ""
"""The key of a problem that belongs to no one field."""
_LONGEST_PROBLEM = 200


def checked(schema: Schema) -> Schema:
    """The schema itself, or a ValueError that says what is wrong with it."""
    _validator(dump_json(schema))
    return schema


@lru_cache(maxsize=512)
def _validator(text: str) -> Draft202012Validator:
    schema = from_json(text)
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"this is not a JSON Schema: at {error.json_path}, {error.message}") from None
    # An empty registry fetches nothing, so a reference never reaches the network.
    registry: Registry[Any] = Registry()
    resolver = registry.resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(f"`$ref: {reference}` is not in this schema; put it under `$defs`") from None
    return Draft202012Validator(schema, registry=registry, format_checker=Draft202012Validator.FORMAT_CHECKER)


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
        for error in _validator(dump_json(schema)).iter_errors(value):
            if error.validator == "required" and not error.absolute_path:
                required: Any = error.validator_value
                found.update({name: "is required" for name in required if name not in value})
            else:
                field = str(error.absolute_path[0]) if error.absolute_path else WHOLE
                # The message starts with the value, which may be a whole report.
                text = error.message
                found.setdefault(field, text if len(text) <= _LONGEST_PROBLEM else "…" + text[-_LONGEST_PROBLEM:])
    except RecursionError:
        found[WHOLE] = "the schema refers to itself without end; fix its `$ref`"
    return found


def describe(found: dict[str, str]) -> str:
    return "; ".join(f"`{field}`: {problem}" if field else problem for field, problem in found.items())
