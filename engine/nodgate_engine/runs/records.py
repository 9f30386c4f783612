"""A run, its checkpoint and its rows. A waiting run is these rows and nothing else."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import bindparam, insert, select, text, update

from nodgate_engine.calls import Call
from nodgate_engine.cards import Progress
from nodgate_engine.errors import NotFound
from nodgate_engine.operations.records import Report
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import definitions, requests, runs, step_runs
from nodgate_engine.values import Changing, Record
from nodgate_engine.workflow.catalog import Workflow, stored_definition
from nodgate_engine.workflow.definition import Definition

WAKE_JOB = "wake"
CANCEL_JOB = "cancel"
ADMIT_JOB = "admit"
DIRECT = "approval"
"""The trigger of a run that stands for one direct approval."""

Status = Literal[
    "queued",
    "pending",
    "running",
    "waiting",
    "waiting_for_input",
    "waiting_for_child",
    "completed",
    "failed",
    "cancelled",
    "timed_out",
    "skipped",
]
RunOutcome = Literal["succeeded", "rejected", "expired", "failed", "compensated", "cancelled"]
Verdict = Literal["approved", "rejected", "expired", "failed"]
Frame = dict[str, Any]
"""How far one step has got. Frames nest as steps do, so the outermost is the run's position."""


class StepRun(Changing):
    position: int
    name: str
    type: str
    status: Status = "running"
    input: Any = None
    output: Any = None
    error: dict[str, Any] | None = None
    withheld: bool = False
    operation: str | None = None
    started_at: float
    finished_at: float | None = None


class Grant(Changing):
    """A gate's answer, for as long as the run is inside its scope."""

    step: str
    step_run: str = ""
    request_id: str | None = None
    verdict: Verdict
    path: tuple[str | int, ...]
    """The loop iterations that the gate is in."""
    names: dict[str, Any] = Field(default_factory=dict)
    """What those loops add to the context, for asking again."""
    amended: tuple[str, ...] = ()
    """The inputs that have been changed since the answer."""


class Decline(Record):
    """A gate's no, timeout or error, placed among the positions of the run's steps."""

    begins: int
    """What was written from here up to the gate is undone: the start of its loop iteration, or of the run."""
    at: int
    ends: int
    """What was written from the gate up to here was written because of the answer, and stays."""


class LoopAnswer(Record):
    """The best answer that any iteration of a loop has had."""

    loop: str
    verdict: Verdict
    at: int


class Asking(Record):
    step: str
    request_id: str
    again: bool = False
    """The gate was passed earlier, and its approval has lapsed."""


class Ending(Record):
    status: Status
    outcome: RunOutcome
    error: dict[str, Any] | None = None
    compensate: bool = True
    forced: bool = False
    """An operator ended it: nothing is awaited or compensated."""


class Restored(Record):
    """How a run stood in the backup that it came out of."""

    epoch: int
    was_ending: bool


class Checkpoint(Changing):
    inputs: dict[str, Any]
    metadata: dict[str, Any] = Field(default_factory=dict)
    requesters: list[str] = Field(default_factory=list)
    steps: dict[str, dict[str, Any]] = Field(default_factory=dict)
    variables: dict[str, Any] = Field(default_factory=dict)
    cursor: Frame = Field(default_factory=dict)
    positions: int = 0
    live: dict[int, StepRun] = Field(default_factory=dict)
    choices: dict[str, Any] = Field(default_factory=dict)
    """The way that each step's condition last went."""
    reads: dict[str, Call] = Field(default_factory=dict)
    """The calls behind watched values."""
    doubts: list[tuple[tuple[str, ...], str]] = Field(default_factory=list)
    """Values that data steps made out of missing or mistyped ones, and why. No policy decides by them."""
    grants: list[Grant] = Field(default_factory=list)
    declines: tuple[Decline, ...] = ()
    iterations: dict[str, int] = Field(default_factory=dict)
    """By loop, the position at which its present iteration began."""
    last_loop: LoopAnswer | None = None
    """Of the latest outermost loop in which a gate asked."""
    asking: Asking | None = None
    requests: int = 0
    epoch: int = 0
    """Rises when people are asked again, so that a changed write gets a new idempotency key."""
    cards: dict[str, Progress] = Field(default_factory=dict)
    """What became of each approved request."""
    cards_to_save: set[str] = Field(default_factory=set)
    compensations: int = 0
    early_reports: dict[str, Report] = Field(default_factory=dict)
    """By operation, while its own reply is still awaited."""
    skipped: list[str] = Field(default_factory=list)
    """The writes that an admin skipped, so that the run cannot be called a success."""
    wake_at: float | None = None
    queued_until: float | None = None
    parent: dict[str, Any] | None = None
    awaited_by: str | None = None
    """The parent's operation that waits for this run."""
    ending: Ending | None = None
    outputs: dict[str, Any] | None = None
    not_undone: list[str] = Field(default_factory=list)
    restored: Restored | None = None
    may_hold_masks: bool = True
    """False until a secret has been masked in an answer. Of a run that the first release stored, it is not known."""


class Run(Changing):
    id: str
    workflow_id: str
    definition_hash: str
    status: Status = "pending"
    outcome: RunOutcome | None = None
    error: dict[str, Any] | None = None
    started_by: str
    triggered_by: str
    idempotency_key: str | None = None
    body_hash: str | None = None
    concurrency_key: str | None = None
    checkpoint: Checkpoint
    version: int = 0
    started_at: float
    finished_at: float | None = None
    pruned_at: float | None = None


_INSERT = insert(runs)
_LOAD = select(runs).where(runs.c.id == bindparam("id"))
_LOCK = _LOAD.with_for_update()
_LOCK_ONLY = select(runs.c.id).where(runs.c.id == bindparam("id")).with_for_update()
_CALLER = select(runs.c.started_by).where(runs.c.id == bindparam("id"))
_RUN_OF_REQUEST = select(requests.c.run_id).where(requests.c.id == bindparam("id")).scalar_subquery()
_LOCK_BY_REQUEST = select(runs).where(runs.c.id == _RUN_OF_REQUEST).with_for_update()
_SAVE = update(runs).where(runs.c.id == bindparam("_id"))
_CHANGING = ("definition_hash", "status", "outcome", "error", "checkpoint", "version", "finished_at")
_ADD_STEP = insert(step_runs)
_STEPS = select(step_runs.c.record).where(step_runs.c.run_id == bindparam("id")).order_by(step_runs.c.position)
_KEEP_SOURCE = text("INSERT INTO definitions (hash, source) VALUES (:hash, :source) ON CONFLICT (hash) DO NOTHING")
_SOURCE = select(definitions.c.source).where(definitions.c.hash == bindparam("hash"))


def _found(row: dict[str, Any] | None, what: str) -> Run:
    if row is None:
        raise NotFound(f"there is no {what}")
    return Run.model_validate(row)


def load(tx: Tx, run_id: str) -> Run:
    return _found(tx.row(_LOAD, id=run_id), f"execution {run_id}")


def lock(tx: Tx, run_id: str) -> Run:
    """Every change to a run, or to its requests and operations, starts here."""
    return _found(tx.row(_LOCK, id=run_id), f"execution {run_id}")


def caller_of(tx: Tx, run_id: str) -> str:
    caller: str = tx.rows(_CALLER, id=run_id)[0]["started_by"]
    return caller


def lock_unread(tx: Tx, run_id: str) -> None:
    if tx.on_postgres:  # SQLite has one writer
        tx.row(_LOCK_ONLY, id=run_id)


def lock_by_request(tx: Tx, request_id: str) -> Run:
    return _found(tx.row(_LOCK_BY_REQUEST, id=request_id), f"request {request_id}")


def save(tx: Tx, run: Run, finished_steps: Sequence[StepRun] = ()) -> None:
    run.version += 1
    if run.version == 1:
        tx.execute(_INSERT, **vars(run))
    else:
        tx.execute(_SAVE, _id=run.id, **{name: getattr(run, name) for name in _CHANGING})
    rows = [{"run_id": run.id, "position": step.position, "record": step} for step in finished_steps]
    tx.execute_many(_ADD_STEP, rows)


def steps_of(tx: Tx, run: Run) -> list[StepRun]:
    finished = [StepRun.model_validate(record) for record in tx.execute(_STEPS, id=run.id).scalars()]
    return sorted([*finished, *run.checkpoint.live.values()], key=lambda step: step.position)


def step_run_id(run_id: str, position: int) -> str:
    return f"{run_id}-{position}"


def keep_sources(tx: Tx, workflows: Sequence[Workflow]) -> None:
    tx.execute_many(_KEEP_SOURCE, [{"hash": each.hash, "source": each.source} for each in workflows])


def source_of(tx: Tx, run: Run) -> str:
    source: str = tx.execute(_SOURCE, hash=run.definition_hash).scalar_one()
    return source


def definition_of(tx: Tx, run: Run, workflows: Mapping[str, Workflow]) -> Definition:
    current = workflows.get(run.workflow_id)
    if current and current.definition and current.hash == run.definition_hash:
        return current.definition
    return stored_definition(source_of(tx, run))
