"""`settings.concurrency`: at most so many runs of one group at a time."""

from sqlalchemy import bindparam, select

from nodgate_engine.errors import Invalid
from nodgate_engine.expressions import ExpressionError
from nodgate_engine.runs import records
from nodgate_engine.runs.advancing import advance, cancel
from nodgate_engine.runs.records import Ending, Run
from nodgate_engine.runs.runner import Runner
from nodgate_engine.runs.scope import Place
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import runs
from nodgate_engine.values import dump_json, sha256
from nodgate_engine.workflow.definition import Concurrency

_GROUP = (
    select(runs.c.id, runs.c.status)
    .where(runs.c.concurrency_key == bindparam("key"), runs.c.finished_at.is_(None))
    .order_by(runs.c.id)
)


def join(tx: Tx, setup: Setup, run: Run, rule: Concurrency) -> None:
    """Before a new run's first step: let it go ahead, queue it, or mark it as skipped."""
    try:
        group = Runner(tx, setup, run).render(rule.key, Place())
    except ExpressionError as error:
        raise Invalid(f"`settings.concurrency.key` cannot be rendered: {error}") from None
    run.concurrency_key = sha256(dump_json([run.workflow_id, group]))
    active, queued = _members(tx, run.concurrency_key)
    if len(active) < rule.max and not queued:
        return
    if rule.strategy == "cancel-in-progress":
        for older in active[: max(0, len(active) - rule.max + 1)]:
            cancel(tx, setup, records.lock(tx, older), {"principal": run.id, "via": "concurrency"})
    elif rule.strategy == "queue" and len(queued) < rule.queue_size:
        run.checkpoint.queued_until = tx.now + rule.queue_ttl
    else:
        run.checkpoint.ending = Ending(status="skipped", outcome="cancelled")


def admit(tx: Tx, setup: Setup, key: str) -> None:
    """A run of this group has ended, so the longest queued may have room."""
    active, queued = _members(tx, key)
    for run_id in queued:
        run = records.lock(tx, run_id)
        rule = records.definition_of(tx, run, setup.workflows).settings.concurrency
        if rule and len(active) >= rule.max:
            return
        if run.finished_at is None and tx.now < (run.checkpoint.queued_until or 0):
            run.checkpoint.queued_until = None
            tx.audit("run.admitted", run.id)
            advance(tx, setup, run)
            active.append(run_id)


def _members(tx: Tx, key: str) -> tuple[list[str], list[str]]:
    tx.lock_name(key)
    rows = tx.rows(_GROUP, key=key)
    return [row["id"] for row in rows if row["status"] != "queued"], [
        row["id"] for row in rows if row["status"] == "queued"
    ]
