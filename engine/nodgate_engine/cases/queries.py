"""Cases, with the evidence that an operator needs."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, exists, func, select

from nodgate_engine.operations import cases
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.cases import Case
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import records
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx, tables


class CaseDetail(NamedTuple):
    case: Case
    run: Run
    operation: Operation
    operations: list[Operation]
    """All of the run's."""


def case_detail(tx: Tx, case_id: str) -> CaseDetail:
    case = cases.load(tx, case_id)
    everything = operations.of_run(tx, case.run_id)
    (own,) = (each for each in everything if each.id == case.operation_id)
    return CaseDetail(case, records.load(tx, case.run_id), own, everything)


def list_cases(
    tx: Tx, states: Sequence[str], run_id: str | None, number: int, size: int, owner: str | None = None
) -> tuple[list[CaseDetail], int]:
    """Oldest first, with the count of all that match. With an `owner`, only those of that key's runs."""
    table = tables.cases
    matching: list[ColumnElement[bool]] = [table.c.state.in_(states)]
    if run_id:
        matching.append(table.c.run_id == run_id)
    if owner is not None:
        matching.append(exists().where(tables.runs.c.id == table.c.run_id, tables.runs.c.started_by == owner))
    ids = select(table.c.id).where(*matching).order_by(table.c.opened_at).limit(size).offset((number - 1) * size)
    details = [case_detail(tx, case_id) for case_id in tx.execute(ids).scalars().all()]
    return details, tx.execute(select(func.count()).select_from(table).where(*matching)).scalar_one()
