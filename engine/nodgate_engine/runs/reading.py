"""Runs as the API reports them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, select

from nodgate_engine.approvals import deliveries, requests
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.requests import Request
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import records
from nodgate_engine.runs.records import Run, StepRun
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import runs

_SUMMARY = [
    runs.c[name]
    for name in ("id", "workflow_id", "status", "outcome", "started_by", "triggered_by", "started_at", "finished_at")
]


class Dossier(NamedTuple):
    run: Run
    source: str
    steps: list[StepRun]
    requests: list[tuple[Request, list[Delivery]]]
    operations: list[Operation]


def dossier(tx: Tx, run_id: str) -> Dossier:
    run = records.load(tx, run_id)
    asked = [(request, deliveries.of_request(tx, request.id)) for request in requests.of_run(tx, run_id)]
    return Dossier(run, records.source_of(tx, run), records.steps_of(tx, run), asked, operations.of_run(tx, run_id))


def page(
    tx: Tx, workflow_id: str | None, statuses: Sequence[str], callers: Sequence[str], number: int, size: int
) -> tuple[list[dict[str, Any]], int]:
    """Newest first, with the count of all that match."""
    matching = [] if workflow_id is None else [runs.c.workflow_id == workflow_id]
    if statuses:
        matching.append(runs.c.status.in_(statuses))
    if callers:
        matching.append(runs.c.started_by.in_(callers))
    rows = tx.rows(
        select(*_SUMMARY).where(*matching).order_by(runs.c.id.desc()).limit(size).offset((number - 1) * size)
    )
    return rows, tx.execute(select(func.count()).select_from(runs).where(*matching)).scalar_one()
