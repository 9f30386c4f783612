"""A run and its rows. A waiting run is these rows and nothing else."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import Field
from sqlalchemy import Executable, bindparam, delete, insert, select, text, update

from nodgate_engine.errors import NotFound
from nodgate_engine.messages import message
from nodgate_engine.people import Owner
from nodgate_engine.runs.checkpoint import (
    Checkpoint,
    LargeValues,
    RunOutcome,
    Status,
    StepRun,
    large_values_of,
    read_checkpoint,
    write_checkpoint,
)
from nodgate_engine.store import Tx, long_texts, switches
from nodgate_engine.store.tables import definitions, requests, run_values, runs, step_runs
from nodgate_engine.teams import UNNAMED
from nodgate_engine.values import MutableRecord
from nodgate_engine.workflow.catalog import Workflow, known_definition, stored_definition
from nodgate_engine.workflow.definition import Definition

WAKE_JOB = "wake"
CANCEL_JOB = "cancel"
ADMIT_JOB = "admit"
DIRECT = "approval"
"""The trigger of a run that stands for one direct approval."""


class Run(MutableRecord):
    """One execution of a workflow. The API calls it an execution, as Kibana does."""

    id: str
    workflow_id: str
    definition_hash: str
    status: Status = "pending"
    outcome: RunOutcome | None = None
    error: dict[str, Any] | None = None
    started_by: str
    triggered_by: str
    team: str = UNNAMED
    idempotency_key: str | None = None
    body_hash: str | None = None
    concurrency_key: str | None = None
    checkpoint: Checkpoint
    version: int = 0
    started_at: float
    finished_at: float | None = None
    pruned_at: float | None = None
    large_values: dict[str, Any] = Field(default_factory=dict, exclude=True, repr=False)
    """By digest, the values of its checkpoint that are stored apart from it."""

    @property
    def owner(self) -> Owner:
        return Owner.parse(self.started_by)


_INSERT = insert(runs)
_LOAD = select(runs).where(runs.c.id == bindparam("id"))
_LOCK = _LOAD.with_for_update()
_LOCK_ONLY = select(runs.c.id).where(runs.c.id == bindparam("id")).with_for_update()
_RUN_OF_REQUEST = select(requests.c.run_id).where(requests.c.id == bindparam("id")).scalar_subquery()
_LOCK_BY_REQUEST = select(runs).where(runs.c.id == _RUN_OF_REQUEST).with_for_update()
_SAVE = update(runs).where(runs.c.id == bindparam("_id"))
_CHANGING = ("definition_hash", "status", "outcome", "error", "version", "finished_at")
_ADD_STEP = insert(step_runs)
_STEPS_AT_ONCE = 200
_STEPS = (
    select(step_runs.c.position, step_runs.c.record)
    .where(step_runs.c.run_id == bindparam("id"), step_runs.c.position > bindparam("after"))
    .order_by(step_runs.c.position)
    .limit(_STEPS_AT_ONCE)
)
_KEEP_SOURCE = text("INSERT INTO definitions (hash, source) VALUES (:hash, :source) ON CONFLICT (hash) DO NOTHING")
_SOURCE = select(definitions.c.source).where(definitions.c.hash == bindparam("hash"))
_THIS_VALUE = (run_values.c.run_id == bindparam("run_id")) & (run_values.c.digest == bindparam("digest"))
_ADD_VALUE = insert(run_values)
_LOAD_VALUE = select(run_values.c.value).where(_THIS_VALUE)
_DELETE_VALUE = delete(run_values).where(_THIS_VALUE)
_DELETE_VALUES = delete(run_values).where(run_values.c.run_id == bindparam("run_id"))


class _ValueCache:
    """The large values that were read last, parsed. A digest names one value for ever, so none goes stale."""

    def __init__(self, most_text: int) -> None:
        self._room = most_text
        self._entries: OrderedDict[tuple[str, str], tuple[Any, int]] = OrderedDict()

    def load(self, tx: Tx, run_id: str, digest: str) -> Any:
        """None if it is not in the database."""
        key = (run_id, digest)
        if key in self._entries:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        row = tx.row(_LOAD_VALUE, run_id=run_id, digest=digest)
        if row is None:
            return None
        value, size = long_texts.unpack(tx, row["value"])
        self.forget(run_id, digest)  # another transaction may have read it meanwhile
        self._entries[key] = (value, size)
        self._room -= size
        while self._room < 0:
            self.forget(*next(iter(self._entries)))
        return value

    def forget(self, run_id: str, digest: str) -> None:
        _, size = self._entries.pop((run_id, digest), (None, 0))
        self._room += size


_values = _ValueCache(most_text=16 * 1024 * 1024)


def load(tx: Tx, run_id: str) -> Run:
    return _found(_read(tx, _LOAD, run_id), run_id)


def lock(tx: Tx, run_id: str) -> Run:
    """Every change to a run, or to its requests and operations, starts here."""
    tx.read_ahead(_LOCK, id=run_id)
    switches.preload(tx)
    return _found(_read(tx, _LOCK, run_id), run_id)


def lock_unread(tx: Tx, run_id: str) -> None:
    """`lock`, for a transaction that may not need the run itself."""
    if tx.on_postgres:  # SQLite has one writer
        tx.row(_LOCK_ONLY, id=run_id)


def lock_by_request(tx: Tx, request_id: str, read_ahead: Callable[[], None] = lambda: None) -> Run:
    """`read_ahead` names what is read next, which can then come in the round trip of the lock."""
    tx.read_ahead(_LOCK_BY_REQUEST, id=request_id)
    read_ahead()
    switches.preload(tx)
    run = _read(tx, _LOCK_BY_REQUEST, request_id)
    if run is None:
        raise NotFound(message("there is no request {request}", request=request_id))
    return run


def save(tx: Tx, run: Run, finished_steps: Sequence[StepRun] = ()) -> None:
    large_values = LargeValues(run.large_values)
    stored = write_checkpoint(run.checkpoint, large_values)
    _save_large_values(tx, run, large_values)
    checkpoint = long_texts.pack(tx, run.id, stored)
    run.version += 1
    if run.version == 1:
        tx.execute(
            _INSERT, **{column.name: getattr(run, column.name) for column in runs.c} | {"checkpoint": checkpoint}
        )
    else:
        tx.execute(_SAVE, _id=run.id, checkpoint=checkpoint, **{name: getattr(run, name) for name in _CHANGING})
    tx.saved[run.id] = run
    steps = [
        {"run_id": run.id, "position": each.position, "record": long_texts.pack(tx, run.id, each)}
        for each in finished_steps
    ]
    tx.execute_many(_ADD_STEP, steps)


def drop_large_values(tx: Tx, run_id: str) -> None:
    """For a run whose checkpoint and records have been replaced by ones that refer to none."""
    tx.execute(_DELETE_VALUES, run_id=run_id)
    long_texts.drop(tx, run_id)


def read_ahead_with_steps(tx: Tx, run_id: str) -> None:
    """For `load` and `steps_of`."""
    tx.read_ahead(_LOAD, id=run_id)
    tx.read_ahead(_STEPS, id=run_id, after=-1)


def steps_of(tx: Tx, run: Run) -> list[StepRun]:
    """A long loop has thousands. They come in pages, between which a read lets the event loop turn."""
    finished: list[StepRun] = []
    after = -1
    while rows := tx.rows(_STEPS, id=run.id, after=after):
        finished += (StepRun.model_validate(row["record"]) for row in rows)
        if len(rows) < _STEPS_AT_ONCE:
            break
        after = rows[-1]["position"]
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
    return known_definition(run.definition_hash) or stored_definition(source_of(tx, run))


def _found(run: Run | None, run_id: str) -> Run:
    if run is None:
        raise NotFound(message("there is no execution {run}", run=run_id))
    return run


def _read(tx: Tx, query: Executable, key: str) -> Run | None:
    row = tx.row(query, id=key)
    while row is not None:
        values = {digest: _values.load(tx, row["id"], digest) for digest in large_values_of(row["checkpoint"])}
        if all(value is not None for value in values.values()):
            checkpoint = read_checkpoint(row["id"], row["checkpoint"], values)
            return Run.model_validate(row | {"checkpoint": checkpoint, "large_values": values})
        # Read without its lock, the run may have moved on since, and let go of a value.
        newer = tx.row(query, id=key)
        if newer == row:
            raise LookupError(f"a value of execution {row['id']} is missing from the table `run_values`")
        row = newer
    return None


def _save_large_values(tx: Tx, run: Run, large_values: LargeValues) -> None:
    added = [
        {"run_id": run.id, "digest": digest, "value": long_texts.pack(tx, run.id, value).json}
        for digest, value in large_values.in_use.items()
        if digest not in run.large_values
    ]
    tx.execute_many(_ADD_VALUE, added)
    for digest in run.large_values.keys() - large_values.in_use.keys():
        tx.execute(_DELETE_VALUE, run_id=run.id, digest=digest)
        _values.forget(run.id, digest)
    run.large_values = large_values.in_use
