"""What a reply means for an operation: done, refused, worth another try, or not known."""

import random
from typing import Any, NamedTuple

from nodgate_engine.calls import Reply, Verdict
from nodgate_engine.expressions import ExpressionError, evaluate
from nodgate_engine.operations.plans import Backoff
from nodgate_engine.operations.records import Operation, Outcome, State

_LONGEST_RETRY_AFTER = 3600.0


class Next(NamedTuple):
    state: State
    wait: float = 0.0


def absorb(operation: Operation, reply: Reply, *, idempotent: bool) -> Next:
    """Update the operation's tries and outcome from a reply, and say where it goes next."""
    plan, tries = operation.plan, operation.tries
    verdict, problem = _verdict(operation, reply)
    if verdict == "succeeded" or (verdict == "accepted" and not plan.is_write):
        tries.part, tries.failures, tries.in_doubt = tries.part + 1, 0, False
        operation.outcome = Outcome(response=reply.response)
        return Next("succeeded" if tries.part == len(plan.call.bodies) else "pending")
    if verdict == "accepted":
        operation.receipt, operation.outcome, tries.in_doubt = reply.response, Outcome(), True
        return Next("accepted")

    error = _error(operation, reply, problem)
    operation.outcome = Outcome(error=error)
    tries.failures += 1
    tries.in_doubt |= verdict == "unknown" and plan.is_write
    safe_to_repeat = not tries.in_doubt or idempotent or plan.on_unknown == "resend"
    if verdict != "refused" and safe_to_repeat and _may_resend(operation, error):
        return Next("pending", wait_before_retry(plan.backoff, tries.failures, reply.retry_after))
    # A later refusal says nothing of an earlier try whose answer was lost.
    return Next(doubt(operation) if tries.in_doubt else "failed")


def doubt(operation: Operation) -> State:
    """Where a write goes when it may have been applied, and cannot be sent again."""
    operation.tries.looks = 0
    return "reconciling" if operation.plan.lookup else "unknown"


def absorb_lookup(operation: Operation, reply: Reply) -> Next:
    """The same for an answer to `reconcile`. The operation's own state means "look again"."""
    lookup, tries = operation.plan.lookup, operation.tries
    tries.looks += 1
    finding, problem = _finding(operation, reply)
    if finding == "succeeded":
        tries.in_doubt, tries.part, tries.failures = False, tries.part + 1, 0
        operation.outcome = Outcome(response=reply.response)
        return Next("succeeded" if tries.part >= len(operation.plan.call.bodies) else "pending")
    error = _error(operation, reply, problem)
    patient = lookup and (finding == "absent" or _condition_allows(lookup.backoff, operation, error))
    if finding != "failed" and lookup and patient and tries.looks <= lookup.backoff.retries:
        return Next(operation.state, wait_before_retry(lookup.backoff, tries.looks, reply.retry_after))
    may_resend = finding == "absent" and _may_resend(operation, operation.outcome.error or error)
    operation.outcome = Outcome(error=error)
    # A slow write may still land after a first "absent", so only the last look counts. A receipt outweighs it.
    if finding == "failed" or (finding == "absent" and not operation.receipt):
        tries.in_doubt = False
        return Next("pending" if may_resend else "failed")
    return Next("unknown")


def _finding(operation: Operation, reply: Reply) -> tuple[str, str]:
    lookup = operation.plan.lookup
    if lookup is None or reply.response is None or reply.verdict in ("not-applied", "unknown"):
        return "nothing", f"the outcome is unknown, and the lookup failed: {reply.problem}"
    tests = {"succeeded": lookup.succeeded_when, "failed": lookup.failed_when, "absent": lookup.absent_when}
    try:
        finding = next((name for name, test in tests.items() if holds(test, operation, response=reply.response)), None)
    except ExpressionError as error:
        return "nothing", f"the outcome is unknown, and the lookup's answer could not be judged: {error}"
    if finding is None:
        return "nothing", f"the outcome is unknown: the lookup's answer [{reply.response['status']}] settles nothing"
    return finding, f"the lookup found it {finding}"


def context_of(operation: Operation) -> dict[str, Any]:
    """What the plan's conditions and lookup can see."""
    part = operation.tries.part  # each part of a long message is sent under a key of its own
    key = f"{operation.id}.{part}" if part else operation.id
    own = {"id": operation.id, "idempotency_key": key, "receipt": operation.receipt}
    return operation.plan.facts | {"operation": own}


def wait_before_retry(backoff: Backoff, failures: int, retry_after: float | None = None) -> float:
    wait = min(backoff.longest, backoff.delay * backoff.multiplier ** (failures - 1))
    if backoff.jitter:
        wait *= random.uniform(0.5, 1)  # noqa: S311 - only spreads load
    return max(wait, min(retry_after or 0.0, _LONGEST_RETRY_AFTER))


def holds(condition: str | bool | None, operation: Operation, **names: Any) -> bool:
    return bool(condition) and evaluate(condition or False, context_of(operation) | names)


def _verdict(operation: Operation, reply: Reply) -> tuple[Verdict, str]:
    plan = operation.plan
    if reply.response is None:
        return reply.verdict, reply.problem
    try:
        if holds(plan.succeeded_when, operation, response=reply.response):
            return "succeeded", ""
        if holds(plan.refused_when, operation, response=reply.response):
            return "refused", f"[{reply.response['status']}] the answer matches `refused-when`"
    except ExpressionError as error:
        return "unknown", f"the answer could not be judged: {error}"
    if plan.succeeded_when and reply.verdict == "succeeded":
        return "unknown", f"[{reply.response['status']}] the answer does not match `succeeded-when`"
    return reply.verdict, reply.problem


def _may_resend(operation: Operation, error: dict[str, Any]) -> bool:
    backoff = operation.plan.backoff
    return operation.tries.failures <= backoff.retries and _condition_allows(backoff, operation, error)


def _condition_allows(backoff: Backoff, operation: Operation, error: dict[str, Any]) -> bool:
    try:
        return backoff.condition is None or holds(backoff.condition, operation, error=error)
    except ExpressionError:
        return False


def _error(operation: Operation, reply: Reply, problem: str) -> dict[str, Any]:
    if operation.tries.part:
        problem += f" ({operation.tries.part} of {len(operation.plan.call.bodies)} parts were sent)"
    error = {"type": "TimeoutError" if reply.timed_out else "ConnectorExecutionError", "message": problem}
    return error | ({"details": reply.response} if reply.response else {})
