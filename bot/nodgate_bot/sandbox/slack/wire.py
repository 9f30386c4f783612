"""The Web API's refusals, and its arguments, which arrive typed in JSON and as strings in forms and queries."""

import json
import math
from typing import Any

from nodgate_bot.sandbox.server import Answer, Json


class SlackError(Exception):
    def __init__(self, code: str, **details: object) -> None:
        super().__init__(code)
        self.code = code
        self.details = details

    def answer(self) -> Answer:
        return Answer({"ok": False, "error": self.code, **self.details})


class RateLimited(SlackError):
    def __init__(self, wait: float) -> None:
        super().__init__("ratelimited")
        self.headers = {"Retry-After": str(math.ceil(wait))}

    def answer(self) -> Answer:
        return Answer(super().answer().body, 429, self.headers)


def invalid(code: str, problems: list[str]) -> SlackError:
    messages = [f"[ERROR] {problem}" for problem in problems]
    return SlackError(code, errors=problems, response_metadata={"messages": messages})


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
