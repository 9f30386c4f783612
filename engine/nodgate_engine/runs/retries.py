"""How long a call is kept trying while its receiver is down, before it goes to an operator."""

from collections.abc import Iterator

from nodgate_engine.approvals import requests
from nodgate_engine.operations import records as operations
from nodgate_engine.operations.records import Operation, Outcome
from nodgate_engine.runs import lineage
from nodgate_engine.runs.config import EngineConfig
from nodgate_engine.store import Tx
from nodgate_engine.values import iso
from nodgate_engine.workflow.steps import OnFailure

LONGEST = 86400.0
BLIP = 4.0
"""A wait shorter than this is not worth announcing, nor the one edit of a WeCom card."""


def is_patient(handling: OnFailure) -> bool:
    """An author who has bounded the retries, or said what to do instead, is not kept waiting for a day."""
    return handling.retry is None and not handling.fallback and handling.continue_ is False


def next_try(tx: Tx, setup: EngineConfig, operation: Operation, wait: float) -> float:
    """When the job is next due: after the wait, or when patience ends."""
    if wait >= BLIP:
        set_limit(tx, setup, operation)
    limit = operation.tries.retry_until
    return tx.now + wait if limit is None else min(tx.now + wait, limit)


def set_limit(tx: Tx, setup: EngineConfig, operation: Operation) -> None:
    tries = operation.tries
    if tries.keeps_trying and tries.retry_until is None:
        tries.retry_until = min([tx.now + LONGEST, *_approvals_end(tx, setup, operation)])


def is_over(tx: Tx, operation: Operation) -> bool:
    return operation.tries.retry_until is not None and tx.now >= operation.tries.retry_until


def give_up(tx: Tx, operation: Operation) -> Outcome:
    tries, error = operation.tries, operation.outcome.error or {"type": "ConnectorExecutionError", "message": ""}
    message = f"{error['message']}; it was tried until {iso(tries.retry_until or tx.now)}"
    tries.gave_up, tries.retry_until = True, None
    return Outcome(error=error | {"message": message})


def _approvals_end(tx: Tx, setup: EngineConfig, operation: Operation) -> Iterator[float]:
    """A compensation, and the rest of a message that has begun, need no approval to be valid."""
    plan = None if operation.plan.undoes or operation.tries.part else operation.plan
    while plan:
        answered = [requests.latest(tx, request_id) for request_id in plan.approvals]
        binding = lineage.binding(answered)
        for request in (each for each in answered if each.id in binding):
            policy = setup.rules.policies.get(request.policy)
            if policy and policy.valid_for is not None:
                yield (request.closed_at or 0) + policy.valid_for
        plan = operations.load(tx, plan.launched_by).plan if plan.launched_by else None
