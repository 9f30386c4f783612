"""Finds the writes that decisions released, in their own runs and in those that they started."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import select

from nodgate_engine.approvals.requests import Request
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import secret_values
from nodgate_engine.store import Tx, tables

Runs = dict[str, dict[str, Any]]
"""By id, without their checkpoints."""

_OPERATIONS_AT_A_TIME = 200
"""The event loop serves others only between queries."""
_RUN = tables.runs.c
_OPERATION = tables.operations.c
_RUNS = select(
    *_RUN["id", "team", "workflow_id", "triggered_by", "started_by", "outcome", "pruned_at"],
    secret_values.MAY_HAVE_ANY.label("may_have_secrets"),
)


def load_runs(tx: Tx, run_ids: Collection[str]) -> Runs:
    return {row["id"]: row for row in tx.rows(_RUNS.where(_RUN.id.in_(run_ids)))} if run_ids else {}


class Writes:
    """The writes of some runs, and of the runs that those have started."""

    def __init__(self, tx: Tx, runs: Runs) -> None:
        self.runs: Runs = {}
        self._by_run: dict[str, list[Operation]] = defaultdict(list)
        self._by_approval: dict[str, list[Operation]] = defaultdict(list)
        while runs:
            self.runs |= runs
            children = set()
            for write in _writes_of(tx, list(runs)):
                self._add(write)
                if write.plan.child and write.receipt:
                    children.add(write.receipt["executionId"])
            runs = load_runs(tx, children - self.runs.keys())

    def released_by(self, request: Request) -> list[Operation]:
        own = self._sent_on_decline(request) if request.state == "rejected" else self._by_approval[request.id]
        return list({each.id: each for each in self._with_children(own)}.values())

    def _add(self, write: Operation) -> None:
        self._by_run[write.run_id].append(write)
        for request_id in write.plan.approvals:
            self._by_approval[request_id].append(write)

    def _sent_on_decline(self, request: Request) -> list[Operation]:
        ids = {action.operation_id for action in request.on_decline}
        in_loops = {action.step for action in request.on_decline if not action.operation_id}
        return [
            each
            for each in self._by_run[request.run_id]
            if (each.plan.made_from if each.plan.is_later_part else each.id) in ids
            or (each.step in in_loops and each.created_at >= (request.closed_at or 0))
        ]

    def _with_children(self, writes: Sequence[Operation]) -> Iterator[Operation]:
        for write in writes:
            yield write
            if write.plan.child and write.receipt and not write.plan.undoes:
                of_child = self._by_run[write.receipt["executionId"]]
                # Only what names this write as its launch, or undoes such a write: a receipt has no seal.
                launched = {each.id for each in of_child if each.plan.launched_by == write.id}
                own = [each for each in of_child if launched & {each.id, each.plan.made_from}]
                yield from self._with_children(own)


def _writes_of(tx: Tx, run_ids: Sequence[str]) -> Iterator[Operation]:
    """Oldest first, without the compensations that were never needed."""
    wanted = select(_OPERATION.id).where(_OPERATION.run_id.in_(run_ids), _OPERATION.state != "registered")
    ids = tx.execute(wanted.order_by(_OPERATION.created_at, _OPERATION.id)).scalars().all()
    for start in range(0, len(ids), _OPERATIONS_AT_A_TIME):
        for each in operations.load_many(tx, ids[start : start + _OPERATIONS_AT_A_TIME]):
            was_unneeded = each.plan.undoes and each.state == "cancelled" and not each.tries.sent
            if each.plan.is_write and not was_unneeded:
                yield each
