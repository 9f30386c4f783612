"""Lines: when a platform limits the rate, the jobs that need it wait together, and then go one at a time.

There is no line until a call is refused, so an idle destination costs nothing. A line has a job of its own, which
gives out the turns, so there is one order across replicas and restarts. Callers take turns; among one caller's jobs
the lowest rank goes first, and then the earliest deadline. A line ends when nobody is left in it.

A transaction locks a line's row, then a job's entry, and then any row of `work`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import bindparam, delete, exists, func, select, text, update

from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import line_entries, lines
from nodgate_engine.store.transaction import one_of

LINE_JOB = "line"
ANY_LINE = exists().select_from(lines)
"""For a query to ask in passing whether `standings` is needed."""

_SLOW_TURN = 0.5
"""A turn that takes longer than this, as with an upload, does not hold up the next."""
_LONGEST_ASLEEP = 3600.0

_ENTRY = line_entries.c
_THIS_ENTRY = (_ENTRY.kind == bindparam("_kind")) & (_ENTRY.subject == bindparam("_subject"))
_WAITING = (_ENTRY.line == bindparam("line")) & ~_ENTRY.has_turn
_FORM = text(
    "INSERT INTO lines (name, reason, opens_at, gap, served) VALUES (:name, :reason, :opens_at, :gap, '[]')"
    " ON CONFLICT (name) DO UPDATE SET reason = excluded.reason,"
    " opens_at = CASE WHEN excluded.opens_at > lines.opens_at THEN excluded.opens_at ELSE lines.opens_at END,"
    " gap = CASE WHEN excluded.gap > lines.gap THEN excluded.gap ELSE lines.gap END"
    " RETURNING opens_at"
)
_ENTER = text(
    "INSERT INTO line_entries (kind, subject, line, caller, rank, deadline, has_turn)"
    " VALUES (:kind, :subject, :line, :caller, :rank, :deadline, false) ON CONFLICT (kind, subject) DO UPDATE SET"
    " line = excluded.line, rank = excluded.rank, deadline = excluded.deadline, has_turn = false"
)
_LOCK = select(lines).where(lines.c.name == bindparam("name")).with_for_update()
_SAVE = update(lines).where(lines.c.name == bindparam("_name"))
_END = delete(lines).where(lines.c.name == bindparam("name"))
_REASONS = select(lines.c.name, lines.c.reason)
_ENTRIES = {
    on_postgres: select(line_entries).where(
        _ENTRY.kind == bindparam("kind"), one_of(_ENTRY.subject, "subjects", on_postgres)
    )
    for on_postgres in (False, True)
}
_CALLERS = select(_ENTRY.caller, func.count().label("waiting")).where(_WAITING).group_by(_ENTRY.caller)
_FIRST = (
    select(_ENTRY.kind, _ENTRY.subject)
    .where(_WAITING, _ENTRY.caller == bindparam("caller"))
    .order_by(_ENTRY.rank, _ENTRY.deadline, _ENTRY.subject)
    .limit(1)
)
_GIVE_TURN = update(line_entries).where(_THIS_ENTRY).values(has_turn=True)
_LEAVE = delete(line_entries).where(_THIS_ENTRY)
_CLEAR = delete(line_entries).where(_ENTRY.line == bindparam("line"))


class Ticket(NamedTuple):
    """What orders a job in a line."""

    caller: str
    rank: int
    deadline: float


class Wait(NamedTuple):
    """Why a job must join a line."""

    line: str
    reason: str
    seconds: float = 0.0
    """For which the whole line stays closed."""
    gap: float = 0.0
    """The least time between its turns from now on."""


@dataclass(frozen=True)
class Standing:
    """Where a job stands, as it is claimed."""

    reasons: Mapping[str, str] = field(default_factory=dict)
    """Why each line that exists has formed."""
    has_waited: bool = False
    turn_in: str | None = None

    def wait_for(self, line: str) -> Wait | None:
        """None if the job may go ahead."""
        if line not in self.reasons or line == self.turn_in:
            return None
        return Wait(line, self.reasons[line])


def standings(tx: Tx, jobs: Sequence[Job]) -> list[Standing]:
    """For jobs of one kind."""
    reasons = {row["name"]: row["reason"] for row in tx.rows(_REASONS)}
    if not reasons:
        return [Standing()] * len(jobs)
    rows = tx.rows(_ENTRIES[tx.on_postgres], kind=jobs[0].kind, subjects=tx.listed([job.subject for job in jobs]))
    turns = {row["subject"]: row["line"] if row["has_turn"] else None for row in rows}
    return [Standing(reasons, job.subject in turns, turns.get(job.subject)) for job in jobs]


def join(tx: Tx, job: Job, standing: Standing, ticket: Ticket, wait: Wait) -> None:
    """Give the job back, to run again when its turn comes. That does not count as an attempt. Fenced."""
    if standing.turn_in and standing.turn_in < wait.line:  # two lines are locked in the order of their names
        _end_turn(tx, standing.turn_in, was_used=False)
    (line,) = tx.rows(_FORM, name=wait.line, reason=wait.reason, opens_at=tx.now + wait.seconds, gap=wait.gap)
    if standing.turn_in and standing.turn_in >= wait.line:
        _end_turn(tx, standing.turn_in, was_used=False)
    tx.changes(_ENTER, kind=job.kind, subject=job.subject, line=wait.line, **ticket._asdict())
    queue.release(tx, job, line["opens_at"] + _LONGEST_ASLEEP, attempts=job.attempts - 1)
    queue.ensure(tx, LINE_JOB, wait.line, at=line["opens_at"])


def leave(tx: Tx, job: Job, standing: Standing, *, made_a_call: bool) -> None:
    """For a job that has had its try. Call before finishing or releasing it."""
    if standing.turn_in:
        _end_turn(tx, standing.turn_in, was_used=made_a_call)
    if standing.has_waited:
        tx.execute(_LEAVE, _kind=job.kind, _subject=job.subject)


def _end_turn(tx: Tx, name: str, *, was_used: bool) -> None:
    line = tx.row(_LOCK, name=name)
    if line is None:
        return
    opens_at = max(line["opens_at"], tx.now + (line["gap"] if was_used else 0.0))
    tx.execute(_SAVE, _name=name, opens_at=opens_at)
    queue.enqueue(tx, LINE_JOB, name, at=opens_at)


def give_turn(tx: Tx, job: Job) -> None:
    """A line's own job."""
    name = job.subject
    line = tx.row(_LOCK, name=name)
    if line and tx.now < line["opens_at"]:
        queue.release(tx, job, line["opens_at"], attempts=0)
        return
    caller = _wake_next(tx, name, line["served"]) if line else None
    if line is None or caller is None:
        tx.execute(_CLEAR, line=name)
        tx.execute(_END, name=name)
        queue.finish(tx, job)
        return
    tx.execute(_SAVE, _name=name, served=[*(each for each in line["served"] if each != caller), caller])
    queue.release(tx, job, tx.now + line["gap"] + _SLOW_TURN, attempts=0)


def set_back(tx: Tx, seconds: float) -> None:
    """Have each line open that much sooner. Its job is moved with the rest of the queue."""
    for name in sorted(row["name"] for row in tx.rows(_REASONS)):
        if (line := tx.row(_LOCK, name=name)) and line["opens_at"] > tx.now:
            tx.execute(_SAVE, _name=name, opens_at=max(tx.now, line["opens_at"] - seconds))


def _wake_next(tx: Tx, line: str, served: Collection[str]) -> str | None:
    """Returns whose job it was. The caller who has gone longest without a turn is first, then the one with fewest."""
    last_turns = {caller: position for position, caller in enumerate(served)}
    callers = sorted(tx.rows(_CALLERS, line=line), key=lambda row: (last_turns.get(row["caller"], -1), row["waiting"]))
    for caller in (row["caller"] for row in callers):
        while entry := tx.row(_FIRST, line=line, caller=caller):
            key = {"_kind": entry["kind"], "_subject": entry["subject"]}
            tx.execute(_GIVE_TURN, **key)
            if queue.wake(tx, entry["kind"], entry["subject"]):
                return str(caller)
            tx.execute(_LEAVE, **key)  # its job has been dropped
    return None
