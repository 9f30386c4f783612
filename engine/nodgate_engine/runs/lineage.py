"""Holds a child run to what its ancestors' cards showed of it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nodgate_engine.approvals import actions, requests
from nodgate_engine.approvals.policy import Rules
from nodgate_engine.approvals.requests import Request
from nodgate_engine.calls import Call
from nodgate_engine.errors import StepError
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.plan import Plan
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import records, unreliable_values
from nodgate_engine.runs.records import Run
from nodgate_engine.store import Tx
from nodgate_engine.values import fingerprint
from nodgate_engine.workflow.catalog import stored_data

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
        "doubts": unreliable_values.doubts_for_child(parent.checkpoint, launch.step),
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


def is_bound(run: Run) -> bool:
    """Whether an ancestor's card showed this run. Where that card had a slot, a change would go unnoticed."""
    return bool(_above(run, "shownBy") or _above(run, "declinedBy"))


def binding(answered: Sequence[Request]) -> set[str]:
    """A form gives way to a later gate of its run, whose card showed the write with the form's values in it."""
    last = {request.run_id: request.id for request in sorted(answered, key=lambda each: each.version)}
    return {each.id for each in answered if each.question.is_approval or each.altered} | {*last.values()}


def check_shown(tx: Tx, run: Run, step: str, call: Call) -> None:
    """A child cannot ask its parent's approvers again, so a write that they did not see fails."""
    if not is_bound(run):
        return
    above = {request_id: requests.load(tx, request_id) for request_id in _above(run, "shownBy")}
    cards = [above[request_id] for request_id in binding(list(above.values()))]
    if not _is_as_launched(tx, run) or not all(has_shown(request, run, step, call) for request in cards):
        message = f"step `{step}` is no longer what the calling workflow's approvers saw; start a new run"
        raise StepError("ApprovalError", message)


def has_shown(request: Request, child: Run, step: str, call: Call) -> bool:
    return _shows(request, [*_above(child, "shownBy").get(request.id, ()), step], call)


def _is_as_launched(tx: Tx, run: Run) -> bool:
    launch = operations.load(tx, (run.checkpoint.parent or {})["operationId"]).plan
    given = launch.child.inputs if launch.child else {}
    if fingerprint(run.checkpoint.inputs | given) != fingerprint(run.checkpoint.inputs):
        return False
    if run.checkpoint.epoch and any(request.ballot.edited for request in requests.of_run(tx, run.id)):
        return False
    if run.definition_hash == launch.call.target:
        return True
    approved = run.model_copy(update={"definition_hash": launch.call.target})
    then, now = (_without_handlers(stored_data(records.source_of(tx, each))) for each in (approved, run))
    return fingerprint(then) == fingerprint(now)


def _without_handlers(written: Any) -> Any:
    """A migration may mend a step's `reconcile` and `compensate`."""
    if isinstance(written, list):
        return list(map(_without_handlers, written))
    if not isinstance(written, dict):
        return written
    left_out = ("reconcile", "compensate") if {"name", "type"} <= written.keys() else ()
    return {
        key: value if key in ("with", "consts") else _without_handlers(value)
        for key, value in written.items()
        if key not in left_out
    }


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
    return not request.altered and not any(actions.differences(request, " > ".join(steps), call, call.target))


def _answered(run: Run, verdict: str) -> Cards:
    return {grant.request_id: () for grant in run.checkpoint.grants if grant.request_id and grant.verdict == verdict}


def _above(run: Run, key: str) -> Cards:
    return dict((run.checkpoint.parent or {}).get(key, {}))
