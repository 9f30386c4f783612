"""Chat jobs that failed while their platform was out of reach, and wait longer after each try."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, exists, select, tuple_, update

from nodgate_engine.store import Tx
from nodgate_engine.store.tables import line_entries, work


def waiting(tx: Tx, platform: str, kind: str) -> list[str]:
    """The subjects of such jobs."""
    query = select(work.c.subject).where(work.c.kind == kind, _is_backing_off(tx, platform)).order_by(work.c.subject)
    return [row["subject"] for row in tx.rows(query)]


def wake(tx: Tx, platform: str, kinds: Collection[str]) -> None:
    """Have them run now. One that another transaction holds is being seen to."""
    keys = select(work.c.kind, work.c.subject).where(work.c.kind.in_(kinds), _is_backing_off(tx, platform))
    free = keys.with_for_update(skip_locked=True)
    tx.execute(update(work).where(tuple_(work.c.kind, work.c.subject).in_(free)).values(due_at=tx.now))
    tx.work_due(tx.now)


def _is_backing_off(tx: Tx, platform: str) -> ColumnElement[bool]:
    """Not those in a line, which keep their turns."""
    goes_there = work.c.lane.startswith(f"{platform}:") | work.c.lane.startswith(f"{platform}-")
    is_in_line = exists().where(line_entries.c.kind == work.c.kind, line_entries.c.subject == work.c.subject)
    return goes_there & work.c.owner.is_(None) & (work.c.attempts > 0) & (work.c.due_at > tx.now) & ~is_in_line
