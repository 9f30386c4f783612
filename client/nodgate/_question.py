"""What is asked, and how it is written on the wire."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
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
        texts = {text for name in action["secret"] for text in _texts(action["arguments"].get(name))}
        # An error's text often holds a value as repr() or JSON spells it.
        spellings = {each for text in texts for each in (text, repr(text)[1:-1], json.dumps(text)[1:-1])}
        return sorted((each for each in spellings if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)


def seconds(length: Seconds) -> float:
    return length.total_seconds() if isinstance(length, timedelta) else length


def as_json(name: str, value: Any) -> Any:
    from pydantic_core import to_jsonable_python

    if isinstance(value, Iterator):
        raise TypeError(f"showing the argument `{name}` would use it up; pass a list")
    try:
        plain = to_jsonable_python(value.get_secret_value() if hasattr(value, "get_secret_value") else value)
        json.dumps(plain, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        problem = f"the argument `{name}` cannot be shown to an approver as JSON; convert it, or list it in `omit`"
        raise TypeError(problem) from None
    return plain


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield str(value)
