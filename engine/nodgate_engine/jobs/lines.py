"""Lines: when a platform limits the rate, the jobs that need it wait together, and then go one at a time.

There is no line until a call is refused or two meet, so an idle destination costs nothing. A line has a job of its own,
which gives out the turns, so there is one order across replicas and restarts. The lowest rank goes first. Within a
rank callers take turns, and among one caller's jobs the earliest deadline goes first.

The gap between two turns runs from the end of the first, so a delay anywhere can only widen it.

A transaction locks a line's row, then a job's entry, and then any row of `work`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import bindparam, delete, exists, func, select, text, update

from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Job, Lane
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import line_entries, lines
from nodgate_engine.store.transaction import one_of

LINE_JOB = "line"
ANY_LINE = exists().select_from(lines)
"""For a query to ask in passing whether `statuses` is needed."""

VOTE, QUESTION, NEWS, LAST = range(4)
"""The ranks."""

SLOW_TURN = 0.5
"""A turn that takes longer than this, as with an upload, does not hold up the next."""
_SLOW_TURN_IN_GAPS = 3
"""Added to that where the platform would refuse two calls that came together."""
_IDLE_GAPS = 10
"""An empty line is kept for this long, since the platform needs a rest before it takes a burst again."""
_LONGEST_ASLEEP = 3600.0

_ENTRY = line_entries.c
_THIS_ENTRY = (_ENTRY.kind == bindparam("_kind")) & (_ENTRY.subject == bindparam("_subject"))
_WAITING = (_ENTRY.line == bindparam("line")) & ~_ENTRY.has_turn
_FORM = text(
    "INSERT INTO lines (name, reason, opens_at, gap, served) VALUES (:name, :reason, :opens_at, :gap, '[]')"
    " ON CONFLICT (name) DO UPDATE SET"
    " reason = CASE WHEN excluded.opens_at > 0 THEN excluded.reason ELSE lines.reason END,"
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
_ALL = select(lines.c.name, lines.c.reason, lines.c.gap)
_ENTRIES = {
    on_postgres: select(line_entries).where(
        _ENTRY.kind == bindparam("kind"), one_of(_ENTRY.subject, "subjects", on_postgres)
    )
    for on_postgres in (False, True)
}
_CALLERS = (
    select(_ENTRY.caller, func.min(_ENTRY.rank).label("rank"), func.count().label("waiting"))
    .where(_WAITING)
    .group_by(_ENTRY.caller)
)
_HAS_TURN = (_ENTRY.line == bindparam("line")) & _ENTRY.has_turn
_TURN_UNDER_WAY = select(_ENTRY.subject).where(_HAS_TURN).limit(1)
_GIVE_UP_ON_TURN = delete(line_entries).where(_HAS_TURN)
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
class LineStatus:
    """The lines, and a job's place in them, when the job is claimed."""

    lines: Mapping[str, Wait] = field(default_factory=dict)
    """How to join each line that exists."""
    has_waited: bool = False
    turn_in: str | None = None

    def is_paced(self, line: str) -> bool:
        return line in self.lines and self.lines[line].gap > 0


def statuses(tx: Tx, jobs: Sequence[Job]) -> list[LineStatus]:
    """For jobs of one kind."""
    waits = {row["name"]: Wait(row["name"], row["reason"], gap=row["gap"]) for row in tx.rows(_ALL)}
    if not waits:
        return [LineStatus()] * len(jobs)
    rows = tx.rows(_ENTRIES[tx.on_postgres], kind=jobs[0].kind, subjects=tx.listed([job.subject for job in jobs]))
    turns = {row["subject"]: row["line"] if row["has_turn"] else None for row in rows}
    return [LineStatus(waits, job.subject in turns, turns.get(job.subject)) for job in jobs]


def join(tx: Tx, job: Job, line_status: LineStatus, ticket: Ticket, wait: Wait, *, made_a_call: bool) -> None:
    """Give the job back, to run again when its turn comes. That does not count as an attempt. Fenced."""
    was_cut_short = line_status.turn_in == wait.line and wait.seconds > 0
    if line_status.turn_in and line_status.turn_in < wait.line:  # two lines are locked in the order of their names
        _end_turn(tx, line_status.turn_in, made_a_call=made_a_call, caller_keeps_place=False)
    closed_until = tx.now + wait.seconds if wait.seconds else 0.0
    (line,) = tx.rows(_FORM, name=wait.line, reason=wait.reason, opens_at=closed_until, gap=wait.gap)
    if line_status.turn_in and line_status.turn_in >= wait.line:
        _end_turn(tx, line_status.turn_in, made_a_call=made_a_call, caller_keeps_place=was_cut_short)
    tx.execute(_ENTER, kind=job.kind, subject=job.subject, line=wait.line, **ticket._asdict())
    opens_at = max(tx.now, line["opens_at"])
    queue.release(tx, job, opens_at + _LONGEST_ASLEEP, attempts=job.attempts - 1)
    queue.enqueue_by(tx, LINE_JOB, wait.line, lane=Lane(LINE_JOB), at=opens_at)


def leave(tx: Tx, job: Job, line_status: LineStatus, *, made_a_call: bool) -> None:
    """For a job that has had its try. Call before finishing or releasing it."""
    if line_status.turn_in:
        _end_turn(tx, line_status.turn_in, made_a_call=made_a_call, caller_keeps_place=not made_a_call)
    if line_status.has_waited:
        tx.execute(_LEAVE, _kind=job.kind, _subject=job.subject)


def _end_turn(tx: Tx, name: str, *, made_a_call: bool, caller_keeps_place: bool) -> None:
    line = tx.row(_LOCK, name=name)
    if line is None:
        return
    opens_at = max(line["opens_at"], tx.now + (line["gap"] if made_a_call else 0.0))
    served = line["served"]
    if caller_keeps_place:
        served = served[-1:] + served[:-1]
    tx.execute(_SAVE, _name=name, opens_at=opens_at, served=served)
    queue.enqueue(tx, LINE_JOB, name, at=opens_at)


def give_turn(tx: Tx, job: Job) -> None:
    """A line's own job."""
    name = job.subject
    line = tx.row(_LOCK, name=name)
    again_at = _serve(tx, name, line["opens_at"], line["gap"], line["served"]) if line else None
    if again_at is None:
        tx.execute(_CLEAR, line=name)
        tx.execute(_END, name=name)
        queue.finish(tx, job)
    else:
        queue.release(tx, job, again_at, attempts=0)


def _serve(tx: Tx, name: str, opens_at: float, gap: float, served: Sequence[str]) -> float | None:
    """Give a turn if one is due. Returns when to look again, or None if the line is over."""
    if tx.now < opens_at:
        return opens_at
    longest_turn = SLOW_TURN + _SLOW_TURN_IN_GAPS * gap
    if tx.row(_TURN_UNDER_WAY, line=name):
        if tx.now < opens_at + longest_turn:
            return opens_at + longest_turn
        tx.execute(_GIVE_UP_ON_TURN, line=name)  # if its job has not even begun, it joins again
    caller = _wake_next(tx, name, served)
    if caller is None:
        ends_at = opens_at + _IDLE_GAPS * gap
        return ends_at if tx.now < ends_at else None
    tx.execute(_SAVE, _name=name, opens_at=tx.now, served=[*(each for each in served if each != caller), caller])
    return tx.now + longest_turn


def set_back(tx: Tx, seconds: float) -> None:
    """Have each line open that much sooner. Its job is moved with the rest of the queue."""
    for name in sorted(row["name"] for row in tx.rows(_ALL)):
        if (line := tx.row(_LOCK, name=name)) and line["opens_at"] > tx.now:
            tx.execute(_SAVE, _name=name, opens_at=max(tx.now, line["opens_at"] - seconds))


def _wake_next(tx: Tx, line: str, served: Collection[str]) -> str | None:
    """Returns whose job it was. Within a rank, it is the caller longest without a turn, then the one with fewest."""
    last_turns = {caller: position for position, caller in enumerate(served)}
    callers = tx.rows(_CALLERS, line=line)
    callers.sort(key=lambda row: (row["rank"], last_turns.get(row["caller"], -1), row["waiting"]))
    for caller in (row["caller"] for row in callers):
        while entry := tx.row(_FIRST, line=line, caller=caller):
            key = {"_kind": entry["kind"], "_subject": entry["subject"]}
            tx.execute(_GIVE_TURN, **key)
            if queue.wake(tx, entry["kind"], entry["subject"]):
                return str(caller)
            tx.execute(_LEAVE, **key)  # its job has been dropped
    return None
