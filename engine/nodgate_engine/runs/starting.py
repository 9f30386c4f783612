"""Starts a run, once for each idempotency key."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import bindparam, select

from nodgate_engine.approvals import secrecy
from nodgate_engine.errors import Conflict, Invalid, NotFound
from nodgate_engine.expressions import ExpressionError, render
from nodgate_engine.runs import concurrency
from nodgate_engine.runs.advancing import advance
from nodgate_engine.runs.context import fixed_context
from nodgate_engine.runs.quota import Quota
from nodgate_engine.runs.records import Checkpoint, Run
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Tx
from nodgate_engine.store.tables import runs
from nodgate_engine.values import dump_json, fingerprint, iso, new_id, sha256
from nodgate_engine.workflow import schemas
from nodgate_engine.workflow.definition import Definition
from nodgate_engine.workflow.document import suggestion

_BY_KEY = select(runs.c.id, runs.c.body_hash).where(runs.c.idempotency_key == bindparam("key"))


@dataclass(frozen=True)
class Order:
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


def earlier_run(tx: Tx, order: Order) -> str | None:
    if order.idempotency_key is None:
        return None
    key, body_hash = _identity(order)
    tx.lock_name(key)
    earlier = tx.row(_BY_KEY, key=key)
    if earlier and earlier["body_hash"] != body_hash:
        raise Conflict("this Idempotency-Key was used with another body; use a new key for a new run")
    return earlier["id"] if earlier else None


def start(tx: Tx, setup: Setup, order: Order, quota: Quota | None = None) -> str:
    if earlier := earlier_run(tx, order):
        return earlier
    if quota:
        quota.admit(tx, order.caller)
    run = new_run(tx, setup, order)
    details = {"workflow": run.workflow_id, "definition_hash": run.definition_hash, "requesters": order.requesters}
    if rule := runnable(setup, order.workflow_id).settings.concurrency:
        concurrency.join(tx, setup, run, rule)
    tx.audit("run.started", run.id, caller=order.caller, **details)
    advance(tx, setup, run)
    return run.id


def new_run(tx: Tx, setup: Setup, order: Order) -> Run:
    definition = runnable(setup, order.workflow_id)
    if order.trigger == "manual":
        definition.refuse_misspelt(order.inputs)
    workflow = setup.workflows[order.workflow_id]
    secrecy.require_none(setup.rules, order.inputs, order.metadata, {"name": definition.name})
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


def runnable(setup: Setup, workflow_id: str) -> Definition:
    workflow = setup.workflows.get(workflow_id)
    if workflow is None:
        raise NotFound(f"there is no workflow `{workflow_id}`{suggestion(workflow_id, setup.workflows)}")
    if workflow.definition is None:
        errors = "; ".join(fault.brief for fault in workflow.faults if not fault.warning)
        raise Invalid(f"workflow `{workflow_id}` is disabled until its file is fixed: {errors}")
    if not workflow.definition.enabled:
        raise Invalid(f"workflow `{workflow_id}` is disabled; set `enabled: true` in its file")
    return workflow.definition


def _identity(order: Order) -> tuple[str, str]:
    body = [order.workflow_id, order.inputs_digest or order.inputs, order.metadata, list(order.requesters)]
    return sha256(dump_json([order.caller, order.idempotency_key])), fingerprint(body)
