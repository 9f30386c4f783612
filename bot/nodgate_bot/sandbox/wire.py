"""Records of what crosses a simulator's sockets."""

import json
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass
class Answer:
    """What a simulator says to the app."""

    body: Json | str
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Call:
    """One request from the app. `result` stays None if it was never processed."""

    method: str
    arguments: Json
    result: Json | str | None = None
    status: int | None = None
    fault: str | None = None


@dataclass
class Reply:
    """What the app says to a callback. `status` is 0 if it said nothing."""

    status: int
    body: str
    in_time: bool
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    timed_out: bool = False
    earlier: tuple["Reply", ...] = ()

    @property
    def ok(self) -> bool:
        return self.status == 200 and self.in_time

    @property
    def json(self) -> Json:
        return json_object(self.body) or {}


def json_object(raw: str | bytes) -> Json | None:
    try:
        value = json.loads(raw)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
