"""A case is an operation that has been handed to a person. It opens in the transaction that finds it needed."""

from collections.abc import Iterable
from typing import Any, Literal

from sqlalchemy import bindparam, insert, select, update

from nodgate_engine.errors import NotFound
from nodgate_engine.jobs import queue
from nodgate_engine.messages import message
from nodgate_engine.operations.records import Operation, State
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import cases
from nodgate_engine.values import MutableRecord, Record, dump_json, parse_json

ALERT_JOB = "alert"

Kind = Literal["unknown", "unconfirmed", "failed", "compensation-unknown", "compensation-failed"]
CaseState = Literal["open", "working", "closed"]


class Settlement(Record):
    """How a case came to be closed."""

    by: str
    """A person's key, or whoever reported. Empty if nobody did: an answer came, or the run ended by itself."""
    how: str
    """A command's name, or else `report`, `cancel`, `answer` or `run-ended`."""
    outcome: State
    """Where it left the case's operation."""
    at: float


class Case(MutableRecord):
    id: str
    run_id: str
    state: CaseState
    """`working` while a command's retry or lookup is under way."""
    kind: Kind
    version: int
    history: list[dict[str, Any]] = []
    """A command's `result` is None while it is at work, and then the state in which it left the operation."""
    opened_at: float
    taken_by: str | None = None
    """The key of the person who took it. Whether that still counts is for `cases/takers.py` to say."""
    settlement: Settlement | None = None

    @property
    def operation_id(self) -> str:
        return "op_" + self.id.removeprefix("case_")


_LOAD = select(cases).where(cases.c.id == bindparam("id"))
_SAVE = update(cases).where(cases.c.id == bindparam("_id"))
_CHANGING = ("state", "kind", "version", "history", "taken_by", "settlement")
_CLOSED_ALONG_WITH = {"run.cancel_requested": "cancel", "case.command": "run-ended"}


def id_for(operation: Operation) -> str:
    return "case_" + operation.id.removeprefix("op_")


def load(tx: Tx, case_id: str) -> Case:
    row = tx.row(_LOAD, id=case_id)
    if row is None:
        raise NotFound(message("there is no case {case}", case=case_id))
    return Case.model_validate(row)


def any_open(tx: Tx, run_id: str) -> bool:
    return tx.row(select(cases.c.id).where(cases.c.run_id == run_id, cases.c.state == "open")) is not None


def save(tx: Tx, case: Case) -> None:
    tx.execute(_SAVE, _id=case.id, **{name: getattr(case, name) for name in _CHANGING})


def open_case(tx: Tx, operation: Operation, operators: Iterable[str]) -> None:
    """Open the operation's case, or open it again, and queue an alert to each of these addresses."""
    kind = _kind(operation)
    row = tx.row(_LOAD, id=id_for(operation))
    if row:
        case = Case.model_validate(
            row | {"state": "open", "kind": kind, "version": row["version"] + 1, "settlement": None}
        )
        note_results(case, operation)
        save(tx, case)
    else:
        case = Case(id=id_for(operation), run_id=operation.run_id, state="open", kind=kind, version=1, opened_at=tx.now)
        tx.execute(insert(cases), **dict(case))
    tx.audit("case.opened", case.run_id, case=case.id, step=operation.step, why=kind, version=case.version)
    also_notify = operation.plan.undoes.notify if operation.plan.undoes else ()
    for address in dict.fromkeys([*operators, *also_notify]):
        queue.enqueue(tx, ALERT_JOB, dump_json([case.id, address]), lane=queue.Lane.parse(address))


def move(tx: Tx, operation: Operation, state: CaseState) -> None:
    case = load(tx, id_for(operation))
    if case.state != state:
        case.state = state
        case.version += 1
        if state == "closed":
            case.settlement = _settlement(tx, operation, note_results(case, operation))
            case.taken_by = None
        save(tx, case)
        tx.audit(f"case.{state}", case.run_id, case=case.id, step=operation.step, version=case.version)


def note_results(case: Case, operation: Operation) -> list[dict[str, Any]]:
    """Record what came of the commands that were at work, and return their entries. The caller saves the case."""
    at_work = [entry for entry in case.history if entry.get("result", "") is None]
    for entry in at_work:
        entry["result"] = operation.state
    return at_work


def _settlement(tx: Tx, operation: Operation, commands: list[dict[str, Any]]) -> Settlement:
    by, how = _who_and_how(tx, operation, commands)
    return Settlement(by=by, how=how, outcome=operation.state, at=tx.now)


def _who_and_how(tx: Tx, operation: Operation, commands: list[dict[str, Any]]) -> tuple[str, str]:
    succeeded = operation.state == "succeeded"
    if commands:
        entry = commands[0] if succeeded else commands[-1]  # a retry can succeed although `terminate` followed it
        return entry["by"], entry["command"]
    if not succeeded:
        for audited in tx.entries:
            if audited.kind in _CLOSED_ALONG_WITH:
                return parse_json(audited.body)["actor"]["principal"] or "", _CLOSED_ALONG_WITH[audited.kind]
    if report := operation.evidence.report:
        return report.by, "report"
    return "", "run-ended" if operation.tries.failure_accepted or operation.state == "cancelled" else "answer"


def _kind(operation: Operation) -> Kind:
    if operation.plan.undoes:
        return "compensation-failed" if operation.state == "failed" else "compensation-unknown"
    if operation.state == "failed":
        return "failed"
    return "unconfirmed" if operation.receipt else "unknown"
