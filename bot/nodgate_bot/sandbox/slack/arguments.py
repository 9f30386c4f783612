"""Reading Web API arguments, which arrive typed in JSON and as strings in forms and queries."""

import json
from typing import Any

from ..wire import Json
from .errors import SlackError, invalid


def required(arguments: Json, name: str) -> str:
    if arguments.get(name) in (None, ""):
        raise invalid("invalid_arguments", [f"missing required field: {name}"])
    return str(arguments[name])


def integer(arguments: Json, name: str, default: int) -> int:
    try:
        return int(arguments.get(name, default))
    except (TypeError, ValueError):
        raise invalid("invalid_arguments", [f"must provide a number [json-pointer:/{name}]"]) from None


def flag(arguments: Json, name: str, default: bool = False) -> bool:
    return str(arguments.get(name, default)).lower() in ("1", "true")


def structured(arguments: Json, name: str, error: str = "invalid_arguments") -> Any:
    value = arguments.get(name)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise SlackError(error) from None
