"""What a caller does with an approval: claim it once, say how the action went, or withdraw it."""

from typing import Any, Literal, NamedTuple

from nodgate_engine.approvals.requests import Actor
from nodgate_engine.audit import proofs
from nodgate_engine.direct import masking, reading
from nodgate_engine.direct.reading import Approval
from nodgate_engine.errors import Conflict
from nodgate_engine.lookups import Lookups
from nodgate_engine.operations import pausing
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation, Outcome
from nodgate_engine.runs import advancing, reconciling
from nodgate_engine.runs.clearance import clear
from nodgate_engine.runs.concluding import conclude
from nodgate_engine.runs.setup import Setup
from nodgate_engine.store import Tx
from nodgate_engine.values import fingerprint, iso

_REFUSALS = {
    "caller": "another key asked for this approval, and only that key can use it",
    "claimed": "this approval has already been claimed; ask again for a new one",
    "status": "this approval is {status}, so it cannot be claimed",
    "action": "this is not the action that was approved; claim that one, or ask again for this",
    "paused": "an admin has paused all writes; claim it again later",
    "lapsed": "this approval has lapsed, and people are being asked again; follow `supersededBy`",
}


class Refusal(NamedTuple):
    """Returned rather than raised, as what it has set off must be committed."""

    reason: str
    message: str


def claim(
    tx: Tx, setup: Setup, lookups: Lookups, request_id: str, actor: Actor, action: dict[str, Any]
) -> str | Refusal:
    """The proof. The run's lock lets one claim at a time see the operation unclaimed."""
    approval = reading.load(tx, request_id, lock=True)
    run, operation = approval.run, approval.operation
    if approval.status == "approved" and operation and not approval.claimed and _is_overdue(tx, operation):
        reconciling.expire_unclaimed(tx, setup, run)
    reason = _obstacle(tx, setup, approval, actor, action)
    if reason or operation is None:
        return Refusal(reason or "status", _REFUSALS[reason or "status"].format(status=approval.status))
    operations.drop_jobs(tx, operation)
    if objection := clear(tx, setup, lookups, operation).objection:
        operation.outcome = objection
        conclude(tx, setup, run, operation, "withheld", changes=[(each.kind, each.name) for each in objection.changes])
        advancing.advance(tx, setup, run, operation)
        return Refusal("lapsed", _REFUSALS["lapsed"])
    operation.tries.sent, operation.tries.in_doubt = 1, True
    operation.receipt = {"claimedAt": iso(tx.now), "by": actor.credential}
    conclude(tx, setup, run, operation, "accepted", actor=actor, request=request_id)
    advancing.advance(tx, setup, run, operation)
    return proofs.for_claim(setup.signer, setup.public_url, approval.request, operation, run.started_by, action, tx.now)


def report(
    tx: Tx,
    setup: Setup,
    request_id: str,
    actor: Actor,
    outcome: Literal["succeeded", "failed", "unknown"],
    result: Any,
    reason: str,
) -> None:
    approval = _own(tx, request_id, actor)
    run, operation = approval.run, approval.operation
    if operation is None or not approval.claimed:
        raise Conflict("this approval has not been claimed, so it has no outcome")
    if outcome != "unknown":
        reconciling.report(tx, setup, operation.id, outcome, result, reason or "its caller reported a failure", actor)
    elif operation.state == "accepted":
        operations.drop_jobs(tx, operation)
        problem = reason or "its caller cannot tell whether it was carried out"
        operation.outcome = Outcome(error={"type": "ConnectorExecutionError", "message": problem})
        conclude(tx, setup, run, operation, "unknown", actor=actor, found_by="report")
        advancing.advance(tx, setup, run, operation)


def withdraw(tx: Tx, setup: Setup, request_id: str, actor: Actor) -> None:
    approval = _own(tx, request_id, actor)
    if any(operation.tries.sent for operation in operations.of_run(tx, approval.run.id)):
        raise Conflict("this approval has been claimed; report its outcome instead")
    advancing.cancel(tx, setup, approval.run, actor)


def _own(tx: Tx, request_id: str, actor: Actor) -> Approval:
    approval = reading.load(tx, request_id, lock=True)
    if approval.run.started_by != actor.credential:
        raise Conflict(_REFUSALS["caller"])
    return approval


def _is_overdue(tx: Tx, operation: Operation) -> bool:
    return tx.now >= operation.created_at + operation.plan.timeout


def _obstacle(tx: Tx, setup: Setup, approval: Approval, actor: Actor, action: dict[str, Any]) -> str | None:
    run = approval.run
    if run.started_by != actor.credential:
        return "caller"
    if approval.claimed:
        return "claimed"
    if approval.status != "approved":
        return "status"
    secret = run.checkpoint.metadata["secret"]
    masks = (masking.masked(key, run.started_by, action["arguments"], secret) for key in setup.keys)
    if fingerprint(approval.action) not in (fingerprint(action | {"arguments": each}) for each in masks):
        return "action"
    return "paused" if pausing.is_paused(tx) else None
