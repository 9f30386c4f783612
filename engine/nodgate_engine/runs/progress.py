"""What the cards of a run's approvals say has become of them."""

from collections.abc import Collection

from nodgate_engine.approvals import deliveries, requests
from nodgate_engine.cards import Progress, Result
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs.checkpoint import Checkpoint
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.store import Tx

_RETRYING = {"retrying", "resending", "undo-retrying"}
_TAKEN_BACK = {"undone", "not-undone", "corrected"}
_UNDOING = {
    "retrying": "undo-retrying",
    "resending": "undo-retrying",
    "failed": "undo-failed",
    "unknown": "undo-unknown",
}


def note(state: Checkpoint, operation: Operation) -> None:
    """Note an operation's new state for the cards of the approvals that depend on it."""
    plan, shown = operation.plan, _shown(operation)
    key = plan.undoes.operation if plan.undoes else operation.id
    problem = "" if operation.state == "succeeded" else (operation.outcome.error or {}).get("message", "")
    depending = plan.approvals if plan.is_write else [grant.request_id or "" for grant in state.grants]
    for request_id in depending:
        progress = state.cards.get(request_id)
        if progress is None or not (plan.is_write or shown or key in progress.steps):
            continue
        steps = {each: value for each, value in progress.steps.items() if each != key}
        changes = {
            "steps": steps | ({key: (operation.step, shown)} if shown else {}),
            "problem": problem or progress.problem,
            "retry_until": (shown in _RETRYING and operation.tries.retry_until) or progress.retry_until,
        }
        _change(state, request_id, progress.model_copy(update=changes))


def note_not_undone(state: Checkpoint, operation_ids: Collection[str]) -> None:
    for request_id, progress in state.cards.items():
        steps = {
            key: (step, "not-undone" if key in operation_ids and shown in ("succeeded", "undo-failed") else shown)
            for key, (step, shown) in progress.steps.items()
        }
        _change(state, request_id, progress.model_copy(update={"steps": steps}))


def redraw(tx: Tx, run: Run) -> None:
    """Bring each card's result into line with the run, and have those that changed drawn again."""
    state = run.checkpoint
    for request_id, progress in state.cards.items():
        _change(state, request_id, _with_result(run, request_id, progress))
        if request_id in state.cards_to_save:
            requests.save_progress(tx, request_id, state.cards[request_id])
            deliveries.redraw(tx, request_id)
    state.cards_to_save.clear()


def _change(state: Checkpoint, request_id: str, progress: Progress) -> None:
    if progress != state.cards[request_id]:
        state.cards[request_id] = progress
        state.cards_to_save.add(request_id)


def _shown(operation: Operation) -> str | None:
    plan, tries = operation.plan, operation.tries
    shown: str | None = None if operation.state in ("pending", "sending", "withheld") else operation.state
    if operation.state == "pending" and operation.outcome.error:
        shown = "resending" if tries.in_doubt else "retrying"
    elif operation.state == "accepted" and plan.child and tries.retry_until:
        shown = "retrying"
    if plan.undoes:
        done = "corrected" if plan.undoes.only_a_notice else "undone"
        return done if shown == "succeeded" else _UNDOING.get(shown or "", "succeeded")
    if shown == "failed" and tries.has_case:
        return "held"
    if shown == "skipped" and tries.in_doubt:
        return "skipped-unknown"
    return shown if plan.is_write or shown == "retrying" else None


def _with_result(run: Run, request_id: str, progress: Progress) -> Progress:
    states = {state for _, state in progress.steps.values()}
    retry_until = progress.retry_until if states & {*_RETRYING, "reconciling"} else None
    result = _result(run, request_id, states, retrying=retry_until is not None)
    problem = (run.error or {}).get("message", "") or progress.problem
    problem = "" if result in ("succeeded", "running") else problem
    return Progress(result=result, steps=progress.steps, problem=problem, retry_until=retry_until)


def _result(run: Run, request_id: str, states: set[str], *, retrying: bool) -> Result:
    in_scope = any(grant.request_id == request_id for grant in run.checkpoint.grants)
    if states & {"unknown", "skipped-unknown"}:
        return "unknown"
    if run.finished_at is None:
        if states & {"held", "undo-failed", "undo-unknown"}:
            return "held"
        if retrying:
            return "retrying"
        if in_scope or run.checkpoint.ending:
            unclaimed = run.triggered_by == DIRECT and not states
            return "unclaimed" if unclaimed else "running" if run.status == "running" else "waiting"
    if "undo-unknown" in states:
        return "unknown"
    if run.outcome == "compensated":
        return "compensated"
    if in_scope and run.outcome in ("failed", "cancelled"):
        return "failed" if run.outcome == "failed" else "cancelled"
    if states & {"failed", "skipped"} or (states & _TAKEN_BACK and run.outcome in ("failed", "cancelled")):
        return "failed"
    if states & _TAKEN_BACK:  # by a no or a timeout at a later gate
        return "compensated" if states <= {"undone", "cancelled"} else "stopped"
    return "nothing-sent" if states <= {"cancelled"} else "succeeded"
