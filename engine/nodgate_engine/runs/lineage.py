"""Holds a child run to what its ancestors' cards showed of it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nodgate_engine.approvals import comparison, requests
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.calls import Call
from nodgate_engine.errors import StepError
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.plans import Plan
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import derived
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx

Cards = Mapping[str, Sequence[str]]
"""Requests, each with the steps through which its card reached a run."""


def parent_record(parent: Run, launch: Operation) -> dict[str, Any]:
    """`shownBy` has each approval above the child, and `declinedBy` each no that led to it."""

    def onward(cards: Cards) -> Cards:
        return {request_id: [*through, launch.step] for request_id, through in cards.items()}

    return {
        "workflowId": parent.workflow_id,
        "executionId": parent.id,
        "operationId": launch.id,
        "depth": (parent.checkpoint.parent or {}).get("depth", 0) + 1,
        "shownBy": onward({**dict.fromkeys(launch.plan.approvals, ()), **_above(parent, "shownBy")}),
        "declinedBy": onward({**_answered(parent, "rejected"), **_above(parent, "declinedBy")}),
        "doubts": derived.doubts_for_child(parent.checkpoint, launch.step),
    }


def launches(tx: Tx, plan: Plan) -> Iterator[Plan]:
    """The operations that started this write's run and its ancestors, nearest first."""
    if plan.undoes:
        plan = operations.load(tx, plan.undoes.operation).plan
    while plan.launched_by:
        launch = operations.load(tx, plan.launched_by)
        if launch.altered:
            raise StepError("ApprovalError", "the calling workflow's step was altered in the database; start a new run")
        plan = launch.plan
        yield plan


def answered_above(run: Run) -> list[str]:
    """The approved requests that cover where a run stands: its ancestors' and its own."""
    return [*_above(run, "shownBy"), *_answered(run, "approved")]


def check_shown(tx: Tx, run: Run, step: str, call: Call) -> None:
    """A child cannot ask its parent's approvers again, so a write that they did not see fails."""
    for request_id, through in _above(run, "shownBy").items():
        if not _shows(requests.load(tx, request_id), [*through, step], call):
            message = f"step `{step}` is no longer what the calling workflow's approvers saw; start a new run"
            raise StepError("ApprovalError", message)


def is_chosen_by_a_no(tx: Tx, rules: Rules, run: Run, write: Operation) -> bool:
    """Whether an approver said no to a card that listed this write under what a no would send."""
    own = _answered(run, "rejected")
    if write.state == "succeeded":  # it is being undone, perhaps long after its gate's iteration
        own = {each.id: () for each in requests.of_run(tx, run.id) if each.state == "rejected"}
    for request_id, through in {**own, **_above(run, "declinedBy")}.items():
        request = requests.load(tx, request_id)
        policy = rules.policies.get(request.policy)
        # Or a requester could send it alone, by rejecting their own request.
        if request.ballot.votes[-1].who in request.ballot.requesters and not (policy and policy.self_approval):
            continue
        on_decline = request.intent.model_copy(update={"actions": request.intent.on_decline})
        if _shows(request.model_copy(update={"intent": on_decline}), [*through, write.step], write.plan.call):
            return True
    return False


def _shows(request: Request, steps: Sequence[str], call: Call) -> bool:
    return not request.altered and not any(comparison.differences(request, " > ".join(steps), call, call.target))


def _answered(run: Run, verdict: str) -> Cards:
    return {grant.request_id: () for grant in run.checkpoint.grants if grant.request_id and grant.verdict == verdict}


def _above(run: Run, key: str) -> Cards:
    return dict((run.checkpoint.parent or {}).get(key, {}))
