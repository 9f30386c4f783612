"""A run that came out of a backup. The original gateway may have gone on, so any write may have been sent."""

from nodgate_engine.operations import outcomes
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation, Outcome, State
from nodgate_engine.runs.concluding import conclude
from nodgate_engine.runs.records import Restored, Run
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Tx

_PROBLEM = (
    "this run was restored from a backup, and the write may have been made since that was taken;"
    " if it was, `resolve` the case, and if not, `retry` it and give as the reason how you know"
)


def doubt(tx: Tx, setup: Setup, run: Run, operation: Operation) -> None:
    """Call for each write that could be sent next. Does nothing unless the run was restored."""
    if (restored := run.checkpoint.restored) is None or not operation.plan.is_write:
        return
    state, tries = _next_state(setup, run, restored, operation), operation.tries
    if operation.plan.by_caller:
        tries.sent = 1  # as good as claimed, so that its caller can report on it and cannot claim it
    tries.in_doubt, tries.restored_at_try = True, tries.sent
    operation.outcome = Outcome(error={"type": "ConnectorExecutionError", "message": _PROBLEM})
    if state != "pending":
        operations.drop_jobs(tx, operation)
    conclude(tx, setup, run, operation, state, by="restore")


def _next_state(setup: Setup, run: Run, restored: Restored, operation: Operation) -> State:
    plan = operation.plan
    needs_a_person = (
        plan.by_caller
        or plan.child
        or operation.state == "failed"  # it was held for one
        or len(plan.call.bodies) > 1  # a lookup would speak for one part only
        or run.checkpoint.epoch != restored.epoch  # its key is no longer the one that the original would have used
        or (plan.undoes and not restored.was_ending)  # the original may have finished well, and needed no undoing
    )
    if needs_a_person:
        return "unknown"
    terms = setup.connectors.terms(plan.call)
    return "pending" if (terms and terms.idempotent) or plan.on_unknown == "resend" else outcomes.doubt(operation)
