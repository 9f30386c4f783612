"""Begins a send in the transaction that recorded it, which saves the queue's claim and a commit."""

from nodgate_engine.errors import StepError, Unavailable
from nodgate_engine.lookups import Inquirer, Lookups, Unanswered
from nodgate_engine.operations import pausing
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation
from nodgate_engine.runs import records
from nodgate_engine.runs.advancing import advance
from nodgate_engine.runs.clearance import clear
from nodgate_engine.runs.concluding import conclude
from nodgate_engine.runs.sending import Go, mark_sending
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Tx, queue
from nodgate_engine.store.queue import Job


def take(tx: Tx, setup: Setup, inquirer: Inquirer, job: Job) -> Go | None:
    """Only if every check passes with no call to the network. The queued job deals with all the rest."""
    operation: Operation = tx.saved[job.subject]
    plan = operation.plan
    if operation.state != "pending" or plan.child or plan.call.rate_limits:
        return None
    if plan.is_write and (not tx.may_begin_writes or pausing.is_paused(tx)):
        return None
    try:
        approvals, objection = clear(tx, setup, Lookups(inquirer), operation)
    except (StepError, Unavailable, Unanswered):
        return None
    return None if objection else mark_sending(tx, setup, operation, approvals)


def put_back(tx: Tx, setup: Setup, job: Job) -> None:
    """It was marked as being sent, and this worker knows that nothing has left."""
    run_id = operations.run_of(job.subject)
    records.lock_unread(tx, run_id)
    queue.release(tx, job, tx.now, attempts=0)
    run, operation = records.lock(tx, run_id), operations.load(tx, job.subject)
    operation.tries.sent -= 1
    conclude(tx, setup, run, operation, "pending")
    advance(tx, setup, run, operation)
