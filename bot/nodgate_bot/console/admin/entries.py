"""An audit entry as a person reads it. Someone may have edited the row, so nothing about its shape is assumed."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from nodgate_bot.console.admin.kinds import KINDS
from nodgate_bot.console.visit import Visit
from nodgate_engine.values import dump_json, parse_json

_LONGEST_SHOWN = 20_000
_LONGEST_FACT = 200
_FACTS = ("workflow", "step", "policy", "before", "after", "grantor", "delegate", "to", "command", "outcome", "problem")
_ID = re.compile(r"[\w-]{1,100}", re.ASCII)


@dataclass(frozen=True)
class Entry:
    seq: int
    kind: str
    title: str
    tone: str
    at: float | None
    who: str
    via: str
    reason: str
    facts: dict[str, str]
    run: str
    request: str
    text: str
    cut: bool
    hash: str


def title_of(visit: Visit, kind: str) -> str:
    return visit.say(f"admin.kind.{kind}") if kind in KINDS else kind


def readable(visit: Visit, row: dict[str, Any]) -> Entry:
    body, text, at = {}, row["body"], None
    with suppress(ValueError):
        body = _mapping(parse_json(text))
        text = dump_json(body, indent=2) if body else text
        at = datetime.fromisoformat(_brief(body.get("at"))).timestamp()
    actor, kind = _mapping(body.get("actor")), row["kind"]
    return Entry(
        seq=row["seq"],
        kind=kind,
        title=title_of(visit, kind),
        tone=KINDS.get(kind, "quiet"),
        at=at,
        who=visit.engine.setup.rules.identify(_brief(actor.get("principal") or body.get("person"))).name,
        via=_brief(actor.get("via")),
        reason=_brief(body.get("reason")),
        facts={name: value for name in _FACTS if (value := _brief(body.get(name)))},
        run=_id(row["run_id"]),
        request=_id(body.get("request")),
        text=text[:_LONGEST_SHOWN],
        cut=len(text) > _LONGEST_SHOWN,
        hash=row["hash"],
    )


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _brief(value: object) -> str:
    text = value if isinstance(value, str) else ""
    return text if len(text) <= _LONGEST_FACT else f"{text[:_LONGEST_FACT]}…"


def _id(value: object) -> str:
    return value if isinstance(value, str) and _ID.fullmatch(value) else ""
