"""Starts a run: once for each idempotency key, within its caller's limit, and in its turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import bindparam, func, select

from nodgate_engine.approvals import redaction
from nodgate_engine.errors import Conflict, Invalid, NotFound, OverLimit
from nodgate_engine.expressions import ExpressionError, render
from nodgate_engine.runs import records
from nodgate_engine.runs.advance import advance_run, cancel_run
from nodgate_engine.runs.checkpoint import Checkpoint, Ending
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.runs.context import Place, fixed_context
from nodgate_engine.runs.records import Run
from nodgate_engine.runs.runner import Runner
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import runs
from nodgate_engine.values import dump_json, fingerprint, iso, new_id, sha256
from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.definition import Concurrency, Definition
from nodgate_engine.workflow.document import suggestion

_BY_KEY = select(runs.c.id, runs.c.body_hash).where(runs.c.idempotency_key == bindparam("key"))

_CREDIT = 100
_OPEN = select(func.count()).where(runs.c.started_by == bindparam("caller"), runs.c.finished_at.is_(None))

_GROUP = (
    select(runs.c.id, runs.c.status)
    .where(runs.c.concurrency_key == bindparam("key"), runs.c.finished_at.is_(None))
    .order_by(runs.c.id)
)


@dataclass(frozen=True)
class StartRun:
    workflow_id: str
    inputs: dict[str, Any]
    caller: str
    requesters: Sequence[str] = ()
    """People who may not approve this run. A name here can only take rights away."""
    metadata: dict[str, Any] = field(default_factory=dict)
    idempotency_key: str | None = None
    trigger: str = "manual"
    parent: dict[str, Any] | None = None
    awaited_by: str | None = None
    inputs_digest: str | None = None
    """Compared in place of the inputs, when the idempotency key comes again."""


def earlier_run(tx: Tx, order: StartRun) -> str | None:
    if order.idempotency_key is None:
        return None
    key, body_hash = _identity(order)
    tx.lock_name(key)
    earlier = tx.row(_BY_KEY, key=key)
    if earlier and earlier["body_hash"] != body_hash:
        raise Conflict("this Idempotency-Key was used with another body; use a new key for a new run")
    return earlier["id"] if earlier else None


class Quota:
    """Counting is slow, so a count far from the limit is good for a hundred starts. Near it, every start counts."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._credit: dict[str, int] = {}

    def admit(self, tx: Tx, caller: str) -> None:
        if self._credit.get(caller, 0) > 0:
            self._credit[caller] -= 1
            return
        tx.lock_name(f"quota {caller}")
        room = self._limit - tx.execute(_OPEN, caller=caller).scalar_one()
        if room <= 0:
            raise OverLimit(
                f"this key has reached its limit of {self._limit:,} open runs;"
                " wait for some to end, or raise `limits.open_requests_per_key`"
            )
        self._credit[caller] = _CREDIT if room > 10 * _CREDIT else 0


def start_run(tx: Tx, setup: EngineConfig, order: StartRun, quota: Quota | None = None) -> str:
    if earlier := earlier_run(tx, order):
        return earlier
    if quota:
        quota.admit(tx, order.caller)
    run = new_run(tx, setup, order)
    details = {"workflow": run.workflow_id, "definition_hash": run.definition_hash, "requesters": order.requesters}
    if rule := runnable_definition(setup, order.workflow_id).settings.concurrency:
        _join_group(tx, setup, run, rule)
    tx.audit("run.started", run.id, caller=order.caller, **details)
    advance_run(tx, setup, run)
    return run.id


def new_run(tx: Tx, setup: EngineConfig, order: StartRun) -> Run:
    definition = runnable_definition(setup, order.workflow_id)
    if order.trigger == "manual":
        definition.refuse_misspelt(order.inputs)
    workflow = setup.workflows[order.workflow_id]
    redaction.require_none(setup.rules, order.inputs, order.metadata, {"name": definition.name})
    key, body_hash = _identity(order) if order.idempotency_key is not None else (None, None)
    run = Run(
        id=new_id("run"),
        workflow_id=workflow.id,
        definition_hash=workflow.hash,
        started_by=order.caller,
        triggered_by=order.trigger,
        idempotency_key=key,
        body_hash=body_hash,
        checkpoint=Checkpoint(
            inputs={},
            metadata=order.metadata,
            requesters=list(order.requesters),
            parent=order.parent,
            awaited_by=order.awaited_by,
            may_hold_masks=False,
        ),
        started_at=tx.now,
    )
    context = fixed_context(run, definition, setup.public_url) | {"now": iso(tx.now), "inputs": order.inputs}
    missing = {
        key: value for key, value in schemas.defaults(definition.input_schema).items() if key not in order.inputs
    }
    try:
        # Defaults are templates. What the caller gave never is.
        run.checkpoint.inputs = definition.checked_inputs(render(missing, context) | order.inputs)
    except ExpressionError as error:
        raise Invalid(f"the default of an input cannot be rendered: {error}") from None
    return run


def runnable_definition(setup: EngineConfig, workflow_id: str) -> Definition:
    workflow = setup.workflows.get(workflow_id)
    if workflow is None:
        raise NotFound(f"there is no workflow `{workflow_id}`{suggestion(workflow_id, setup.workflows)}")
    if workflow.definition is None:
        errors = "; ".join(fault.brief for fault in workflow.faults if not fault.warning)
        raise Invalid(f"workflow `{workflow_id}` is disabled until its file is fixed: {errors}")
    if not workflow.definition.enabled:
        raise Invalid(f"workflow `{workflow_id}` is disabled; set `enabled: true` in its file")
    return workflow.definition


def _identity(order: StartRun) -> tuple[str, str]:
    body = [order.workflow_id, order.inputs_digest or order.inputs, order.metadata, list(order.requesters)]
    return sha256(dump_json([order.caller, order.idempotency_key])), fingerprint(body)


def _join_group(tx: Tx, setup: EngineConfig, run: Run, rule: Concurrency) -> None:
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
            cancel_run(tx, setup, records.lock(tx, older), {"principal": run.id, "via": "concurrency"})
    elif rule.strategy == "queue" and len(queued) < rule.queue_size:
        run.checkpoint.queued_until = tx.now + rule.queue_ttl
    else:
        run.checkpoint.ending = Ending(status="skipped", outcome="cancelled")


def admit_from_group(tx: Tx, setup: EngineConfig, key: str) -> None:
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
            advance_run(tx, setup, run)
            active.append(run_id)


def _members(tx: Tx, key: str) -> tuple[list[str], list[str]]:
    tx.lock_name(key)
    rows = tx.rows(_GROUP, key=key)
    return [row["id"] for row in rows if row["status"] != "queued"], [
        row["id"] for row in rows if row["status"] == "queued"
    ]
