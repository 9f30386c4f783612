"""The one durable work queue: cards, redraws, timers and operations.

A job is a row, of which there is one for each kind and subject. A worker claims a job with a lease. The functions
that are called *fenced* raise `LeaseLost` once another worker has the job, which undoes the whole transaction.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Select,
    Text,
    Update,
    all_,
    bindparam,
    case,
    delete,
    exists,
    func,
    insert,
    literal,
    select,
    text,
    tuple_,
    update,
)

from nodgate_engine.store.base import CLAIMS
from nodgate_engine.store.switches import REPLICA, RULES, preload
from nodgate_engine.store.tables import switches, work
from nodgate_engine.store.transaction import Tx, one_of

LEASE = 60.0
_SERIAL = "serial"
_SERIAL_LANE_RECHECK = 0.25


class Lane(NamedTuple):
    """The jobs for one destination, so that a slow destination holds up no other.

    It is stored as `KIND:NAME`. An address has that form, and is the lane of the cards that go to it.
    """

    kind: str
    name: str = ""

    @classmethod
    def serial(cls, name: str) -> "Lane":
        """A lane whose jobs run one at a time, across all replicas."""
        return cls(_SERIAL, name)

    @classmethod
    def parse(cls, stored: str) -> "Lane":
        kind, _, name = stored.partition(":")
        return cls(kind, name)

    @property
    def is_serial(self) -> bool:
        return self.kind == _SERIAL

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}" if self.name else self.kind


class Job(NamedTuple):
    kind: str
    subject: str
    lane: Lane
    owner: int
    attempts: int


class LeaseLost(Exception):
    """Another worker has taken the job, so this one must not act on it."""


# Adding and removing jobs

# A job that is asked for while it runs keeps its lease, and runs again afterwards.
ON_CONFLICT = """
    ON CONFLICT (kind, subject) DO UPDATE SET
        due_at = CASE WHEN work.owner IS NULL THEN excluded.due_at ELSE work.due_at END,
        wanted_at = CASE WHEN work.owner IS NULL THEN NULL ELSE excluded.due_at END
"""
_ENQUEUE = text(
    "INSERT INTO work (kind, subject, lane, due_at, attempts) VALUES (:kind, :subject, :lane, :due_at, 0)"  # noqa: S608
    + ON_CONFLICT
)
_ENQUEUE_BY = text("""
    INSERT INTO work (kind, subject, lane, due_at, attempts) VALUES (:kind, :subject, :lane, :due_at, 0)
    ON CONFLICT (kind, subject) DO UPDATE SET
        due_at = CASE WHEN work.owner IS NULL THEN excluded.due_at ELSE work.due_at END,
        wanted_at = CASE WHEN work.owner IS NULL THEN NULL ELSE excluded.due_at END
    WHERE CASE WHEN work.owner IS NULL THEN work.due_at > excluded.due_at
          ELSE work.wanted_at IS NULL OR work.wanted_at > excluded.due_at END
""")
_WAKE = text("""
    UPDATE work SET
        due_at = CASE WHEN owner IS NULL THEN :now ELSE due_at END,
        wanted_at = CASE WHEN owner IS NOT NULL THEN CAST(:now AS DOUBLE PRECISION) END
    WHERE kind = :kind AND subject = :subject
""")
# A row can be there already only if this transaction made it.
_ADD_TAKEN = text(
    "INSERT INTO work (kind, subject, lane, owner, attempts, due_at)"
    " VALUES (:kind, :subject, :lane, :owner, :attempts, :until) ON CONFLICT (kind, subject)"
    " DO UPDATE SET owner = excluded.owner, attempts = excluded.attempts, due_at = excluded.due_at"
)
_KEY = tuple_(work.c.kind, work.c.subject)
_THIS_JOB = (work.c.kind == bindparam("_kind")) & (work.c.subject == bindparam("_subject"))
_DROP = delete(work).where(_THIS_JOB)


def enqueue(tx: Tx, kind: str, subject: str, *, lane: Lane | None = None, at: float | None = None) -> None:
    """Have a job run at a time, or now. Jobs with no lane share one with the rest of their kind."""
    due_at = tx.now if at is None else at
    tx.execute(_ENQUEUE, kind=kind, subject=subject, lane=str(lane or Lane(kind)), due_at=due_at)
    tx.work_due(due_at)


def enqueue_by(tx: Tx, kind: str, subject: str, *, lane: Lane, at: float) -> None:
    """As `enqueue`, but a job that is due sooner keeps its time."""
    if tx.changes(_ENQUEUE_BY, kind=kind, subject=subject, lane=str(lane), due_at=at):
        tx.work_due(at)


def wake(tx: Tx, kind: str, subject: str) -> bool:
    """Have a job that is in the queue run now. False if there is none."""
    tx.work_due(tx.now)
    return tx.changes(_WAKE, kind=kind, subject=subject, now=tx.now) > 0


def enqueue_all(tx: Tx, kind: str, subjects: Select[tuple[str]]) -> None:
    """Queue a job now for each subject that has none, in one statement."""
    tx.lock_name(kind)
    queued = exists().where(work.c.kind == kind, work.c.subject == subjects.selected_columns[0])
    rows = subjects.where(~queued).add_columns(literal(kind), literal(kind), literal(tx.now), literal(0))
    tx.execute(insert(work).from_select(["subject", "kind", "lane", "due_at", "attempts"], rows))
    tx.work_due(tx.now)


def add_taken(tx: Tx, job: Job) -> None:
    """Add a job that its worker has a lease on from the start."""
    row = job._asdict() | {"lane": str(job.lane)}
    tx.execute(_ADD_TAKEN, **row, until=tx.now + LEASE)


def drop(tx: Tx, kind: str, subject: str) -> None:
    """Remove a job, whoever has it."""
    tx.execute(_DROP, _kind=kind, _subject=subject)


def set_back(tx: Tx, kinds: Collection[str], seconds: float) -> None:
    """Have the jobs of these kinds run that much sooner. Leases are left to their workers, who renew them."""
    for column, applies in ((work.c.due_at, work.c.owner.is_(None)), (work.c.wanted_at, work.c.owner.is_not(None))):
        sooner = case((column > tx.now + seconds, column - seconds), else_=tx.now)
        tx.execute(update(work).where(work.c.kind.in_(kinds), applies, column > tx.now).values({column: sooner}))
    tx.work_due(tx.now)


# Claiming jobs

_ME = bindparam("me", type_=BigInteger)
_WORKER = work.c.owner - work.c.owner % CLAIMS
_OF_OTHERS = work.c.owner.is_not(None) & (_WORKER != _ME)


def _claim_statement(*may_take: ColumnElement[bool]) -> Update:
    due = (
        select(work.c.kind, work.c.subject)
        .where(work.c.due_at <= bindparam("now"), *may_take)
        .order_by(work.c.due_at)
        .limit(bindparam("most"))
        .with_for_update(skip_locked=True)
    )
    # A lease that ran out and that nobody else took is still the same claim, so what its send finds out is kept.
    owner = case((_WORKER == _ME, work.c.owner), else_=bindparam("claim", type_=BigInteger))
    return (
        update(work)
        .where(_KEY.in_(due))
        .values(owner=owner, due_at=bindparam("until"), attempts=work.c.attempts + 1)
        .returning(work.c.kind, work.c.subject, work.c.lane, work.c.owner, work.c.attempts)
    )


_NEWEST = switches.alias("newest")
_OURS = switches.alias("ours")
_RULES_ARE_BEHIND = exists().where(
    _NEWEST.c.name == RULES, _OURS.c.name == bindparam("replica"), _OURS.c.value != _NEWEST.c.value
)
_CLAIM_ON_SQLITE = _claim_statement(~one_of(work.c.lane, "busy", on_postgres=False))
_CLAIM_ON_POSTGRES = _claim_statement(
    ~one_of(work.c.lane, "busy", on_postgres=True),
    func.split_part(work.c.lane, ":", 1) != all_(bindparam("barred", type_=ARRAY(Text))),
    ~_RULES_ARE_BEHIND,
)
_WORKED_BY_ANOTHER = (
    select(work.c.kind).where(_OF_OTHERS, work.c.lane == bindparam("lane"), work.c.due_at > bindparam("now")).limit(1)
)
_NEXT_DUE = select(func.min(work.c.due_at).label("due_at")).where(work.c.due_at > bindparam("now"))


def claim(
    tx: Tx, owner: int, most: int, busy_lanes: Collection[Lane], barred: Collection[str] = (), number: int = 0
) -> list[Job]:
    """Take a lease on the jobs that have been due longest. A replica whose rules are not the newest gets none.

    Lanes of the kinds in `barred` are left to other replicas. `number` tells this claim from the worker's others.
    """
    values = {
        "now": tx.now,
        "until": tx.now + LEASE,
        "most": most,
        "me": owner,
        "claim": owner + number % CLAIMS,
        "busy": tx.listed([str(lane) for lane in busy_lanes]),
    }
    if not tx.on_postgres:
        return [_job_from(row) for row in tx.rows(_CLAIM_ON_SQLITE, **values)]
    values |= {"barred": list(barred), "replica": f"{REPLICA}{owner}"}
    tx.read_ahead(_CLAIM_ON_POSTGRES, **values)
    tx.read_ahead(_NEXT_DUE, now=tx.now)
    preload(tx)  # loading most kinds of job needs the switches
    rows = tx.rows(_CLAIM_ON_POSTGRES, **values)
    return _respect_serial_lanes(tx, owner, [_job_from(row) for row in rows])


def next_due(tx: Tx) -> float | None:
    due_at: float | None = tx.rows(_NEXT_DUE, now=tx.now)[0]["due_at"]
    return due_at


def _job_from(row: dict[str, Any]) -> Job:
    return Job(row["kind"], row["subject"], Lane.parse(row["lane"]), row["owner"], row["attempts"])


def _respect_serial_lanes(tx: Tx, owner: int, jobs: list[Job]) -> list[Job]:
    """Give back the jobs in a serial lane that another replica is working, and return the rest."""
    occupied = set()
    for lane in sorted({job.lane for job in jobs if job.lane.is_serial}):
        tx.lock_name(str(lane))  # so that a claim which is under way has committed
        if tx.row(_WORKED_BY_ANOTHER, lane=str(lane), me=owner, now=tx.now):
            occupied.add(lane)
    for job in jobs:
        if job.lane in occupied:
            release(tx, job, tx.now + _SERIAL_LANE_RECHECK, attempts=job.attempts - 1)
    return [job for job in jobs if job.lane not in occupied]


# Working under a lease

_STILL_MINE = _THIS_JOB & (work.c.owner == bindparam("_owner"))
_HOLD = select(work.c.wanted_at, work.c.due_at).where(_STILL_MINE).with_for_update()
_FINISH = delete(work).where(_STILL_MINE, work.c.wanted_at.is_(None))
_RELEASE = update(work).where(_STILL_MINE)
# A row that a paused replica has locked must not hold up the dispatcher. It is renewed the next time.
_RENEW = update(work).where(
    _KEY.in_(select(work.c.kind, work.c.subject).where(_STILL_MINE).with_for_update(skip_locked=True))
)


def time_to_act() -> float:
    """How long after `hold` a worker may still begin something that the database cannot fence."""
    return LEASE / 4


def hold(tx: Tx, job: Job) -> float | None:
    """The fence: raise LeaseLost unless the job is still ours, and keep it so for well over `time_to_act`.

    Returns when the job is wanted again, if it was asked for while it ran.
    """
    row = tx.row(_HOLD, **_lease_of(job))
    if row is None:
        raise LeaseLost
    if row["due_at"] < tx.now + 2 * time_to_act():
        renew(tx, [job])
    wanted_at: float | None = row["wanted_at"]
    return wanted_at


def finish(tx: Tx, job: Job) -> None:
    """Remove the job, unless it was asked for again while it ran. Fenced."""
    if not tx.changes(_FINISH, **_lease_of(job)):
        release(tx, job, math.inf, attempts=0)


def release(tx: Tx, job: Job, at: float, *, attempts: int | None = None) -> None:
    """Give the job back to be run at a later time. Fenced."""
    wanted_at = hold(tx, job)
    due_at = at if wanted_at is None else min(at, wanted_at)
    if attempts is None:
        attempts = job.attempts
    tx.execute(_RELEASE, **_lease_of(job), owner=None, wanted_at=None, due_at=due_at, attempts=attempts)
    tx.work_due(due_at)


def renew(tx: Tx, jobs: Collection[Job]) -> None:
    tx.execute_many(_RENEW, [_lease_of(job) | {"due_at": tx.now + LEASE} for job in jobs])


def _lease_of(job: Job) -> dict[str, Any]:
    return {"_kind": job.kind, "_subject": job.subject, "_owner": job.owner}


# Other workers' leases

_RESCUE_ON_SQLITE = update(work).where(_OF_OTHERS)
_RESCUE_ON_POSTGRES = update(work).where(_OF_OTHERS, func.pg_try_advisory_xact_lock(_WORKER))
_ENDING_SOON = select(work.c.kind, work.c.subject).where(_OF_OTHERS, work.c.due_at < bindparam("until"))
_EXTEND = update(work).where(_KEY.in_(_ENDING_SOON.with_for_update(skip_locked=True))).values(due_at=bindparam("until"))


def rescue(tx: Tx, me: int) -> None:
    """Free the jobs of workers that have died, without waiting for their leases to end."""
    statement = _RESCUE_ON_POSTGRES if tx.on_postgres else _RESCUE_ON_SQLITE
    if tx.changes(statement, me=me, owner=None, due_at=tx.now):
        tx.work_due(tx.now)


def extend_others(tx: Tx, me: int) -> None:
    """Just after an outage, give other workers time to record what they heard: they could not renew their leases."""
    tx.execute(_EXTEND, me=me, until=tx.now + time_to_act())
