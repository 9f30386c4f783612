"""Moves an operation to a new state, with all that follows for its run, its case and its cards.

A card's progress has an entry for each write. Only the latest stay in the checkpoint, and the rest are archived as
rows, so that the two-thousandth write of a loop costs no more than the first.
"""

from collections import Counter
from collections.abc import Collection
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from nodgate_engine import alerts
from nodgate_engine.approvals import deliveries, requests
from nodgate_engine.cards import Progress, Result
from nodgate_engine.jobs import queue
from nodgate_engine.jobs.queue import Lane
from nodgate_engine.operations import cases, compensate, outcomes
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import LOOKUP_JOB, UNDER_WAY, Operation, Outcome, State
from nodgate_engine.runs import records
from nodgate_engine.runs.checkpoint import Checkpoint, Restored
from nodgate_engine.runs.context import EngineConfig
from nodgate_engine.runs.records import DIRECT, Run
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import request_progress
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.steps import MAX_RUN_DEPTH, Child, Remote

_RESTORED = (
    "this run was restored from a backup, and the write may have been made since that was taken;"
    " if it was, `resolve` the case, and if not, `retry` it and give as the reason how you know"
)

MOST_CARD_ENTRIES = 32
"""When a card's progress has more, the older half is archived."""

_RETRYING = {"retrying", "resending", "undo-retrying"}
_TAKEN_BACK = {"undone", "not-undone", "corrected"}
_STILL_STANDING = ("succeeded", "undo-failed")
_WHILE_UNDOING = {
    "retrying": "undo-retrying",
    "resending": "undo-retrying",
    "failed": "undo-failed",
    "unknown": "undo-unknown",
}

_OF_REQUEST = request_progress.c.request_id == bindparam("request")
_ENTRY = _OF_REQUEST & (request_progress.c.operation_id == bindparam("operation"))
_ARCHIVE = insert(request_progress)
_LOAD_ENTRY = select(request_progress).where(_ENTRY)
_DELETE_ENTRY = delete(request_progress).where(_ENTRY)
_UPDATE_ENTRY = update(request_progress).where(_ENTRY)
_LOAD_ALL = select(request_progress).where(_OF_REQUEST)


def update_operation(
    tx: Tx, config: EngineConfig, run: Run, operation: Operation, state: State, **details: Any
) -> None:
    """Call with the run locked, and advance it afterwards. `details` go in the audit entry."""
    plan = operation.plan
    tries = operation.tries
    checkpoint = run.checkpoint

    had_case = tries.has_case
    needs_case = _needs_an_operator(run, operation, state)
    tries.has_case = needs_case or (had_case and state in UNDER_WAY)
    if state == "reconciling" and tries.lands_by is None:  # after a restore, the original may only just have sent it
        tries.lands_by = tx.now + plan.timeout + outcomes.SLOWEST_WRITE
    operations.move(tx, operation, state, **details)

    checkpoint.early_reports.pop(operation.id, None)
    if checkpoint.compensation_order and checkpoint.compensation_order.current != operation.id:
        checkpoint.compensation_order = None  # this may change what is to be compensated, or when
    if state in ("reconciling", "accepted") and not plan.child:
        wait = plan.lookup.backoff.delay if plan.lookup else plan.outcome_timeout
        queue.enqueue(tx, LOOKUP_JOB, operation.id, lane=Lane(LOOKUP_JOB, plan.call.lane), at=tx.now + wait)
    if run.finished_at is not None:
        _correct_not_undone(tx, run, operation)
    elif plan.is_own_write:
        _register_compensation(tx, config, run, operation)
        if state == "skipped":
            checkpoint.skipped.append(operation.step)

    if needs_case:
        cases.open_case(tx, operation, alerts.addresses(config.rules, run.team))
    elif had_case:
        cases.move(tx, operation, "working" if tries.has_case else "closed")
    _note_on_cards(tx, checkpoint, operation)
    has_had_trouble = tries.retry_until or tries.sent > 1 or had_case or needs_case
    if checkpoint.awaited_by and has_had_trouble:  # so that the parent's card can say what holds it up
        queue.enqueue(tx, LOOKUP_JOB, checkpoint.awaited_by)


def mark_unknown_if_restored(tx: Tx, config: EngineConfig, run: Run, operation: Operation) -> None:
    """Call for each write that could be sent next.

    If the run came out of a backup, the original gateway may have gone on and sent that write already.
    """
    restored = run.checkpoint.restored
    if restored is None or not operation.plan.is_write:
        return
    state = _state_after_restore(config, run, restored, operation)
    tries = operation.tries
    if operation.plan.by_caller:
        tries.sent = 1  # as good as claimed, so that its caller can report on it and cannot claim it
    tries.in_doubt = True
    tries.restored_at_try = tries.sent
    operation.outcome = Outcome.of_problem(_RESTORED)
    if state != "pending":
        operations.drop_jobs(tx, operation)
    update_operation(tx, config, run, operation, state, by="restore")


def is_wanted(run: Run, operation: Operation) -> bool:
    """False for a write whose step was stopped while it was in doubt: it is settled, but never sent again."""
    if operation.plan.undoes:
        return run.finished_at is None
    return any(operation.id in step.latest_operations for step in run.checkpoint.live.values())


def update_cards(tx: Tx, run: Run) -> None:
    """Bring each card's result into line with the run, save those that changed, and have them drawn again."""
    checkpoint = run.checkpoint
    for request_id, before in checkpoint.cards.items():
        _set_progress(checkpoint, request_id, _archive_older(tx, request_id, _with_result(run, request_id, before)))
        progress = checkpoint.cards[request_id]
        if request_id in checkpoint.cards_to_save:
            requests.save_progress(tx, request_id, progress)
            checkpoint.cards_to_redraw.add(request_id)
        if request_id in checkpoint.cards_to_redraw and not _redraw_can_wait(run, request_id, before, progress):
            deliveries.redraw(tx, request_id)
            checkpoint.cards_to_redraw.remove(request_id)
    checkpoint.cards_to_save.clear()


def note_not_undone(tx: Tx, checkpoint: Checkpoint, operation_ids: Collection[str]) -> None:
    """The run is ending, and these writes stay although it would have taken them back."""
    for request_id, progress in checkpoint.cards.items():
        steps = dict(progress.steps)
        for key, (step, shown) in progress.steps.items():
            if key in operation_ids and shown in _STILL_STANDING:
                steps[key] = (step, "not-undone")
        archived = _mark_archived_not_undone(tx, request_id, operation_ids) if progress.archived else {}
        _set_progress(checkpoint, request_id, progress.model_copy(update={"steps": steps, "archived": archived}))


# Cases and compensations.


def _needs_an_operator(run: Run, operation: Operation, state: State) -> bool:
    plan = operation.plan
    ending = run.checkpoint.ending
    if state == "unknown":  # even once the run has been stopped: that finds nothing out
        return plan.on_unknown != "move-on" or operation.evidence.disputed
    if state != "failed" or (ending and ending.forced):
        return False
    if plan.undoes:
        return True
    if ending or operation.tries.failure_accepted:
        return False
    return (plan.hold or operation.tries.gave_up) and is_wanted(run, operation)


def _register_compensation(tx: Tx, config: EngineConfig, run: Run, write: Operation) -> None:
    """If the write has succeeded and can be undone, record how, in the same transaction."""
    undo_id = compensate.id_for(write)
    if write.evidence.disputed:  # it may have been believed a success before
        earlier = next((each for each in operations.of_run(tx, run.id) if each.id == undo_id), None)
        if earlier:
            if earlier.state == "registered" and write.state == "failed":
                operations.move(tx, earlier, "cancelled")
            return
    rank = run.checkpoint.compensations + 1
    if write.state == "succeeded" and write.plan.handler:
        plan = compensate.plan_for(config.connectors, write, write.plan.handler, rank)
    elif write.state in ("succeeded", "skipped") and _child_has_compensations(tx, config, write):
        plan = compensate.plan_for_child(write, rank)
    else:
        return
    run.checkpoint.compensations = rank
    operations.record(tx, undo_id, write.step, plan)


def _child_has_compensations(tx: Tx, config: EngineConfig, operation: Operation) -> bool:
    if not (operation.plan.child and operation.receipt):
        return False
    child = records.load(tx, operation.receipt["executionId"])
    if child.finished_at is not None:
        return child.checkpoint.compensations > 0
    return _may_compensate(config, records.definition_of(tx, child, config.workflows), MAX_RUN_DEPTH)


def _may_compensate(config: EngineConfig, definition: Definition, depth: int) -> bool:
    """Whether a step of this workflow, or of one that it calls, has a `compensate`."""
    steps = definition.by_name.values()
    if any(isinstance(step, Remote) and step.compensate for step in steps):
        return True
    if depth == 0:
        return False
    called = (config.workflows.get(step.with_.workflow_id) for step in steps if isinstance(step, Child))
    return any(each and each.definition and _may_compensate(config, each.definition, depth - 1) for each in called)


def _correct_not_undone(tx: Tx, run: Run, operation: Operation) -> None:
    """A run that has ended compensates nothing more, so it can only keep true its list of the writes that stand."""
    if run.outcome == "succeeded" or not operation.plan.is_write or operation.state not in ("succeeded", "failed"):
        return
    checkpoint = run.checkpoint
    standing = compensate.standing(operations.of_run(tx, run.id))
    if not any(each.step == operation.step for each in standing):
        checkpoint.not_undone = [step for step in checkpoint.not_undone if step != operation.step]
    elif not operation.plan.undoes and operation.step not in checkpoint.not_undone:
        checkpoint.not_undone.append(operation.step)


def _state_after_restore(config: EngineConfig, run: Run, restored: Restored, operation: Operation) -> State:
    plan = operation.plan
    needs_an_operator = (
        plan.by_caller
        or plan.child
        or operation.state == "failed"  # it was held for one
        or plan.has_parts  # a lookup would speak for one part only
        or run.checkpoint.epoch != restored.epoch  # its key is no longer the one that the original would have used
        or (plan.undoes and not restored.was_ending)  # the original may have finished well, and needed no undoing
    )
    if needs_an_operator:
        return "unknown"
    if outcomes.is_safe_to_resend(config.connectors, plan):
        return "pending"
    return outcomes.mark_unknown(operation)


# What cards say.


def _note_on_cards(tx: Tx, checkpoint: Checkpoint, operation: Operation) -> None:
    """Note an operation's new state for the cards of the approvals that depend on it."""
    plan = operation.plan
    shown = _shown_state(operation)
    key = plan.made_from or operation.id
    request_ids = plan.approvals if plan.is_write else [grant.request_id for grant in checkpoint.grants]
    for request_id in request_ids:
        if request_id is None or request_id not in checkpoint.cards:
            continue
        progress = _unarchive(tx, request_id, checkpoint.cards[request_id], key)
        if not (plan.is_write or shown or key in progress.steps):
            continue  # a read shows only while it is being retried
        steps = {each: entry for each, entry in progress.steps.items() if each != key}
        if shown:
            steps[key] = (operation.step, shown)
        changes: dict[str, object] = {"steps": steps}
        error = operation.outcome.error
        if operation.state != "succeeded" and error and error.get("message"):
            changes["problem"] = error["message"]
            changes["answered_by"] = operation.answered_by
        if shown in _RETRYING and operation.tries.retry_until:
            changes["retry_until"] = operation.tries.retry_until
        _set_progress(checkpoint, request_id, progress.model_copy(update=changes))


def _redraw_can_wait(run: Run, request_id: str, before: Progress, after: Progress) -> bool:
    """Drawing a card reads all its writes, so within a loop a long one is drawn only when its result changes."""
    checkpoint = run.checkpoint
    if run.finished_at is not None:
        return False
    is_long = bool(after.archived) or _covers_a_long_loop(checkpoint, request_id)
    is_repeating = bool(checkpoint.loops) or checkpoint.ending is not None
    says_the_same = before.result == after.result or {before.result, after.result} == {"running", "waiting"}
    return is_long and is_repeating and says_the_same


def _covers_a_long_loop(checkpoint: Checkpoint, request_id: str) -> bool:
    """A loop around the gate does not count: it has a card for each iteration."""
    grant = next((each for each in checkpoint.grants if each.request_id == request_id), None)
    if grant is None:
        return False
    loops_around = sum(isinstance(part, int) for part in grant.path)
    return any(len(loop.items or ()) > MOST_CARD_ENTRIES for loop in checkpoint.loops[loops_around:])


def _set_progress(checkpoint: Checkpoint, request_id: str, progress: Progress) -> None:
    if progress != checkpoint.cards[request_id]:
        checkpoint.cards[request_id] = progress
        checkpoint.cards_to_save.add(request_id)


def _shown_state(operation: Operation) -> str | None:
    """What a card says of the operation or, for a compensation, of its write. None if it says nothing."""
    shown = _own_state(operation)
    compensation = operation.plan.undoes
    if compensation:
        if shown == "succeeded":
            return "corrected" if compensation.only_a_notice else "undone"
        return _WHILE_UNDOING.get(shown or "", "succeeded")
    if shown == "failed" and operation.tries.has_case:
        return "held"
    if shown == "skipped" and operation.tries.in_doubt:
        return "skipped-unknown"
    if _is_between_parts(operation, shown):
        return "partial"
    return shown if operation.plan.is_write or shown == "retrying" else None


def _is_between_parts(operation: Operation, own_state: str | None) -> bool:
    """Some of its report has arrived and some has not, with nothing worse to say."""
    if own_state == "succeeded":
        return operation.plan.has_more_parts
    return operation.plan.is_later_part and own_state in (None, "cancelled")


def _own_state(operation: Operation) -> str | None:
    if operation.state == "pending" and operation.outcome.error:
        return "resending" if operation.tries.in_doubt else "retrying"
    if operation.state == "accepted" and operation.plan.child and operation.tries.retry_until:
        return "retrying"
    if operation.state in ("pending", "sending", "withheld"):
        return None
    return operation.state


def _with_result(run: Run, request_id: str, progress: Progress) -> Progress:
    states = {state for _, state in progress.steps.values()} | progress.archived.keys()
    retry_until = progress.retry_until if states & {*_RETRYING, "reconciling"} else None
    result = _card_result(run, request_id, states, retrying=retry_until is not None)
    problem = ""
    if result not in ("succeeded", "running"):
        problem = (run.error or {}).get("message") or progress.problem
    answered_by = progress.answered_by if problem == progress.problem else ""
    changes = {"result": result, "problem": problem, "answered_by": answered_by, "retry_until": retry_until}
    return progress.model_copy(update=changes)


def _card_result(run: Run, request_id: str, states: set[str], *, retrying: bool) -> Result:
    """The one word for what became of an approval, from the states of its writes."""
    in_scope = any(grant.request_id == request_id for grant in run.checkpoint.grants)
    if states & {"unknown", "skipped-unknown"}:
        return "unknown"
    if run.finished_at is None:
        if states & {"held", "undo-failed", "undo-unknown"}:
            return "held"
        if retrying:
            return "retrying"
        if in_scope or run.checkpoint.ending:
            if run.triggered_by == DIRECT and not states:
                return "unclaimed"
            return "running" if run.status == "running" else "waiting"
    return _final_card_result(run, states, in_scope=in_scope)


def _final_card_result(run: Run, states: set[str], *, in_scope: bool) -> Result:
    """For a run that has ended, or has left the gate's scope."""
    went_wrong = run.outcome in ("failed", "cancelled")
    if "undo-unknown" in states:
        return "unknown"
    if run.outcome == "compensated":
        return "compensated"
    if in_scope and went_wrong:
        return "failed" if run.outcome == "failed" else "cancelled"
    if states & {"failed", "skipped", "partial"} or (states & _TAKEN_BACK and went_wrong):
        return "failed"
    if states & _TAKEN_BACK:  # by a no or a timeout at a later gate
        return "compensated" if states <= {"undone", "cancelled"} else "stopped"
    return "nothing-sent" if states <= {"cancelled"} else "succeeded"


# The archive of a long card's entries.


def _archive_older(tx: Tx, request_id: str, progress: Progress) -> Progress:
    if len(progress.steps) <= MOST_CARD_ENTRIES:
        return progress
    entries = list(progress.steps.items())
    split = len(entries) - MOST_CARD_ENTRIES // 2
    rows = [
        {"request_id": request_id, "operation_id": key, "step": step, "state": state}
        for key, (step, state) in entries[:split]
    ]
    tx.execute_many(_ARCHIVE, rows)
    counts = Counter(progress.archived) + Counter(row["state"] for row in rows)
    return progress.model_copy(update={"steps": dict(entries[split:]), "archived": dict(counts)})


def _unarchive(tx: Tx, request_id: str, progress: Progress, key: str) -> Progress:
    """Bring an entry back among the latest, if it has been archived."""
    if not progress.archived or key in progress.steps:
        return progress
    row = tx.row(_LOAD_ENTRY, request=request_id, operation=key)
    if row is None:
        return progress
    tx.execute(_DELETE_ENTRY, request=request_id, operation=key)
    steps = progress.steps | {key: (row["step"], row["state"])}
    counts = Counter(progress.archived) - Counter([row["state"]])
    return progress.model_copy(update={"steps": steps, "archived": dict(counts)})


def _mark_archived_not_undone(tx: Tx, request_id: str, operation_ids: Collection[str]) -> dict[str, int]:
    """Returns how many archived entries are then in each state."""
    rows = tx.rows(_LOAD_ALL, request=request_id)
    standing = [row for row in rows if row["operation_id"] in operation_ids and row["state"] in _STILL_STANDING]
    for row in standing:
        row["state"] = "not-undone"
    changes = [{"request": request_id, "operation": row["operation_id"], "state": row["state"]} for row in standing]
    tx.execute_many(_UPDATE_ENTRY, changes)
    return dict(Counter(row["state"] for row in rows))
