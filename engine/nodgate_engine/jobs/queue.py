"""The one durable work queue: cards, redraws, timers and operations."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Select,
    Text,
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

from nodgate_engine.store.switches import REPLICA, RULES
from nodgate_engine.store.tables import switches, work
from nodgate_engine.store.transaction import Tx, one_of

LEASE = 60.0
CLAIMS = 2**20
"""A job's `owner` is its worker's plus the number of the claim, so that a job lost and won again is told apart."""
SERIAL = "serial:"
"""Jobs in a lane with this prefix run one at a time."""
_TURN_RECHECK = 0.25


class Job(NamedTuple):
    kind: str
    subject: str
    lane: str
    owner: int
    attempts: int


class LeaseLost(Exception):
    """Another worker has taken the job, so this one must not act on it."""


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
# A row can be there already only if this transaction made it.
_ADD_TAKEN = text(
    "INSERT INTO work (kind, subject, lane, owner, attempts, due_at)"
    " VALUES (:kind, :subject, :lane, :owner, :attempts, :until) ON CONFLICT (kind, subject)"
    " DO UPDATE SET owner = excluded.owner, attempts = excluded.attempts, due_at = excluded.due_at"
)
_KEY = tuple_(work.c.kind, work.c.subject)
_THIS = (work.c.kind == bindparam("_kind")) & (work.c.subject == bindparam("_subject"))
_MINE = _THIS & (work.c.owner == bindparam("_owner"))
_DROP = delete(work).where(_THIS)
_FINISH = delete(work).where(_MINE, work.c.wanted_at.is_(None))
_HOLD = select(work.c.wanted_at, work.c.due_at).where(_MINE).with_for_update()
_SET = update(work).where(_MINE)
# A row that a paused replica has locked must not hold up the dispatcher. It is renewed the next time.
_RENEW = update(work).where(
    _KEY.in_(select(work.c.kind, work.c.subject).where(_MINE).with_for_update(skip_locked=True))
)
_WORKER = work.c.owner - work.c.owner % CLAIMS
_ME = bindparam("me", type_=BigInteger)

_NOT_BARRED = work.c.lane.not_like(all_(bindparam("barred", type_=ARRAY(Text))))
# A replica whose rules are not the newest takes no job.
_NEWEST, _OURS = switches.alias("newest"), switches.alias("ours")
_BEHIND = exists().where(
    _NEWEST.c.name == RULES, _OURS.c.name == bindparam("replica"), _OURS.c.value != _NEWEST.c.value
)
_FREE_LANE = {
    False: ~one_of(work.c.lane, "busy", False),
    True: ~one_of(work.c.lane, "busy", True) & _NOT_BARRED & ~_BEHIND,
}
_DUE = {
    on_postgres: select(work.c.kind, work.c.subject)
    .where(work.c.due_at <= bindparam("now"), free)
    .order_by(work.c.due_at)
    .limit(bindparam("most"))
    .with_for_update(skip_locked=True)
    for on_postgres, free in _FREE_LANE.items()
}
# A lease that ran out and that nobody else took is still the same claim, so what its send finds out is kept.
_OWNER = case((_WORKER == _ME, work.c.owner), else_=bindparam("claim", type_=BigInteger))
_CLAIM = {
    on_postgres: update(work)
    .where(_KEY.in_(due))
    .values(owner=_OWNER, due_at=bindparam("until"), attempts=work.c.attempts + 1)
    .returning(work.c.kind, work.c.subject, work.c.lane, work.c.owner, work.c.attempts)
    for on_postgres, due in _DUE.items()
}
_NEXT_DUE = select(func.min(work.c.due_at).label("due_at")).where(work.c.due_at > bindparam("now"))
_OF_OTHERS = work.c.owner.is_not(None) & (_WORKER != _ME)
_WORKED_BY_ANOTHER = (
    select(work.c.kind).where(_OF_OTHERS, work.c.lane == bindparam("lane"), work.c.due_at > bindparam("now")).limit(1)
)
_RESCUE = {
    False: update(work).where(_OF_OTHERS),
    True: update(work).where(_OF_OTHERS, func.pg_try_advisory_xact_lock(_WORKER)),
}
_ENDING_SOON = select(work.c.kind, work.c.subject).where(_OF_OTHERS, work.c.due_at < bindparam("until"))
_SPARE = update(work).where(_KEY.in_(_ENDING_SOON.with_for_update(skip_locked=True))).values(due_at=bindparam("until"))


def enqueue(tx: Tx, kind: str, subject: str, *, lane: str = "", at: float | None = None) -> None:
    """Have a job run at a time, or now. There is one job for each kind and subject."""
    due_at = tx.now if at is None else at
    tx.offers.pop((kind, subject), None)
    tx.execute(_ENQUEUE, kind=kind, subject=subject, lane=lane or kind, due_at=due_at)
    tx.work_due(due_at)


def enqueue_all(tx: Tx, kind: str, subjects: Select[tuple[str]]) -> None:
    """A job now for each subject that has none, in one statement."""
    tx.lock_name(kind)
    queued = exists().where(work.c.kind == kind, work.c.subject == subjects.selected_columns[0])
    rows = subjects.where(~queued).add_columns(literal(kind), literal(kind), literal(tx.now), literal(0))
    tx.execute(insert(work).from_select(["subject", "kind", "lane", "due_at", "attempts"], rows))
    tx.work_due(tx.now)


def offer(tx: Tx, kind: str, subject: str, *, lane: str) -> None:
    """`enqueue` for a subject that this transaction made. If our own worker has room, it needs no claim to start."""
    tx.offers[kind, subject] = lane


def add_taken(tx: Tx, job: Job) -> None:
    tx.execute(_ADD_TAKEN, **job._asdict(), until=tx.now + LEASE)


def drop(tx: Tx, kind: str, subject: str) -> None:
    tx.offers.pop((kind, subject), None)
    tx.execute(_DROP, _kind=kind, _subject=subject)


def claim(
    tx: Tx, owner: int, most: int, busy_lanes: Collection[str], barred: Collection[str] = (), number: int = 0
) -> list[Job]:
    """Lanes that begin with one of `barred` are left to other replicas."""
    lanes = {"busy": tx.listed(list(busy_lanes))}
    if tx.on_postgres:
        lanes["barred"] = [f"{prefix}%" for prefix in barred]
        lanes["replica"] = f"{REPLICA}{owner}"
    mine = {"me": owner, "claim": owner + number % CLAIMS}
    rows = tx.rows(_CLAIM[tx.on_postgres], now=tx.now, most=most, until=tx.now + LEASE, **mine, **lanes)
    jobs = [Job(**row) for row in rows]
    return _in_turn(tx, owner, jobs) if tx.on_postgres else jobs


def _in_turn(tx: Tx, owner: int, jobs: list[Job]) -> list[Job]:
    """A serial lane is one replica's at a time, so jobs in one that another is working go back."""
    taken = set()
    for lane in sorted({job.lane for job in jobs if job.lane.startswith(SERIAL)}):
        tx.lock_name(lane)  # so that a claim which is under way has committed
        if tx.row(_WORKED_BY_ANOTHER, lane=lane, me=owner, now=tx.now):
            taken.add(lane)
    for job in (job for job in jobs if job.lane in taken):
        release(tx, job, tx.now + _TURN_RECHECK, attempts=job.attempts - 1)
    return [job for job in jobs if job.lane not in taken]


def next_due(tx: Tx) -> float | None:
    due_at: float | None = tx.rows(_NEXT_DUE, now=tx.now)[0]["due_at"]
    return due_at


def time_to_act() -> float:
    """How long after `hold` a worker may still begin something that the database cannot fence."""
    return LEASE / 4


def hold(tx: Tx, job: Job) -> float | None:
    """The fence: raises LeaseLost unless the job is still ours, and keeps it so for well over `time_to_act`."""
    row = tx.row(_HOLD, _kind=job.kind, _subject=job.subject, _owner=job.owner)
    if row is None:
        raise LeaseLost
    if row["due_at"] < tx.now + 2 * time_to_act():
        renew(tx, [job])
    wanted_at: float | None = row["wanted_at"]
    return wanted_at


def finish(tx: Tx, job: Job) -> None:
    """Remove the job, unless it was asked for again while it ran. Fenced."""
    if not tx.changes(_FINISH, _kind=job.kind, _subject=job.subject, _owner=job.owner):
        release(tx, job, float("inf"), attempts=0)


def release(tx: Tx, job: Job, at: float, *, attempts: int | None = None) -> None:
    """Give the job back to be run at a later time. Fenced."""
    wanted_at = hold(tx, job)
    due_at = at if wanted_at is None else min(at, wanted_at)
    tries = job.attempts if attempts is None else attempts
    keys = {"_kind": job.kind, "_subject": job.subject, "_owner": job.owner}
    tx.execute(_SET, **keys, owner=None, wanted_at=None, due_at=due_at, attempts=tries)
    tx.work_due(due_at)


def renew(tx: Tx, jobs: Collection[Job]) -> None:
    until = tx.now + LEASE
    rows = [{"_kind": job.kind, "_subject": job.subject, "_owner": job.owner, "due_at": until} for job in jobs]
    tx.execute_many(_RENEW, rows)


def spare(tx: Tx, me: int) -> None:
    """Just after an outage, give other workers time to record what they heard: they could not renew their leases."""
    tx.execute(_SPARE, me=me, until=tx.now + time_to_act())


def rescue(tx: Tx, me: int) -> None:
    """Free the jobs of workers that have died, without waiting for their leases to end."""
    if tx.changes(_RESCUE[tx.on_postgres], me=me, owner=None, due_at=tx.now):
        tx.work_due(tx.now)
