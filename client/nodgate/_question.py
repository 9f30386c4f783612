"""What is asked, and how it is written on the wire."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, TypedDict

Seconds = float | timedelta

_SHORTEST_SECRET = 4


class Options(TypedDict, total=False):
    title: str
    message: str
    policy: str
    secret: Collection[str]
    editable: Collection[str]
    on_behalf_of: str | Collection[str]
    timeout: Seconds
    report_within: Seconds


@dataclass(frozen=True)
class Question:
    name: str
    arguments: Mapping[str, Any]
    options: Options
    idempotency_key: str | None = None

    def __post_init__(self) -> None:
        if unknown := self.options.keys() - Options.__annotations__.keys():
            raise TypeError(f"there is no option `{min(unknown)}`; there are {', '.join(Options.__annotations__)}")
        for name in self.names("editable"):
            if (value := self.arguments.get(name)) != as_json(name, value):
                raise TypeError(f"an edit arrives as JSON, so the {type(value).__name__} `{name}` cannot be editable")

    def names(self, option: str) -> list[str]:
        given: Any = self.options.get(option, ())
        return [given] if isinstance(given, str) else sorted(given)

    def action(self, edits: Mapping[str, Any]) -> dict[str, Any]:
        """From the arguments as they are now, so that one changed during the wait fails the claim."""
        arguments = {name: as_json(name, value) for name, value in {**self.arguments, **edits}.items()}
        wrapped = [name for name, value in self.arguments.items() if hasattr(value, "get_secret_value")]
        return {"name": self.name, "arguments": arguments, "secret": sorted({*self.names("secret"), *wrapped})}

    def body(self) -> dict[str, Any]:
        options = self.options
        _ = self._secrets  # noted now, as the action may change its arguments
        lengths = {"timeout": options.get("timeout"), "reportWithin": options.get("report_within")}
        return {
            "title": options.get("title") or f"Run {self.name}?",
            "message": options.get("message"),
            "action": self.action({}),
            "policy": options.get("policy"),
            "editable": self.names("editable"),
            "onBehalfOf": self.names("on_behalf_of"),
            **{name: f"{max(1, round(seconds(length)))}s" for name, length in lengths.items() if length is not None},
        }

    def scrub(self, value: Any) -> Any:
        """Masks the secret arguments in what is reported. The gateway cannot: it has not kept them."""
        if isinstance(value, dict):
            return {self.scrub(key): self.scrub(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrub(item) for item in value]
        if isinstance(value, str | int):
            for secret in self._secrets:
                value = str(value).replace(secret, "[secret]") if secret in str(value) else value
        return value

    @cached_property
    def _secrets(self) -> list[str]:
        action = self.action({})
        nested = [as_json("secret", part) for part in _parts(self.arguments) if hasattr(part, "get_secret_value")]
        texts = _texts([nested, *(action["arguments"].get(name) for name in action["secret"])])
        spellings = {each for text in texts for each in _spellings(text)}
        return sorted((each for each in spellings if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)


def seconds(length: Seconds) -> float:
    return length.total_seconds() if isinstance(length, timedelta) else length


def as_json(name: str, value: Any) -> Any:
    from pydantic_core import to_jsonable_python

    if any(isinstance(part, Iterator) for part in _parts(value)):
        raise TypeError(f"showing the argument `{name}` would use it up; pass a list")
    try:
        plain = to_jsonable_python(value.get_secret_value() if hasattr(value, "get_secret_value") else value)
        json.dumps(plain, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        problem = f"the argument `{name}` cannot be shown to an approver as JSON; convert it, or list it in `omit`"
        raise TypeError(problem) from None
    return plain


def _parts(value: Any) -> Iterator[Any]:
    """The value, and all that showing it would visit."""
    waiting, seen = [value], set()
    while waiting:
        if isinstance(part := waiting.pop(), str | int | float) or id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, Mapping):
            waiting += part.values()
        elif isinstance(part, list | tuple | set | frozenset):
            waiting += part
        elif is_dataclass(part):
            waiting += (getattr(part, each.name, None) for each in fields(part))
        elif hasattr(part, "__pydantic_fields_set__"):
            waiting += vars(part).values()


def _spellings(text: str) -> set[str]:
    """An error's text often holds a value as repr(), JSON or an address spells it."""
    from urllib.parse import quote, quote_plus

    quoted = (repr(text), json.dumps(text), json.dumps(text, ensure_ascii=False))
    return {text, quote(text), quote(text, safe=""), quote_plus(text), *(each[1:-1] for each in quoted)}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield str(value)
