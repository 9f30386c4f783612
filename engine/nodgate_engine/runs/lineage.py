"""Holds a child run to what its ancestors' cards showed of it."""

from typing import Any

from nodgate_engine.approvals import comparison, requests
from nodgate_engine.calls import Call
from nodgate_engine.errors import StepError
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx


def parent_record(parent: Run, launch: Operation) -> dict[str, Any]:
    """`shownBy` has each approval above the child, with the steps through which its card reached the child."""
    above = dict.fromkeys(launch.plan.approvals, ()) | _shown_by(parent)
    return {
        "workflowId": parent.workflow_id,
        "executionId": parent.id,
        "operationId": launch.id,
        "depth": (parent.checkpoint.parent or {}).get("depth", 0) + 1,
        "shownBy": {request_id: [*through, launch.step] for request_id, through in above.items()},
    }


def check_shown(tx: Tx, run: Run, step: str, call: Call) -> None:
    """A child cannot ask its parent's approvers again, so a write that they did not see fails."""
    for request_id, through in _shown_by(run).items():
        if any(comparison.differences(requests.load(tx, request_id), " > ".join([*through, step]), call, call.target)):
            message = f"step `{step}` is no longer what the calling workflow's approvers saw; start a new run"
            raise StepError("ApprovalError", message)


def _shown_by(run: Run) -> dict[str, Any]:
    return dict((run.checkpoint.parent or {}).get("shownBy", {}))
