"""A direct approval as its caller sees it."""

from itertools import dropwhile
from typing import Any, NamedTuple

from nodgate_engine.approvals import requests
from nodgate_engine.approvals.requests import Request
from nodgate_engine.cards import RequestState
from nodgate_engine.errors import NotFound
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import records
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.store import Tx


class Approval(NamedTuple):
    run: Run
    request: Request
    operation: Operation | None
    """There once it is approved."""
    successor: str | None
    edited: bool

    @property
    def claimed(self) -> bool:
        return self.operation is not None and self.operation.tries.sent > 0

    @property
    def status(self) -> RequestState:
        if self.request.state == "approved" and self.run.finished_at is not None and not self.claimed:
            return "expired" if self.run.outcome == "expired" else "cancelled"
        if self.request.state == "superseded" and self.successor is None:  # it could not be asked again
            return "cancelled"
        return self.request.state

    @property
    def action(self) -> dict[str, Any]:
        """As it was shown."""
        return {"name": self.request.question.workflow, "arguments": self.request.intent.values["inputs"]}


def load(tx: Tx, request_id: str, *, lock: bool = False) -> Approval:
    try:
        run = (
            records.lock_by_request(tx, request_id) if lock else records.load(tx, requests.load(tx, request_id).run_id)
        )
    except NotFound:
        run = None
    if run is None or run.triggered_by != DIRECT:
        raise NotFound(f"there is no approval {request_id}")
    versions = requests.of_run(tx, run.id)
    request, *later = dropwhile(lambda each: each.id != request_id, versions)
    edited = any(each.ballot.edited for each in versions if each.version < request.version)
    own = (each for each in operations.of_run(tx, run.id) if request.id in each.plan.approvals)
    return Approval(run, request, next(own, None), later[0].id if later else None, edited)
