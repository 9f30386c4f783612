"""What is asked, and how it is written on the wire."""

import hashlib
import json
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, TypedDict

from nodgate._values import as_json, is_secret, parts, restored, revealed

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
    source: Any = None
    """What the arguments were made from, if making them again may give others, as a default factory does."""
    shows_excluded: bool = False
    """A field that a language model fills in is shown, even if its class leaves it out of JSON."""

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
        values = {**self.arguments, **edits}
        arguments = {name: as_json(name, value, excluded=self.shows_excluded) for name, value in values.items()}
        wrapped = [name for name, value in self.arguments.items() if is_secret(value)]
        return {"name": self.name, "arguments": arguments, "secret": sorted({*self.names("secret"), *wrapped})}

    def body(self) -> dict[str, Any]:
        options = self.options
        self._take_note()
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

    @cached_property
    def own_key(self) -> str:
        """In place of an idempotency key, so that sending it twice asks once."""
        return os.urandom(16).hex()

    def fingerprint(self) -> str | None:
        """What a repeat must match, if that is not just the arguments as they are shown."""
        if self.source is None and revealed(self.action({})["arguments"]) == self._as_asked:
            return None
        return hashlib.sha256((self._as_asked if self.source is None else revealed(self.source)).encode()).hexdigest()

    def has_changed(self) -> bool:
        """Since it was asked, even in a part that the gateway never saw."""
        return revealed(dict(self.arguments)) != self._as_asked

    def as_first_asked(self, shown: Mapping[str, Any]) -> "Question":
        """With the values that the first attempt made from the same source, since the card has those."""
        if self.source is None:
            return self
        names = (shown.keys() & self.arguments.keys()) - set(self.action({})["secret"])
        first = {name: restored(self.arguments[name], shown[name], self.shows_excluded) for name in names}
        question = replace(self, arguments={**self.arguments, **first})
        question._take_note()
        return question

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

    def _take_note(self) -> None:
        """Now, as the caller or the action may change the arguments."""
        _ = self._secrets, self._as_asked

    @cached_property
    def _as_asked(self) -> str:
        return revealed(dict(self.arguments))

    @cached_property
    def _secrets(self) -> list[str]:
        action = self.action({})
        nested = [as_json("secret", part) for part in parts(self.arguments) if is_secret(part)]
        texts = _texts([nested, *(action["arguments"].get(name) for name in action["secret"])])
        spellings = {each for text in texts for each in _spellings(text)}
        return sorted((each for each in spellings if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)


def seconds(length: Seconds) -> float:
    return length.total_seconds() if isinstance(length, timedelta) else length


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
