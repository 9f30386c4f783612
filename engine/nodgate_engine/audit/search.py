"""Finds entries, newest first. Only the run has an index, so one call looks through a bounded stretch of the log."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, or_, select

from nodgate_engine.approvals.policy import Someone
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import audit
from nodgate_engine.values import dump_json

STRETCH = 50_000


@dataclass(frozen=True)
class Query:
    kind: str = ""
    """A whole kind, or its part before the dot."""
    run: str = ""
    person: Someone | None = None
    """Entries that name them, by any of their accounts."""
    text: str = ""


@dataclass(frozen=True)
class Found:
    entries: list[dict[str, Any]]
    older_than: int | None
    """Where to go on from, unless the start of the log was reached."""


def find(tx: Tx, query: Query, *, most: int, before: int | None = None) -> Found:
    before = min(before or 2**62, _last(tx) + 1)
    floor = 1 if query.run else max(1, before - STRETCH)
    wanted = [audit.c.seq < before, audit.c.seq >= floor]
    if query.run:
        wanted.append(audit.c.run_id == query.run)
    if query.kind:
        wanted.append((audit.c.kind == query.kind) | audit.c.kind.startswith(f"{query.kind}.", autoescape=True))
    if query.person:
        names = {query.person.key, query.person.name, *query.person.accounts}
        wanted.append(or_(*(audit.c.body.icontains(dump_json(name), autoescape=True) for name in names)))
    if query.text:
        wanted.append(audit.c.body.icontains(dump_json(query.text)[1:-1], autoescape=True))
    rows = tx.rows(select(audit).where(*wanted).order_by(audit.c.seq.desc()).limit(most + 1))
    if len(rows) > most:
        return Found(rows[:most], rows[most - 1]["seq"])
    return Found(rows, floor if floor > 1 else None)


def recent_kinds(tx: Tx) -> set[str]:
    return set(tx.execute(select(audit.c.kind).where(audit.c.seq > _last(tx) - STRETCH).distinct()).scalars())


def _last(tx: Tx) -> int:
    return tx.execute(select(func.max(audit.c.seq))).scalar() or 0
