"""An operation, which is one call to another system: its states, its record and its row.

Whoever changes one holds its run's lock.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from operator import not_
from typing import Any, Literal

from pydantic import AliasPath, ConfigDict, Field
from sqlalchemy import bindparam, insert, select, update

from nodgate_engine.cards import Change
from nodgate_engine.errors import NotFound
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Lane
from nodgate_engine.messages import message
from nodgate_engine.operations.plan import Plan
from nodgate_engine.store import Tx, long_texts, seals
from nodgate_engine.store.tables import operations
from nodgate_engine.values import MutableRecord, Record, dump_json, sha256

SEND_JOB = "operation"
LOOKUP_JOB = "lookup"

State = Literal[
    "registered",
    "pending",
    "sending",
    "accepted",
    "reconciling",
    "unknown",
    "succeeded",
    "failed",
    "withheld",
    "skipped",
    "cancelled",
]
UNDER_WAY = ("pending", "sending", "accepted", "reconciling")
IN_DOUBT = ("accepted", "reconciling", "unknown")

TRANSITIONS: Mapping[State, set[State]] = {
    # A compensation, until it is needed. A late reply is one that was heard after its sender had lost the job.
    "registered": {
        "pending",  # the run failed
        "failed",  # the run failed, and it cannot be rendered
        "cancelled",  # its write turned out to have failed, or an operator ended the run
        "unknown",  # after a restore, a late reply shows that the original gateway sent it
    },
    "pending": {
        "pending",  # it could not be checked yet, or a restore put it in doubt and it is safe to resend
        "sending",
        "withheld",  # its approval has lapsed
        "cancelled",  # its step was stopped
        "failed",  # its check refused it, or its receiver stayed down
        "accepted",  # its caller claimed it, or its child run started
        "succeeded",  # a child that is not awaited started, or a report or late reply settled an earlier try
        "skipped",  # it was to undo a child run, which could not undo everything
        "reconciling",  # it cannot be sent, and an earlier try may have been applied
        "unknown",  # the same, with no lookup
    },
    "sending": {
        "succeeded",
        "failed",
        "accepted",  # 202
        "pending",  # it was not applied, is safe to resend, or has another part
        "reconciling",  # no answer
        "unknown",  # no answer and no lookup, or a report contradicts the reply
        "cancelled",  # a late reply says that it was not applied, and its step was stopped
    },
    "accepted": {
        "accepted",  # another look found nothing yet
        "succeeded",
        "failed",
        "unknown",
        "pending",  # a lookup confirmed one part of several
        "cancelled",  # the same, and its step was stopped
        "skipped",  # its child run went past a skipped step, or could not undo everything
    },
    "reconciling": {
        "reconciling",  # another look found nothing yet
        "succeeded",
        "failed",
        "unknown",
        "pending",  # it never arrived
        "cancelled",  # it never arrived, and its step was stopped
        "accepted",  # a late reply was a 202
    },
    "unknown": {
        "unknown",  # a late reply contradicts a report
        "succeeded",
        "failed",
        "pending",  # `retry`
        "withheld",  # `retry` after `migrate`, which plans the step again
        "reconciling",  # `reconcile`
        "accepted",  # `reconcile`, when it has a receipt
        "skipped",  # `skip`
        "cancelled",  # a late reply says that it was not applied, and its step was stopped
    },
    # All but the last are for a failure that is held for an operator.
    "failed": {
        "failed",  # the failure is accepted, and its case closes
        "pending",  # `retry`
        "withheld",  # `correct`, or `retry` after `migrate`
        "succeeded",  # `resolve`
        "skipped",  # `skip`
        "unknown",  # a restore, or a late reply that says it was applied
    },
    # These are final, unless a late reply contradicts them.
    "succeeded": {"unknown"},
    "withheld": {"unknown"},
    "skipped": {"unknown"},
    "cancelled": {"unknown"},
}
"""From each state, those to which an operation may move. `move` refuses any other."""


class IllegalTransition(Exception):
    """A fault in our own code. It rolls the transaction back, so nothing is sent or concluded."""


class Tries(MutableRecord):
    """How the sending of an operation has gone so far."""

    model_config = ConfigDict(serialize_by_alias=True)

    sent: int = 0
    failures: int = 0
    """Of the part that is being sent."""
    part: int = 0
    """How many of its parts are known to have arrived."""
    in_doubt: bool = False
    """An earlier try may have been applied."""
    looks: int = 0
    """Lookups in the present round."""
    has_case: bool = False
    failure_accepted: bool = Field(default=False, alias="conceded")
    """An operator has accepted its failure, so it is not held again."""
    restored_at_try: int | None = None
    patient: bool = False
    """Its author set no bound, so it is retried for as long as its receiver is down."""
    retry_until: float | None = None
    """When that patience ends. Set once the trouble is more than a blip."""
    gave_up: bool = False
    """It failed only because its receiver stayed down, so an operator decides what becomes of it."""
    lands_by: float | None = None
    """Until then, a try whose answer was lost may still be on its way."""
    answered: int = 0
    """The last try whose own reply has been recorded."""
    upload: str = Field(default="", exclude_if=not_)
    """The platform's reference to the file that the last try was to show."""

    @property
    def keeps_trying(self) -> bool:
        """An operator's retry is brief, as their case takes no other command meanwhile."""
        return self.patient and not self.has_case

    @property
    def doubted_by_restore(self) -> bool:
        """A restore put it in doubt, and it has not been sent since."""
        return self.in_doubt and self.restored_at_try == self.sent


class Outcome(Record):
    """What was concluded: the step's output or its error."""

    response: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    voided: str | None = None
    """For a withheld write: the request that no longer covers it, why, and the reads that were repeated."""
    changes: tuple[Change, ...] = ()
    fresh_reads: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def of_problem(cls, problem: str, kind: str = "ConnectorExecutionError") -> "Outcome":
        return cls(error={"type": kind, "message": problem})


class Report(Record):
    """Someone's word on how a write ended: the other system's, a caller's or an operator's."""

    outcome: Literal["succeeded", "failed"]
    result: Any = None
    reason: str = ""
    by: str = ""


class Evidence(MutableRecord):
    """What was really heard, each thing under its own name. An outcome is only what was concluded from these."""

    reply: dict[str, Any] | None = None
    """To the latest try. A plain success is kept in the outcome alone."""
    problem: str = ""
    """What went wrong with that try."""
    lookup: dict[str, Any] | None = None
    report: Report | None = None
    disputed: bool = False
    """They contradict each other, so only an operator can settle it."""


class Operation(MutableRecord):
    id: str
    """Also its idempotency key."""
    run_id: str
    step: str
    state: State = "pending"
    plan: Plan
    intent_hash: str
    tries: Tries = Field(default_factory=Tries)
    receipt: dict[str, Any] | None = None
    outcome: Outcome = Field(default_factory=Outcome)
    evidence: Evidence = Field(default_factory=Evidence, validation_alias=AliasPath("outcome", "evidence"))
    """Stored with the outcome, and so pruned with it."""
    created_at: float
    seal: str | None = None
    altered: bool = False
    """Its plan is not the one that the gateway stored. Worked out as it is read, and never stored."""

    @property
    def lane(self) -> Lane:
        return Lane.parse(self.plan.call.lane)

    @property
    def system(self) -> str:
        """What people call the other end: its connector's name, or else its host. Empty if it has neither."""
        call = self.plan.call
        host = _HOST.match(call.where)
        return call.connector or (host[1] if host else "")

    @property
    def answered_by(self) -> str:
        """The `system`, if this one's error is its answer to the latest try."""
        is_answer = self.evidence.reply and (self.outcome.error or {}).get("type") == "ConnectorExecutionError"
        return self.system if is_answer else ""

    @property
    def has_begun(self) -> bool:
        """An earlier part of its message or report has arrived."""
        return self.tries.part > 0 or self.plan.is_later_part

    @property
    def is_unknown(self) -> bool:
        """A write that may have been applied, and that nothing is busy finding out about."""
        return self.state == "unknown" or (self.state == "skipped" and self.tries.in_doubt)

    @property
    def verdict_awaited(self) -> bool:
        """It may have been applied, and a lookup, a report or an operator is yet to say."""
        return self.state in IN_DOUBT and (self.state != "unknown" or self.tries.has_case)


_HOST = re.compile(r"https?://([^/?\s]+)")
_INSERT = insert(operations)
_LOAD = select(operations).where(operations.c.id == bindparam("id"))
_OF_RUN = select(operations).where(operations.c.run_id == bindparam("run_id")).order_by("created_at", operations.c.id)
_AT_ONCE = 100
_FIRST_OF_RUN = _OF_RUN.limit(_AT_ONCE)
_IDS_OF_RUN = _OF_RUN.with_only_columns(operations.c.id)
_SAVE = update(operations).where(operations.c.id == bindparam("_id"))


def operation_id(run_id: str, *place: str | int) -> str:
    """The same when a card shows the write as when it is sent. It names its run, so as to lock that first."""
    return f"op_{run_id.removeprefix('run_')}_{sha256(dump_json(place))[:12]}"


def run_of(operation_id: str) -> str:
    return "run_" + operation_id.removeprefix("op_").partition("_")[0]


def record(tx: Tx, operation_id: str, step: str, plan: Plan, *, patient: bool = False) -> Operation:
    """Store a new operation. Having it sent is up to the caller."""
    operation = Operation(
        id=operation_id,
        run_id=run_of(operation_id),
        step=step,
        state="registered" if plan.undoes else "pending",
        plan=plan,
        intent_hash=sha256(dump_json(plan.call)),
        tries=Tries(patient=patient),
        created_at=tx.now,
    )
    if source := plan.made_from:  # it is no more trusted than that stored plan
        operation.altered = (tx.saved.get(source) or load(tx, source)).altered
    operation.seal = _seal(tx, operation)
    row = {name: value for name, value in vars(operation).items() if name in operations.c}
    tx.execute(_INSERT, **row | {"plan": long_texts.pack(tx, operation.run_id, plan)})
    tx.saved[operation.id] = operation
    if plan.by_caller:  # nothing is sent; the job ends the wait for a claim
        queue.enqueue(tx, LOOKUP_JOB, operation.id, at=tx.now + plan.timeout)
    details = {"method": plan.call.method, "where": plan.call.where, "approvals": plan.approvals}
    kind = "operation.registered" if plan.undoes else "operation.recorded"
    tx.audit(kind, operation.run_id, **_names(operation), intent_hash=operation.intent_hash, **details)
    return operation


def load(tx: Tx, operation_id: str) -> Operation:
    row = tx.row(_LOAD, id=operation_id)
    if row is None:
        raise NotFound(message("there is no operation {operation}", operation=operation_id))
    return _from_row(tx, row)


def load_many(tx: Tx, operation_ids: Sequence[str]) -> list[Operation]:
    """Oldest first."""
    wanted = select(operations).where(operations.c.id.in_(operation_ids)).order_by("created_at", operations.c.id)
    return [_from_row(tx, row) for row in tx.rows(wanted)]


def of_run(tx: Tx, run_id: str) -> list[Operation]:
    return [_from_row(tx, row) for row in tx.rows(_OF_RUN, run_id=run_id)]


def read_ahead_of_run(tx: Tx, run_id: str) -> None:
    """For `of_run_in_pages`."""
    tx.read_ahead(_FIRST_OF_RUN, run_id=run_id)


def of_run_in_pages(tx: Tx, run_id: str) -> list[Operation]:
    """`of_run`, for a read on one snapshot. Between the pages of a long loop's thousands, the event loop turns."""
    found = [_from_row(tx, row) for row in tx.rows(_FIRST_OF_RUN, run_id=run_id)]
    if len(found) == _AT_ONCE:
        ids = [row["id"] for row in tx.rows(_IDS_OF_RUN, run_id=run_id)]
        for start in range(_AT_ONCE, len(ids), _AT_ONCE):
            found += load_many(tx, ids[start : start + _AT_ONCE])
    return found


def unknown_steps(everything: Iterable[Operation]) -> list[str]:
    """The steps whose write or compensation may have been applied, those of child runs included."""
    names = []
    for each in everything:
        if each.is_unknown:
            names.append(each.step)
        if each.plan.child and each.receipt:
            names += [f"{each.step} > {step}" for step in each.receipt.get("unknown", ())]
    return list(dict.fromkeys(names))


def move(tx: Tx, operation: Operation, state: State, **details: Any) -> None:
    """Save the operation in a new state, with its audit entry. Nothing else changes a state."""
    if state not in TRANSITIONS[operation.state]:
        raise IllegalTransition(f"operation {operation.id} cannot go from {operation.state} to {state}")
    operation.state = state
    tx.execute(_SAVE, _id=operation.id, state=state, **_findings(tx, operation))
    tx.saved[operation.id] = operation
    if state == "failed" and operation.plan.is_write:
        details["write"] = True
    tx.audit(f"operation.{state}", operation.run_id, **_names(operation), tries=operation.tries.sent, **details)


def save(tx: Tx, operation: Operation) -> None:
    """Save what has been found out about an operation that stays in its state."""
    tx.execute(_SAVE, _id=operation.id, **_findings(tx, operation))
    tx.saved[operation.id] = operation


def save_plan(tx: Tx, operation: Operation) -> None:
    operation.intent_hash = sha256(dump_json(operation.plan.call))
    operation.seal = _seal(tx, operation)
    plan = long_texts.pack(tx, operation.run_id, operation.plan)
    tx.execute(_SAVE, _id=operation.id, plan=plan, intent_hash=operation.intent_hash, seal=operation.seal)
    tx.saved[operation.id] = operation


def queue_send(tx: Tx, operation: Operation) -> None:
    queue.enqueue(tx, SEND_JOB, operation.id, lane=operation.lane)


def drop_jobs(tx: Tx, operation: Operation) -> None:
    """Remove its send and lookup jobs. A worker that is running one of them loses its lease."""
    queue.drop(tx, SEND_JOB, operation.id)
    queue.drop(tx, LOOKUP_JOB, operation.id)


def seal_row(tx: Tx, row: dict[str, Any]) -> str:
    return seals.make(tx, _digest(row))


def _findings(tx: Tx, operation: Operation) -> dict[str, Any]:
    outcome = long_texts.pack(tx, operation.run_id, vars(operation.outcome) | {"evidence": operation.evidence})
    return {"tries": operation.tries, "receipt": operation.receipt, "outcome": outcome}


def _seal(tx: Tx, operation: Operation) -> str | None:
    return None if operation.altered else seal_row(tx, vars(operation))


def _from_row(tx: Tx, row: dict[str, Any]) -> Operation:
    return Operation.model_validate(row | {"altered": not seals.covers(tx, row["seal"], _digest(row))})


def _digest(row: dict[str, Any]) -> str:
    return seals.digest("operation", row["id"], row["run_id"], row["step"], row["plan"])


def _names(operation: Operation) -> dict[str, str]:
    return {"operation": operation.id, "step": operation.step}
