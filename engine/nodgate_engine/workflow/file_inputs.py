"""Inputs of type `file`. A caller gives the id of an upload, and inside the run it is the map of a `File`.

JSON Schema has no such type, so a definition holds it as text with the format `file`.
"""

from collections.abc import Callable, Mapping
from typing import Any

_AS_STORED = {"type": "string", "format": "file"}


def is_file(field: Any) -> bool:
    """Whether this schema is of one file."""
    return isinstance(field, dict) and field.get("format") == "file"


def takes_files(field: Any) -> bool:
    """Whether this schema is of one file, or of a list of them."""
    return is_file(field) or (isinstance(field, dict) and is_file(field.get("items")))


def names(schema: Mapping[str, Any]) -> list[str]:
    """The inputs that take files."""
    return [name for name, field in schema.get("properties", {}).items() if takes_files(field)]


def entries(schema: Mapping[str, Any], inputs: Mapping[str, Any]) -> list[Any]:
    """All that stands in a file's place in these inputs, in the order in which they are declared."""
    given = (inputs[name] for name in names(schema) if name in inputs)
    return [entry for value in given for entry in (value if isinstance(value, list) else [value])]


def replaced(schema: Mapping[str, Any], inputs: Mapping[str, Any], by: Callable[[str, Any], Any]) -> dict[str, Any]:
    """The inputs, with `by(name, entry)` for each of their `entries`."""
    result = dict(inputs)
    for name in names(schema):
        if name in inputs:
            value = inputs[name]
            result[name] = [by(name, each) for each in value] if isinstance(value, list) else by(name, value)
    return result


def as_given(schema: Mapping[str, Any], inputs: Mapping[str, Any]) -> dict[str, Any]:
    """A run's inputs with ids for their files again, which is what the schema describes."""
    return replaced(schema, inputs, lambda _, entry: entry.get("id", entry) if isinstance(entry, dict) else entry)


def spelt_out(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema as it was written, with JSON Schema for each `type: file`."""
    return _with_files_as(schema, _AS_STORED)


def as_plain_text(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema with no mention of files where they are allowed, so that a check of it finds those elsewhere."""
    return _with_files_as(schema, {"type": "string"})


def _with_files_as(schema: dict[str, Any], spelling: dict[str, str]) -> dict[str, Any]:
    def spelt(field: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in field.items() if key != "format"} | spelling

    fields = schema.get("properties")
    if not isinstance(fields, dict):
        return schema
    changed = {}
    for name, field in fields.items():
        if _says_file(field):
            changed[name] = spelt(field)
        elif isinstance(field, dict) and _says_file(field.get("items")):
            changed[name] = field | {"type": "array", "items": spelt(field["items"])}
        if name in changed and field.get("default") not in (None, []):
            raise ValueError(f"`{name}` is a file, so it cannot have a `default`; remove that")
    return schema | {"properties": fields | changed}


def _says_file(field: Any) -> bool:
    return isinstance(field, dict) and field.get("type") == "file"
