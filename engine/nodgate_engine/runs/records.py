"""A run, its checkpoint and its rows. A waiting run is these rows and nothing else."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import bindparam, insert, select, text, update

from nodgate_engine.errors import NotFound
from nodgate_engine.messages import message
from nodgate_engine.runs.checkpoint import Checkpoint, RunOutcome, Status, StepRun
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import definitions, requests, runs, step_runs
from nodgate_engine.values import Changing
from nodgate_engine.workflow.catalog import Workflow, stored_definition
from nodgate_engine.workflow.definition import Definition

WAKE_JOB = "wake"
CANCEL_JOB = "cancel"
ADMIT_JOB = "admit"
DIRECT = "approval"
"""The trigger of a run that stands for one direct approval."""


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


def _found(row: dict[str, Any] | None, refusal: str) -> Run:
    if row is None:
        raise NotFound(refusal)
    return Run.model_validate(row)


def load(tx: Tx, run_id: str) -> Run:
    return _found(tx.row(_LOAD, id=run_id), message("there is no execution {run}", run=run_id))


def lock(tx: Tx, run_id: str) -> Run:
    """Every change to a run, or to its requests and operations, starts here."""
    return _found(tx.row(_LOCK, id=run_id), message("there is no execution {run}", run=run_id))


def caller_of(tx: Tx, run_id: str) -> str:
    caller: str = tx.rows(_CALLER, id=run_id)[0]["started_by"]
    return caller


def lock_unread(tx: Tx, run_id: str) -> None:
    if tx.on_postgres:  # SQLite has one writer
        tx.row(_LOCK_ONLY, id=run_id)


def lock_by_request(tx: Tx, request_id: str) -> Run:
    return _found(tx.row(_LOCK_BY_REQUEST, id=request_id), message("there is no request {request}", request=request_id))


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
