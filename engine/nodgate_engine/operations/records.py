"""An operation, and its row. Whoever changes one holds its run's lock."""

from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import bindparam, insert, select, update

from nodgate_engine.calls import Call
from nodgate_engine.cards import Change
from nodgate_engine.errors import NotFound
from nodgate_engine.store import Tx, queue
from nodgate_engine.store.tables import operations
from nodgate_engine.values import Record, dump_json, sha256

SEND_JOB = "operation"

State = Literal["pending", "sending", "accepted", "unknown", "succeeded", "failed", "withheld", "cancelled"]


class Backoff(Record):
    retries: int = 5
    delay: float = 1.0
    multiplier: float = 2.0
    longest: float = 300.0
    jitter: bool = False
    condition: str | bool | None = None


class Watch(Record):
    """A read to repeat before the write, and the values in its answer that were approved."""

    request_id: str
    step: str
    call: Call
    values: dict[str, Any]


class Plan(Record):
    """All that is needed to carry an operation out, fixed when it is recorded."""

    call: Call
    is_write: bool
    timeout: float
    backoff: Backoff
    succeeded_when: str | None = None
    refused_when: str | None = None
    on_unknown: Literal["hold", "resend", "move-on"] = "hold"
    facts: dict[str, Any] = {}
    """The part of the run's context that the plan's conditions read."""
    approvals: tuple[str, ...] = ()
    watches: tuple[Watch, ...] = ()


class Tries(BaseModel):
    sent: int = 0
    failures: int = 0
    """Of the part that is being sent."""
    part: int = 0
    in_doubt: bool = False
    """An earlier try may have been applied."""

    @property
    def left_a_mark(self) -> bool:
        return self.in_doubt or self.part > 0


class Outcome(Record):
    response: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    voided: str | None = None
    """For a withheld write: the request that no longer covers it, why, and the reads that were repeated."""
    changes: tuple[Change, ...] = ()
    fresh_reads: dict[str, Any] = {}


class Operation(BaseModel):
    id: str
    """Also its idempotency key."""
    run_id: str
    step: str
    state: State = "pending"
    plan: Plan
    intent_hash: str
    tries: Tries = Tries()
    receipt: dict[str, Any] | None = None
    outcome: Outcome = Outcome()
    created_at: float


_INSERT = insert(operations)
_LOAD = select(operations).where(operations.c.id == bindparam("id"))
_OF_RUN = select(operations).where(operations.c.run_id == bindparam("run_id")).order_by("created_at", operations.c.id)
_SAVE = update(operations).where(operations.c.id == bindparam("_id"))


def operation_id(run_id: str, *place: str | int) -> str:
    """The same when a card shows the write as when it is sent. It names its run, so as to lock that first."""
    return f"op_{run_id.removeprefix('run_')}_{sha256(dump_json(place))[:12]}"


def run_of(operation_id: str) -> str:
    return "run_" + operation_id.removeprefix("op_").partition("_")[0]


def record(tx: Tx, operation_id: str, step: str, plan: Plan) -> Operation:
    operation = Operation(
        id=operation_id,
        run_id=run_of(operation_id),
        step=step,
        plan=plan,
        intent_hash=sha256(dump_json(plan.call)),
        created_at=tx.now,
    )
    tx.execute(_INSERT, **dict(operation))
    queue.enqueue(tx, SEND_JOB, operation.id, lane=plan.call.lane)
    details = {"method": plan.call.method, "where": plan.call.where, "approvals": plan.approvals}
    tx.audit(
        "operation.recorded",
        operation.run_id,
        **_names(operation),
        intent_hash=operation.intent_hash,
        **details,
    )
    return operation


def load(tx: Tx, operation_id: str) -> Operation:
    if row := tx.row(_LOAD, id=operation_id):
        return Operation.model_validate(row)
    raise NotFound(f"there is no operation {operation_id}")


def of_run(tx: Tx, run_id: str) -> list[Operation]:
    return [Operation.model_validate(row) for row in tx.rows(_OF_RUN, run_id=run_id)]


def move(tx: Tx, operation: Operation, state: State, **details: Any) -> None:
    """Save the operation in a new state, with its audit entry."""
    operation.state = state
    saved = {"tries": operation.tries, "receipt": operation.receipt, "outcome": operation.outcome}
    tx.execute(_SAVE, _id=operation.id, state=state, **saved)
    tx.audit(f"operation.{state}", operation.run_id, **_names(operation), tries=operation.tries.sent, **details)


def _names(operation: Operation) -> dict[str, str]:
    return {"operation": operation.id, "step": operation.step}
