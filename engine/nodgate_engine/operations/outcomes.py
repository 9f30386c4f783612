"""What a reply means for an operation: done, refused, worth another try, or not known."""

import random
from typing import Any, NamedTuple

from nodgate_engine.calls import Reply, Verdict
from nodgate_engine.expressions import ExpressionError, evaluate
from nodgate_engine.operations.records import Backoff, Operation, Outcome, State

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
        operation.receipt, operation.outcome = reply.response, Outcome()
        return Next("accepted")

    error = _error(operation, reply, problem)
    operation.outcome = Outcome(error=error)
    tries.failures += 1
    tries.in_doubt |= verdict == "unknown" and plan.is_write
    safe_to_repeat = not tries.in_doubt or idempotent or plan.on_unknown == "resend"
    if verdict != "refused" and safe_to_repeat and _may_retry(operation, error):
        return Next("pending", wait_before_retry(plan.backoff, tries.failures, reply.retry_after))
    # A later refusal says nothing of an earlier try whose answer was lost.
    return Next("unknown" if tries.in_doubt else "failed")


def wait_before_retry(backoff: Backoff, failures: int, retry_after: float | None = None) -> float:
    wait = min(backoff.longest, backoff.delay * backoff.multiplier ** (failures - 1))
    if backoff.jitter:
        wait *= random.uniform(0.5, 1)  # noqa: S311 - only spreads load
    return max(wait, min(retry_after or 0.0, _LONGEST_RETRY_AFTER))


def holds(condition: str | bool | None, operation: Operation, **names: Any) -> bool:
    return bool(condition) and evaluate(condition or False, operation.plan.facts | names)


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


def _may_retry(operation: Operation, error: dict[str, Any]) -> bool:
    backoff = operation.plan.backoff
    try:
        wanted = backoff.condition is None or holds(backoff.condition, operation, error=error)
    except ExpressionError:
        return False
    return wanted and operation.tries.failures <= backoff.retries


def _error(operation: Operation, reply: Reply, problem: str) -> dict[str, Any]:
    if operation.tries.part:
        problem += f" ({operation.tries.part} of {len(operation.plan.call.bodies)} parts were sent)"
    error = {"type": "TimeoutError" if reply.timed_out else "ConnectorExecutionError", "message": problem}
    return error | ({"details": reply.response} if reply.response else {})
