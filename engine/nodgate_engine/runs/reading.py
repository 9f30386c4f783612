"""Runs as the API reports them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, literal_column, select

from nodgate_engine.approvals import deliveries, requests
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.requests import Request
from nodgate_engine.approvals.shown_actions import readable
from nodgate_engine.cards import Action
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
_COUNTED_AHEAD = 1000
_UNHAPPY = {"failed", "cancelled", "timed_out", "skipped"}
LIVE = runs.c.finished_at.is_(None)
UNSUCCESSFUL = runs.c.outcome != literal_column("'succeeded'")
"""Each is spelled as its index is. A query that repeats one does not read through the history of successes."""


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


def withheld(found: Dossier) -> list[tuple[Request, Action]]:
    """The writes that were asked for and declined, other than those that were made all the same."""
    made = {each.id for each in found.operations if each.state not in ("withheld", "cancelled")}
    declined = [request for request, _ in found.requests if request.state in ("rejected", "expired")]
    return [
        (each, action)
        for each in declined
        for action in readable(each.intent, each.intent.actions)
        if action.operation_id not in made
    ]


def page(
    tx: Tx,
    visible: ColumnElement[bool],
    workflow_id: str | None,
    statuses: Sequence[str],
    callers: Sequence[str],
    number: int,
    size: int,
) -> tuple[list[dict[str, Any]], int]:
    """Newest first, with a count of those that match, which stops a thousand past the page."""
    matching = [visible] if workflow_id is None else [visible, runs.c.workflow_id == workflow_id]
    if statuses:
        matching += [runs.c.status.in_(statuses), *_implied_by(set(statuses))]
    if callers:
        matching.append(runs.c.started_by.in_(callers))
    newest, skipped = select(*_SUMMARY).where(*matching).order_by(runs.c.id.desc()), (number - 1) * size
    rows = tx.rows(newest.limit(size).offset(skipped))
    if len(rows) < size and (rows or not skipped):
        return rows, skipped + len(rows)
    counted = newest.with_only_columns(runs.c.id).limit(skipped + size + _COUNTED_AHEAD).subquery()
    return rows, tx.execute(select(func.count()).select_from(counted)).scalar_one()


def _implied_by(statuses: set[str]) -> list[ColumnElement[bool]]:
    if statuses <= _UNHAPPY:
        return [UNSUCCESSFUL]
    return [LIVE] if statuses.isdisjoint({"completed", *_UNHAPPY}) else []
