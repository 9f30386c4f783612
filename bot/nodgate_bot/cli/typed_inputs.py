"""Values from the command line: NAME=VALUE pairs, typed by a JSON Schema, and JSON files."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import typer

from nodgate_bot.cli.options import json_object
from nodgate_bot.cli.output import printable
from nodgate_engine.values import parse_json
from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.document import MAX_FILE_BYTES, read_text, suggestion


def from_file(path: Path) -> dict[str, Any]:
    if str(path) != "-":
        return json_object(read_text(path))
    if len(given := sys.stdin.buffer.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise typer.BadParameter("the inputs are over the limit of 1 MiB; send less")
    return json_object(_decoded(given))


def typed(pairs: Sequence[str], schema: schemas.Schema) -> dict[str, Any]:
    fields = schema.get("properties", {})
    values = {}
    for pair in pairs:
        name, equals, text = _decoded(pair.encode(errors="surrogateescape")).partition("=")
        if not name or not equals:
            raise _refusal(f"write NAME=VALUE, not `{pair[:100]}`")
        if name in values:
            raise _refusal(f"`{name}` is given twice; write a list as JSON, such as {name}='[1, 2]'")
        # A slip would otherwise leave the default in force without a word.
        if fields and name not in fields and not schema.get("additionalProperties"):
            raise _refusal(f"there is no field `{name}`" + (suggestion(name, fields) or f"; use {', '.join(fields)}"))
        values[name] = _value(schema, name, text)
    return values


def _value(schema: schemas.Schema, name: str, text: str) -> Any:
    """Text wherever the schema takes text, so that `007` and `true` survive. Otherwise JSON."""
    field = schema.get("properties", {}).get(name)
    wants_text = isinstance(field, dict) and field.get("type") == "string"
    if wants_text or name not in schemas.problems(schema, {name: text}):
        return text
    try:
        return parse_json(text)
    except ValueError:
        return text  # the gateway says what the schema wanted


def _decoded(given: bytes) -> str:
    try:
        return given.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _refusal("this is not UTF-8; convert it first") from None


def _refusal(problem: str) -> typer.BadParameter:
    return typer.BadParameter(printable(problem))
